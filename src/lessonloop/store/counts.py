"""The laptop's numbers for the report."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

from lessonloop.records.counts import FORMAT, Counts, Day, LessonDay
from lessonloop.store.database import Store, today

DAYS = 180

# Each gives a day, a field of `Day` and its amount. Rates are per session, so they leave headless runs out.
_DAY_QUERIES = (
    "SELECT date(started), 'sessions', count(*) FROM sessions WHERE attended GROUP BY 1",
    "SELECT date(started), 'corrections', count(*) FROM items JOIN sessions ON sessions.id = session"
    " WHERE attended AND is_correction GROUP BY 1",
    "SELECT date(started), 'failures', count(*) FROM items JOIN sessions ON sessions.id = session"
    " WHERE attended AND kind = 'failure' GROUP BY 1",
    "SELECT date(coalesce(started, time)), 'captured', count(*)"
    " FROM items LEFT JOIN sessions ON sessions.id = session WHERE kind != 'flow' GROUP BY 1",
    "SELECT day, name, amount FROM tallies WHERE name IN ('proposed', 'shared', 'dollars')",
)


def read_counts(store: Store) -> Counts:
    """The last `DAYS` days; a day on which nothing happened is left out."""
    since = today(DAYS)
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    lessons: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    with store.transaction():
        for query in _DAY_QUERIES:
            for day, name, amount in store.run(query):
                fields[day][name] = amount
        for day, lesson, name, amount in (*_loads(store, since), *_events(store)):
            lessons[day][lesson][name] += amount
    days = {
        date.fromisoformat(day): Day(
            **fields[day], lessons={lesson: LessonDay(**sums) for lesson, sums in lessons[day].items()}
        )
        for day in sorted(day for day in {*fields, *lessons} if day and day >= since)
    }
    return Counts(FORMAT, days)


def _loads(store: Store, since: str) -> Iterator[tuple[str, str, str, int]]:
    for day, lessons, sessions in store.run(
        "SELECT date(started), lessons, count(*) FROM sessions"
        " JOIN lesson_sets ON lesson_sets.id = lesson_set WHERE attended AND started >= ? GROUP BY 1, 2",
        since,
    ):
        yield from ((day, lesson, "loaded", sessions) for lesson in json.loads(lessons))


def _events(store: Store) -> Iterator[tuple[str, str, str, int]]:
    for day, lesson, kind, attended, lessons in store.run(
        "SELECT coalesce(date(started), day), lesson, kind, attended, lessons FROM lesson_events"
        " LEFT JOIN sessions ON sessions.id = session LEFT JOIN lesson_sets ON lesson_sets.id = lesson_set"
    ):
        if kind != "repeat":
            yield day, lesson, f"{kind}s", 1
        elif attended:
            yield day, lesson, "repeats_loaded" if lesson in json.loads(lessons) else "repeats_unloaded", 1
