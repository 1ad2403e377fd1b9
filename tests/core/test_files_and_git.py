import os

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.errors import BadFile, NewerFormat, Refused
from lessonloop.core.files import apply_changes
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.text import fenced, slug
from lessonloop.proposal import Id


def test_a_commit_is_made_without_touching_the_work_tree_or_naming_anybody(project):
    git = project.repo.git
    commit = git.commit([git.commit_of("HEAD")], {"ü b/run.sh": b"#!/bin/sh\n", "README.md": None}, "Add")
    assert git.files(commit) == {"ü b/run.sh": b"#!/bin/sh\n"}
    assert project.git("ls-tree", "-r", commit).startswith("100755")
    assert "Test Author" not in project.git("cat-file", "-p", commit)
    assert project.git("status", "--porcelain") == ""


def test_a_snapshot_is_the_same_from_the_work_tree_and_its_commit(project):
    project.commit(
        {POINTER: Layout("tools/ll").pointer(), "tools/ll/standards/a.md": "A", "standards/b.md": "B"}
    )
    snapshot = Repo.find(project.root / "tools").snapshot()
    assert snapshot == project.repo.snapshot("HEAD")
    assert set(snapshot.files) == {POINTER, "tools/ll/standards/a.md"}


@pytest.mark.parametrize("folder", ["../up", "/abs", "a/../b", ".git", "a b", "$(x)", "-rf"])
def test_the_pointer_names_only_a_plain_folder(folder):
    with pytest.raises(BadFile, match="plain folder"):
        Layout.read({POINTER: Layout(folder).pointer()})


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_no_change_is_written_through_a_link_that_leaves_the_repository(project, tmp_path):
    (project.root / "out").symlink_to(tmp_path)
    with pytest.raises(Refused, match="leads outside"):
        apply_changes(project.root, {"fine.md": b"x", "out/evil.md": b"x"})
    assert not (project.root / "fine.md").exists()


def test_enrolment_is_shared_by_worktrees_resumed_later_and_versioned(project, tmp_path):
    enrolment = Enrolment.create(project.repo)
    project.git("worktree", "add", tmp_path / "hotfix")
    assert Enrolment.require(Repo.find(tmp_path / "hotfix")).folder == enrolment.folder
    enrolment.end()
    assert Enrolment.find(project.repo) is None
    assert Enrolment.create(project.repo) == enrolment
    (enrolment.folder / "format").write_text("2")
    with pytest.raises(NewerFormat):
        Enrolment.find(project.repo)


@given(st.text())
def test_a_slug_is_always_a_safe_id(text):
    assert msgspec.convert(slug(text) or "empty", Id)


@given(st.text("`a\n"))
def test_nothing_closes_a_fence_early(text):
    opening, *inside, closing = fenced(text).split("\n")
    assert opening == f"{closing}text"
    assert not any(closing in line for line in inside)
