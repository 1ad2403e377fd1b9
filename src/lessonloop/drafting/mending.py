"""Mends a merged lesson that names a path which git shows to have been renamed. No model is needed."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from lessonloop.drafting.team import Team
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.draft import Draft, change_id, fingerprint_of_files, note
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.paths import owner_of

_BEFORE, _AFTER = r"(?:(?<![\w./:~*-])|(?<=(?<![\w.])\./))", r"(?![\w-]|\\?\.\w)"
_PLAIN_PATH = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*|\.\w[\w./-]*")
"""A path that can stand in a command and in YAML as it is."""


class PathHistory:
    """What became of the paths that the default branch once had. It asks git only about missing ones."""

    def __init__(self, codebase: Codebase) -> None:
        self._codebase, self._present = codebase, _with_folders(codebase.paths)
        self._asked: set[str] = set()
        self._moved: dict[str, str | None] = {}

    def gone_from(self, texts: Iterable[str]) -> dict[str, str | None]:
        """The paths in `texts` that are no more, each with its new name if it has one.

        Only history tells a file that is gone from an example, or from one that a build makes.
        """
        named = _paths_in("\n".join(texts)) - self._present
        self._look_up(_with_folders(named))
        gone = _with_folders(self._moved) - self._present
        found = {path: self._new_name(path) for path in sorted(named & gone)}
        for path in named - gone:  # a build's output may lie in a folder that has moved
            above = max(_with_folders([path]) & gone, key=len, default="")
            if new := above and self._new_name(above):
                found[above] = new
        return found

    def _look_up(self, paths: set[str]) -> None:
        log = "log --format= --name-status -M --diff-filter=DR --first-parent -m --full-diff -z --stdin"
        while missing := paths - self._present - self._asked:
            self._asked |= missing
            asked = "\n".join([self._codebase.commit, "--", *missing, ""])
            fields = iter(self._codebase.git.run(*log.split(), stdin=asked.encode()).split("\0")[:-1])
            for status in fields:  # the newest first
                self._moved.setdefault(next(fields), next(fields) if status.strip()[:1] == "R" else None)
            ours = (new for old, new in self._moved.items() if _with_folders([old]) & missing)
            paths = set(filter(None, ours))

    def _new_name(self, path: str) -> str | None:
        if path in self._moved:
            return self._last_name(path)
        places: Counter[str] = Counter()
        for old in (old for old in self._moved if old.startswith(f"{path}/")):
            if (new := self._last_name(old)) and new.endswith(rest := old.removeprefix(path)):
                places[new.removesuffix(rest)] += 1
        return max(places, key=places.__getitem__, default=None)

    def _last_name(self, path: str) -> str | None:
        name: str | None = path
        for _ in self._moved:
            if name is None or name in self._present:
                break
            name = self._moved.get(name)
        return name if name in self._present else None


def files_of(team: Team, lesson: Lesson) -> dict[str, str]:
    """The text of a lesson and of its cases' files, by path."""
    own = (path for path in team.base.files if owner_of(team.base.layout, path) == lesson.id)
    return {path: team.base.files[path].decode(errors="replace") for path in own}


def mended(team: Team, lesson: Lesson, renames: Mapping[str, str], weight: int) -> Draft | None:
    """A draft with the new paths in the place of the old; None where that changes nothing."""
    usable = {old: new for old, new in renames.items() if _PLAIN_PATH.fullmatch(new)}
    before = files_of(team, lesson)
    files: dict[str, str | None] = {
        path: new for path, text in before.items() if usable and (new := _renamed(text, usable)) != text
    }
    if not files:
        return None
    # A rehearsal runs the cases that a draft holds.
    files = {case.path: before[case.path] for case in team.catalog.cases.get(lesson.id, [])} | files
    return Draft(
        id=change_id(lesson.id, "mend"),
        action="mend",
        lesson=lesson.id,
        weight=weight,
        files=files,
        written_over=fingerprint_of_files(team.base, files),
        notes=note("Why", *(f"{old} has been renamed to {new}." for old, new in usable.items())),
    )


def _renamed(text: str, renames: Mapping[str, str]) -> str:
    """`text` with the new paths, also where one stands in a pattern, as `build\\.sh` does."""
    longest_first = sorted(renames, key=len, reverse=True)
    paths = "|".join(re.escape(old).replace(r"\.", r"\\{0,2}\.") for old in longest_first)

    def replacement(found: re.Match[str]) -> str:
        old, dot = found[0].replace("\\", ""), re.search(r"\\+\.", found[0])
        is_prose = old.isalpha() and not re.search(r"(?:\b(?:cd|sh|bash)|-C) \Z|\./\Z", text[: found.start()])
        if is_prose and text[found.end() : found.end() + 1] != "/":
            return old
        return renames[old].replace(".", dot[0] if dot else ".")

    return re.sub(f"{_BEFORE}(?:{paths}){_AFTER}", replacement, text)


def _paths_in(text: str) -> set[str]:
    """The words that could be paths. A bare word is one only where it is written as a folder, or run."""
    text = re.sub(r"\\+\.", ".", text)
    words = {word.rstrip(".") for word in re.findall(rf"{_BEFORE}(?!\./)[\w.][\w./-]*", text)}
    named = {word.rstrip("/") for word in words if re.search(r"[./]", word) or f"./{word}" in text}
    named |= set(re.findall(r"(?:\b(?:cd|sh|bash)|-C) (\w[\w-]*)(?![\w./-])", text))
    return {path for path in named if ".." not in path and _PLAIN_PATH.fullmatch(path)}


def _with_folders(paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = posixpath.dirname(path)
    return found
