"""Evidence: the moments that a lesson can come from, and the sources that they are read from."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from lessonloop.core.agents import Agent
from lessonloop.core.repo import Repo
from lessonloop.evidence import claude_code, claude_memory, other_formats
from lessonloop.evidence.moment import Reading
from lessonloop.evidence.source import Source, SourceFile, entries_in

SOURCES: tuple[Source, ...] = (claude_memory, claude_code)
"""The formats that a file's name tells, in the order in which they are asked.

The last also reads a named file that none knows. Those of `other_formats` are told by their first rows.
"""
READABLE = "Claude Code, Codex, Gemini CLI or Copilot CLI"


def sources() -> list[Source]:
    """Those that may have files on this laptop."""
    return [*SOURCES, *other_formats.installed()]


def find_transcripts(repo: Repo, known: Container[str] = ()) -> list[SourceFile]:
    """This repository's transcript files, from every source."""
    return [file for source in sources() for file in source.find(repo, known)]


def files_under(paths: Iterable[Path]) -> list[SourceFile]:
    """The named files and the transcripts below the named folders, whatever repository they are from."""
    found: dict[str, SourceFile] = {}
    for path in (path.resolve() for path in paths):
        if path.is_dir():
            found |= {file.location: file for file in _files_in(str(path))}
        else:
            agent = _other_agent(location := str(path))
            identity = _identify(location, agent) or path.name
            found[location] = SourceFile(location, identity, path.stat().st_size, agent or "claude-code")
    return [found[location] for location in sorted(found)]


def sessions_in(files: Iterable[SourceFile]) -> Counter[Agent]:
    """How many sessions of each agent these files hold, by their identities."""
    return Counter(agent for agent, _ in {(file.agent, file.identity.partition("/")[0]) for file in files})


def read_transcript(
    path: Path, cursor: bytes = b"", *, with_successes: bool = True, agent: Agent | None = None
) -> Reading:
    """What is new in a file since the reading that gave `cursor`; all of it for an empty one.

    Its `agent`, where that is known, saves a look at its first rows.
    """
    return _source_of(str(path), agent).read(path, cursor, with_successes)


def printed_in(path: Path) -> Iterable[str]:
    """All that tools printed in a file."""
    return _source_of(str(path)).printed(path)


def _files_in(folder: str) -> Iterator[SourceFile]:
    for entry in entries_in(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_in(entry.path)
        elif entry.is_file():
            agent = _other_agent(entry.path) if entry.name.lower().endswith(other_formats.SUFFIXES) else None
            if identity := _identify(entry.path, agent):
                yield SourceFile(entry.path, identity, entry.stat().st_size, agent or "claude-code")


def _source_of(location: str, agent: Agent | None = None) -> Source:
    if agent != "claude-code" and (agent := agent or _other_agent(location)):
        return other_formats.source_of(agent)
    return next((source for source in SOURCES if source.identify(location)), SOURCES[-1])


def _identify(location: str, other_agent: Agent | None) -> str | None:
    candidates = [other_formats.source_of(other_agent)] if other_agent else SOURCES
    return next(filter(None, (source.identify(location) for source in candidates)), None)


def _other_agent(location: str) -> Agent | None:
    """A file in one of Claude Code's folders for a project need not be opened."""
    return None if f"{os.sep}projects{os.sep}-" in location else other_formats.agent_of(location)
