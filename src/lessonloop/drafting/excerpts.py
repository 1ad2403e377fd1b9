"""What the drafter is shown of the repository, redacted: an overview, and whatever it looks for."""

import os
from collections.abc import Sequence
from functools import cached_property

import msgspec

from lessonloop.core.files import holds_secrets, is_within
from lessonloop.core.git import Blob
from lessonloop.core.links import OTHER_AGENTS_FOLDERS
from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import printable
from lessonloop.core.text import clip, one_line
from lessonloop.drafting.team import Team

_LISTED_PATHS, _RELATED_PATHS = 60, 15
_SEARCHED_FILES, _LINES_PER_FILE = 8, 3
_READ_CHARACTERS, _LINE_CHARACTERS = 4000, 200
_READABLE_BYTES = 1_000_000


# Part of the model's answer. This class's name, and any docstring, are sent to it as the schema.
class Look(msgspec.Struct, frozen=True):
    path: str = ""
    search: str = ""
    line: int = 1


class Excerpts:
    """The team's own files at one commit. A path that the model gives is only ever looked up among them."""

    def __init__(self, team: Team, commit: str) -> None:
        self.team, self.commit = team, commit
        self._lines: dict[str, list[str]] = {}

    @cached_property
    def _blobs(self) -> dict[str, Blob]:
        """Shallowest first. A case's workspace holds no lessons or cases, so those are left out."""
        layout = self.team.base.layout
        ours = (
            *layout.lesson_folders,
            layout.evals,
            layout.path("extractor"),
            *GENERATED_FOLDERS,
            *OTHER_AGENTS_FOLDERS,
        )
        found = self.team.remote.git.blobs(self.commit)
        paths = (path for path in found if not is_within(path, *ours))
        return {path: found[path] for path in sorted(paths, key=lambda path: path.count("/"))}

    @cached_property
    def _by_path(self) -> Shortlist:
        return Shortlist.of({path: path for path in self._blobs})

    def overview(self, about: str) -> str:
        """List the top folder, and the deeper paths that share rare words with `about`."""
        related = sorted(path for path in self._by_path.nearest(about, _RELATED_PATHS) if "/" in path)
        return self._shown("\n".join([self._listing(""), *related]))

    def look(self, look: Look) -> str:
        """Search below a path, read a file from a line on, or list a folder."""
        path = look.path.strip().removeprefix("./").strip("/").removesuffix(".")
        if words := one_line(look.search):
            found = self._search(words, path)
        elif path in self._blobs:
            found = self._read(path, max(look.line, 1))
        else:
            found = self._listing(path)
        heading = f"`{words}` in {path or 'all files'}" if words else path or "."
        return self._shown(f"{heading}:\n{found or '(nothing)'}")

    def _listing(self, folder: str) -> str:
        start = f"{folder}/" if folder else ""
        inside = (path.removeprefix(start) for path in self._blobs if path.startswith(start))
        names = sorted({"".join(path.partition("/")[:2]) for path in inside})
        return " ".join(_first(names, _LISTED_PATHS))

    def _read(self, path: str, first: int) -> str:
        if not self._is_readable(path):
            return "(It is there, but is too large to show or may hold secrets.)"
        shown: list[str] = []
        lines, room = self._lines_of([path]).get(path, []), _READ_CHARACTERS
        for number, line in enumerate(lines[first - 1 :], first):
            if room <= 0:
                return "\n".join([*shown, f"(it goes on at line {number} of {len(lines):,})"])
            shown.append(clip(line, _LINE_CHARACTERS))
            room -= len(shown[-1]) + 1
        return "\n".join(shown)

    def _search(self, words: str, below: str) -> str:
        """git finds the files, and their lines are taken from the redacted text."""
        asked = ("grep", "-l", "-z", "-I", "-i", "-F", "-f", "-", self.commit)
        listed = self.team.remote.git.attempt(*asked, stdin=words.encode(errors="replace")).stdout
        holding = {name.partition(":")[2] for name in os.fsdecode(listed).split("\0")}
        paths = [
            path
            for path in self._blobs
            if path in holding and self._is_readable(path) and (not below or is_within(path, below))
        ]
        found = []
        for path, lines in self._lines_of(paths[:_SEARCHED_FILES]).items():
            hits = [
                f"{path}:{number}: {clip(line.strip(), _LINE_CHARACTERS)}"
                for number, line in enumerate(lines, 1)
                if words.lower() in line.lower()
            ]
            found += _first(hits, _LINES_PER_FILE * (_SEARCHED_FILES // len(paths) or 1))
        others = _first(paths[_SEARCHED_FILES:], _RELATED_PATHS)
        return "\n".join([*found, *([f"Also in: {' '.join(others)}"] if others else [])])

    def _lines_of(self, paths: Sequence[str]) -> dict[str, list[str]]:
        """Read files and redact them whole, since a secret that is cut in two may not be recognised."""
        unread = {one: self._blobs[one] for one in paths if one not in self._lines and self._is_readable(one)}
        for path, content in self.team.remote.git.read(unread).items():
            text = "" if b"\0" in content else content.decode(errors="replace")
            self._lines[path] = self.team.redactor.for_model(text).splitlines()
        return {path: self._lines[path] for path in paths if path in self._lines}

    def _is_readable(self, path: str) -> bool:
        return self._blobs[path].size <= _READABLE_BYTES and not holds_secrets(path)

    def _shown(self, text: str) -> str:
        return self.team.redactor.for_model(printable(text))


def _first(items: list[str], limit: int) -> list[str]:
    return items if len(items) <= limit else [*items[:limit], f"(and {len(items) - limit:,} more)"]
