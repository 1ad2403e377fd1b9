"""The counts that this laptop shares, made from the store's rows."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

import msgspec

from lessonloop.core.marks import mark_of
from lessonloop.counts import FORMAT, HISTORY_DAYS, Counts, Day
from lessonloop.store.database import Store, iso_day

# Each gives a day, the session if its transcript was read, a field of `Day` and its amount.
# Rates are per session, so they leave headless runs out.
_DAY_QUERIES = (
    "SELECT date(started), id, 'sessions', 1 FROM sessions WHERE attended",
    "SELECT date(started), session, 'corrections', count(*) FROM items JOIN sessions ON sessions.id = session"
    " WHERE attended AND is_correction GROUP BY 2",
    "SELECT date(started), session, 'failures', count(*) FROM items JOIN sessions ON sessions.id = session"
    " WHERE attended AND kind = 'failure' GROUP BY 2",
    "SELECT date(started), session, 'unread', 1 FROM items JOIN sessions ON sessions.id = session"
    " WHERE attended AND kind = 'human' GROUP BY 2 HAVING NOT max(state = 'done')",
    "SELECT date(coalesce(started, time)), sessions.id, 'captured', count(*)"
    " FROM items LEFT JOIN sessions ON sessions.id = session"
    " WHERE kind NOT IN ('flow', 'routine') GROUP BY 1, 2",
    "SELECT day, NULL, name, amount FROM tallies WHERE name IN ('proposed', 'shared', 'dollars')",
)


def read_counts(store: Store) -> Counts:
    """Return the counts of the last `HISTORY_DAYS` days. A day on which nothing happened is left out.

    So is one after tomorrow, which only a wrong clock can have stamped.
    """
    since, until = iso_day(HISTORY_DAYS), iso_day(-1)
    days: dict[str, dict[str, Any]] = {}

    def add(day: str | None, session: str | None, *path: str, amount: float) -> None:
        if day and since <= day <= until:
            _add(days.setdefault(day, {}), path, amount)
            if session:
                _add(days[day], ("by_session", mark_of(session), *path), amount)

    with store.transaction():
        for query in _DAY_QUERIES:
            for day, session, name, amount in store.run(query):
                add(day, session, name, amount=amount)
        for day, lesson, amount in _load_counts(store, since):
            add(day, None, "lessons", lesson, "loaded", amount=amount)
        for day, session, lesson, name, amount in _event_counts(store):
            add(day, session, "lessons", lesson, name, amount=amount)
    return Counts(FORMAT, {date.fromisoformat(day): msgspec.convert(days[day], Day) for day in sorted(days)})


def _add(numbers: dict[str, Any], path: tuple[str, ...], amount: float) -> None:
    for name in path[:-1]:
        numbers = numbers.setdefault(name, {})
    numbers[path[-1]] = numbers.get(path[-1], 0) + amount


def _load_counts(store: Store, since: str) -> Iterator[tuple[str, str, int]]:
    """Yield how many sessions had each lesson, as a day, a lesson and an amount."""
    for day, lessons, sessions in store.run(
        "SELECT date(started), lessons, count(*) FROM sessions"
        " JOIN lesson_sets ON lesson_sets.id = lesson_set WHERE attended AND started >= ? GROUP BY 1, 2",
        since,
    ):
        yield from ((day, lesson, sessions) for lesson in json.loads(lessons))


def _event_counts(store: Store) -> Iterator[tuple[str, str | None, str, str, int]]:
    """Yield recalls, blocks and repeats: a day, a session, a lesson, a field of `LessonDay`, an amount."""
    events: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for day, session, lesson, kind in store.run(
        "SELECT coalesce(date(started), day), session, lesson, kind FROM lesson_events"
        " LEFT JOIN sessions ON sessions.id = session"
    ):
        events[day, session, lesson][kind] += 1
    sets = {number: set(json.loads(lessons)) for number, lessons in store.run("SELECT * FROM lesson_sets")}
    read = {row[0]: row[1:] for row in store.run("SELECT id, attended, lesson_set FROM sessions")}
    for (day, session, lesson), kinds in events.items():
        attended, lesson_set = read.get(session, (False, None))
        amounts = {"recalls": kinds["recall"], "blocks": kinds["block"]}
        if kinds["repeat"] and attended:
            had_it = lesson in sets[lesson_set] or any(amounts.values())
            amounts["repeats_loaded" if had_it else "repeats_unloaded"] = int(not (had_it and _held(kinds)))
        for name, amount in amounts.items():
            if amount:
                yield day, session if session in read else None, lesson, name, amount


def _held(kinds: Counter[str]) -> bool:
    """Whether a known case or a guard did its job. It only acts on the mistake, so that alone is no miss.

    It failed if it was `missed`, or if its failure came back and was never cured.
    """
    acted = any(kinds[kind] for kind in ("recall", "block", "failure", "cure", "mention"))
    return acted and not kinds["missed"] and (kinds["failure"] < 2 or kinds["cure"] > 0)
