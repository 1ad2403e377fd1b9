"""Computes the report: each lesson's effect, the loop's funnel and costs, and the record of trust."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from statistics import median
from typing import get_args

from lessonloop.attempts import KEPT_FOR, RECHECK, Attempt
from lessonloop.core.repo import Snapshot
from lessonloop.core.terminal import count
from lessonloop.core.text import estimate_tokens
from lessonloop.hosts.host import Request
from lessonloop.ledger import Ledger, Week, today, week_of
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.instructions import loaded_instruction_files
from lessonloop.lessons.lesson import Destination, Evidence, Lesson
from lessonloop.lessons.sync import always_loaded, always_loaded_tokens
from lessonloop.report.activity import MIN_WEEKS, Activity, monday_of, rate, trend
from lessonloop.report.history import LessonEvent
from lessonloop.report.inputs import Inputs
from lessonloop.report.model import (
    FORMAT,
    Audit,
    Effect,
    Evals,
    Funnel,
    LessonRecord,
    LoadedTokens,
    Rate,
    RecurringTheme,
    Report,
    ReviewTime,
    Spend,
    TrustRecord,
)

DAYS_BEFORE = 30
MIN_REPEATS = 2
"""One repeat can be a misreading."""

_ORDER: list[Effect] = ["recurs", "fewer", "unclear", "too-few"]

THEMES = 10
LONGEST_LOOK = 3600
"""Seconds. A review that took longer was left open."""
_DAY = timedelta(days=1)

TRUST_DAYS = 180
MIN_DECIDED = 10
MIN_UNEDITED_PERCENT = 80

CRITERIA = [
    f"at least {MIN_DECIDED} drafts decided in the last {TRUST_DAYS} days",
    f"at least {MIN_UNEDITED_PERCENT}% of them accepted unedited",
    "no lesson reverted in that time",
    f"agent cases rechecked in the last {KEPT_FOR.days} days, and none regressed",
]


def gather(sources: Inputs) -> Report:
    catalog = read_catalog(sources.snapshot)
    activity = Activity(sources.counts, today())
    weeks = activity.weeks()
    return Report(
        format=FORMAT,
        repository=sources.repo.root.name,
        day=activity.today,
        since=activity.since,
        scope=sources.scope,
        laptops=activity.laptops,
        sessions=activity.total(activity.since).sessions,
        missing=sources.missing + _unreadable(catalog),
        windows=activity.windows(),
        weeks=weeks,
        has_trend=sum(week.corrections.per_session is not None for week in weeks) >= MIN_WEEKS,
        themes=_recurring_themes(sources.ledger) if sources.ledger else None,
        lessons=lesson_records(sources, catalog, activity),
        funnel=_funnel(sources, activity),
        review=_review_time(sources, activity.since, activity.today),
        spend=_spend(sources, activity),
        context=_context(sources.snapshot, catalog),
        trust=trust_records(sources, catalog, activity.today),
        criteria=CRITERIA,
    )


def _unreadable(catalog: Catalog) -> list[str]:
    lost = {name: problems[0] for name, problems in catalog.broken.items() if name not in catalog.lessons}
    return [f"The lesson {name}: {problem}" for name, problem in lost.items()]


def _context(snapshot: Snapshot, catalog: Catalog) -> LoadedTokens:
    lessons = catalog.lessons.values()
    loaded = loaded_instruction_files(snapshot.files)
    return LoadedTokens(
        standards=always_loaded(lessons),
        budget=snapshot.config.gate.always_loaded_tokens,
        skills=sum(always_loaded_tokens(lesson) for lesson in lessons if lesson.destination == "skill"),
        instructions=sum(estimate_tokens(snapshot.files[path].decode(errors="replace")) for path in loaded),
    )


def lesson_records(sources: Inputs, catalog: Catalog, activity: Activity) -> list[LessonRecord]:
    """Those that need a look come first."""
    records = (_lesson_record(lesson, sources, catalog, activity) for lesson in catalog.lessons.values())
    return sorted(records, key=_urgency)


def _urgency(lesson: LessonRecord) -> tuple[bool, int, int, str]:
    is_flagged = bool(lesson.audit and lesson.audit.flags)
    return not is_flagged, _ORDER.index(lesson.effect), -lesson.before.events, lesson.id


def _lesson_record(lesson: Lesson, sources: Inputs, catalog: Catalog, activity: Activity) -> LessonRecord:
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


def _after(activity: Activity, lesson_id: str, events: list[LessonEvent]) -> Rate:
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


def _evidence_in_ledger(sources: Inputs, lesson_id: str) -> Evidence | None:
    theme = sources.ledger.themes.get(lesson_id) if sources.ledger else None
    return Evidence(theme.sessions, theme.people) if theme and theme.sessions else None


def _recurring_themes(ledger: Ledger) -> list[RecurringTheme]:
    """The heaviest that more than one session has run into."""
    themes = (theme for theme in ledger.themes.values() if theme.members and theme.sessions > 1)
    heaviest = sorted(themes, key=lambda theme: (-theme.sessions, -theme.people, theme.id))[:THEMES]
    return [RecurringTheme(t.id, t.summary, t.destination, t.state, t.sessions, t.people) for t in heaviest]


def drafted_requests(sources: Inputs) -> list[Request] | None:
    """Those that put a lesson of the loop's making to a person: no retirement, and nothing hand-written."""
    if not sources.ledger or sources.requests is None:
        return None
    themes = sources.ledger.themes.values()
    drafted = {theme.id for theme in themes if theme.members or theme.made_by == "escalation"}
    return [request for request in sources.requests if request.id in drafted]


def _funnel(sources: Inputs, activity: Activity) -> Funnel:
    since, total = activity.since, activity.total(activity.since)
    distinct = opened = merged = None
    if sources.ledger:
        themes = sources.ledger.themes.values()
        distinct = sum((theme.first_seen or date.min) >= since for theme in themes if theme.members)
    if (requests := drafted_requests(sources)) is not None:
        states = [request.state for request in requests if request.opened.date() >= since]
        opened, merged = len(states), states.count("merged")
    return Funnel(total.captured, total.proposed, total.shared, distinct, opened, merged)


def _review_time(sources: Inputs, since: date, today: date) -> ReviewTime:
    reviews = [review for review in sources.reviews or [] if since <= review.day <= today]
    minutes = _by_week((review.day, min(review.seconds, LONGEST_LOOK) / 60) for review in reviews)
    requests = sources.requests or []
    days_open = [
        (request.closed - request.opened) / _DAY
        for request in requests
        if request.state in ("merged", "rejected") and request.closed and request.closed.date() >= since
    ]
    return ReviewTime(
        decisions=sum(review.decision != "skipped" for review in reviews),
        minutes_by_week=minutes,
        median_minutes=round(median(minutes.values()), 1) if minutes else None,
        median_days_open=round(median(days_open), 1) if days_open else None,
        waiting=None if sources.requests is None else sum(request.state == "open" for request in requests),
    )


def _spend(sources: Inputs, activity: Activity) -> Spend:
    mondays = activity.mondays
    paid = {"extract": [(day, activity.total(day, day + timedelta(7)).dollars) for day in mondays]}
    if sources.ledger:
        weeks = [(day, sources.ledger.weeks.get(week_of(day), Week())) for day in mondays]
        for job in ("propose", "audit"):
            paid[job] = [(day, week.dollars.get(job, 0)) for day, week in weeks]
    if sources.attempts is not None:
        attempts = [one for one in sources.attempts if activity.since <= one.at.date() <= activity.today]
        paid["gate"] = [(one.at.date(), one.dollars) for one in attempts if one.scope != RECHECK]
        paid["recheck"] = [(one.at.date(), one.dollars) for one in attempts if one.scope == RECHECK]
    by_job = {job: round(sum(dollars for _, dollars in amounts), 2) for job, amounts in paid.items()}
    by_week = _by_week(amount for amounts in paid.values() for amount in amounts)
    return Spend(by_job, by_week, round(sum(by_job.values()), 2))


def _by_week(amounts: Iterable[tuple[date, float]]) -> dict[date, float]:
    sums: dict[date, float] = defaultdict(float)
    for day, amount in amounts:
        sums[monday_of(day)] += amount
    return {monday: round(sums[monday], 2) for monday in sorted(sums)}


def trust_records(sources: Inputs, catalog: Catalog, today: date) -> list[TrustRecord] | None:
    """None where the decisions or the reverts are not known, since half a record would flatter."""
    requests, since = drafted_requests(sources), today - timedelta(TRUST_DAYS)
    if requests is None or sources.history is None or not sources.ledger:
        return None
    decided = [request for request in requests if request.closed and request.closed.date() >= since]
    outcomes = Counter(_outcomes(sources, sources.ledger, decided))
    events = (event for events in sources.history.values() for event in events if event.day >= since)
    outcomes.update((event.destination, "reverted") for event in events if event.kind == "reverted")
    return [_trust_record(sources, catalog, outcomes, destination) for destination in get_args(Destination)]


def _outcomes(sources: Inputs, ledger: Ledger, requests: list[Request]) -> Iterator[tuple[str, str]]:
    """The ledger follows a lesson that moves, so a review knows better where the draft was bound."""
    reviews = sources.reviews or []
    destinations = {review.request: review.destination for review in reviews}
    edited = {review.request for review in reviews if review.edited}
    for request in requests:
        destination = destinations.get(request.key) or ledger.themes[request.id].destination
        if request.state == "merged":
            yield destination, "edited" if request.edited or request.key in edited else "unedited"
        elif request.state == "rejected":
            yield destination, "rejected"


def _trust_record(
    sources: Inputs, catalog: Catalog, outcomes: Counter[tuple[str, str]], destination: Destination
) -> TrustRecord:
    unedited, edited, rejected, reverted = (
        outcomes[destination, outcome] for outcome in ("unedited", "edited", "rejected", "reverted")
    )
    evals, rechecked, regressed = _evals(sources, catalog, destination)
    unmet = list(_unmet(unedited, unedited + edited + rejected, reverted, evals))
    return TrustRecord(
        destination, unedited, edited, rejected, reverted, evals, rechecked, regressed, unmet, not unmet
    )


def _evals(sources: Inputs, catalog: Catalog, destination: Destination) -> tuple[Evals, int, list[str]]:
    verdicts = {
        (one.lesson, one.verdict)
        for one in sources.attempts or []
        if one.scope == RECHECK and one.verdict != "could-not-run" and _place_at(sources, one) == destination
    }
    if verdicts:
        regressed = sorted({lesson for lesson, verdict in verdicts if verdict != "proven"})
        return "regressed" if regressed else "steady", len({lesson for lesson, _ in verdicts}), regressed
    ours = (lesson.id for lesson in catalog.lessons.values() if lesson.destination == destination)
    bases = {case.basis for name in ours for case in catalog.cases.get(name, [])}
    return "model-free" if bases and "agent" not in bases else "unchecked", 0, []


def _place_at(sources: Inputs, attempt: Attempt) -> Destination | None:
    """Where the lesson was when it was rechecked. It may since have been moved, or taken out."""
    events = (sources.history or {}).get(attempt.lesson, [])
    earlier = [event for event in events if event.day < attempt.at.date()] or events[:1]
    return next((event.after.destination for event in reversed(earlier) if event.after), None)


def _unmet(unedited: int, decided: int, reverted: int, evals: Evals) -> Iterator[str]:
    if decided < MIN_DECIDED:
        yield f"{decided} of {MIN_DECIDED} decided"
    if unedited * 100 < decided * MIN_UNEDITED_PERCENT:
        yield f"{unedited * 100 // decided}% unedited"
    if reverted:
        yield count(reverted, "revert")
    if evals in ("regressed", "unchecked"):
        yield "a case regressed" if evals == "regressed" else "no recheck"
