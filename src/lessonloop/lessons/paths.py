"""Which lesson a path belongs to."""

import functools
from typing import Literal, NamedTuple, get_args

from lessonloop.core.layout import LESSON_FOLDERS, Layout
from lessonloop.lessons.lesson import Destination

Role = Literal["lesson", "extra", "case", "loaded", "stray"]
"""What a file is: a lesson's own, another file of a skill, a case's, one that the agent loads, or none."""

LOADED_FOLDERS = (
    ".claude/rules",
    ".claude/skills",
    ".claude/lessonloop/guards",
    ".claude/lessonloop/known-cases",
    ".claude/lessonloop/standards",
)


class Place(NamedTuple):
    """What a path is to the lesson whose id it bears. That lesson need not exist."""

    lesson: str
    role: Role
    destination: Destination | None
    """Which of the four lesson folders the path is in, if any."""
    name: str
    """The path from the lesson's own folder; empty where it has none."""


@functools.lru_cache(maxsize=1 << 15)
def place_of(layout: Layout, path: str) -> Place | None:
    """Which lesson `path` belongs to, and as what. None outside lessons, cases and what they compile to."""
    for folder, destination in _folders(layout).items():
        if path.startswith(f"{folder}/"):
            child, slash, name = path[len(folder) + 1 :].partition("/")
            lesson = child if slash else child.rpartition(".")[0]
            role: Role = (
                "loaded" if folder in LOADED_FOLDERS else _role(destination, child, name, bool(slash))
            )
            return Place(lesson, role, destination, name)
    return None


def owner_of(layout: Layout, path: str) -> str | None:
    """The id of the lesson that is kept at `path`, or one of whose cases is."""
    place = place_of(layout, path)
    return place.lesson if place and place.role in ("lesson", "extra", "case") else None


@functools.cache
def _folders(layout: Layout) -> dict[str, Destination | None]:
    own = {layout.path(LESSON_FOLDERS[destination]): destination for destination in get_args(Destination)}
    return {**own, layout.evals: None, **dict.fromkeys(LOADED_FOLDERS)}


def _role(destination: Destination | None, child: str, name: str, is_folder: bool) -> Role:
    if child.startswith(".") or is_folder != (destination in ("skill", None)):
        return "stray"
    if destination is None:
        return "case"
    if destination == "skill":
        return "lesson" if name.lower() == "skill.md" else "extra"
    return "lesson" if child.lower().endswith(".md") and child.lower() != "readme.md" else "stray"
