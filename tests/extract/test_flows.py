import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.evidence.detours import only_looks
from lessonloop.evidence.moment import Moment
from lessonloop.extract.flow_search import steps_of
from lessonloop.store.moments import Moments
from tests.support.extractor import NO_SKILL, lesson, lines_of
from tests.support.fakes import Fakes

RELEASE = NO_SKILL | {
    "decision": "new",
    "summary": "Cut a release.",
    "steps": ["Run `./bump.sh <version>`.", "Run `make dist`.", "Run `git tag -s`."],
    "anti_patterns": ["Do not leave the tag unsigned."],
}
SKILL = "---\nname: release\ndescription: Cut a release.\n---\nRun `./bump.sh`, then `git tag -s`."


def release(session, version):
    session.user(f"Cut release {version}, please.")
    return session.runs(f"./bump.sh {version}").runs("git status").runs(f"make dist && git tag -s v{version}")


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("cd api && CI=1 npm run build:prod -- --fast | tail -5", ["npm run build:prod"]),
        ("uv run pytest tests/a.py; ls", ["pytest"]),
        ("python3 tools/gen.py --all", ["python3 tools/gen.py"]),
        ("git commit -m 'fix; make dist'", ["git commit"]),
        ("psql <<EOF\ndrop table x;\nEOF", ["psql"]),
    ],
)
def test_steps_leave_out_arguments_and_looking_around(command, steps):
    assert list(steps_of(command)) == steps


@pytest.mark.parametrize(
    ("command", "looks"),
    [
        ("env | grep CI", True),
        ("env CI=1 make gen", False),
        ("git branch -a --merged main", True),
        ("git branch -D old", False),
        ("git branch release", False),
        ("find . -name x", True),
        ("find . -name x -delete", False),
    ],
)
def test_a_command_that_changes_something_is_not_looking_around(command, looks):
    assert only_looks(command) == looks


@given(st.text("ab /.-&|;\n\\$<(="))
def test_quoted_text_is_never_a_step(text):
    assert list(steps_of(f"git commit -m '{text}' && make dist")) == ["git commit", "make dist"]


def test_a_flow_of_two_sessions_becomes_a_skill_with_their_troubles(laptop, extractor, model_api, clock):
    extractor.lessons["sign the tag"] = lesson("")
    model_api.answer("Harvest", RELEASE)
    first = laptop.session().fails("make dist", "error: the version is stale").user("No, sign the tag.")
    release(release(first, "1.0"), "1.1").save()
    laptop.extract()
    assert model_api.asked("Harvest") == []

    for day in (2, 3):
        clock(1)
        release(laptop.session(), f"1.{day}").save()
        laptop.extract()
    [question] = model_api.asked("Harvest")
    assert lines_of(question, "corrections")[0]["corrections"] == ["No, sign the tag."]
    assert lines_of(question, "failures")[0]["failures"] == ["make dist: error: the version is stale"]
    [proposal] = laptop.proposals
    assert (proposal.destination, proposal.provenance.source, len(proposal.sessions)) == ("skill", "flow", 3)
    assert proposal.flow.anti_patterns == ("Do not leave the tag unsigned.",)
    assert len(model_api.asked("Verdict")) == 1


def test_a_skill_that_lacks_a_step_gets_that_step(laptop, extractor, model_api):
    laptop.project.write({"skills/release/SKILL.md": SKILL})
    model_api.answer(
        "Harvest", RELEASE | {"decision": "extends", "known": "release", "steps": ["Run `make dist`."]}
    )
    for version in "12":
        release(laptop.session(), version).save()
    laptop.extract()
    assert "then `git tag -s`" in model_api.asked("Harvest")[0].question
    assert [(p.flow.extends, p.flow.steps) for p in laptop.proposals] == [("release", ("Run `make dist`.",))]


def test_a_flow_that_is_no_skill_is_asked_about_once(laptop, extractor, model_api):
    for version in "123":
        release(laptop.session(), version).save()
        laptop.extract()
    assert (len(model_api.asked("Harvest")), laptop.proposals) == (1, [])


def test_everyday_commands_and_a_fork_are_no_flow(laptop, extractor, model_api):
    for _ in range(2):
        laptop.session().user("Ship it.").runs("pytest").runs(
            "git add . && git commit -m x && git push"
        ).save()
    session = release(laptop.session(), "1")
    session.save()
    session.fork().save()
    laptop.extract()
    assert model_api.asked("Harvest") == []


def test_what_one_session_did_in_between_does_not_break_a_flow(laptop, extractor, model_api):
    release(laptop.session(), "1").save()
    second = laptop.session().user("Can you cut a new release?")
    second.runs("./bump.sh 2").runs("npm audit").runs("make dist").runs("git tag -s v2").save()
    laptop.extract()
    [question] = model_api.asked("Harvest")
    assert lines_of(question, "flow") == [{"flow": "./bump.sh → make dist → git tag", "in_sessions": 2}]


@pytest.mark.parametrize(
    "requests", [("Cut a release.", "Why is the upload slow?"), ("/release minor", "/release minor")]
)
def test_unlike_requests_and_a_slash_command_start_no_flow(laptop, extractor, model_api, requests):
    for request in requests:
        laptop.session().user(request).runs("./bump.sh 1 && make dist && git tag v1").save()
    laptop.extract()
    assert model_api.asked("Harvest") == []


def test_a_flow_with_one_special_step_takes_a_third_session(laptop, extractor, model_api):
    for asked in (0, 0, 1):
        session = laptop.session().user("Answer the review comments.").runs("gh pr view")
        session.user("Yes, do that.").runs("gh api pulls/7/replies -f body=done").runs("git push").save()
        laptop.extract()
        assert len(model_api.asked("Harvest")) == asked


def test_the_model_sees_each_request_redacted(laptop, extractor, model_api):
    token = Fakes().github_token()
    for _ in range(2):
        laptop.session().user(f"Release it with {token}").runs("./bump.sh && make dist && git tag v1").save()
    laptop.extract()
    [question] = model_api.asked("Harvest")
    assert [line["request"] for line in lines_of(question, "request")] == ["Release it with <SECRET_1>"] * 2


def test_a_flow_that_an_earlier_version_left_pending_ends_unasked(laptop, extractor, model_api):
    def leave_pending(store):
        moments = Moments(store)
        moments.add("flow", Moment("s", "detour", "a → b → c", "", ["k"], signature="flow: a → b → c"))
        with store.transaction():
            moments.keep_pending(*moments.new(1), "a → b → c")

    laptop.read(leave_pending)
    laptop.extract()
    [(state, reason)] = laptop.read(lambda store: store.run("SELECT state, reason FROM items").fetchall())
    assert (state, "earlier version" in reason, model_api.requests) == ("done", True, [])
