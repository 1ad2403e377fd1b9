"""A `Source` is one format of file that holds evidence. This is the protocol, and a search for files."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lessonloop.core.agents import Agent
from lessonloop.core.repo import Repo
from lessonloop.evidence.moment import Reading


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file that a source can read."""

    location: str
    identity: str
    """A name that stays the same wherever the agent moves the file."""
    size: int
    agent: Agent = "claude-code"

    @property
    def path(self) -> Path:
        return Path(self.location)


class Source(Protocol):
    """A module with these functions, listed in `evidence.SOURCES` or in `other_formats`."""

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


def files_below(
    folder: str, identify: Callable[[str], str | None], agent: Agent = "claude-code"
) -> Iterator[SourceFile]:
    """The files below `folder` that `identify` knows."""
    for entry in entries_in(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from files_below(entry.path, identify, agent)
        elif (identity := identify(entry.path)) and entry.is_file():
            yield SourceFile(entry.path, identity, entry.stat().st_size, agent)


def largest(files: Iterable[SourceFile]) -> Iterator[SourceFile]:
    """One file for each identity: a session that was moved may have left a shorter copy behind."""
    found: dict[str, SourceFile] = {}
    for file in files:
        if file.identity not in found or file.size > found[file.identity].size:
            found[file.identity] = file
    return iter(found.values())


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds; nothing where there is no such folder."""
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def lies_in(cwd: Path, roots: Container[Path]) -> bool:
    """Whether a folder is in one of these work trees. A repository inside one of them is not."""
    for folder in (cwd, *cwd.parents):
        if folder in roots or os.path.lexists(folder / ".git"):
            return folder in roots and cwd.is_absolute()
    return False
