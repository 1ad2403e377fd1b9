"""The pinned Codex, Gemini CLI and Copilot CLI, in a repository that `init` and `sync` have set up."""

import os

import pytest

from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.evidence import spool
from lessonloop.store.health import broken_rules
from tests.support.agents import CLIENTS, PROGRAMS, Codex
from tests.support.environment import NOWHERE
from tests.support.hooks import LESSONS, LINT_FIRST
from tests.support.project import Project
from tests.support.read_back import proposals_from_sessions

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")

FILES = {
    **LESSONS,
    "AGENTS.md": "Be brief.\n",
    "app.py": "price = 1\n",
    "build.sh": "test -e schema || { echo schema is stale; exit 2; }\n",
    "demo.sh": "test -e .git/seeded || { echo error: seed data is missing; exit 1; }\n",
    "seed.sh": "touch .git/seeded\n",
    "lint.sh": "! grep -q TODO app.py\n",
    "standards/cents.md": "Money is held in cents.\n",
    "standards/long.md": "".join(f"Rule {number} of a long list holds.\n" for number in range(900)),
    "standards/scoped.md": "---\npaths: ['**/*.{py,pyi}']\n---\nPython files end in a newline.\n",
    "standards/unmet.md": "---\npaths: ['web/**']\n---\nPages need a title.\n",
    "skills/release/SKILL.md": "---\ndescription: 'Cuts a release: tag, then upload.'\n---\nFirst tag.\n",
    "hooks/guards/no-dist.md": "---\ntool: Write|Edit\nmatch: {file_path: ^dist/}\n---\ndist is built.\n",
    "hooks/guards/no-print.md": "---\ntool: Write|Edit\nmatch: {content: 'print\\('}\n---\nUse the logger.\n",
    "hooks/guards/lint-first.md": LINT_FIRST.replace("make lint", "sh lint.sh"),
}


@pytest.fixture
def team(tmp_path):
    project = Project.create(tmp_path / "my shop")
    project.run("init", "--yes", "--agents", "codex,gemini,copilot,cursor")
    for key, value in (
        ("user.name", "A"),
        ("user.email", "a@example.com"),
    ):  # Gemini CLI hides the global ones
        project.git("config", key, value)
    project.write(FILES)
    project.run("sync")
    project.commit(message="start")
    return project


@pytest.mark.parametrize("kind", CLIENTS)
def test_each_destination_reaches_the_model_once_and_the_session_is_read_back(kind, team, home, tmp_path):
    client, enrolment = kind(home), Enrolment.create(team.repo)
    if kind is Codex:
        client.trust(team.root)
        client.approve(team.root)
    app = str(team.root / "app.py")

    first, *_, last = client.session(
        team.root,
        "Get to work",
        client.shell(f"touch '{tmp_path}/ran' && mise exec -- pip install --no-index nothing"),
        client.shell("echo schema is stale is an old error"),
        client.shell("sh build.sh"),
        client.shell("touch schema"),
        client.shell("sh build.sh"),
        client.shell("sh demo.sh"),
        client.shell("sh seed.sh"),
        client.shell("sh demo.sh"),
        client.write(str(team.root / "dist/app.js"), "x\n"),
        client.edit(app, "price = 1", "print(1)"),
        client.edit(app, "price = 1", "price = 2  # TODO"),
        client.shell("sh lint.sh"),
        client.shell("git commit -qam unlinted"),
        client.edit(app, "price = 2  # TODO", "price = 2"),
        client.shell("sh lint.sh"),
        client.shell("git commit -qam linted"),
    )

    at_once = ("Money is held in cents.", "Rule 450 of", "Rule 899 of", "Cuts a release: tag, then upload.")
    assert [(first.count(text), last.count(text)) for text in at_once] == [(1, 1)] * len(at_once)
    later = ["make schema", "Use `uv add`.", "dist is built.", "Use the logger.", "Run `sh lint.sh` first."]
    # Copilot CLI lists such a rule with its paths, for the model to read.
    later += [] if client.name == "copilot" else ["end in a newline."]
    assert {text: (first.count(text), last.count(text)) for text in later} == dict.fromkeys(later, (0, 1))
    assert "Pages need a title." not in last
    assert not (tmp_path / "ran").exists()
    assert team.git("log", "-2", "--format=%s").split() == ["linted", "start"]
    assert team.git("status", "--porcelain").split() == ["??", "schema"]
    kinds = [type(event).__name__ for event in spool.waiting(enrolment)]
    assert (kinds.count("Block"), kinds.count("Recall")) == (4, 1)
    assert broken_rules(enrolment) == {}
    (proposal,) = proposals_from_sessions(team, "seed data is missing")
    assert (proposal.trigger.call, proposal.trigger.fix) == ("sh demo.sh", "sh seed.sh")


def test_doctor_follows_codex_from_an_untrusted_folder_to_approved_hooks(team, home, monkeypatch):
    client = Codex(home)
    for name, value in client.environment(NOWHERE).items():
        monkeypatch.setenv(name, f"{PROGRAMS}{os.pathsep}{value}" if name == "PATH" else value)
    client.config.write_text(
        client.config.read_text() + f'[model_providers.stand_in]\nname = "x"\nbase_url = "{NOWHERE}"\n'
    )

    def said():
        result = result_of(Installation(team.repo), "Codex")
        return " ".join([result.status, result.note, *(one.problem for one in result.findings)])

    assert "does not load .codex/hooks.json" in said()
    client.trust(team.root)
    assert "wait for your approval" in said()
    client.approve(team.root)
    assert said() == "ok 4 standards, 1 skill, 4 guards, 1 known case"
