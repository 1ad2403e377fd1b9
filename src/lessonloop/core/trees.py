"""Where files are read from: a commit, or the work tree with all that a sparse checkout leaves out of it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from lessonloop.core.files import is_within, read_files
from lessonloop.core.git import Blob, Git

LINK, SUBMODULE = "120000", "160000"
"""The git modes of a symbolic link and of a submodule."""

_Entries = dict[str, tuple[str, str]]
"""The mode and the object of each path."""


class Tree(Protocol):
    def files(self, paths: Sequence[str]) -> dict[str, bytes]:
        """The regular files at or below `paths`."""

    def target(self, path: str) -> str | None:
        """What the link at `path` says. It is empty for a submodule, and None for anything else."""

    def links_below(self, folder: str) -> list[str]:
        """The links and submodules at any depth."""


@dataclass(frozen=True)
class GitTree:
    """The files of a commit, or of a git tree."""

    git: Git
    name: str
    contents: dict[str, bytes] = field(default_factory=dict)
    """A cache by git object name, which commits can share."""
    _listed: dict[str, _Entries] = field(default_factory=dict)
    _folders: set[str] = field(default_factory=set)

    def files(self, paths: Sequence[str]) -> dict[str, bytes]:
        blobs = self.git.blobs(self.name, paths)
        if unread := {blob.sha: blob for blob in blobs.values() if blob.sha not in self.contents}:
            self.contents.update(self.git.read(unread))
        return {path: self.contents[blob.sha] for path, blob in blobs.items()}

    def target(self, path: str) -> str | None:
        return _target(self.git, self._links_near(path).get(path))

    def links_below(self, folder: str) -> list[str]:
        return [path for path in self._links_near(f"{folder}/") if path.startswith(f"{folder}/")]

    @property
    def _top_folders(self) -> set[str]:
        self._links_near("")
        return self._folders

    def _links_near(self, path: str) -> _Entries:
        """Those at the top level, or else all in the top folder of `path`."""
        top = path.partition("/")[0] if "/" in path else ""
        if top and top not in self._top_folders:
            return {}
        if top not in self._listed:
            where = ("-r", self.name, "--", top) if top else (self.name,)
            listed = self.git.entries("ls-tree", "-z", "--full-tree", *where)
            if not top:
                self._folders.update(
                    entry.split("\t", 1)[1] for entry in listed if entry.startswith("040000")
                )
            links = (entry.split("\t", 1) for entry in listed if entry.startswith((LINK, SUBMODULE)))
            self._listed[top] = {name: (about[:6], about.split()[2]) for about, name in links}
        return self._listed[top]


@dataclass(frozen=True)
class Checkout:
    """The files on disk. One that a sparse checkout leaves out is not gone, and is read from the index."""

    git: Git
    git_folder: Path

    def files(self, paths: Sequence[str]) -> dict[str, bytes]:
        absent = {
            path: sha
            for path, (mode, sha) in self.left_out.items()
            if mode not in (LINK, SUBMODULE) and is_within(path, *paths)
        }
        return read_files(self.git.root, paths) | (self._read(absent) if absent else {})

    def target(self, path: str) -> str | None:
        file = self.git.root / path
        if file.is_symlink():
            return file.readlink().as_posix()
        return "" if os.path.lexists(file / ".git") else _target(self.git, self.left_out.get(path))

    def links_below(self, folder: str) -> list[str]:
        found = [path for path, (mode, _) in self.left_out.items() if mode in (LINK, SUBMODULE)]
        found = [path for path in found if path.startswith(f"{folder}/")]
        waiting = [folder] if (self.git.root / folder).is_dir() else []
        for parent in waiting:
            with os.scandir(self.git.root / parent) as entries:
                for entry in entries:
                    if entry.name == ".git":
                        found.append(parent)
                    elif entry.is_symlink() or entry.is_dir():
                        (found if entry.is_symlink() else waiting).append(f"{parent}/{entry.name}")
        return sorted(found)

    @cached_property
    def left_out(self) -> _Entries:
        """The tracked files that the sparse checkout keeps off the disk."""
        if not self._may_be_sparse:
            return {}
        listed = (entry.split("\t", 1) for entry in self.git.entries("ls-files", "-z", "-t", "--stage"))
        return {
            path: (about[2:8], about.split()[2])
            for about, path in listed
            if about.startswith("S") and not os.path.lexists(os.path.join(self.git.root, path))
        }

    def outside(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that lie outside the sparse checkout, which a plain `git add` passes over."""
        if not (self._may_be_sparse and self.git.maybe("config", "--bool", "core.sparseCheckout") == "true"):
            return []
        from pathspec import GitIgnoreSpec  # imported late: few checkouts are sparse

        file = self.git.root / self.git.run("rev-parse", "--git-path", "info/sparse-checkout")
        patterns = GitIgnoreSpec.from_lines(os.fsdecode(file.read_bytes()).splitlines())
        return [path for path in paths if not patterns.match_file(path)]

    @cached_property
    def _may_be_sparse(self) -> bool:
        places = ("info/sparse-checkout", "worktrees/*/info/sparse-checkout")
        return any(file for place in places for file in self.git_folder.glob(place))

    def _read(self, shas: dict[str, str]) -> dict[str, bytes]:
        if self.git.maybe("config", "--get-regexp", r"^remote\..*\.promisor$"):
            # A comparison makes a partial clone fetch what it lacks at once, and not file by file.
            nothing = self.git.run("hash-object", "-t", "tree", "--stdin")
            folders = {path.rpartition("/")[0] or path for path in shas}
            self.git.run("diff-index", "--cached", "--shortstat", nothing, "--", *folders)
        names = "\n".join(shas.values()).encode()
        sizes = self.git.run("cat-file", "--batch-check=%(objectsize)", stdin=names).split()
        return self.git.read({path: Blob(shas[path], int(n)) for path, n in zip(shas, sizes, strict=True)})


def _target(git: Git, entry: tuple[str, str] | None) -> str | None:
    if entry and entry[0] == LINK:
        return os.fsdecode(git.output("cat-file", "blob", entry[1]))
    return "" if entry and entry[0] == SUBMODULE else None
