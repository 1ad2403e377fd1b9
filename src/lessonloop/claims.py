"""The week's budget as one pot, from which each job claims its money before it calls a model.

Claims are served in one order that every job sees: on a laptop that of a file's lock, and in Actions that of
the artifacts in which they are published. A job counts each earlier claim in full until it is settled.
"""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import count, takewhile
from pathlib import Path
from uuid import uuid4

import click
from filelock import FileLock, Timeout
from msgspec.structs import replace

from lessonloop.attempts import AttemptLog, Claim, Past, this_start
from lessonloop.core.config import Budgets, Job
from lessonloop.core.errors import CouldNotRun, WrongUsage
from lessonloop.core.files import write_atomically
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import in_workflow, progress, tell_runner
from lessonloop.hosts.github_records import JobRecords, Start
from lessonloop.hosts.github_runs import RECEIPT
from lessonloop.models.budget import Budget

PUBLISHED = "LESSONLOOP_CLAIM"
"""The variable by which a job's later steps know the name of its claim."""

LONGEST_WAIT = 1800
"""Seconds that a job waits for earlier ones to give back what they do not need."""

_WEEK = timedelta(days=7)
_LONGEST_JOB = timedelta(hours=6)
_LISTING_LAG = 15  # seconds
_LONGEST_RECEIPT = 4000
_CENT = 0.005


@dataclass(frozen=True)
class Room:
    """What one of the budgets leaves for a job."""

    setting: str
    used: float
    left: float


@dataclass
class Pot:
    """The team's budgets as one job sees them. `scope` is what `budget.pull_request` is counted for."""

    repo: Repo
    trusted: str
    limits: Budgets
    job: Job
    scope: str = ""
    share: float = 1
    """This shard's part of what is left."""
    proofs: frozenset[str] = frozenset()
    in_ledger: Mapping[Job, float] = field(default_factory=dict)
    """This week's spend as the ledger has it, which other machines write to as well."""
    lost_starts: Sequence[Start] = ()
    """The earlier starts of this workflow run that have left no record, once the host has been read."""
    unsettled: Sequence[Claim] = ()
    """The claims before this job's own that count in full, once it has its budget."""

    @cached_property
    def log(self) -> AttemptLog:
        return AttemptLog.of(self.repo)

    def publish_claim(self, shard: int = 1) -> None:
        """Write a claim to the file that the workflow's next step uploads."""
        if not (start := this_start()):
            raise WrongUsage("`--claim` is for GitHub Actions.", "Elsewhere, each job makes its own claim.")
        running: Sequence[Claim] = ()
        with contextlib.suppress(CouldNotRun):  # the job's main step tells of it, and spends nothing
            self._read_host()
            running = self._running(list(self.log.read().claims.values()))
        name = f"{start[0]}.{start[1]}.{shard}"
        with self.log.changing() as past:
            past.claims[name] = claim = self._new_claim(past, running)
        tell_runner("ENV", f"{PUBLISHED}={name}")
        _hand_over(self.log)
        progress(f"Claimed ${claim.asked:.2f}.")

    @contextlib.contextmanager
    def budget(self) -> Iterator[Budget]:
        """Yield what this job may spend. Each call's worst case is stored before the call is made."""
        self._read_host()
        with self._claimed() as name:
            room, claim = self._wait_for_turn(name)
            limit, used = room.used + min(room.left, claim.asked), room.used + claim.spent
            yield Budget(room.setting, round(limit, 9), spent=(used, 0), book=partial(self._book, name))

    def spent_this_week(self) -> float:
        """What earlier jobs of this kind have spent since Monday, or claimed and never settled."""
        claims = [each for each in self.log.read().claims.values() if each.is_settled] + [*self.unsettled]
        since = _last_monday(datetime.now(UTC))
        return sum(
            each.dollars for each in claims if each.job == self.job and since <= each.at < since + 2 * _WEEK
        )

    @cached_property
    def _records(self) -> JobRecords | None:
        return JobRecords.find(self.repo, self.trusted) if in_workflow() else None

    def _read_host(self) -> None:
        if not self._records:
            return
        try:
            self.log.fetch(self._records)
            self.lost_starts = self.log.recover(self._records)  # second, so that no drop falls between
        except CouldNotRun as error:
            cause = f"Earlier runs' proofs and spend cannot be read, so no budget would hold. {error.cause}"
            raise CouldNotRun(cause, f"The job needs `actions: read`. {error.remedy}") from None

    @contextlib.contextmanager
    def _claimed(self) -> Iterator[str]:
        """Yield the name of this job's claim: the one that it has published, or else a local one."""
        if self._records and (name := os.environ.get(PUBLISHED)):
            self._await_listing(self._records, name)
            yield name
            return
        name = uuid4().hex
        try:
            with self._lock_of(name):
                with self.log.changing() as past:
                    self._settle_the_dead(past)
                    running = [each for each in past.claims.values() if each.is_local and not each.is_settled]
                    place = 1 + max((each.place or 0 for each in past.claims.values()), default=0)
                    past.claims[name] = replace(self._new_claim(past, running), is_local=True, place=place)
                try:
                    yield name
                finally:
                    _settle(self.log, name)
        finally:
            Path(self._lock_of(name).lock_file).unlink(missing_ok=True)

    def _await_listing(self, records: JobRecords, name: str) -> None:
        pauses = _pauses(_LISTING_LAG, longest=8)
        while (claim := self.log.read().claims.get(name)) is None or claim.place is None:
            if not (pause := next(pauses, 0)):
                cause = "This job's claim is not among the artifacts, so no other job could count it."
                raise CouldNotRun(cause, "Run the job again, and check the step that uploads the claim.")
            time.sleep(pause)
            self.log.fetch(records)

    def _new_claim(self, past: Past, running: Sequence[Claim]) -> Claim:
        """Ask for what is left if the running jobs spend nothing. Their claims are served first anyway."""
        left = self._room([each for each in past.spending() if each not in running]).left
        about = datetime.now(UTC), self.job, self.scope, round(left * self.share, 6)
        return Claim(*about, start=this_start(), proofs=self.proofs)

    def _wait_for_turn(self, name: str) -> tuple[Room, Claim]:
        """Return the room that earlier claims leave. A gate waits while running jobs hold some of it."""
        # Each look at GitHub takes a dozen requests. A scheduled job has its own part, and need not wait.
        pauses = _pauses(LONGEST_WAIT if self.job == "gate" else 0, longest=120 if self._records else 2)
        for look in count():
            with self.log.changing() as past:
                self._settle_the_dead(past)
            own = past.claims.pop(name)
            before = [c for c in past.spending() if c.is_settled or (c.place or 0) <= (own.place or 0)]
            room, self.unsettled = self._room(before), [each for each in before if not each.is_settled]
            if room.left + _CENT >= own.asked:
                break
            running = self._running(self.unsettled)
            held = self._room([each for each in before if each not in running]).left - room.left
            if pause := held > _CENT and next(pauses, 0):
                if not look:
                    progress(f"Jobs that began earlier hold ${held:.2f} of the budget; waiting for them.")
                time.sleep(pause)
            # Also without a pause: a job may have settled its claim and ended since the last look.
            if not (self._fetch_news() or pause):
                break
        if held := sum(each.dollars for each in self.unsettled if each.at > datetime.now(UTC) - _WEEK):
            progress(f"Other jobs have claimed ${held:.2f} and not settled it, so that counts in full.")
        return room, own

    def _fetch_news(self) -> bool:
        if not self._records:
            return False
        known = self.log.read().claims
        self.log.fetch(self._records)
        return self.log.read().claims != known

    def _room(self, claims: Sequence[Claim]) -> Room:
        """The week's room or the pull request's, whichever is less."""
        now, used = datetime.now(UTC), dict(self.in_ledger)
        claims = [
            each for each in claims if each.at < now + _WEEK
        ]  # or a wrong clock would hold money for long
        for job in {each.job for each in claims}:
            # Last week's scheduled run may have started late, and must not use up this week's part.
            is_own_schedule = job == self.job != "gate"
            since = min(_last_monday(now), now - timedelta(days=6)) if is_own_schedule else now - _WEEK
            recent = sum(each.dollars for each in claims if each.job == job and each.at >= since)
            used[job] = max(recent, used.get(job, 0))
        own = used.get(self.job, 0)
        rooms = [Room("budget.week", own, max(0, self.limits.week_for(self.job, used) - own))]
        if self.job == "gate":
            own = sum(each.dollars for each in claims if (each.job, each.scope) == ("gate", self.scope))
            rooms.insert(0, Room("budget.pull_request", own, max(0, self.limits.pull_request - own)))
        return min(rooms, key=lambda room: room.left)

    def _running(self, claims: Sequence[Claim]) -> list[Claim]:
        """Those whose job may still settle them."""
        records, oldest = self._records, datetime.now(UTC) - _LONGEST_JOB
        return [
            each
            for each in claims
            if not each.is_settled
            and (
                each.is_local
                or (records and each.start and each.at > oldest and records.is_running(each.start))
            )
        ]

    def _settle_the_dead(self, past: Past) -> None:
        """A local claim's job holds its lock for as long as it lives."""
        for name, claim in past.claims.items():
            if claim.is_local and not claim.is_settled:
                lock = self._lock_of(name)
                with contextlib.suppress(Timeout):
                    with lock.acquire(blocking=False):
                        past.claims[name] = replace(claim, is_settled=True)
                    Path(lock.lock_file).unlink(missing_ok=True)

    def _lock_of(self, name: str) -> FileLock:
        return FileLock(self.log.file.with_name(f"{name}.lock"))

    def _book(self, name: str, dollars: float, tokens: int) -> None:
        with self.log.changing() as past:
            claim = past.claims[name]
            past.claims[name] = replace(claim, spent=max(0, round(claim.spent + dollars, 9)))


def settle_published_claim(repo: Repo) -> None:
    """Replace this job's claim by what it has spent, for the workflow's next step to upload."""
    if name := os.environ.get(PUBLISHED):
        claim = _settle(log := AttemptLog.of(repo), name)
        _hand_over(log)
        progress(f"Spent ${claim.spent:.2f} of the ${claim.asked:.2f} that was claimed.")


def leave_receipt(log: AttemptLog, err: bool = False) -> None:
    """In GitHub Actions, leave this start's records where they can be read after a re-run."""
    with contextlib.suppress(CouldNotRun):  # the report tells of a log that cannot be read
        # What does not fit ends the list, so a claim is never settled without its attempts.
        for receipt in takewhile(
            lambda one: len(one) <= _LONGEST_RECEIPT, log.receipts() if this_start() else ()
        ):
            click.echo(f"::notice title={RECEIPT.replace(':', '%3A')}::{receipt}", err=err)


def _last_monday(moment: datetime) -> datetime:
    return (moment - timedelta(days=moment.weekday())).replace(hour=0, minute=0, second=0, microsecond=0)


def _settle(log: AttemptLog, name: str) -> Claim:
    with log.changing() as past:
        past.claims[name] = replace(past.claims[name], at=datetime.now(UTC), is_settled=True)
    return past.claims[name]


def _hand_over(log: AttemptLog) -> None:
    write_atomically(Path(os.environ["RUNNER_TEMP"], "record.json"), log.file.read_bytes())
    leave_receipt(log)


def _pauses(seconds: float, longest: float) -> Iterator[float]:
    """Ever longer pauses that add up to about so many seconds."""
    pause = 1.0
    while seconds > 0:
        yield pause
        seconds, pause = seconds - pause, min(pause * 2, longest)
