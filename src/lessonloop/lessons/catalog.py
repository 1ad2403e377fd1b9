"""All lessons and cases of a snapshot. A file that cannot be read costs only itself, and is listed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import get_args

from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.case import Case, parse_case
from lessonloop.lessons.lesson import Destination, Lesson, parse_lesson
from lessonloop.lessons.paths import Place, owner_of, place_of

_CASE_FILE = re.compile(r"(?:([^/]+)/)?case\.ya?ml", re.IGNORECASE)


@dataclass
class Catalog:
    """The lessons and cases of one snapshot."""

    lessons: dict[str, Lesson] = field(default_factory=dict)
    cases: dict[str, list[Case]] = field(default_factory=dict)
    """The cases, by lesson id, whether or not that lesson exists."""
    broken: dict[str, list[BadFile]] = field(default_factory=dict)
    """Unreadable lessons and cases, by lesson id."""


def read_catalog(snapshot: Snapshot) -> Catalog:
    catalog, files = Catalog(), snapshot.files
    lessons: list[tuple[str, Place]] = []
    files_by_owner: dict[tuple[str, str], dict[str, bytes]] = defaultdict(dict)
    for path in sorted(files):
        if (place := place_of(snapshot.layout, path)) and place.role == "lesson":
            lessons.append((path, place))
        elif place and place.role in ("extra", "case") and not path.endswith(".DS_Store"):
            files_by_owner[place.role, place.lesson][place.name] = files[path]

    for destination in get_args(Destination):
        for path, place in (pair for pair in lessons if pair[1].destination == destination):
            extras = files_by_owner.get(("extra", place.lesson)) if destination == "skill" else None
            with _noting_broken(catalog, place.lesson):
                _add_lesson(catalog, parse_lesson(place.lesson, destination, path, files[path], extras))
    for (role, lesson_id), own in files_by_owner.items():
        for name, file, beside in _case_files(own) if role == "case" else ():
            with _noting_broken(catalog, lesson_id):
                path = f"{snapshot.layout.evals}/{lesson_id}/{file}"
                case = parse_case(lesson_id, name, path, own[file], beside)
                catalog.cases.setdefault(lesson_id, []).append(case)
    return catalog


def catalog_of(snapshot: Snapshot, lesson_id: str) -> Catalog:
    """One lesson and its cases, without reading the others."""
    own = {
        path: content
        for path, content in snapshot.files.items()
        if owner_of(snapshot.layout, path) == lesson_id
    }
    return read_catalog(Snapshot(snapshot.layout, own))


def removal(base: Snapshot, lesson_id: str) -> dict[str, str | None]:
    """The files of a draft that removes a lesson with its cases."""
    return {path: None for path in base.files if owner_of(base.layout, path) == lesson_id}


@contextmanager
def _noting_broken(catalog: Catalog, lesson_id: str) -> Iterator[None]:
    try:
        yield
    except BadFile as problem:
        catalog.broken.setdefault(lesson_id, []).append(problem)


def _add_lesson(catalog: Catalog, lesson: Lesson) -> None:
    if other := catalog.lessons.get(lesson.id):
        raise BadFile(lesson.path, f"{other.path} has the same id.", "Rename one of them, with its cases.")
    catalog.lessons[lesson.id] = lesson


def _case_files(files: Files) -> Iterator[tuple[str, str, Files]]:
    """Each case in one lesson's folder: its name, its `case.yaml`, and the files beside that."""
    names = {path: found[1] or "" for path in files if (found := _CASE_FILE.fullmatch(path))}
    further = {name for name in names.values() if name}
    for path, name in sorted(names.items(), key=lambda item: item[1]):
        beside = {
            other.removeprefix(f"{name}/"): content
            for other, content in files.items()
            if other not in names and _case_holding(other, further) == name
        }
        yield name, path, beside


def _case_holding(path: str, further: set[str]) -> str:
    """The name of the further case whose folder holds `path`; empty for the lesson's first case."""
    top = path.partition("/")[0]
    return top if top in further else ""
