"""The scratch clone in which the team's steps run. It is its own remote, and only reads the real one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lessonloop.core.files import read_or_empty, remove_tree, write_files
from lessonloop.core.git import Git
from lessonloop.core.layout import POINTER
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.setup.folders import choose_layout
from lessonloop.setup.recipes import propose_setup
from lessonloop.setup.settings import with_setup

# The person's global hooks and housekeeping are for their own repositories.
_GIT_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "protocol.file.allow": "always",
    "push.gpgSign": "false",
}


def team_files(repo: Repo) -> Snapshot:
    """Return the work tree's lessons, settings and instructions, in a layout that `init` would accept."""
    return repo.snapshot(new_layout=choose_layout(repo))


@contextmanager
def scratch_clone(repo: Repo, folder: Path, *, with_recipe: bool) -> Iterator[Repo]:
    """A clone whose default branch is `repo`'s HEAD, with the `team_files` of its work tree on top.

    `with_recipe` gives it the `gate.setup` that `init` would, where the team has said nothing of it.
    """
    remove_tree(folder)  # what a killed run left
    folder.mkdir()
    try:
        clone = _borrowing_clone(repo, folder)
        ours, head = team_files(repo), repo.git.commit_of("HEAD")
        files = {POINTER: ours.layout.pointer(), **ours.files}
        if with_recipe and (recipe := propose_setup(repo)):
            path = ours.layout.config
            files[path] = with_setup(path, files.get(path, b""), recipe, even_if_blank=False)
        committed = repo.snapshot(head, ours.layout).files if head else {}
        changes = {ours.links.stored(path): new for path, new in files.items() if new != committed.get(path)}
        clone.git.run("update-ref", "HEAD", clone.git.commit([head] if head else [], changes, "Work tree"))
        clone.git.run("remote", "add", ours.config.share.remote, str(folder))
        write_files(folder, files)  # the steps read all else from commits
        yield clone
    finally:
        remove_tree(folder)


def _borrowing_clone(repo: Repo, folder: Path) -> Repo:
    """Make an empty repository that reads `repo`'s objects. Unlike `git clone`, it has no way back to it."""
    git, hashes = Git(folder), repo.git.run("rev-parse", "--show-object-format")
    git.run("init", "--template=", "--initial-branch=main", f"--object-format={hashes}")
    for name, value in _GIT_SETTINGS.items():
        git.run("config", name, value)
    borrowed = {"objects/info/alternates": os.fsencode(repo.git_folder / "objects") + b"\n"}
    if shallow := read_or_empty(repo.git_folder / "shallow"):
        borrowed["shallow"] = shallow
    write_files(folder / ".git", borrowed)
    return Repo.find(folder)
