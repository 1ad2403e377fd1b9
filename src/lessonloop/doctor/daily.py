"""Checks that the daily run happens, has its models, and that its proposals go anywhere."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from lessonloop.core.config import Models
from lessonloop.core.files import changed_at
from lessonloop.core.terminal import count
from lessonloop.doctor.check import Detail, Installation, NotNeeded, Problem, days_since
from lessonloop.models.backend import Misconfigured, Unavailable
from lessonloop.models.budget import Budget
from lessonloop.models.credentials import CREDENTIAL_SETTINGS, find_credentials
from lessonloop.models.model import NO_MODEL, open_model
from lessonloop.setup.daily import DailyRun, job_file, last_started, last_succeeded, log_file
from lessonloop.setup.first_start import FirstStart
from lessonloop.setup.saved_secrets import IN_FILE, TO_GET_SECRETS
from lessonloop.setup.schedule import is_scheduled
from lessonloop.setup.system_keyring import KeyringUnusable
from lessonloop.store.health import LOSSES, RECENT_DAYS

_IDLE_DAYS = 4
"""The days without a run that count as a stall. A long weekend is none."""
_UNSHARED_DAYS = 7

_LONGEST_RUN = timedelta(minutes=30)
_REMEDIES = {
    "unread transcripts": "Check the files' permissions, and run `lessonloop extract`.",
    "dropped events": "Check the free disk space, and see that `lessonloop extract` runs daily.",
}

_FROM_ANY_SCHEDULER = ("USER", "LOGNAME", "TMPDIR")


class Ready(msgspec.Struct):
    ready: bool


def schedule(installation: Installation) -> Iterator[Problem]:
    """Check that the daily run is scheduled and gets started, or else that `extract` is run by hand."""
    folder, daily_run = installation.enrolment.folder, installation.daily_run
    if not daily_run:
        last = installation.health.last_run
        if days_since(last or changed_at(folder / "format")) >= _IDLE_DAYS:
            since = f"in {days_since(last)} days" if last else "yet"
            problem = f"No daily run is scheduled, and `extract` has not run {since}."
            yield Problem(problem, "Run `lessonloop install`, or `lessonloop extract` yourself each day.")
    elif not is_scheduled(installation.enrolment):
        yield Problem(f"{daily_run.scheduler} no longer has the daily run.", "Run `lessonloop install`.")
    elif not Path(daily_run.root).is_dir():
        yield Problem(
            f"The daily run is set for {daily_run.root}, which is gone.", "Run `lessonloop install`."
        )
    elif (first := FirstStart.load(folder)) and (
        trouble := first.trouble(daily_run.scheduler, daily_run.root)
    ):
        yield Problem(*trouble)
    else:
        yield from _stalled(folder, daily_run)


def saved_secrets(installation: Installation) -> Iterator[Problem | Detail]:
    """Say where the daily run's secrets are, and check that none lies in a file unasked."""
    if not (daily_run := installation.daily_run):
        raise NotNeeded("no daily run is scheduled")
    file, names = job_file(installation.enrolment.folder), ", ".join(sorted(daily_run.secrets_in_environment))
    if names and not daily_run.secrets_in_file:
        remedy = f"Run `lessonloop install` to use the system's keyring, or add `{IN_FILE}` to keep the file."
        yield Problem(f"{file} holds {names} in plain text.", remedy)
    elif names:
        yield Detail(f"in {file}, as you asked")
    elif daily_run.withheld:
        yield Detail(f"none, for lack of a keyring; the run does without {', '.join(daily_run.withheld)}")
    else:
        yield Detail("in the system's keyring" if daily_run.keyring_stamp else "none")


def last_run(installation: Installation) -> Iterator[Problem]:
    """Check that the last run succeeded, and that nothing has been lost lately."""
    folder, health = installation.enrolment.folder, installation.health
    if health.problem:
        yield Problem(f"The last `extract` failed: {health.problem}", "Then run `lessonloop extract`.")
    elif installation.daily_run and _ended_badly(folder):
        remedy = f"Do what {log_file(folder)} says. The run is tried again within four hours."
        yield Problem("The last daily run failed.", remedy)
    for name, lost in health.losses.items():
        if name in _REMEDIES:
            yield Problem(f"{lost:,} in the last {RECENT_DAYS} days: {LOSSES[name]}.", _REMEDIES[name])


def sharing(installation: Installation) -> Iterator[Problem]:
    """Check that no proposal has waited long to be shared."""
    health = installation.health
    if (days := health.unshared_days) > _UNSHARED_DAYS:
        problem = (
            f"{count(health.unshared, 'proposal')} never left this laptop; the oldest is {days} days old."
        )
        yield Problem(problem, "Run `lessonloop share`.")


def back_end(installation: Installation) -> Iterator[Problem | Detail]:
    """Ask each model a real question, since a key or a login can look fine and be dead."""
    settings = installation.config.models
    if settings.backend == "none":
        raise NotNeeded("`models.backend` is `none`")
    daily_run = installation.daily_run
    if daily_run and daily_run.withheld and NO_MODEL in daily_run.environment:
        problem = f"The daily run uses no model, since no keyring took {', '.join(daily_run.withheld)}."
        yield Problem(problem, f"Run `lessonloop install` with a keyring unlocked, or with `{IN_FILE}`.")
        return
    then = f" The daily run keeps the environment of {installation.install_again}, so run that again."
    then *= bool(daily_run)
    try:
        with _as_scheduled(daily_run and _with_secrets(daily_run, installation.enrolment.folder)):
            if credentials := find_credentials():
                whose = ", as the daily run has it" if installation.daily_run else ""
                yield Detail(f"{credentials.recipient} ({credentials.origin}{whose})")
            _ask_each_model(settings)
    except KeyringUnusable as reason:
        yield Problem(f"The daily run's secrets cannot be read: {reason}.", TO_GET_SECRETS)
    except Misconfigured as failure:
        yield Problem(failure.cause, failure.remedy + then)
    except Unavailable as outage:
        yield Problem(f"{outage.cause} That looks like an outage.", outage.remedy, certain=False)


def _with_secrets(daily_run: DailyRun, folder: Path) -> DailyRun:
    secrets = daily_run.secrets_in_keyring(folder, attended=True)
    return msgspec.structs.replace(daily_run, environment=daily_run.environment | secrets)


def _ask_each_model(settings: Models) -> None:
    if not (model := open_model(settings, Budget())):
        cause = "There is no model, so corrections are never read."
        raise Misconfigured(cause, f"Set {CREDENTIAL_SETTINGS}, or put `claude` on PATH.")
    for name in dict.fromkeys(
        [settings.extractor, settings.skeptic, settings.drafter, settings.judge, settings.agent]
    ):
        one = dataclasses.replace(model, settings=msgspec.structs.replace(settings, skeptic=name), pauses=())
        one.ask("skeptic", "This is a test of the connection.", "Are you ready?", Ready, max_tokens=100)


def _stalled(folder: Path, daily_run: DailyRun) -> Iterator[Problem]:
    started, installed = last_started(folder), changed_at(job_file(folder))
    if (days := days_since(max(started or installed, installed))) >= (_IDLE_DAYS if started else 1):
        yield Problem(
            f"{daily_run.scheduler} has not started the daily run for {count(days, 'day')}.",
            "If the laptop was off, it catches up within the hour. Otherwise run `lessonloop install`.",
        )


def _ended_badly(folder: Path) -> bool:
    started, succeeded = last_started(folder), last_succeeded(folder)
    if not started or (succeeded and started <= succeeded <= datetime.now(UTC)):
        return False
    return datetime.now(UTC) - started > _LONGEST_RUN


@contextlib.contextmanager
def _as_scheduled(daily_run: DailyRun | None) -> Iterator[None]:
    """Run a block in the daily run's environment, since a key that only this shell has is of no use.

    Windows gives a task all of the user's variables.
    """
    before = dict(os.environ)
    if daily_run:
        given = {name: before[name] for name in before if os.name == "nt" or name in _FROM_ANY_SCHEDULER}
        _set_environment(given | daily_run.environment)
    try:
        yield
    finally:
        _set_environment(before)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
