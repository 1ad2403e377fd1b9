"""The benchmark's input: a folder of transcripts, and the list of lessons that they are known to hold."""

import itertools
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

NEAR_LINES = 10
"""A place names one line of an exchange, and the captured moment may be its call, its result or the reply."""

_HOME = re.compile(r"(?:/home|/Users|\w:\\Users)[/\\](\w[\w.-]*)|/(root)\b")
_PLACE = re.compile(r"\b([0-9a-f][0-9a-f-]{5,}):(\d+)(?:-(\d+))?")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class Place:
    """Lines of a transcript, counted from 0."""

    transcript: Path
    first: int
    last: int

    def times_nearby(self):
        """A moment has the time of its row, in whichever copy of the session it was read."""
        rows = itertools.islice(
            _rows(self.transcript), max(0, self.first - NEAR_LINES), self.last + NEAR_LINES + 1
        )
        return {datetime.fromisoformat(row["timestamp"]) for row in rows if row.get("timestamp")}


@dataclass(frozen=True)
class KnownLesson:
    number: int
    text: str
    places: tuple[Place, ...]
    """Only those in this history."""


def find_sessions(folder):
    return sorted(
        path for path in folder.rglob("*.jsonl") if "subagents" not in path.relative_to(folder).parts
    )


def by_person(sessions):
    people = defaultdict(list)
    for session in sessions:
        cwd = next((row["cwd"] for row in _rows(session) if row.get("cwd")), "")
        home = _HOME.match(cwd)
        people[home[home.lastindex] if home else "unknown"].append(session)
    return dict(sorted(people.items()))


def read_known(path, sessions):
    """Every row of each Markdown table that has the columns #, Lesson and Place."""
    lessons = []
    for is_table, lines in itertools.groupby(
        path.read_text("utf-8").splitlines(), lambda line: line[:1] == "|"
    ):
        head, *rows = ([cell.strip() for cell in _CELL_BORDER.split(line)] for line in lines)
        if is_table and {"#", "Lesson", "Place"} <= set(head):
            named = (dict(zip(head, row, strict=False)) for row in rows)
            lessons += [
                KnownLesson(int(row["#"]), row["Lesson"], _places(row.get("Place", ""), sessions))
                for row in named
                if row["#"].isdecimal()
            ]
    return lessons


def _places(cell, sessions):
    return tuple(
        Place(session, int(first), int(last or first))
        for start, first, last in _PLACE.findall(cell)
        for session in sessions
        if session.name.startswith(start)
    )


def _rows(transcript):
    """One for each line, so that lines can be counted: an empty one where the line is no JSON object."""
    with transcript.open("rb") as lines:
        for line in lines:
            try:
                row = json.loads(line)
            except ValueError:
                row = None
            yield row if isinstance(row, dict) else {}
