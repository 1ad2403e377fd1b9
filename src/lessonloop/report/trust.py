"""How far each destination's drafts have earned a lighter review. Nothing acts on this: a person merges."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import get_args

from lessonloop.core.terminal import count
from lessonloop.gate.history import KEPT_FOR, Attempt
from lessonloop.gate.memory import RECHECK
from lessonloop.github.request import LessonRequest
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.lesson import Destination
from lessonloop.propose.ledger import Ledger
from lessonloop.report.model import Evals, TrustRecord
from lessonloop.report.process import drafted_requests
from lessonloop.report.sources import Sources

DAYS = 180
MIN_DECIDED = 10
MIN_UNEDITED_PERCENT = 80

CRITERIA = [
    f"at least {MIN_DECIDED} drafts decided in the last {DAYS} days",
    f"at least {MIN_UNEDITED_PERCENT}% of them accepted unedited",
    "no lesson reverted in that time",
    f"agent cases rechecked in the last {KEPT_FOR.days} days, and none regressed",
]


def trust_records(sources: Sources, catalog: Catalog, today: date) -> list[TrustRecord] | None:
    """None where the decisions or the reverts are not known, since half a record would flatter."""
    requests, since = drafted_requests(sources), today - timedelta(DAYS)
    if requests is None or sources.history is None or not sources.ledger:
        return None
    decided = [request for request in requests if request.closed and request.closed.date() >= since]
    outcomes = Counter(_outcomes(sources, sources.ledger, decided))
    events = (event for events in sources.history.values() for event in events if event.day >= since)
    outcomes.update((event.destination, "reverted") for event in events if event.kind == "reverted")
    return [_record(sources, catalog, outcomes, destination) for destination in get_args(Destination)]


def _outcomes(sources: Sources, ledger: Ledger, requests: list[LessonRequest]) -> Iterator[tuple[str, str]]:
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


def _record(
    sources: Sources, catalog: Catalog, outcomes: Counter[tuple[str, str]], destination: Destination
) -> TrustRecord:
    unedited, edited, rejected, reverted = (
        outcomes[destination, outcome] for outcome in ("unedited", "edited", "rejected", "reverted")
    )
    evals, rechecked, regressed = _evals(sources, catalog, destination)
    unmet = list(_unmet(unedited, unedited + edited + rejected, reverted, evals))
    return TrustRecord(
        destination, unedited, edited, rejected, reverted, evals, rechecked, regressed, unmet, not unmet
    )


def _evals(sources: Sources, catalog: Catalog, destination: Destination) -> tuple[Evals, int, list[str]]:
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


def _place_at(sources: Sources, attempt: Attempt) -> Destination | None:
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
