import itertools
import json
import os
import re
import subprocess

import pytest

from lessonloop.core.state import Enrolment
from lessonloop.lessons.lesson import Guard
from lessonloop.lessons.plain import denials
from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS
from tests.gate.lessons import guard, standard
from tests.hooks.test_real_client import session
from tests.setup.test_kills import dies, files
from tests.support.hooks import LINT_FIRST, STALE_SCHEMA
from tests.support.model_api import Use, bash

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs /bin/sh")

CLAUDE_MD = "# Shop\n\n## Zebra\n\nSay mark-1.\n\n## Apple\n\nSay mark-2.\n"
OWN = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}, "env": {"A": "1"}}
LESSONS = {
    **standard(text="Say mark-3."),
    **guard(),
    "hooks/guards/lint-first.md": LINT_FIRST,
    "hooks/guards/no-dist.md": "---\ntool: Write|Edit\nmatch: {file_path: ^dist/}\n---\ndist is built.\n",
    "known-cases/schema.md": STALE_SCHEMA,
    "skills/release/SKILL.md": "---\nname: release\ndescription: Cuts a release.\n---\nFirst tag.\n",
    "skills/release/notes.txt": "Sign it.\n",
}


@pytest.fixture
def team(project):
    project.commit({"CLAUDE.md": CLAUDE_MD, SETTINGS: json.dumps(OWN, indent=2)})
    project.run("init", "--yes")
    project.run("adopt", "CLAUDE.md", "--yes")
    project.write(LESSONS)
    project.run("sync")
    project.commit()
    return project


def traces(project):
    return [path for path, held in files(project).items() if b"lessonloop" in held.lower() + path.encode()]


def test_the_lessons_still_load_in_their_order_and_nothing_else_is_left(team, model_api):
    team.run("install", "--yes", "--no-schedule")
    model_api.script("Get to work", bash("true"))
    session(team.root)
    before = re.findall(r"mark-\d", model_api.requests[0].text)

    said = team.run("remove", "--yes").output

    assert "The guard lint-first is only a rule: NOTHING blocks" in said
    assert all(
        text in said for text in ("gh secret delete ANTHROPIC_API_KEY", "lessonloop gate", "uninstall")
    )
    assert (traces(team), Enrolment.find(team.repo), team.read("CLAUDE.md")) == ([], None, CLAUDE_MD)
    assert sorted(os.listdir(team.root)) == [".claude", ".git", "CLAUDE.md", "README.md"]
    denied = {"permissions": {"deny": ["Edit(/dist/**)", "Bash(pip install*)"]}}
    assert json.loads(team.read(SETTINGS)) == OWN | denied
    model_api.requests.clear()
    model_api.script(
        "Get to work",
        Use("Skill", {"skill": "release"}),
        bash("touch ran && pip install --no-index nothing"),
        Use("Write", {"file_path": str(team.root / "dist/app.js"), "content": "x"}),
    )
    session(team.root)
    first = model_api.requests[0].text
    assert re.findall(r"mark-\d", first) == before == ["mark-1", "mark-2", "mark-3"]
    assert all(text in first for text in ("`uv add`", "make schema", "schema is stale", "^make lint"))
    assert "First tag." in model_api.requests[-1].text
    assert not any((team.root / name).exists() for name in ("ran", "dist"))
    assert "is not in this repository" in team.run("remove").stdout


def test_it_asks_first_and_keeps_what_is_edited_or_uncommitted(team):
    workflow = ".github/workflows/lessonloop-gate.yml"
    team.commit({workflow: team.read(workflow) + "# Ours.\n", "hooks/deploy.py": "", "evals/other/x.py": ""})
    uncommitted = {
        "evals/money/case.yaml": "half written",
        "standards/new.md": "Say mark-4.\n",
        ".claude/skills/release/notes.txt": "Sign it twice.\n",
    }
    team.write(uncommitted)
    before = files(team)
    assert "delete hooks/guard.py" in team.run("remove", exits=2).stdout
    assert files(team) == before
    assert "it will FAIL" in team.run("remove", "--yes").stderr
    kept = [*uncommitted, workflow, "hooks/deploy.py", "evals/other/x.py"]
    assert {path: files(team).get(path) for path in kept} == {path: before[path] for path in kept}
    assert team.read(".claude/rules/new.md") == "Say mark-4.\n"


def test_a_killed_run_is_finished_by_the_next(team):
    team.run("remove", "--yes")
    whole = files(team)
    for point in itertools.count(1, 12):
        team.git("reset", "--hard")
        team.git("clean", "-fd")
        if not dies(team, point, "remove", "--yes"):
            break
        team.run("remove", "--yes")
        assert files(team) == whole
    assert point > 24


def test_a_teammates_clone_goes_on_working_and_the_commands_clear_the_remote(team, model_api, tmp_path):
    remote = team.publish(tmp_path / "remote.git")
    team.git("push", "origin", "main:refs/lessonloop/inbox/a", "main:lessonloop/x", "main:ours")
    mate = remote.clone(tmp_path / "mate")
    mate.run("install", "--yes", "--no-schedule")
    said = team.run("remove", "--yes").stdout
    team.commit()
    team.git("push")
    subprocess.run(re.search("git ls-remote.*", said)[0], shell=True, cwd=team.root, check=True)
    assert remote.git("for-each-ref", "--format=%(refname:short)").split() == ["main", "ours"]

    mate.git("pull")
    assert "lessonloop uninstall" in mate.run("extract", "--daily").stdout
    model_api.script("Get to work", bash("touch worked"))
    session(mate.root)
    assert (mate.root / "worked").exists()
    assert "ModuleNotFound" not in model_api.requests[-1].text
    mate.run("uninstall", "--yes")
    assert not (mate.root / LOCAL_SETTINGS).exists()


@pytest.mark.parametrize(
    ("pattern", "entries"),
    [
        (r"^(npm|yarn)\b", ["Bash(npm *)", "Bash(yarn *)"]),
        ("^git push$", ["Bash(git push)"]),
        ("^git push .*--force", []),
        ("^a|b", []),
        ("pip install", []),
    ],
)
def test_a_permission_never_denies_more_than_its_guard(pattern, entries):
    assert denials(Guard(tool="Bash", match={"command": pattern})) == entries
