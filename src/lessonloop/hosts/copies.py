"""This clone's copies of the team's refs, and how what a ref has lost is put together again from them.

Such a ref only ever grows, so a copy that is not in its history shows that it was deleted or rewound.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files
from lessonloop.core.git import Git, anonymous_today

FETCHED_REFS = "refs/lessonloop-fetched/"
"""Holds every copy. Directly below it are the refs as last fetched."""
KEPT = f"{FETCHED_REFS}kept/"
"""The fullest that each ref has been, by the remote's address: no record goes to another repository."""
MIRRORED = f"{FETCHED_REFS}mirrored/"
"""Other clones' copies, which `git push --mirror` puts on the remote while it deletes the originals."""


@dataclass(frozen=True)
class Recovery:
    """What a ref's owner knows about its files."""

    check: Callable[[Files], object] = lambda files: None
    """Raises `CouldNotRun` for damaged files. Rewinding past those is a repair, and no loss."""
    merge: Callable[[bytes, bytes], bytes] = lambda lost, current: current
    """Makes one file of two that have gone separate ways."""

    def with_copies(self, git: Git, tip: str | None, copies: Iterable[str]) -> str | None:
        """Return a commit that has all that `tip` and the copies have: `tip`, if nothing was lost."""
        for copy in copies:
            if copy == tip:
                continue
            fork = tip and git.maybe("merge-base", copy, tip)
            if fork != copy and (lost := self._usable_files(git, copy)) is not None:
                tip = copy if not tip or fork == tip else self._merged(git, tip, copy, fork, lost)
        return tip

    def _usable_files(self, git: Git, commit: str) -> Files | None:
        with suppress(CouldNotRun):
            self.check(files := git.files(f"{commit}^{{commit}}"))
            return files
        return None

    def _merged(self, git: Git, tip: str, copy: str, fork: str | None, lost: Files) -> str:
        if (current := self._usable_files(git, tip)) is None:
            return copy
        before = git.files(fork) if fork else {}
        changes = {
            path: content
            if current.get(path) in (None, before.get(path))
            else self.merge(content, current[path])
            for path, content in lost.items()
            if content not in (before.get(path), current.get(path))
        }
        return git.commit([tip, copy], changes, "Recover lost records\n\n[skip ci]\n", anonymous_today())


def drop_broken_copies(git: Git, git_folder: Path) -> bool:
    """Delete the copies that a power cut left empty or pointing at nothing. Each stops every fetch."""
    files = [one for one in (git_folder / FETCHED_REFS).rglob("*") if one.is_file() and one.suffix != ".lock"]
    names = "".join(f"{one.relative_to(git_folder).as_posix()}\n" for one in files)
    answers = git.run("cat-file", "--batch-check", stdin=names.encode()).splitlines()
    broken = [file for file, answer in zip(files, answers, strict=True) if answer.endswith(" missing")]
    for file in broken:
        file.unlink(missing_ok=True)
    return bool(broken)
