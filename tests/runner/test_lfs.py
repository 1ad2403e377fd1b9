"""A repository with Git LFS whose objects are out of reach, as in a job that has no login for them."""

import hashlib
import shutil
from pathlib import Path

import pytest

from tests.runner.cases import settings, shell_check

POINTER = (
    f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(b'art').hexdigest()}\nsize 3\n"
)


@pytest.fixture(params=["git-lfs", "no-such-program"])
def with_lfs(request, project, tmp_path, monkeypatch):
    if request.param == "git-lfs" and not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    if request.param != "git-lfs":
        which = shutil.which
        monkeypatch.setattr(
            shutil, "which", lambda name, **k: None if name == "git-lfs" else which(name, **k)
        )
    project.commit({".gitattributes": "*.psd filter=lfs diff=lfs -text\n", "logo.psd": POINTER})
    project.publish(tmp_path / "remote.git")

    def turn_on():
        project.git("config", "--global", "filter.lfs.process", f"{request.param} filter-process")
        project.git("config", "--global", "filter.lfs.required", "true")
        Path(project.root, "logo.psd").touch()

    return turn_on


def test_a_case_runs_on_the_work_tree_with_pointers(bench, with_lfs):
    check = "grep oid logo.psd && rm logo.psd && git checkout logo.psd && git clone . $TMPDIR/clone"
    bench.project.write(shell_check(check) | settings(gate={"setup": "touch logo.psd"}))
    with_lfs()
    bench.project.run("run", "subject", "--no-sandbox")


def test_a_branch_that_is_checked_out_moves_past_a_missing_object(project, with_lfs):
    later = project.commit({"new.psd": POINTER})
    project.git("reset", "--hard", "HEAD~")
    with_lfs()
    project.repo.git.run("merge", "--ff-only", later)
    assert project.read("new.psd") == POINTER
