"""Evidence: the moments that a lesson can come from, and the sources that they are read from."""

from collections.abc import Container, Iterable
from pathlib import Path

from lessonloop.core.repo import Repo
from lessonloop.evidence import claude_code, claude_memory
from lessonloop.evidence.moment import Reading
from lessonloop.evidence.source import Source, SourceFile, files_below

SOURCES: tuple[Source, ...] = (claude_memory, claude_code)
"""The formats, in the order in which they are asked. The last also reads a named file that none knows."""


def find_transcripts(repo: Repo, known: Container[str] = ()) -> list[SourceFile]:
    """This repository's transcript files, from every source."""
    return [file for source in SOURCES for file in source.find(repo, known)]


def files_under(paths: Iterable[Path]) -> list[SourceFile]:
    """The named files and the transcripts below the named folders, whatever repository they are from."""
    found: dict[str, SourceFile] = {}
    for path in (path.resolve() for path in paths):
        if path.is_dir():
            found |= {file.location: file for file in files_below(str(path), _identify)}
        else:
            found[str(path)] = SourceFile(str(path), _identify(str(path)) or path.name, path.stat().st_size)
    return [found[location] for location in sorted(found)]


def read_transcript(path: Path, cursor: bytes = b"", *, with_successes: bool = True) -> Reading:
    """What is new in a file since the reading that gave `cursor`; all of it for an empty one."""
    return _source_of(path).read(path, cursor, with_successes)


def printed_in(path: Path) -> Iterable[str]:
    """All that tools printed in a file."""
    return _source_of(path).printed(path)


def _source_of(path: Path) -> Source:
    return next((source for source in SOURCES if source.identify(str(path))), SOURCES[-1])


def _identify(location: str) -> str | None:
    return next(filter(None, (source.identify(location) for source in SOURCES)), None)
