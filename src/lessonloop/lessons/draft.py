"""A draft: a change to one lesson and its cases, as files, that waits to become a request."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from lessonloop.core.files import Changes
from lessonloop.core.formats import Natural, Record, fingerprint
from lessonloop.core.repo import Snapshot
from lessonloop.core.text import clip
from lessonloop.lessons.lesson import ID, Destination, Evidence
from lessonloop.lessons.paths import place_of

Action = Literal["add", "extend", "escalate", "retire", "prove", "mend"]
Name = Annotated[str, msgspec.Meta(pattern=rf"^{ID.pattern}\Z")]
"""The id of a draft or a lesson. It is safe as a path, a ref and a word in a title."""

_NOTE_LIMIT = 1500


class Note(Record):
    """A part of the pull request's body. The text is shown as text, whatever it holds."""

    heading: Annotated[str, msgspec.Meta(pattern=r"^[A-Z][A-Za-z ,]{0,60}\Z")]
    text: Annotated[str, msgspec.Meta(max_length=_NOTE_LIMIT)]


class Draft(Record, kw_only=True):
    id: Name
    """The name of the request that it becomes, whose branch is `lessonloop/<id>`."""
    action: Action
    lesson: Name
    replaces: Name | None = None
    """A lesson that this one contradicts, and removes."""
    weight: Natural
    """How much it matters: heavier drafts are put forward first."""
    evidence: Evidence | None = None
    files: dict[str, str | None]
    """The new text of lessons and cases, by path; `None` deletes. Generated files come at publishing."""
    written_over: str
    """The `fingerprint_of_files` of those paths before the change."""
    notes: Annotated[tuple[Note, ...], msgspec.Meta(max_length=20)] = ()

    @property
    def changes(self) -> Changes:
        return {path: None if text is None else text.encode() for path, text in self.files.items()}

    @property
    def lessons(self) -> set[str]:
        return {self.lesson, self.replaces or self.lesson}

    def destination(self, base: Snapshot) -> Destination | None:
        """Where it writes its lesson; None if it writes none."""
        places = (place_of(base.layout, path) for path, text in self.files.items() if text is not None)
        return next((place.destination for place in places if place and place.role == "lesson"), None)

    def fits(self, base: Snapshot) -> bool:
        """Whether it still applies to `base`: nobody has changed a file that it would overwrite."""
        return fingerprint_of_files(base, self.files) == self.written_over

    def with_notes(self, notes: Iterable[Note]) -> "Draft":
        return msgspec.structs.replace(self, notes=(*self.notes, *notes))


def note(heading: str, *parts: str) -> tuple[Note, ...]:
    """A note of those parts that are not empty; none where all are."""
    text = "\n".join(part.strip() for part in parts if part.strip())
    return (Note(heading, clip(text, _NOTE_LIMIT)),) if text else ()


def fingerprint_of_files(base: Snapshot, paths: Iterable[str]) -> str:
    return fingerprint({path: base.files.get(path) for path in paths})


def change_id(lesson_id: str, change: str) -> str:
    """The id of a draft that changes a merged lesson, such as `<lesson>-retire`."""
    if len(lesson_id) + len(change) >= 64:
        lesson_id = lesson_id[: 57 - len(change)] + hashlib.sha256(lesson_id.encode()).hexdigest()[:6]
    return f"{lesson_id}-{change}"
