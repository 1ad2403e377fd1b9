"""The numbers that a laptop shares for the team's report. They hold no text but the ids of merged lessons."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Annotated, Any

import msgspec
from msgspec.structs import asdict, replace

from lessonloop.core.formats import Dollars, Natural, Record
from lessonloop.core.marks import Mark

FORMAT = 2
"""Format 2 adds `person`, `by_session` and `unread`."""

MAX_PERSON_MARKS = 20
_BEYOND_BELIEF = 10**12

HISTORY_DAYS = 180
"""How far back the store's rows, and the counts made of them, go."""


class LessonDay(Record):
    """Sessions and events of one day, for one lesson."""

    loaded: Natural = 0
    """Sessions that had the lesson."""
    repeats_loaded: Natural = 0
    """Sessions that had the lesson, and made its mistake all the same. Not where a hook put that right."""
    repeats_unloaded: Natural = 0
    """Sessions that made its mistake without having it, as before the merge."""
    recalls: Natural = 0
    blocks: Natural = 0


class SessionCounts(Record):
    """What happened in one session, or in all of a day's."""

    sessions: Natural = 0
    corrections: Natural = 0
    failures: Natural = 0
    captured: Natural = 0
    """Moments of every kind."""
    lessons: dict[str, LessonDay] = {}
    unread: Natural = 0
    """Sessions whose words no model has read, so that their corrections are not known."""


class Day(SessionCounts):
    """One UTC day's counts. A session, and all that happened in it, belongs to the day on which it began."""

    proposed: Natural = 0
    shared: Natural = 0
    dollars: Dollars = 0
    by_session: dict[Mark, SessionCounts] = {}
    """Each session's part of the numbers, but for `loaded`."""


class Counts(Record):
    """One laptop's counts, by day."""

    format: int
    days: dict[date, Day]
    person: Annotated[tuple[Mark, ...], msgspec.Meta(max_length=MAX_PERSON_MARKS)] = ()
    """Inboxes that have one of these in common are one person's."""


def added_up(counts: Sequence[Counts], proposed_again: int = 0) -> Counts:
    """Add up the counts of one person's inboxes. A session that several have read counts once.

    `proposed_again` is how many of their proposals another of them had shared already.
    """
    by_date = defaultdict(list)
    for one in counts:
        for when, day in one.days.items():
            by_date[when].append(day if day.by_session else _without_firings(day))
    days = {when: _one_day(alike) for when, alike in by_date.items()}
    for name in ("proposed", "shared") if proposed_again else ():
        left = proposed_again
        for when in sorted(days, reverse=True):
            less = min(left, getattr(days[when], name))
            days[when], left = replace(days[when], **{name: getattr(days[when], name) - less}), left - less
    return Counts(FORMAT, days)


def _without_firings(day: Day) -> Day:
    """Format 1 took a session for a repeat even where a known case or a guard fired and did its job."""
    lessons = {
        name: replace(one, repeats_loaded=max(0, one.repeats_loaded - one.recalls - one.blocks))
        for name, one in day.lessons.items()
        if one.repeats_loaded
    }
    return replace(day, lessons=day.lessons | lessons) if lessons else day


def _one_day(days: Sequence[Day]) -> Day:
    if len(days) == 1:
        return days[0]
    total: dict[tuple[str, str], float] = defaultdict(float)
    fullest: dict[tuple[str, str, str], float] = defaultdict(float)
    readers = Counter(mark for day in days for mark in day.by_session)
    for day in days:
        for key, amount in _amounts(day):
            total[key] += amount
        for mark in (mark for mark in day.by_session if readers[mark] > 1):
            for key, amount in _amounts_of_session(day, day.by_session[mark]):
                total[key] -= amount
                fullest[mark, *key] = max(fullest[mark, *key], amount)
    for (mark, lesson, name), amount in fullest.items():
        # A newer clone cannot tell what an older one held when the session began.
        is_unknown = name == "repeats_unloaded" and fullest.get((mark, lesson, "loaded"))
        is_read = name == "unread" and any(
            not day.by_session[mark].unread for day in days if mark in day.by_session
        )
        if not (is_unknown or is_read):
            total[lesson, name] += amount
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    for (lesson, name), amount in total.items():
        fields[lesson][name] = amount if name == "dollars" else max(0, round(amount))
    return Day(**fields.pop("", {}), lessons={name: LessonDay(**one) for name, one in fields.items()})


def _amounts(numbers: SessionCounts) -> Iterator[tuple[tuple[str, str], float]]:
    """Each number, by its lesson, if any, and its field."""
    for lesson, record in (("", numbers), *numbers.lessons.items()):
        for name, amount in asdict(record).items():
            if amount and not isinstance(amount, dict):
                yield (lesson, name), min(amount, _BEYOND_BELIEF)


def _amounts_of_session(day: Day, session: SessionCounts) -> Iterator[tuple[tuple[str, str], float]]:
    """Listing every lesson for each session would take megabytes, so each gets its part of the loads."""
    yield from _amounts(session)
    if session.sessions and day.sessions:
        for lesson, numbers in day.lessons.items():
            yield (lesson, "loaded"), min(numbers.loaded, _BEYOND_BELIEF) / day.sessions
