"""A `Source` is one format of file that holds evidence. This is the protocol, and a search for files."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lessonloop.core.repo import Repo
from lessonloop.evidence.moment import Reading


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file that a source can read."""

    location: str
    identity: str
    """A name that stays the same wherever the agent moves the file."""
    size: int

    @property
    def path(self) -> Path:
        return Path(self.location)


class Source(Protocol):
    """A module with these functions, listed in `evidence.SOURCES`."""

    def home(self) -> Path:
        """The folder that holds this format's files, of every repository."""

    def identify(self, location: str) -> str | None:
        """A file's `identity`; None where it is not of this format."""

    def find(self, repo: Repo, known: Container[str]) -> Iterable[SourceFile]:
        """This repository's files. `known` are identities found before, which are followed when they move."""

    def read(self, path: Path, cursor: bytes, with_successes: bool) -> Reading:
        """What is new in a file since the reading that gave `cursor`; all of it for an empty one."""

    def printed(self, path: Path) -> Iterable[str]:
        """All that tools printed in a file, but for what only gives the agent's own words back."""


def files_below(folder: str, identify: Callable[[str], str | None]) -> Iterator[SourceFile]:
    """The files below `folder` that `identify` knows."""
    for entry in entries_in(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from files_below(entry.path, identify)
        elif (identity := identify(entry.path)) and entry.is_file():
            yield SourceFile(entry.path, identity, entry.stat().st_size)


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds; nothing where there is no such folder."""
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
