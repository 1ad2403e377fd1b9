"""The numbers that a laptop shares for the team's report. They hold no text but the ids of merged lessons."""

from datetime import date

from lessonloop.core.formats import Dollars, Natural, Record

FORMAT = 1

HISTORY_DAYS = 180
"""How far back the store's rows, and the counts made of them, go."""


class LessonDay(Record):
    """Sessions and events of one day, for one lesson."""

    loaded: Natural = 0
    """Sessions that had the lesson."""
    repeats_loaded: Natural = 0
    """Sessions that had the lesson, and made its mistake all the same."""
    repeats_unloaded: Natural = 0
    """Sessions that made its mistake without having it, as before the merge."""
    recalls: Natural = 0
    blocks: Natural = 0


class Day(Record):
    """One UTC day's counts. A session, and all that happened in it, belongs to the day on which it began."""

    sessions: Natural = 0
    corrections: Natural = 0
    failures: Natural = 0
    captured: Natural = 0
    """Moments of every kind."""
    proposed: Natural = 0
    shared: Natural = 0
    dollars: Dollars = 0
    lessons: dict[str, LessonDay] = {}


class Counts(Record):
    """One laptop's counts, by day."""

    format: int
    days: dict[date, Day]
