"""What 0.1.0 left in a team's repository, and the gate's history."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.released.stored import PLAIN, losses
from tests.support.hooks import call, failure, payload
from tests.support.model_api import bash

# As in the released workflows, which a team keeps until it runs `init` again.
WEEKLY_SNIPPET = """from lessonloop.core.repo import Repo
print(Repo.find().snapshot().config.gate.claude_version)"""
GATE_SNIPPET = """import sys
from lessonloop.core.repo import Repo
print(Repo.find().snapshot(sys.argv[1]).config.gate.claude_version)"""


def test_lessons_of_all_four_kinds_are_in_step_with_their_generated_files(clone):
    assert "4 lessons in step" in clone.run("sync", "--check").output


def test_the_cases_still_pass(clone):
    report = json.loads(clone.run("gate", "--base", "HEAD~1", "--no-sandbox", "--json").stdout)
    assert {lesson["id"]: lesson["verdict"] for lesson in report["lessons"]} == {"no-pip": "proven"}
    assert report["still_pass"] == ["generated-txt-is-missing"]


@pytest.mark.parametrize("snippet", [WEEKLY_SNIPPET, GATE_SNIPPET], ids=["weekly", "gate"])
def test_the_released_workflows_still_find_the_clients_version(clone, snippet):
    command = [sys.executable, "-I", "-c", snippet, "origin/main"]
    assert subprocess.check_output(command, cwd=clone.root, text=True).strip() == "2.1.300"


def test_an_upgrade_knows_the_layout_and_its_own_files_and_its_hooks_read_the_old_ones(clone, state):
    def hook(name, stdin):
        command = [sys.executable, "-I", "-B", f"agent/hooks/{name}.py"]
        environment = os.environ | {"CLAUDE_PROJECT_DIR": str(clone.root)}
        return subprocess.check_output(command, input=stdin, cwd=clone.root, env=environment).decode()

    assert "remove agent/retired.txt" in clone.run("init", "--yes").output
    assert "project-x" in clone.read("agent/extractor/config.yaml")
    clone.git("restore", ".claude/lessonloop")
    assert "Use `uv add`." in hook("guard", call("pip install requests"))
    assert "sh generate.sh" in hook("recall", failure("Exit code 1\nerror: generated.txt is missing"))
    assert "the daily run is failing" in hook("notice", payload("SessionStart"))
    assert "2 proposals to look at" in hook("notice", payload("SessionStart"))


@pytest.fixture
def gate_history(clone, home):
    """The file is named by a hash of the clone's path, so it cannot be kept under its old name."""
    path = base64.b64encode(os.fsencode(clone.root / ".git"))
    file = home / "state" / "gate" / (hashlib.sha256(b'"%s"' % path).hexdigest()[:32] + ".json")
    file.parent.mkdir(parents=True)
    shutil.copy(PLAIN / "gate-history.json", file)
    return file


def attempts_in(file):
    attempts = json.loads(file.read_bytes())["attempts"]
    return {name: attempt | {"marks": set(attempt["marks"])} for name, attempt in attempts.items()}


def test_the_gates_spend_is_reported(clone, gate_history):
    assert json.loads(clone.run("report", "--json").stdout)["spend"]["by_job"]["gate"] == 0.05


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs the sandbox")
def test_a_proof_is_only_confirmed_and_the_attempts_are_kept(clone, gate_history, model_api):
    # This agent needs no lesson, so a new proof would be refused.
    model_api.script("Do the cents task.", bash("echo cents > order.py"))
    clone.git("switch", "--detach", ":/Add a standard")
    os.environ["CI"] = "true"  # on a laptop, the gate runs afresh
    report = json.loads(clone.run("gate", "--base", "HEAD~1", "--json").stdout)
    assert [(lesson["id"], lesson["verdict"]) for lesson in report["lessons"]] == [("cents", "proven")]
    assert all("Store money as integer cents." in request.text for request in model_api.requests)
    assert losses(attempts_in(PLAIN / "gate-history.json"), attempts_in(gate_history)) == {}


def test_remove_leaves_only_plain_lessons(clone, state):
    clone.run("remove", "--yes")
    clone.commit()
    assert not any(
        "lessonloop" in (path + clone.read(path)).lower() for path in clone.git("ls-files").split()
    )
    assert not (clone.root / "agent").exists()
    assert {"cents.md", "no-pip.md"} <= {file.name for file in (clone.root / ".claude/rules").iterdir()}
