"""Lays out what release 0.1.0 stored (see README.md) in a scratch repository and home."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import time_machine

from tests.released.stored import GITHUB, NOW, PLAIN, import_branches, import_refs
from tests.support.github_api import GitHubApi
from tests.support.project import Project


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(NOW) as traveller:
        yield traveller


@pytest.fixture
def remote(home, tmp_path):
    """The team's plain git remote, with its branches and lessonloop's refs."""
    remote = Project(tmp_path / "remote.git")
    remote.root.mkdir()
    remote.git("init", "--bare")
    import_branches(remote, PLAIN)
    import_refs(remote, PLAIN)
    return remote


@pytest.fixture
def clone(remote, tmp_path):
    clone = remote.clone(tmp_path / "shop")
    # Consent is bound to the remote's address, so that must be the same on every machine.
    clone.git("remote", "set-url", "origin", "../remote.git")
    return clone


@pytest.fixture
def state(clone, home):
    """Enrols `clone`, and is its state folder."""

    def filled(file):
        text = file.read_text(encoding="utf-8").replace("{ROOT}", clone.root.as_posix())
        for name in ("HOME", "PATH", "LESSONLOOP_CACHE", "LESSONLOOP_CLAUDE"):
            text = text.replace(f"{{{name}}}", os.environ[name].replace("\\", "/"))
        return text

    folder = Path(filled(PLAIN / "lessonloop-state"))
    clone.write({".git/lessonloop-state": os.fsencode(folder)})
    shutil.copytree(PLAIN / "state", folder)
    (folder / "daily/job.json").write_text(filled(PLAIN / "state/daily/job.json"), encoding="utf-8")
    with closing(sqlite3.connect(folder / "store.sqlite")) as database:
        database.executescript(filled(PLAIN / "store.sql"))
    return folder


@pytest.fixture
def hub(project, tmp_path):
    """The team on GitHub: pull request 1 was rejected, and 2 is open."""
    import_branches(project, GITHUB)
    project.git("reset", "--hard")
    hub = GitHubApi(project, tmp_path / "github")
    os.environ.update(hub.environment())
    project.git("push", "origin", "lessonloop/never-run-npm")
    import_refs(hub.remote, GITHUB)
    # Only a filler for number 1, so that what is known of the rejection comes from the refs.
    hub.close_pull(hub.open_pull("main").number)
    hub.open_pull("lessonloop/never-run-npm")
    yield hub
    hub.close()
