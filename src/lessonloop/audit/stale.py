"""Files that a lesson names, and that the repository once had but has no more."""

import posixpath
import re
from collections.abc import Iterable

from lessonloop.core.git import Git
from lessonloop.lessons.lesson import KnownCase, Lesson, Standard

_PATH = re.compile(r"(?<![\w./:~*-])(?:\./)?([\w.-]*\w(?:/[\w.-]*\w)+|[\w.-]*\.\w+|[\w.-]*\w(?=/))")


def gone_files(git: Git, commit: str, lessons: Iterable[Lesson]) -> dict[str, list[str]]:
    """Only history tells a file that is gone from an example, or from one that a build makes."""
    named = {lesson.id: _named(lesson) for lesson in lessons}
    present = _with_folders(git.entries("ls-tree", "-r", "--name-only", "-z", commit))
    missing = sorted(set().union(*named.values()) - present)
    if not missing:
        return {}
    log = "log", "--format=", "--name-only", "--no-renames", "--diff-filter=D", "-z", "--stdin"
    deleted = git.run(*log, stdin="\n".join([commit, "--", *missing, ""]).encode()).split("\0")
    gone = _with_folders(deleted) - present
    return {lesson_id: sorted(paths & gone) for lesson_id, paths in named.items()}


def _named(lesson: Lesson) -> set[str]:
    meta = lesson.meta
    commands = (meta.fix, meta.instead) if isinstance(meta, KnownCase) else ()
    scopes = meta.paths if isinstance(meta, Standard) else ()
    found = _PATH.findall("\n".join([lesson.body, *commands, *scopes]))
    return {path for path in found if ".." not in path and path not in lesson.extras}


def _with_folders(paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = posixpath.dirname(path)
    return found
