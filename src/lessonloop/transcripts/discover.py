"""Finds transcript files."""

import json
import os
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.repo import Repo

_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')
_FOLDER_NAME_LIMIT = 200


@dataclass(frozen=True, slots=True)
class TranscriptFile:
    location: str
    identity: str
    """The same wherever the client moves the file."""
    size: int

    @property
    def path(self) -> Path:
        return Path(self.location)


def projects_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"


def files_under(paths: Iterable[Path]) -> list[TranscriptFile]:
    """The named files and the transcripts below the named folders, whatever repository they are from."""
    found = {}
    for path in (path.resolve() for path in paths):
        files = _walk(str(path)) if path.is_dir() else [_describe(str(path), path.stat().st_size)]
        found.update({file.location: file for file in files})
    return [found[location] for location in sorted(found)]


def find_transcripts(repo: Repo, known: Container[str] = ()) -> Iterator[TranscriptFile]:
    """The sessions that began in this repository's folders and worktrees.

    `known` are identities that were found before. They are not opened again, and are followed when they move.
    """
    roots = _worktrees(repo)
    prefixes = tuple(_folder_name(root) for root in roots)
    largest: dict[str, TranscriptFile] = {}
    for folder in _entries(str(projects_folder())):
        may_be_ours = folder.name.lower().startswith(prefixes)
        for file in _walk(folder.path):
            # Folder names are lossy (`shop/api` and `shop-api` share one), so the rows decide.
            if file.identity in known or (may_be_ours and _began_in(file, roots)):
                other = largest.get(file.identity)
                largest[file.identity] = file if other is None or file.size > other.size else other
    return iter(largest.values())


def find_session(session_id: str, hinted_path: str = "") -> list[TranscriptFile]:
    """A session's file and its subagents' files. The path that a hook was given can be wrong."""
    if not re.fullmatch(r"[\w-]+", session_id):
        return []
    places = [Path(hinted_path), *projects_folder().glob(f"*/{session_id}.jsonl")]
    for path in (place for place in places if place.suffix == ".jsonl" and place.is_file()):
        return [_describe(str(path), path.stat().st_size), *_walk(str(path.with_suffix("")))]
    return []


def _worktrees(repo: Repo) -> set[Path]:
    listed = repo.git.run("worktree", "list", "--porcelain").splitlines()
    return {repo.root, *(Path(line.partition(" ")[2]) for line in listed if line.startswith("worktree "))}


def _folder_name(root: Path) -> str:
    return re.sub("[^A-Za-z0-9]", "-", str(root))[:_FOLDER_NAME_LIMIT].lower()


def _began_in(file: TranscriptFile, roots: set[Path]) -> bool:
    try:
        with open(file.location, "rb") as lines:
            found = next(filter(None, map(_CWD.search, lines)), None)
        cwd = Path(json.loads(found[1])) if found else Path()
    except (OSError, ValueError):
        return False
    for folder in (cwd, *cwd.parents):
        if folder in roots or os.path.lexists(folder / ".git"):  # a repository inside ours is not ours
            return folder in roots and cwd.is_absolute()
    return False


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _walk(folder: str) -> Iterator[TranscriptFile]:
    for entry in _entries(folder):
        if entry.name.lower().endswith(".jsonl") and entry.is_file():
            yield _describe(entry.path, entry.stat().st_size)
        elif entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path)


def _describe(location: str, size: int) -> TranscriptFile:
    session, nested, name = location.rpartition(f"{os.sep}subagents{os.sep}")
    identity = f"{os.path.basename(session)}/{name}" if nested else os.path.basename(location)
    return TranscriptFile(location, identity.removesuffix(".jsonl"), size)
