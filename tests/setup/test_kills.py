"""Each writing command dies just before a change to the disk, and is then run again."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest

from lessonloop.core.files import read_files
from lessonloop.core.state import Enrolment
from lessonloop.setup.schedule import is_scheduled
from tests.support.hooks import LESSONS, Hooks
from tests.support.schedulers import FakeScheduler

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")

DYING = """
import os, sys
from lessonloop.cli import main

left = int(sys.argv.pop(1))

def count_down(event, args):
    global left
    if event in ("os.rename", "os.remove") and os.path.exists(args[0]):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), 9)

sys.dont_write_bytecode = True
sys.addaudithook(count_down)
main()
"""


def dies(project, point, *command):
    done = subprocess.run([sys.executable, "-c", DYING, str(point), *command], cwd=project.root)
    assert done.returncode in (0, -9)
    return done.returncode == -9


def files(project):
    found = read_files(project.root, [name for name in os.listdir(project.root) if name != ".git"])
    return found | read_files(project.root, [".git/info/exclude"])


@pytest.mark.parametrize(("command", "step"), [(("init", "--yes"), 8), (("sync",), 1)])
def test_the_next_run_finishes_the_work(project, command, step):
    skill = {"skills/a/SKILL.md": "---\nname: a\ndescription: b\n---\nc\n", "skills/a/more.txt": "d"}
    project.commit(LESSONS | skill if command == ("sync",) else {})
    project.run(*command)
    whole = files(project)
    for point in itertools.count(1, step):
        project.git("clean", "-fd")
        if not dies(project, point, *command):
            break
        project.run(*command)
        assert files(project) == whole
    assert point > 4


def test_install_and_uninstall_leave_one_schedule_or_none(project, home, tmp_path):
    Hooks(project)
    cron = FakeScheduler("crontab", tmp_path / "bin")
    before = files(project)
    for point in itertools.count(1):
        if not dies(project, point, "install", "--yes"):
            break
        project.run("install", "--yes")
        assert is_scheduled(Enrolment.require(project.repo))
        assert cron.table.read_text().count("\n") == 1
        dies(project, point, "uninstall", "--yes")
        project.run("uninstall", "--yes")
        assert (files(project), cron.table.read_text()) == (before, "")
        assert list(home.rglob("job.json")) == []
        shutil.rmtree(home / "state")
    assert point > 4
