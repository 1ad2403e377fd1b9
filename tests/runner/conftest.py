import contextlib
import shutil
import sys
import tempfile

import pytest

from lessonloop.lessons.catalog import read_catalog
from lessonloop.models.budget import Budget
from lessonloop.runner.runner import open_runner

collect_ignore_glob = ["*"] if sys.platform == "win32" else []


class Bench:
    """Runs the cases of a project's work tree."""

    def __init__(self, project):
        self.project = project
        self.budget = Budget("budget.pull_request", dollars=5)
        self.sandbox = True
        self.sandbox_program = "bwrap"

    @contextlib.contextmanager
    def open(self, commit=None):
        if self.sandbox and not shutil.which(self.sandbox_program):
            pytest.skip(f"needs {self.sandbox_program}")
        repo = self.project.repo
        snapshot = repo.snapshot(commit)
        self.catalog = read_catalog(snapshot)
        assert not self.catalog.broken
        with open_runner(repo, commit, snapshot, snapshot.config, self.budget, self.sandbox) as self.runner:
            yield self

    def arm(self, with_lesson, lesson_id="subject"):
        lessons = [one for one in self.catalog.lessons.values() if with_lesson or one.id != lesson_id]
        return self.runner.run(self.catalog.cases[lesson_id][0], self.catalog.lessons[lesson_id], lessons)

    def run(self, files=None):
        """The arm with the lesson."""
        self.project.write(files or {})
        with self.open():
            return self.arm(True)

    def both(self, files=None):
        """Without the lesson, and with it."""
        self.project.write(files or {})
        with self.open():
            return self.arm(False), self.arm(True)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The runner's temporary folder. Every test checks that it is left empty."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def bench(project, scratch):
    return Bench(project)
