"""A merged lesson whose mistake keeps coming back is proposed again, one rung up."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date

from lessonloop.lessons.lesson import Destination, Lesson, Standard
from lessonloop.propose.draft import change_id
from lessonloop.propose.ledger import Theme
from lessonloop.propose.team import Team
from lessonloop.records.counts import Counts


def next_rung(lesson: Lesson) -> Destination | None:
    """What is loaded only sometimes is loaded always; what is always loaded becomes a guard."""
    if lesson.destination == "guard":
        return None
    return "guard" if isinstance(lesson.meta, Standard) and not lesson.meta.paths else "standard"


def count_repeats(team: Team, counts: Mapping[str, Counts]) -> None:
    """Keeps a theme for each such lesson, whose evidence is the sessions that had it and erred anyway."""
    themes = team.ledger.themes
    for theme in themes.values():
        if theme.made_by == "escalation" and theme.state not in ("open", "merged"):
            theme.sessions = theme.people = 0
    for lesson_id, by_laptop in _repeats(team, counts).items():
        lesson = team.catalog.lessons[lesson_id]
        if rung := next_rung(lesson):
            name = change_id(lesson_id, "as-guard" if rung == "guard" else "always")
            summary = f"The mistake keeps coming back in spite of {lesson_id}."
            theme = themes.setdefault(name, Theme(name, summary, rung, "escalation", lesson=lesson_id))
            if theme.made_by == "escalation":
                _recount(theme, lesson_id, by_laptop)


def _recount(theme: Theme, lesson_id: str, by_laptop: Counter[str]) -> None:
    if theme.state == "merged" and theme.lesson == lesson_id:  # and yet the lesson is on its old rung
        theme.reject("It was merged, and later undone.")
    if theme.state != "merged":
        theme.lesson = lesson_id
    theme.sessions, theme.people = by_laptop.total(), len(by_laptop)


def _repeats(team: Team, counts: Mapping[str, Counts]) -> dict[str, Counter[str]]:
    since = {name: team.ledger.themes[name].reworded or date.min for name in team.catalog.lessons}
    repeats: dict[str, Counter[str]] = defaultdict(Counter)
    for laptop, shared in counts.items():
        for day, numbers in shared.days.items():
            for lesson_id, seen in numbers.lessons.items():
                if seen.repeats_loaded and day > since.get(lesson_id, date.max):
                    repeats[lesson_id][laptop] += seen.repeats_loaded
    return repeats
