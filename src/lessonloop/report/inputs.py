"""Reads what the report is made from. A source that cannot be read costs only its own figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from lessonloop.attempts import Attempt, Claim, team_past
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, progress
from lessonloop.counts import HISTORY_DAYS, Counts
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Host, Request
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import COUNTS_FILE, read_inbox
from lessonloop.ledger import Ledger, read_ledger, today
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.tokens import TokenCount
from lessonloop.records import lost_records
from lessonloop.report.activity import is_plausible
from lessonloop.report.history import LessonHistory, read_history
from lessonloop.report.model import Scope
from lessonloop.reviews import Review, read_reviews
from lessonloop.store.counts import read_counts
from lessonloop.store.database import open_store

T = TypeVar("T")


@dataclass
class Inputs:
    """All that the report is computed from. A field is None where its source could not be read."""

    repo: Repo
    commit: str | None
    """The default branch, as far as it is known."""
    snapshot: Snapshot
    scope: Scope = "team"
    counts: list[Counts] = field(default_factory=list)
    history: LessonHistory | None = None
    ledger: Ledger | None = None
    requests: list[Request] | None = None
    edited: set[str] = field(default_factory=set)
    """The keys of the merged requests that a person changed."""
    reviews: list[Review] | None = None
    attempts: list[Attempt] | None = None
    spending: list[Claim] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    @cached_property
    def tokens(self) -> TokenCount:
        commit = self.commit or self.repo.git.run("mktree", stdin=b"")  # before the first commit, no files
        return TokenCount(Codebase(self.repo.git, commit, self.snapshot.layout, commit))

    def try_read(self, what: str, read: Callable[[], T]) -> T | None:
        """Return what `read` gives; if it cannot run, list `what` as missing and return None."""
        try:
            return read()
        except CouldNotRun as failure:
            self.missing.append(f"{what}: {failure}")
            return None


def read_inputs(repo: Repo, laptop: bool = False) -> Inputs:
    """Read every source. The counts are this laptop's if that is asked for, or the team's cannot be had."""
    enrolment = Enrolment.require(repo) if laptop else Enrolment.find(repo)
    inputs, remote = _open_inputs(repo)
    if enrolment and (laptop or not remote or not remote.name):
        inputs.scope = "laptop"
        inputs.counts = inputs.try_read("This laptop's counts", lambda: _own_counts(enrolment)) or []
    elif remote:
        inputs.counts = inputs.try_read("The shared counts", lambda: _shared_counts(inputs, remote)) or []
    inputs.history = inputs.try_read("Merge dates and reverts", lambda: _lesson_history(inputs))
    if remote and (base := inputs.commit):
        inputs.try_read("The team's records", lambda: _check_records(remote))
        inputs.ledger = inputs.try_read("Themes and the weekly job's spend", lambda: read_ledger(remote))
        inputs.requests = inputs.try_read("Pull requests", lambda: _requests(inputs, host_of(remote)))
        inputs.reviews = inputs.try_read("Review time", lambda: read_reviews(remote))
        if past := inputs.try_read("The gate's rechecks and spend", lambda: team_past(repo, base)):
            inputs.attempts, inputs.spending = past.oldest_first(), past.spending()
    return inputs


def _open_inputs(repo: Repo) -> tuple[Inputs, Remote | None]:
    """Find the remote and its default branch. Offline, the lessons are those of the last fetch."""
    settings = repo.snapshot().config.share
    try:
        remote = Remote.of(repo, settings)
        if remote.name:
            progress(f"Reading the team's records from {remote.name}.")
        commit = remote.base()
    except CouldNotRun as failure:
        known = repo.git.commit_of(f"refs/remotes/{settings.remote}/HEAD") or repo.git.commit_of("HEAD")
        missing = f"The team's counts, themes, pull requests, reviews and rechecks: {failure}"
        return Inputs(repo, known, repo.snapshot(known), missing=[missing]), None
    return Inputs(repo, commit, repo.snapshot(commit)), remote


def _requests(inputs: Inputs, host: Host) -> list[Request]:
    requests = host.all()
    for one in requests:
        if one.state == "merged" and one.edited:
            is_recent = one.closed and (today() - one.closed.date()).days <= HISTORY_DAYS
            if not (is_recent and host.fetch(one)) or host.is_edited(one):
                inputs.edited.add(one.key)
    return requests


def _check_records(remote: Remote) -> None:
    if lost := ", ".join(store.ref for store in lost_records(remote)):
        cause = f"{lost} had been deleted or rewound, so the figures come from a copy."
        raise CouldNotRun(cause, "`lessonloop share` or `lessonloop review` puts it back.")


def _own_counts(enrolment: Enrolment) -> list[Counts]:
    with open_store(enrolment) as store:
        return [read_counts(store)]


def _shared_counts(inputs: Inputs, remote: Remote) -> list[Counts]:
    inbox = read_inbox(remote)
    usable = list(filter(is_plausible, inbox.counts.values()))
    if (
        lost := len(inbox.counts)
        - len(usable)
        + sum(bad.name in (COUNTS_FILE, "") for bad in inbox.set_aside)
    ):
        inputs.missing.append(
            f"The counts of {count(lost, 'laptop')}: they are malformed, or in a newer format. "
            "Upgrade lessonloop; `lessonloop share` replaces a laptop's counts."
        )
    return list(inbox.counts_by_person(is_plausible).values())


def _lesson_history(inputs: Inputs) -> LessonHistory:
    git = inputs.repo.git
    if git.run("rev-parse", "--is-shallow-repository") == "true":
        raise CouldNotRun("This clone is shallow.", "Run `git fetch --unshallow`.")
    return read_history(git, inputs.commit, inputs.snapshot.layout) if inputs.commit else {}
