"""How the loop itself runs: what passes through it, and what it costs in time and money."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from statistics import median

from lessonloop.gate.memory import RECHECK
from lessonloop.github.request import LessonRequest
from lessonloop.propose.ledger import Ledger, Week, week_of
from lessonloop.report.activity import Activity, monday_of
from lessonloop.report.model import Funnel, ReviewTime, Spend, Theme
from lessonloop.report.sources import Sources

THEMES = 10
LONGEST_LOOK = 3600
"""Seconds. A review that took longer was left open."""
_DAY = timedelta(days=1)


def recurring_themes(ledger: Ledger) -> list[Theme]:
    """The heaviest that more than one session has run into."""
    themes = (theme for theme in ledger.themes.values() if theme.members and theme.sessions > 1)
    heaviest = sorted(themes, key=lambda theme: (-theme.sessions, -theme.people, theme.id))[:THEMES]
    return [Theme(t.id, t.summary, t.destination, t.state, t.sessions, t.people) for t in heaviest]


def drafted_requests(sources: Sources) -> list[LessonRequest] | None:
    """Those that put a lesson of the loop's making to a person: no retirement, and nothing hand-written."""
    if not sources.ledger or sources.requests is None:
        return None
    themes = sources.ledger.themes.values()
    drafted = {theme.id for theme in themes if theme.members or theme.made_by == "escalation"}
    return [request for request in sources.requests if request.id in drafted]


def funnel(sources: Sources, activity: Activity) -> Funnel:
    since, total = activity.since, activity.total(activity.since)
    distinct = opened = merged = None
    if sources.ledger:
        themes = sources.ledger.themes.values()
        distinct = sum((theme.first_seen or date.min) >= since for theme in themes if theme.members)
    if (requests := drafted_requests(sources)) is not None:
        states = [request.state for request in requests if request.opened.date() >= since]
        opened, merged = len(states), states.count("merged")
    return Funnel(total.captured, total.proposed, total.shared, distinct, opened, merged)


def review_time(sources: Sources, since: date, today: date) -> ReviewTime:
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


def spend(sources: Sources, activity: Activity) -> Spend:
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
