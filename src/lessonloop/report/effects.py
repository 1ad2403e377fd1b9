"""For each lesson: does its mistake come back less since it merged?"""

from datetime import date, timedelta

from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.lesson import Evidence, Lesson
from lessonloop.lessons.sync import always_loaded_tokens
from lessonloop.report.activity import Activity
from lessonloop.report.history import Event
from lessonloop.report.model import Audit, Effect, LessonRecord, Rate
from lessonloop.report.rates import rate, trend
from lessonloop.report.sources import Sources

DAYS_BEFORE = 30
MIN_REPEATS = 2
"""One repeat can be a misreading."""

_ORDER: list[Effect] = ["recurs", "fewer", "unclear", "too-few"]


def lesson_records(sources: Sources, catalog: Catalog, activity: Activity) -> list[LessonRecord]:
    """Those that need a look come first."""
    records = (_record(lesson, sources, catalog, activity) for lesson in catalog.lessons.values())
    return sorted(records, key=_urgency)


def _urgency(lesson: LessonRecord) -> tuple[bool, int, int, str]:
    is_flagged = bool(lesson.audit and lesson.audit.flags)
    return not is_flagged, _ORDER.index(lesson.effect), -lesson.before.events, lesson.id


def _record(lesson: Lesson, sources: Sources, catalog: Catalog, activity: Activity) -> LessonRecord:
    events = (sources.history or {}).get(lesson.id, [])
    merged = max((event.day for event in events if not event.before), default=None)
    before, after = _before(activity, lesson.id, merged), _after(activity, lesson.id, events)
    ever = activity.lesson(lesson.id)
    audited = sources.ledger.audits.get(lesson.id) if sources.ledger else None
    return LessonRecord(
        id=lesson.id,
        destination=lesson.destination,
        summary=lesson.summary,
        evidence=lesson.meta.evidence or _evidence_in_ledger(sources, lesson.id),
        merged=merged,
        has_case=lesson.id in catalog.cases,
        tokens=always_loaded_tokens(lesson),
        before=before,
        after=after,
        effect=_effect(before, after),
        recalls=ever.recalls,
        blocks=ever.blocks,
        audit=Audit(audited.day, audited.outcome, audited.flags) if audited else None,
    )


def _before(activity: Activity, lesson_id: str, merged: date | None) -> Rate:
    if not merged:
        return rate(0, 0)
    span = merged - timedelta(DAYS_BEFORE), merged
    return rate(activity.lesson(lesson_id, *span).repeats_unloaded, activity.total(*span).sessions)


def _after(activity: Activity, lesson_id: str, events: list[Event]) -> Rate:
    """From the day after its last change: earlier repeats say nothing of the lesson as it is."""
    changes = (event.day for event in events if event.kind != "renamed")
    total = activity.lesson(lesson_id, max(changes, default=date.min) + timedelta(1))
    return rate(total.repeats_loaded, total.loaded)


def _effect(before: Rate, after: Rate) -> Effect:
    if after.per_session is None:
        return "too-few"
    if trend(before, after) == "down":
        return "fewer"
    return "recurs" if after.events >= MIN_REPEATS else "unclear"


def _evidence_in_ledger(sources: Sources, lesson_id: str) -> Evidence | None:
    theme = sources.ledger.themes.get(lesson_id) if sources.ledger else None
    return Evidence(theme.sessions, theme.people) if theme and theme.sessions else None
