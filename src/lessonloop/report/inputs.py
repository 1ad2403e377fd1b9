"""Reads what the report is made from. A source that cannot be read costs only its own figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from lessonloop.attempts import Attempt, team_attempts
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, progress
from lessonloop.counts import Counts
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Request
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import COUNTS, read_inbox
from lessonloop.ledger import Ledger, read_ledger
from lessonloop.report.activity import is_plausible
from lessonloop.report.history import LessonHistory, read_history
from lessonloop.report.model import Scope
from lessonloop.reviews import Review, read_reviews
from lessonloop.store.database import open_store
from lessonloop.store.sessions import read_counts

T = TypeVar("T")


@dataclass
class Inputs:
    repo: Repo
    commit: str | None
    """The default branch, as far as it is known."""
    snapshot: Snapshot
    scope: Scope = "team"
    counts: list[Counts] = field(default_factory=list)
    history: LessonHistory | None = None
    ledger: Ledger | None = None
    requests: list[Request] | None = None
    reviews: list[Review] | None = None
    attempts: list[Attempt] | None = None
    missing: list[str] = field(default_factory=list)

    def attempt(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except CouldNotRun as failure:
            self.missing.append(f"{what}: {failure}")
            return None


def read_inputs(repo: Repo, laptop: bool = False) -> Inputs:
    """The counts are this laptop's where that is asked for, or the team's cannot be had."""
    enrolment = Enrolment.require(repo) if laptop else Enrolment.find(repo)
    sources, remote = _start(repo)
    if enrolment and (laptop or not remote or not remote.name):
        sources.scope = "laptop"
        sources.counts = sources.attempt("This laptop's counts", lambda: _own_counts(enrolment)) or []
    elif remote:
        sources.counts = sources.attempt("The shared counts", lambda: _shared_counts(sources, remote)) or []
    sources.history = sources.attempt("Merge dates and reverts", lambda: _history(sources))
    if remote and (base := sources.commit):
        sources.ledger = sources.attempt("Themes and the weekly job's spend", lambda: read_ledger(remote))
        sources.requests = sources.attempt("Pull requests", lambda: host_of(remote).all())
        sources.reviews = sources.attempt("Review time", lambda: read_reviews(remote))
        sources.attempts = sources.attempt("The gate's rechecks and spend", lambda: team_attempts(repo, base))
    return sources


def _start(repo: Repo) -> tuple[Inputs, Remote | None]:
    """Offline, the lessons are those of the last fetch."""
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


def _own_counts(enrolment: Enrolment) -> list[Counts]:
    with open_store(enrolment) as store:
        return [read_counts(store)]


def _shared_counts(sources: Inputs, remote: Remote) -> list[Counts]:
    inbox = read_inbox(remote)
    usable = list(filter(is_plausible, inbox.counts.values()))
    if lost := len(inbox.counts) - len(usable) + sum(bad.name in (COUNTS, "") for bad in inbox.set_aside):
        sources.missing.append(
            f"The counts of {count(lost, 'laptop')}: they are malformed, or in a newer format. "
            "Upgrade lessonloop; `lessonloop share` replaces a laptop's counts."
        )
    return usable


def _history(sources: Inputs) -> LessonHistory:
    git = sources.repo.git
    if git.run("rev-parse", "--is-shallow-repository") == "true":
        raise CouldNotRun("This clone is shallow.", "Run `git fetch --unshallow`.")
    return read_history(git, sources.commit, sources.snapshot.layout) if sources.commit else {}
