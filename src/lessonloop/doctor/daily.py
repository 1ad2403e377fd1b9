"""Whether the daily run happens, and its proposals go anywhere."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from lessonloop.core.terminal import count
from lessonloop.doctor.finding import Finding
from lessonloop.doctor.loop import Loop, changed_at, days_since
from lessonloop.propose.ledger import today
from lessonloop.setup.job import Job, job_file, last_started, last_succeeded, log_file
from lessonloop.setup.schedule import is_scheduled
from lessonloop.store.health import LOSSES, RECENT_DAYS

IDLE_DAYS = 4
"""A long weekend is no stall."""
UNSHARED_DAYS = 7

_LONGEST_RUN = timedelta(minutes=30)
_REMEDIES = {
    "unread transcripts": "Check the files' permissions, and run `lessonloop extract`.",
    "dropped events": "Check the free disk space, and see that `lessonloop extract` runs daily.",
}


def schedule(loop: Loop) -> Iterator[Finding]:
    folder, job = loop.enrolment.folder, loop.job
    if not job:
        last = loop.health.last_run
        if not last or days_since(last) >= IDLE_DAYS:
            since = f"in {days_since(last)} days" if last else "yet"
            problem = f"No daily run is scheduled, and `extract` has not run {since}."
            yield Finding(problem, "Run `lessonloop install`, or `lessonloop extract` yourself each day.")
    elif not is_scheduled(loop.enrolment):
        yield Finding(f"{job.scheduler} no longer has the daily run.", "Run `lessonloop install`.")
    elif not Path(job.root).is_dir():
        yield Finding(f"The daily run is set for {job.root}, which is gone.", "Run `lessonloop install`.")
    else:
        yield from _stalled(folder, job)


def _stalled(folder: Path, job: Job) -> Iterator[Finding]:
    started, installed = last_started(folder), changed_at(job_file(folder))
    if (days := days_since(max(started or installed, installed))) >= (IDLE_DAYS if started else 1):
        yield Finding(
            f"{job.scheduler} has not started the daily run for {count(days, 'day')}.",
            "If the laptop was off, it catches up within the hour. Otherwise run `lessonloop install`.",
        )


def last_run(loop: Loop) -> Iterator[Finding]:
    folder, health = loop.enrolment.folder, loop.health
    if health.problem:
        yield Finding(f"The last `extract` failed: {health.problem}", "Then run `lessonloop extract`.")
    elif loop.job and _ended_badly(folder):
        remedy = f"Do what {log_file(folder)} says. The run is tried again within four hours."
        yield Finding("The last daily run failed.", remedy)
    for name, lost in health.losses.items():
        if name in _REMEDIES:
            yield Finding(f"{lost:,} in the last {RECENT_DAYS} days: {LOSSES[name]}.", _REMEDIES[name])


def _ended_badly(folder: Path) -> bool:
    started, succeeded = last_started(folder), last_succeeded(folder)
    if not started or (succeeded and succeeded >= started):
        return False
    return datetime.now(UTC) - started > _LONGEST_RUN


def sharing(loop: Loop) -> Iterator[Finding]:
    health = loop.health
    if (
        health.unshared
        and (days := (today() - date.fromisoformat(health.unshared_since)).days) > UNSHARED_DAYS
    ):
        problem = (
            f"{count(health.unshared, 'proposal')} never left this laptop; the oldest is {days} days old."
        )
        yield Finding(problem, "Run `lessonloop share`.")
