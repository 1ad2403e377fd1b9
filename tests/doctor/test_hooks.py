import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from lessonloop.evidence import spool
from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS
from lessonloop.store.health import last_fired
from tests.support.environment import CLAUDE
from tests.support.transcript import Transcript


def change_settings(loop, path, **keys):
    loop.project.write({path: json.dumps(json.loads(loop.project.read(path)) | keys)})


def real_session_fires_hooks(loop):
    before = last_fired(loop.enrolment)
    subprocess.run([CLAUDE, "-p"], input=b"Hello.", cwd=loop.project.root, capture_output=True, check=True)
    return last_fired(loop.enrolment) != before


def test_a_healthy_loop_has_no_finding_and_is_left_as_it_was(loop, on_github):
    os.environ["LESSONLOOP_CLAUDE"] = str(CLAUDE)
    lines = loop.project.run("doctor").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"ok"}
    assert (lines[0].split()[1], lines[-1].split()[1]) == ("enrolment", "audit")
    assert (last_fired(loop.enrolment), list(spool.waiting(loop.enrolment))) == ({}, [])
    assert loop.project.git("status", "--porcelain") == ""


def test_a_repository_that_was_never_set_up(project):
    project.write({"hooks/guard.py": "open('ran', 'w')"})
    shown = " ".join(project.run("doctor", exits=1).stdout.split())
    assert "problem enrolment This clone is not enrolled" in shown
    assert "unchecked schedule" in shown
    assert "hook scripts are not in hooks/. Run `lessonloop init`" in shown
    assert not (project.root / "ran").exists()


def test_hooks_that_are_not_registered(loop):
    loop.project.write({SETTINGS: "{}", LOCAL_SETTINGS: None})
    loop.finds("hook registration", "guard, recall, capture, notice", "lessonloop init", "subfolder")
    loop.project.run("init", "--yes")
    assert loop.says("hook registration") == "ok"


def test_settings_that_are_no_json(loop):
    loop.project.write({SETTINGS: loop.project.read(SETTINGS).replace("10\n", "10,\n", 1)})
    loop.finds("hook registration", f"{SETTINGS}:", "trailing commas")


def test_settings_that_the_client_drops(loop):
    os.environ["LESSONLOOP_CLAUDE"] = str(CLAUDE)
    change_settings(loop, SETTINGS, permissions={"allow": ["Bash("]})  # costs only that entry
    change_settings(loop, LOCAL_SETTINGS, cleanupPeriodDays="never")
    [finding] = loop.checks()["Claude Code settings"]["findings"]
    assert f"drops {LOCAL_SETTINGS}, hooks and all: cleanupPeriodDays" in finding["problem"]
    assert real_session_fires_hooks(loop)
    change_settings(loop, SETTINGS, cleanupPeriodDays="never")
    assert not real_session_fires_hooks(loop)


@pytest.mark.parametrize("client", ["/nowhere/claude", shutil.which("true")])
def test_settings_that_no_client_has_looked_at_are_no_pass(loop, client):
    os.environ["LESSONLOOP_CLAUDE"] = client
    result = loop.project.run("doctor", exits=3)
    assert "unchecked  Claude Code settings" in result.stdout
    assert "1 check could not be made" in result.stderr


def test_all_hooks_disabled(loop, home):
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude" / "settings.json").write_text('{"disableAllHooks": true}')
    assert not real_session_fires_hooks(loop)
    loop.finds("hook registration", "`disableAllHooks` is on in", str(home))
    change_settings(loop, LOCAL_SETTINGS, disableAllHooks=False)
    assert real_session_fires_hooks(loop)
    assert loop.says("hook registration") == "ok"


@pytest.mark.parametrize(
    ("script", "content", "said"),
    [
        ("guard.py", "<<<<<<< HEAD\n", "guard (SyntaxError"),
        ("recall.py", "def main():\n    pass\n", "recall (no effect)"),
        ("hook_rules.py", None, "recall (no effect)"),
        ("notice.py", None, "notice (ModuleNotFoundError"),
    ],
)
def test_a_hook_that_fails_in_silence(loop, script, content, said):
    loop.project.write({f"hooks/{script}": content})
    loop.finds("hook scripts", said, f"Delete hooks/{script}" if content else "Run `lessonloop init`")
    (loop.project.root / "hooks" / script).unlink(missing_ok=True)
    loop.project.run("init", "--yes")
    assert loop.says("hook scripts") == "ok"


def test_no_interpreter_and_no_sandbox(loop, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("sh", "git", "cat", "crontab"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    os.environ["PATH"] = str(tmp_path / "bin")
    problems = loop.problems()
    assert list(problems) == ["hook scripts", "sandbox"]
    assert "python3 --version" in problems["hook scripts"]
    assert "apt-get install bubblewrap" in problems["sandbox"]


def test_sessions_in_which_no_hook_fired(loop):
    def session(hours_ago, **fields):
        start = datetime.now(UTC) - timedelta(hours=hours_ago)
        Transcript(loop.project.root, start=start, **fields).user("Build it.").runs("make").save()

    yesterday = (datetime.now(UTC) - timedelta(days=1)).timestamp()
    os.utime(loop.enrolment.folder / "format", (yesterday, yesterday))
    session(30)
    session(2, entrypoint="sdk-cli")
    assert loop.says("hooks firing") == "ok"
    session(1)
    loop.finds("hooks firing", "No hook has fired since", "/hooks")
    assert real_session_fires_hooks(loop)
    assert loop.says("hooks firing") == "ok"


def test_a_sparse_checkout_without_the_settings_is_told_what_to_add(loop):
    loop.project.git("sparse-checkout", "set", "hooks")
    assert "git sparse-checkout add .claude hooks" in loop.says("hook registration")
