"""What happened to each lesson on the default branch, from git alone."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from lessonloop.core.git import Git
from lessonloop.core.layout import Layout
from lessonloop.lessons.lesson import Destination
from lessonloop.lessons.paths import place_of

_UNDONE_WITHIN_DAYS = 30
"""A change that is undone this soon was reverted, whatever the commit calls it."""

Kind = Literal["added", "edited", "moved", "renamed", "removed", "reverted"]

# The options overrule what a person's git configuration may say.
_LOG = (
    *("log", "--first-parent", "--diff-merges=first-parent", "--reverse", "--root", "--no-follow"),
    *("--raw", "--no-abbrev", "-z", "--find-renames=80%", "--no-show-signature", "--no-color"),
    "--format=%H %ct %s",
)
_REVERT = re.compile(r"revert\b|Merge pull request #\d+ from \S+/revert-", re.IGNORECASE)
_RETIREMENT = re.compile(r"Retire |Merge .*lessonloop/\S+-retire\b")


@dataclass(frozen=True)
class Version:
    """A lesson's file as one commit has it."""

    id: str
    destination: Destination
    path: str
    blob: str


@dataclass(frozen=True)
class LessonEvent:
    """What one commit on the default branch did to one lesson."""

    kind: Kind
    day: date
    commit: str
    subject: str
    before: Version | None
    after: Version | None

    @property
    def destination(self) -> Destination:
        """Where the lesson went; for one that was taken back or out, where it had been."""
        versions = (self.before, self.after) if self.kind == "reverted" else (self.after, self.before)
        return next(filter(None, versions)).destination


LessonHistory = dict[str, list[LessonEvent]]
"""The events of each lesson, by its id, oldest first. A renamed lesson takes its events with it."""


_Change = tuple[Version | None, Version | None]


def read_history(git: Git, commit: str, layout: Layout) -> LessonHistory:
    history: LessonHistory = defaultdict(list)
    for header, changes in _commits(git, commit, layout):
        sha, seconds, subject = header.split(" ", 2)
        day = datetime.fromtimestamp(int(seconds), UTC).date()
        for lesson_id, (before, after) in changes.items():
            if before and before.id != lesson_id:
                history[lesson_id] += history.pop(before.id, [])
            events = history[lesson_id]
            undoes = events and _undoes(events[-1], day, subject, after)
            events.append(
                LessonEvent("reverted" if undoes else _kind(before, after), day, sha, subject, before, after)
            )
    return dict(history)


def _undoes(last: LessonEvent, day: date, subject: str, after: Version | None) -> bool:
    if _RETIREMENT.match(subject) or (after and last.kind in ("reverted", "removed", "renamed")):
        return False
    return bool(_REVERT.match(subject)) or (
        after == last.before and (day - last.day).days <= _UNDONE_WITHIN_DAYS
    )


def _kind(before: Version | None, after: Version | None) -> Kind:
    if not before or not after:
        return "added" if after else "removed"
    if before.destination != after.destination:
        return "moved"
    return "edited" if before.id == after.id else "renamed"


def _commits(git: Git, commit: str, layout: Layout) -> Iterator[tuple[str, dict[str, _Change]]]:
    """Yield each commit's header, with each lesson that it touched as it was before and after."""
    output = git.output(*_LOG, commit, "--", *layout.lesson_folders).decode(errors="replace")
    fields = iter(output.split("\0")[:-1])
    header = ""
    changes: dict[str, _Change] = {}
    for field in fields:
        if field.lstrip().startswith(":"):
            _, _, old_blob, new_blob, status = field.split()
            old_path = next(fields)
            new_path = next(fields) if status.startswith("R") else old_path
            _merge_change(changes, _version(layout, old_path, old_blob), _version(layout, new_path, new_blob))
        else:
            if changes:
                yield header, changes
            header, changes = field, {}
    if changes:
        yield header, changes


def _merge_change(changes: dict[str, _Change], before: Version | None, after: Version | None) -> None:
    """Add a file's change to a commit's, joining the deletion and addition that a move can come as."""
    if version := after or before:
        known_before, known_after = changes.get(version.id, (None, None))
        changes[version.id] = (before or known_before, after or known_after)


def _version(layout: Layout, path: str, blob: str) -> Version | None:
    """Return the lesson at this path; None for another file, or for git's all-zero hash of no file."""
    place = place_of(layout, path)
    if place and place.role == "lesson" and place.destination and blob.strip("0"):
        return Version(place.lesson, place.destination, path, blob)
    return None
