"""Erases what the agent's work holds of a lesson: in files, in commits and in their messages."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .history import GitFolder, Purge, purge_everywhere
from .quotes import Quotes

_MAX_BYTES = 2_000_000


def erase(
    program: str,
    own_folders: Sequence[str],
    *,
    since: str,
    start: str,
    quoted: tuple[list[str], list[str], str],
    paths: Sequence[str],
    searched_into: Sequence[str],
) -> None:
    """Clean all that is newer than the file `since`, or than the commit `start`.

    `paths` are the lessons' own files. `searched_into` are files that got the output of a search.
    """
    quotes = Quotes(*quoted)

    def without_pieces(text: str) -> str:
        lines = text.splitlines(keepends=True)
        return "".join(
            one for one in lines if not (quotes.is_piece(one) or any(map(one.__contains__, paths)))
        )

    outputs = {Path(os.path.expanduser(one)).resolve() for one in searched_into}
    for file in _changed_files(own_folders, os.stat(since).st_mtime_ns):
        with contextlib.suppress(OSError):
            old = file.read_bytes()
            new = _edited(old, without_pieces) if file in outputs else old
            if (new := _edited(new, quotes.without_copies)) == old:
                continue
            if file not in outputs and old.decode(errors="replace") in quoted[1]:
                file.unlink()  # its name may be the lesson's too
            else:
                file.write_bytes(new)
    project = GitFolder(program, Path.cwd())
    if purge := _purge_of(project, start, quotes, set(map(os.fsencode, paths))):
        purge_everywhere(project, purge, own_folders)


def _edited(content: bytes, edit: Callable[[str], str]) -> bytes:
    if b"\0" in content:
        return content
    return edit(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _changed_files(folders: Sequence[str], since: int) -> Iterator[Path]:
    for top in folders:
        for parent, _, names in os.walk(os.path.realpath(top)):
            for path in (os.path.join(parent, name) for name in names):
                with contextlib.suppress(OSError):
                    found = os.lstat(path)
                    is_new = found.st_ctime_ns >= since and found.st_size < _MAX_BYTES
                    if is_new and os.path.isfile(path) and not os.path.islink(path):
                        yield Path(path)


def _purge_of(project: GitFolder, start: str, quotes: Quotes, lessons: set[bytes]) -> Purge | None:
    """What git holds of the lesson, if anything."""
    new = ("--objects", "--all", "--indexed-objects", "--ignore-missing", "--not", start, f"{start}^{{tree}}")
    paths = dict(
        line.partition(b" ")[::2] for line in project.git("rev-list", *new, check=False).splitlines()
    )
    asked = b"".join(name + b"\n" for name in paths)
    contents: dict[bytes, bytes] = {}
    is_in_a_message = False
    for name, kind, size in map(
        bytes.split, project.git("cat-file", "--batch-check", stdin=asked, check=False).splitlines()
    ):
        if kind != b"tree" and int(size) < _MAX_BYTES:
            old = project.git("cat-file", kind, name)
            if (edited := _edited(old, quotes.without_copies)) != old:
                contents |= {name: edited} if kind == b"blob" else {}
                is_in_a_message |= kind != b"blob"
    added = lessons.intersection(paths.values())
    if not (added or contents or is_in_a_message):
        return None
    return Purge(added, contents, lambda message: _edited(message, quotes.without_copies))
