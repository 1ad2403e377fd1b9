"""One run, from the sweep to the line at session start. Each step leaves the store whole."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from lessonloop.core.errors import Failure
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import say, warn
from lessonloop.extract.asking import Asker
from lessonloop.extract.findings import find_lessons
from lessonloop.extract.flows import find_flows
from lessonloop.extract.gather import gather
from lessonloop.extract.harvest import harvest_skills
from lessonloop.extract.job import Job
from lessonloop.extract.notices import update_notices
from lessonloop.extract.promotion import places_left, promote
from lessonloop.extract.skeptic import doubt_drafts
from lessonloop.extract.summary import summarise
from lessonloop.extract.triage import triage
from lessonloop.extract.unaided import draft_unaided
from lessonloop.models.backend import BadAnswer
from lessonloop.models.spend import BudgetSpent
from lessonloop.store.database import open_store, today
from lessonloop.store.health import record_run
from lessonloop.store.pruning import prune

_NO_MODEL = (
    "No model is configured, so only notes and failures that a working command followed were drafted. "
    "The rest waits: set ANTHROPIC_API_KEY or put `claude` on PATH, and check `models.backend`."
)


def extract(enrolment: Enrolment, paths: Sequence[Path], daily_step: Callable[[], None] | None) -> None:
    """`daily_step` is what a scheduled run does afterwards; its failure is the run's."""
    try:
        with (
            filelock.FileLock(enrolment.folder / "extract.lock", blocking=False),
            _recorded(enrolment, bool(daily_step)) as job,
        ):
            gather(job, enrolment, paths)
            _learn(job)
            if daily_step:
                daily_step()
    except filelock.Timeout:
        say("Another `lessonloop extract` is running for this repository, and will do the work.")


@contextmanager
def _recorded(enrolment: Enrolment, daily: bool) -> Iterator[Job]:
    """However the run ends, `status` and the next session can tell."""
    problem = "It was interrupted or crashed. Run `lessonloop extract` to see why."
    with open_store(enrolment) as store:
        try:
            yield Job(enrolment.repo, store)
            problem = ""
        except Failure as failure:
            problem = str(failure)
            raise
        finally:
            prune(store)
            record_run(store, daily=daily, problem=problem)
            update_notices(enrolment, store)


def _learn(job: Job) -> None:
    find_flows(job)
    captured = triage(job)
    if not (job.items.any_pending() or (job.ideas.any_drafts() and places_left(job))):
        summarise(job, captured, [])
        return
    asker = Asker.open(job)
    job.store.set("no model", not asker)
    if asker:
        failure = _ask(job, asker)
    else:
        warn(_NO_MODEL)
        draft_unaided(job)
        failure = None
    proposals = promote(job, has_model=bool(asker))
    if proposals or not failure:
        summarise(job, captured, proposals)
    if failure:
        raise failure


def _ask(job: Job, asker: Asker) -> Failure | None:
    """A step that is stuck does not hold up the others."""
    failure: Failure | None = None
    for step in (find_lessons, harvest_skills, doubt_drafts):
        try:
            step(job, asker)
        except BadAnswer as error:
            failure = error
        except BudgetSpent as error:
            failure = failure or error
    if isinstance(failure, BudgetSpent) and job.store.total("tokens", today()):
        # The cap is doing its job. One too small for any question would stop the loop for good.
        warn("Today's cap on tokens, `extract.tokens_per_day`, is reached. The rest waits for tomorrow.")
        return None
    return failure
