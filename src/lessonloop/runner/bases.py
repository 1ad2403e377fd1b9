"""The bases that runs start from: one for today's code, and one for each commit that a case names."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import remove_tree
from lessonloop.core.git import Git
from lessonloop.runner.once import Once
from lessonloop.runner.run import BrokenCase
from lessonloop.runner.setup import SetupFailed

KEPT_BASES = 4
KEPT_BYTES = 1024**3
"""Bases that no run is using are kept up to that number or this size, whichever is more."""


@dataclass
class _Base:
    folder: Once[Path]
    users: int = 0
    size: int = 0
    """Its bytes on disk; 0 until it is built."""


class Bases:
    """Builds each base when it is first needed. Threads may share it."""

    def __init__(self, git: Git, scratch: Path, build: Callable[[str | None, Path], None]) -> None:
        """`build` fills a folder with the base of a commit, or with today's."""
        self._git, self._scratch, self._build = git, scratch, build
        self._today = Once(lambda: self._made(None))
        self._earlier: dict[str, _Base] = {}  # the least recently used first
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def of(self, named: str) -> Iterator[Path]:
        """The base for a case's `context.commit`. It stays for as long as the context lasts."""
        if not named:
            yield self._today()
            return
        commit = self._resolve(named)
        with self._lock:
            base = self._earlier.pop(commit, None) or _Base(Once(lambda: self._make_earlier(commit)))
            self._earlier[commit] = base
            base.users += 1
        try:
            yield base.folder()
        finally:
            with self._lock:
                base.users -= 1

    def _resolve(self, named: str) -> str:
        # Not as a revision, since a branch or a tag of that name would go first.
        objects = (self._git.maybe("rev-parse", f"--disambiguate={named}") or "").split()
        commits = [one for one in objects if self._git.commit_of(one) == one]
        if len(commits) == 1:
            return commits[0]
        if commits:
            raise BrokenCase(f"Several commits begin with {named}.", "Give `context.commit` in full.")
        cause = f"This clone does not have the case's commit {named[:12]}."
        if self._git.maybe("rev-parse", "--is-shallow-repository") == "true":
            raise CouldNotRun(cause, "Run `git fetch --unshallow`; in a workflow, set `fetch-depth: 0`.")
        raise BrokenCase(cause, "Run `git fetch`, or correct `context.commit`.")

    def _make_earlier(self, commit: str) -> Path:
        self._make_room()
        try:
            folder = self._made(commit)
        except SetupFailed as failure:
            self._today()  # if that fails too, it is no fault of the case
            cause = f"On the case's commit {commit[:12]}, and not on today's code, {failure.cause}"
            raise BrokenCase(cause, "Name a later commit, or make `gate.setup` work on both.") from None
        self._earlier[commit].size = _size_of(folder)
        return folder

    def _made(self, commit: str | None) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="base-", dir=self._scratch))
        try:
            self._build(commit, folder)
        except BaseException:
            remove_tree(folder)
            raise
        return folder

    def _make_room(self) -> None:
        with self._lock:
            idle = [(commit, base) for commit, base in self._earlier.items() if base.size and not base.users]
            while idle and self._are_too_many([base.size for _, base in idle]):
                remove_tree(self._earlier.pop(idle.pop(0)[0]).folder())

    def _are_too_many(self, sizes: list[int]) -> bool:
        is_short_of_space = shutil.disk_usage(self._scratch).free < KEPT_BASES * max(sizes)
        return is_short_of_space or (len(sizes) > KEPT_BASES and sum(sizes) > KEPT_BYTES)


def _size_of(folder: Path) -> int:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.lstat(file).st_size for file in files)
