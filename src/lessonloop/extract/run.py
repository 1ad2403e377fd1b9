"""`lessonloop extract`: its steps in order, and what it prints. Each step leaves the store whole."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from lessonloop.core import sending
from lessonloop.core.errors import Failure
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, say, warn
from lessonloop.extract.extraction import Asker, Extraction
from lessonloop.extract.extractor import find_lessons
from lessonloop.extract.firings import recount_firings
from lessonloop.extract.flows import find_flows, harvest_skills
from lessonloop.extract.gather import gather
from lessonloop.extract.look_back import look_back
from lessonloop.extract.proposing import give_places, places_left
from lessonloop.extract.skeptic import ask_skeptic
from lessonloop.extract.triage import triage
from lessonloop.extract.without_model import propose_without_model
from lessonloop.models.backend import BadAnswer
from lessonloop.models.budget import BudgetSpent
from lessonloop.models.credentials import CREDENTIAL_SETTINGS
from lessonloop.proposal import Proposal
from lessonloop.store.database import iso_day, open_store
from lessonloop.store.health import read_health, record_run, update_notices
from lessonloop.store.pruning import prune, prune_tried

_NO_MODEL = (
    "No model is configured, so only notes and sure, harmless remedies were proposed. "
    f"The rest waits: set {CREDENTIAL_SETTINGS} or put `claude` on PATH, and check `models.backend`."
)


def extract(enrolment: Enrolment, paths: Sequence[Path], daily_step: Callable[[], None] | None) -> None:
    """Read what is new, and make proposals of it, unless another run is doing so.

    `daily_step` is what a scheduled run does afterwards; its failure is the run's.
    """
    try:
        with (
            filelock.FileLock(enrolment.folder / "extract.lock", blocking=False),
            _recorded_run(enrolment, bool(daily_step)) as extraction,
        ):
            before = extraction.proposals.placed()
            gather(extraction, enrolment, paths)
            _extract_and_tell(extraction, before)
            if daily_step:
                prune_tried(enrolment.repo)
                daily_step()
    except filelock.Timeout:
        say("Another `lessonloop extract` is running for this repository, and will do the work.")


@contextmanager
def _recorded_run(enrolment: Enrolment, daily: bool) -> Iterator[Extraction]:
    """Open an extraction, and record however it ends, so that `status` and the next session can tell."""
    problem = "It was interrupted or crashed. Run `lessonloop extract` to see why."
    with open_store(enrolment) as store:
        try:
            yield Extraction(enrolment.repo, store)
            problem = ""
        except Failure as failure:
            problem = str(failure)
            raise
        finally:
            prune(store)
            record_run(store, daily=daily, problem=problem)
            update_notices(enrolment, store)


def make_proposals(extraction: Extraction) -> list[Proposal]:
    """Turn what has been gathered into proposals, and return those that got a place."""
    _, proposals, failure = _run_steps(extraction, warn_of_no_model=False)
    if failure:
        raise failure
    return proposals


def _extract_and_tell(extraction: Extraction, before: Mapping[str, tuple[str, int]]) -> None:
    captured, proposals, failure = _run_steps(extraction)
    if captured:
        recount_firings(extraction)
    grown = [
        (summary, sessions)
        for name, (summary, sessions) in extraction.proposals.placed().items()
        if name in before and sessions > before[name][1]
    ]
    if proposals or grown or not failure:
        _show_summary(extraction, captured, proposals, grown)
    if failure:
        raise failure


def _run_steps(
    extraction: Extraction, warn_of_no_model: bool = True
) -> tuple[int, list[Proposal], Failure | None]:
    """Return how many moments were new, the proposals that got a place, and what held any step up."""
    find_flows(extraction)
    captured = triage(extraction)
    if not (extraction.moments.any_pending() or (extraction.proposals.in_line() and places_left(extraction))):
        return captured, [], None
    asker = Asker.open(extraction)
    extraction.store.jot("no model", not asker)
    if asker:
        failure = _run_model_steps(extraction, asker)
    else:
        if warn_of_no_model:
            warn(_NO_MODEL)
        propose_without_model(extraction)
        failure = None
    return captured, give_places(extraction, has_model=bool(asker)), failure


def _run_model_steps(extraction: Extraction, asker: Asker) -> Failure | None:
    """Run each step that needs the model, even if another is stuck. Return the failure to raise."""
    failure: Failure | None = None
    for step in (find_lessons, harvest_skills, look_back, ask_skeptic):
        try:
            step(extraction, asker)
        except BadAnswer as error:
            failure = error
        except BudgetSpent as error:
            failure = failure or error
    if isinstance(failure, BudgetSpent) and extraction.store.total("tokens", iso_day()):
        # The cap is doing its job. One too small for any question would stop the loop for good.
        warn("Today's cap on tokens, `extract.tokens_per_day`, is reached. The rest waits for tomorrow.")
        return None
    return failure


def _show_summary(
    extraction: Extraction, captured: int, proposals: Sequence[Proposal], grown: Sequence[tuple[str, int]]
) -> None:
    health, unplaced = read_health(extraction.store), len(extraction.proposals.unplaced())
    if captured or proposals or grown:
        say(f"{count(captured, 'new moment')}, {count(len(proposals), 'new proposal')}.", bold=True)
    else:
        say("Nothing new.")
    for proposal in proposals:
        say(f"  {proposal.destination}: {proposal.summary}")
    for summary, sessions in grown:
        say(f"  more evidence, now {count(sessions, 'session')}: {summary}")
    if unplaced:
        say(f"Waiting for a later day's places: {count(unplaced, 'drafted proposal')}.")
    if health.pending:
        say(f"Waiting for a model: {count(health.pending, 'moment')}.")
    if sending.may_be_sent() is None and (others := extraction.sessions.other_agents()):
        say(sending.describe(others, "extract"))
    if health.unshared:
        say(f"Waiting for you: {count(health.unshared, 'proposal')}. Run `lessonloop share`.")
    if captured:
        say("`lessonloop status` shows what became of everything.", dim=True)
