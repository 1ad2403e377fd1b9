"""All lessons and cases of a snapshot. A file that cannot be read costs only itself, and is listed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files
from lessonloop.core.layout import LESSON_FOLDERS
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.case import Case, parse_case
from lessonloop.lessons.lesson import Destination, Lesson, parse_lesson

_CASE_FILE = re.compile(r"(?:([^/]+)/)?case\.ya?ml", re.IGNORECASE)


@dataclass
class Catalog:
    lessons: dict[str, Lesson] = field(default_factory=dict)
    cases: dict[str, list[Case]] = field(default_factory=dict)
    """By lesson id, whether or not that lesson exists."""
    broken: dict[str, list[BadFile]] = field(default_factory=dict)
    """Unreadable lessons and cases, by lesson id."""


def read_catalog(snapshot: Snapshot) -> Catalog:
    catalog = Catalog()
    for destination in get_args(Destination):
        folder = snapshot.layout.path(LESSON_FOLDERS[destination])
        find = _skill_files if destination == "skill" else _markdown_files
        for lesson_id, path, extras in find(snapshot.files, folder):
            try:
                _add(catalog, parse_lesson(lesson_id, destination, path, snapshot.files[path], extras))
            except BadFile as problem:
                catalog.broken.setdefault(lesson_id, []).append(problem)
    for lesson_id, name, path, beside in _case_files(snapshot.files, snapshot.layout.evals):
        try:
            case = parse_case(lesson_id, name, path, snapshot.files[path], beside)
            catalog.cases.setdefault(lesson_id, []).append(case)
        except BadFile as problem:
            catalog.broken.setdefault(lesson_id, []).append(problem)
    return catalog


def _add(catalog: Catalog, lesson: Lesson) -> None:
    if other := catalog.lessons.get(lesson.id):
        raise BadFile(lesson.path, f"{other.path} has the same id.", "Rename one of them, with its cases.")
    catalog.lessons[lesson.id] = lesson


def _by_child(files: Files, folder: str) -> dict[str, dict[str, bytes]]:
    """What `folder` holds, grouped by its direct children. A child that is a file holds the path ``."""
    children: dict[str, dict[str, bytes]] = defaultdict(dict)
    for path in sorted(path for path in files if path.startswith(f"{folder}/")):
        child, _, rest = path[len(folder) + 1 :].partition("/")
        if not child.startswith(".") and not rest.endswith(".DS_Store"):
            children[child][rest] = files[path]
    return children


def _markdown_files(files: Files, folder: str) -> Iterator[tuple[str, str, Files]]:
    for child, held in _by_child(files, folder).items():
        if "" in held and child.lower().endswith(".md") and child.lower() != "readme.md":
            yield child[:-3], f"{folder}/{child}", {}


def _skill_files(files: Files, folder: str) -> Iterator[tuple[str, str, Files]]:
    for child, held in _by_child(files, folder).items():
        for main in (name for name in held if name.lower() == "skill.md"):
            yield child, f"{folder}/{child}/{main}", {name: held[name] for name in held if name != main}


def _case_files(files: Files, folder: str) -> Iterator[tuple[str, str, str, Files]]:
    for lesson_id, held in _by_child(files, folder).items():
        names = {path: found[1] or "" for path in held if (found := _CASE_FILE.fullmatch(path))}
        further = {name for name in names.values() if name}
        for path, name in sorted(names.items(), key=lambda item: item[1]):
            beside = {
                other.removeprefix(f"{name}/"): content
                for other, content in held.items()
                if other not in names and _owner(other, further) == name
            }
            yield lesson_id, name, f"{folder}/{lesson_id}/{path}", beside


def _owner(path: str, further: set[str]) -> str:
    top = path.partition("/")[0]
    return top if top in further else ""
