import pytest
from faker import Faker

from lessonloop.core.config import Redaction
from lessonloop.redaction.redactor import Redactor
from tests.support.project import Project


def unfamiliar(project, text):
    return list(Redactor(project.repo, Redaction()).for_team([text]).unfamiliar.values())


@pytest.mark.parametrize(
    "text",
    [
        "Don't rerun `pytest -xvs` on Python 3.11; <PERSON_1> wants parseHttpHeader in utf8 first.\\nStop.",
        "docker run -e POSTGRES_PASSWORD=$PASS postgres:16-alpine && autoload -Uz compinit",
        "done := make(chan struct{}); if got.AvgWallMillis != want { t.Fatalf(msg) }",
        "errcheck, gosec and wrapcheck want a reason with nolint; the call is retryable and unmocked",
        r"^git\s+push\b.*\bforce\b, in C:\Users\runner\repos",
        "Internal Server Error in the Invoice Preview: see Known Issues, SA1019 and ECONNREFUSED",
        "Wir müssen die Tests ändern. No podemos usar esto. 我们需要修改配置。",
        "- [ ] **AUTH-01**: the login reads 00-Preliminary-R&D/notes.md",
    ],
)
def test_ordinary_language_and_technical_words_are_kept(redactor, text):
    assert redactor.for_team([text]) == ([text], {})


def test_each_unfamiliar_word_has_one_placeholder_and_can_be_looked_up(redactor, fakes):
    one, other = fakes.login(), fakes.company()
    assert redactor.for_team([f"fix/{one}-export, get{one.title()}User", f"It is for {other}."]) == (
        ["fix/<WORD_1>-export, get<WORD_1>User", "It is for <WORD_2>."],
        {"<WORD_1>": one, "<WORD_2>": other},
    )


@pytest.mark.parametrize(
    ("locale", "sentence"),
    [
        ("zh_CN", "{}说这个测试有问题"),
        ("ja_JP", "{}さんが確認しました"),
        ("ru_RU", "{} сказал, что это ошибка"),
    ],
)
def test_a_name_in_a_sentence_of_another_language_is_hidden(redactor, locale, sentence):
    faker = Faker(locale)
    faker.seed_instance(1)
    for name in (faker.name() for _ in range(20)):
        (redacted,) = redactor.for_team([sentence.format(name)]).texts
        assert not any(part in redacted for part in name.split() if len(part) > 1), name


def test_a_word_is_familiar_once_it_is_committed(project):
    project.write({"app.py": "class ZorbaQueue: ...\nquenmark_all()\n", "docs/velora.md": ""})
    text = "Quenmark the zorba in velora, not zorb."
    assert unfamiliar(project, text) == ["Quenmark", "zorba", "velora", "zorb"]
    project.commit()
    assert unfamiliar(project, text) == ["zorb"]


def test_a_committed_word_or_digest_does_not_vouch_for_a_name(project, fakes):
    project.commit({"app.py": "# prices rose\nDIGEST = 'x9Zhu2kQ'\n"})
    assert unfamiliar(project, "Wait for Rose, then for Zhu.") == ["Rose", "Zhu"]


def test_a_host_that_the_repository_names_is_kept(project):
    text = "curl https://api.velora.io/health"
    assert project.run("redact", stdin=text).stdout == "curl https://<HOST_1>/health"
    project.commit({"README.md": "See https://api.velora.io.\n"})
    assert project.run("redact", stdin=text).stdout == text


def test_a_partial_clone_fetches_nothing_and_any_pushed_branch_will_do(project, tmp_path):
    project.git("branch", "--move", "trunk")
    project.commit({"README.md": "velora\n", "deep/notes.md": "zorblatt\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--filter=blob:none", "--sparse", project.root.as_uri(), tmp_path / "partial")
    partial = Project(tmp_path / "partial")
    partial.git("remote", "set-head", "origin", "--delete")
    assert unfamiliar(partial, "velora and zorblatt") == ["zorblatt"]
