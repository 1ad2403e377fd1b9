"""All laptops' counts added up, and when their rates and differences are more than chance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import Any, get_args

from msgspec.structs import astuple

from lessonloop.counts import HISTORY_DAYS, Counts, Day, LessonDay
from lessonloop.report.model import Measure, Rate, Trend, WeeklyRates, Window

MIN_SESSIONS = 10
"""The fewest sessions from which a rate per session is given."""
MIN_WEEKS = 4
"""The fewest weeks, with `MIN_SESSIONS` each, through which a line is drawn."""
_STANDARD_ERRORS = 2

_WEEKS = 13
_MOST_IN_A_DAY = 1_000_000
"""The largest plausible count. Anyone who can push can share one that would swamp every figure."""

_MEASURES: tuple[Measure, ...] = get_args(Measure)
_NUMBERS = [name for name in Day.__struct_fields__ if name not in ("lessons", "by_session")]


class Activity:
    """The last `HISTORY_DAYS` days of all laptops. A span includes its start and leaves out its end."""

    def __init__(self, counts: Iterable[Counts], today: date) -> None:
        self.today = today
        self.mondays = [monday_of(today) - timedelta(weeks=back) for back in reversed(range(_WEEKS))]
        self.laptops = 0
        by_date: dict[date, list[Day]] = defaultdict(list)
        for laptop in counts:
            recent = [when for when in laptop.days if 0 <= (today - when).days <= HISTORY_DAYS]
            self.laptops += any(when >= self.since for when in recent)
            for when in recent:
                by_date[when].append(laptop.days[when])
        self._days = {when: _sum_days(days, _sum_by_lesson(days)) for when, days in by_date.items()}

    @property
    def since(self) -> date:
        return self.mondays[0]

    def total(self, start: date, end: date = date.max) -> Day:
        return _sum_days(self._span(start, end), {})

    def lesson(self, lesson_id: str, start: date = date.min, end: date = date.max) -> LessonDay:
        return _sum_lesson_days(
            day.lessons[lesson_id] for day in self._span(start, end) if lesson_id in day.lessons
        )

    def windows(self) -> list[Window]:
        windows = []
        for measure in _MEASURES:
            for days in (7, 30):
                start = self.today - timedelta(days - 1)
                now = self._rate(measure, start, date.max)
                before = self._rate(measure, start - timedelta(days), start)
                windows.append(Window(measure, days, now, before, trend(before, now)))
        return windows

    def weeks(self) -> list[WeeklyRates]:
        return [
            WeeklyRates(
                monday, *(self._rate(measure, monday, monday + timedelta(7)) for measure in _MEASURES)
            )
            for monday in self.mondays
        ]

    def _rate(self, measure: Measure, start: date, end: date) -> Rate:
        total = self.total(start, end)
        unread = total.unread if measure == "corrections" else 0
        return rate(getattr(total, measure), max(0, total.sessions - unread))

    def _span(self, start: date, end: date) -> list[Day]:
        return [day for when, day in self._days.items() if start <= when < end]


def rate(events: int, sessions: int) -> Rate:
    return Rate(events, sessions, round(events / sessions, 4) if sessions >= MIN_SESSIONS else None)


def trend(before: Rate, after: Rate) -> Trend:
    """Say whether a rate went up or down by more than chance.

    Were both rates the same, the events would fall to each side in proportion to its sessions.
    """
    if before.per_session is None or after.per_session is None:
        return "too-few"
    events = before.events + after.events
    share = after.sessions / (before.sessions + after.sessions)
    surplus = after.events - events * share
    # Half an event is taken off, since small counts move in whole steps.
    if abs(surplus) - 0.5 <= _STANDARD_ERRORS * math.sqrt(events * share * (1 - share)):
        return "unclear"
    return "up" if surplus > 0 else "down"


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


def is_plausible(counts: Counts) -> bool:
    return all(max(_numbers(day)) <= _MOST_IN_A_DAY for day in counts.days.values())


def _numbers(day: Day) -> Iterator[float]:
    yield from (getattr(day, name) for name in _NUMBERS)
    yield from map(max, map(astuple, day.lessons.values()))


def _sum_days(days: list[Day], lessons: dict[str, LessonDay]) -> Day:
    sums: dict[str, Any] = {name: sum(getattr(day, name) for day in days) for name in _NUMBERS}
    return Day(**sums, lessons=lessons)


def _sum_by_lesson(days: list[Day]) -> dict[str, LessonDay]:
    found = defaultdict(list)
    for day in days:
        for lesson_id, numbers in day.lessons.items():
            found[lesson_id].append(numbers)
    return {lesson_id: _sum_lesson_days(numbers) for lesson_id, numbers in found.items()}


def _sum_lesson_days(numbers: Iterable[LessonDay]) -> LessonDay:
    return LessonDay(*map(sum, zip(*map(astuple, numbers), strict=True)))
