"""Computes the report: each lesson's effect, the loop's funnel and costs, and the record of trust."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from statistics import median
from typing import get_args

from lessonloop.attempts import KEPT_FOR, RECHECK, Attempt
from lessonloop.core.terminal import count
from lessonloop.core.text import estimate_tokens
from lessonloop.hosts.host import Request, latest_by_id
from lessonloop.ledger import Ledger, State, Theme, Week, today, week_of
from lessonloop.lessons.blocks import without_blocks
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.lesson import Destination, Evidence, Lesson
from lessonloop.lessons.loading import loaded_instruction_files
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
from lessonloop.threads import pulls_of

DAYS_BEFORE = 30
"""The days before a lesson's merge over which its earlier rate is taken."""
_MIN_REPEATS = 2
"""The repeats from which a mistake is said to recur. One can be a misreading."""

_EFFECT_ORDER: list[Effect] = ["recurs", "fewer", "unclear", "too-few"]

_THEMES_SHOWN = 10
_LONGEST_REVIEW = 3600
"""The most seconds that one review counts for. One that took longer was left open."""
_DAY = timedelta(days=1)

_TRUST_DAYS = 180
_MIN_DECIDED = 10
_MIN_UNEDITED_PERCENT = 80

_CRITERIA = [
    f"at least {_MIN_DECIDED} drafts decided in the last {_TRUST_DAYS} days",
    f"at least {_MIN_UNEDITED_PERCENT}% of them accepted unedited",
    "no lesson reverted in that time",
    f"agent cases rechecked in the last {KEPT_FOR.days} days, and none regressed",
]
"""What a destination's record must show to earn lighter review."""


def compute_report(inputs: Inputs) -> Report:
    catalog = read_catalog(inputs.snapshot)
    activity = Activity(inputs.counts, today())
    weeks = activity.weeks()
    return Report(
        format=FORMAT,
        repository=inputs.repo.root.name,
        day=activity.today,
        since=activity.since,
        scope=inputs.scope,
        laptops=activity.laptops,
        sessions=activity.total(activity.since).sessions,
        missing=inputs.missing + _unreadable_lessons(catalog),
        windows=activity.windows(),
        weeks=weeks,
        has_trend=sum(week.corrections.per_session is not None for week in weeks) >= MIN_WEEKS,
        themes=_recurring_themes(inputs.ledger, inputs.requests or [], catalog) if inputs.ledger else None,
        lessons=_lesson_records(inputs, catalog, activity),
        funnel=_funnel(inputs, activity),
        review=_review_time(inputs, activity.since, activity.today),
        spend=_spend(inputs, activity),
        context=_loaded_tokens(inputs, catalog),
        trust=_trust_records(inputs, catalog, activity.today),
        criteria=_CRITERIA,
    )


def _unreadable_lessons(catalog: Catalog) -> list[str]:
    lost = {name: problems[0] for name, problems in catalog.broken.items() if name not in catalog.lessons}
    return [f"The lesson {name}: {problem}" for name, problem in lost.items()]


def _loaded_tokens(inputs: Inputs, catalog: Catalog) -> LoadedTokens:
    snapshot, lessons = inputs.snapshot, catalog.lessons.values()
    loaded = loaded_instruction_files(snapshot.files)
    hand_written = (without_blocks(path, snapshot.files[path]) for path in loaded)
    return LoadedTokens(
        standards=inputs.tokens.standards(lessons),
        budget=snapshot.config.gate.always_loaded_tokens,
        skills=inputs.tokens.skills(lessons),
        instructions=sum(estimate_tokens(text.decode(errors="replace")) for text in hand_written)
        + inputs.tokens.adopted(lessons),
    )


def _lesson_records(inputs: Inputs, catalog: Catalog, activity: Activity) -> list[LessonRecord]:
    """Return each lesson's figures, with the lessons that need a look first."""
    records = (_lesson_record(lesson, inputs, catalog, activity) for lesson in catalog.lessons.values())
    return sorted(records, key=_urgency)


def _urgency(lesson: LessonRecord) -> tuple[bool, int, int, str]:
    is_flagged = bool(lesson.audit and lesson.audit.flags)
    return not is_flagged, _EFFECT_ORDER.index(lesson.effect), -lesson.before.events, lesson.id


def _lesson_record(lesson: Lesson, inputs: Inputs, catalog: Catalog, activity: Activity) -> LessonRecord:
    events = (inputs.history or {}).get(lesson.id, [])
    merged = max((event.day for event in events if not event.before), default=None)
    before, after = _rate_before(activity, lesson.id, merged), _rate_after(activity, lesson.id, events)
    ever = activity.lesson(lesson.id)
    audited = inputs.ledger.audits.get(lesson.id) if inputs.ledger else None
    theme = inputs.ledger.themes.get(lesson.id) if inputs.ledger else None
    in_review = pulls_of(theme.repeated_in) if theme and inputs.scope == "team" else 0
    return LessonRecord(
        id=lesson.id,
        destination=lesson.destination,
        summary=lesson.summary,
        evidence=lesson.meta.evidence or _evidence_in_ledger(inputs, lesson.id),
        merged=merged,
        has_case=lesson.id in catalog.cases,
        tokens=inputs.tokens.in_every_session(lesson),
        before=before,
        after=after,
        repeats_in_review=in_review,
        effect=_effect(before, after, in_review),
        recalls=ever.recalls,
        blocks=ever.blocks,
        audit=Audit(audited.day, audited.outcome, audited.flags) if audited else None,
    )


def _rate_before(activity: Activity, lesson_id: str, merged: date | None) -> Rate:
    if not merged:
        return rate(0, 0)
    span = merged - timedelta(DAYS_BEFORE), merged
    return rate(activity.lesson(lesson_id, *span).repeats_unloaded, activity.total(*span).sessions)


def _rate_after(activity: Activity, lesson_id: str, events: list[LessonEvent]) -> Rate:
    """Return the rate of repeats since the lesson last changed: earlier ones say nothing of it as it is."""
    changes = (event.day for event in events if event.kind != "renamed")
    total = activity.lesson(lesson_id, max(changes, default=date.min) + timedelta(1))
    return rate(total.repeats_loaded, total.loaded)


def _effect(before: Rate, after: Rate, in_review: int) -> Effect:
    if after.per_session is None:
        return "recurs" if in_review >= _MIN_REPEATS else "too-few"
    if trend(before, after) == "down":
        return "fewer"
    return "recurs" if after.events + in_review >= _MIN_REPEATS else "unclear"


def _evidence_in_ledger(inputs: Inputs, lesson_id: str) -> Evidence | None:
    theme = inputs.ledger.themes.get(lesson_id) if inputs.ledger else None
    return Evidence(theme.sessions, theme.people) if theme and theme.sessions else None


def _recurring_themes(ledger: Ledger, requests: list[Request], catalog: Catalog) -> list[RecurringTheme]:
    """Return the heaviest themes that more than one session has run into."""
    themes = (theme for theme in ledger.themes.values() if theme.members and theme.sessions > 1)
    heaviest = sorted(themes, key=lambda theme: (-theme.sessions, -theme.people, theme.id))[:_THEMES_SHOWN]
    latest = latest_by_id(requests)
    return [
        RecurringTheme(
            t.id, t.summary, t.destination, _state_now(t, latest.get(t.id), catalog), t.sessions, t.people
        )
        for t in heaviest
    ]


def _state_now(theme: Theme, request: Request | None, catalog: Catalog) -> State:
    """The ledger learns of a decision only when the next weekly job runs."""
    if theme.id in catalog.lessons:
        return "merged"
    theme = copy.copy(theme)
    if request:
        theme.follow_request(request.key, request.state, request.reason)
    return theme.state


def _drafted_requests(inputs: Inputs) -> list[Request] | None:
    """Return the requests for lessons that the loop drafted: no retirement, and nothing hand-written."""
    if not inputs.ledger or inputs.requests is None:
        return None
    themes = inputs.ledger.themes.values()
    drafted = {theme.id for theme in themes if theme.members or theme.made_by == "escalation"}
    return [request for request in inputs.requests if request.id in drafted]


def _funnel(inputs: Inputs, activity: Activity) -> Funnel:
    since, total = activity.since, activity.total(activity.since)
    distinct = opened = merged = None
    if inputs.ledger:
        themes = inputs.ledger.themes.values()
        distinct = sum((theme.first_seen or date.min) >= since for theme in themes if theme.members)
    if (requests := _drafted_requests(inputs)) is not None:
        states = [request.state for request in requests if request.opened.date() >= since]
        opened, merged = len(states), states.count("merged")
    return Funnel(total.captured, total.proposed, total.shared, distinct, opened, merged)


def _review_time(inputs: Inputs, since: date, today: date) -> ReviewTime:
    reviews = [review for review in inputs.reviews or [] if since <= review.day <= today]
    minutes = _by_week((review.day, min(review.seconds, _LONGEST_REVIEW) / 60) for review in reviews)
    requests = inputs.requests or []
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
        waiting=None if inputs.requests is None else sum(request.state == "open" for request in requests),
    )


def _spend(inputs: Inputs, activity: Activity) -> Spend:
    mondays = activity.mondays
    paid = {"extract": [(day, activity.total(day, day + timedelta(7)).dollars) for day in mondays]}
    claims = [one for one in inputs.spending if activity.since <= one.at.date() <= activity.today]
    if inputs.ledger:
        weeks = [(day, inputs.ledger.weeks.get(week_of(day), Week())) for day in mondays]
        for job in ("propose", "audit"):
            # The ledger lacks what a killed job spent, and the claims what other machines did.
            claimed = _by_week((one.at.date(), one.dollars) for one in claims if one.job == job)
            paid[job] = [(day, max(week.dollars.get(job, 0), claimed.get(day, 0))) for day, week in weeks]
    if inputs.attempts is not None:
        for kind in ("gate", "recheck"):
            paid[kind] = [(one.at.date(), one.dollars) for one in claims if one.job == kind]
    by_job = {job: round(sum(dollars for _, dollars in amounts), 2) for job, amounts in paid.items()}
    by_week = _by_week(amount for amounts in paid.values() for amount in amounts)
    return Spend(by_job, by_week, round(sum(by_job.values()), 2))


def _by_week(amounts: Iterable[tuple[date, float]]) -> dict[date, float]:
    sums: dict[date, float] = defaultdict(float)
    for day, amount in amounts:
        sums[monday_of(day)] += amount
    return {monday: round(sums[monday], 2) for monday in sorted(sums)}


def _trust_records(inputs: Inputs, catalog: Catalog, today: date) -> list[TrustRecord] | None:
    """Return how each destination's drafts have fared.

    Return None where the decisions or the reverts are not known, since half a record would flatter.
    """
    requests, since = _drafted_requests(inputs), today - timedelta(_TRUST_DAYS)
    if requests is None or inputs.history is None or not inputs.ledger:
        return None
    decided = [request for request in requests if request.closed and request.closed.date() >= since]
    outcomes = Counter(_outcomes(inputs, inputs.ledger, decided))
    events = (event for events in inputs.history.values() for event in events if event.day >= since)
    outcomes.update((event.destination, "reverted") for event in events if event.kind == "reverted")
    return [_trust_record(inputs, catalog, outcomes, destination) for destination in get_args(Destination)]


def _outcomes(inputs: Inputs, ledger: Ledger, requests: list[Request]) -> Iterator[tuple[str, str]]:
    """Yield each decided request's destination and outcome.

    The ledger follows a lesson that moves, so a review knows better where the draft was bound.
    """
    reviews = inputs.reviews or []
    destinations = {review.request: review.destination for review in reviews}
    edited = {review.request for review in reviews if review.edited} | inputs.edited
    for request in requests:
        destination = destinations.get(request.key) or ledger.themes[request.id].destination
        if request.state == "merged":
            yield destination, "edited" if request.key in edited else "unedited"
        elif request.state == "rejected":
            yield destination, "rejected"


def _trust_record(
    inputs: Inputs, catalog: Catalog, outcomes: Counter[tuple[str, str]], destination: Destination
) -> TrustRecord:
    unedited, edited, rejected, reverted = (
        outcomes[destination, outcome] for outcome in ("unedited", "edited", "rejected", "reverted")
    )
    evals, rechecked, regressed = _recheck_record(inputs, catalog, destination)
    unmet = list(_unmet_criteria(unedited, unedited + edited + rejected, reverted, evals))
    return TrustRecord(
        destination, unedited, edited, rejected, reverted, evals, rechecked, regressed, unmet, not unmet
    )


def _recheck_record(
    inputs: Inputs, catalog: Catalog, destination: Destination
) -> tuple[Evals, int, list[str]]:
    """Return how a destination's cases stand, how many lessons were rechecked, and which regressed."""
    verdicts = {
        (one.lesson, one.verdict)
        for one in inputs.attempts or []
        if one.scope == RECHECK
        and one.verdict != "could-not-run"
        and _destination_at(inputs, one) == destination
    }
    if verdicts:
        regressed = sorted({lesson for lesson, verdict in verdicts if verdict != "proven"})
        return "regressed" if regressed else "steady", len({lesson for lesson, _ in verdicts}), regressed
    ours = (lesson.id for lesson in catalog.lessons.values() if lesson.destination == destination)
    bases = {case.basis for name in ours for case in catalog.cases.get(name, [])}
    return "model-free" if bases and "agent" not in bases else "unchecked", 0, []


def _destination_at(inputs: Inputs, attempt: Attempt) -> Destination | None:
    """Return where a lesson was when it was rechecked. It may since have been moved, or taken out."""
    events = (inputs.history or {}).get(attempt.lesson, [])
    earlier = [event for event in events if event.day < attempt.at.date()] or events[:1]
    return next((event.after.destination for event in reversed(earlier) if event.after), None)


def _unmet_criteria(unedited: int, decided: int, reverted: int, evals: Evals) -> Iterator[str]:
    if decided < _MIN_DECIDED:
        yield f"{decided} of {_MIN_DECIDED} decided"
    if unedited * 100 < decided * _MIN_UNEDITED_PERCENT:
        yield f"{unedited * 100 // decided}% unedited"
    if reverted:
        yield count(reverted, "revert")
    if evals in ("regressed", "unchecked"):
        yield "a case regressed" if evals == "regressed" else "no recheck"
