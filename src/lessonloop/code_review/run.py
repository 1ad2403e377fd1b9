"""Reads the pull requests that were merged since the last run, the latest first, as far as the limits go."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import takewhile

from lessonloop.code_review.extracting import ThreadExtractor
from lessonloop.code_review.moments import ThreadReader
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count, progress
from lessonloop.core.text import clip
from lessonloop.drafting.job import WeeklyJob
from lessonloop.drafting.team import Team
from lessonloop.evidence.moment import Moment
from lessonloop.hosts.github import GitHub, is_ours
from lessonloop.hosts.github_api import GitHubClient, Pull
from lessonloop.hosts.github_threads import ReviewThreads
from lessonloop.hosts.remote import Remote
from lessonloop.models.backend import BadAnswer
from lessonloop.models.model import Model
from lessonloop.redaction.redactor import Redactor

FIRST_LOOK = timedelta(days=90)
_OVERLAP = timedelta(days=14)
"""How far back each listing goes again. One that is updated while the pages are read can slip past."""
_SHARE_OF_BUDGET = 0.3
_REQUESTS_KEPT = 300
"""What is left of GitHub's hourly limit for the rest of the job."""
_THREADS_IN_A_BATCH, _MOST_FAILURES = 30, 5


@dataclass
class CodeReview:
    """One repository's code review. `remote` is where its commits are fetched from, and `repo` the user's."""

    team: Team
    github: GitHubClient
    remote: Remote
    repo: Repo
    most_pulls: int | None = None

    def __post_init__(self) -> None:
        self._reviewed = self.team.ledger.reviewed
        self._threads = ReviewThreads(self.github)
        # Not the team's, which in `try` knows only the scratch clone.
        self._redactor = Redactor.for_repo(self.repo, self.team.base.config)
        self._reader = ThreadReader(self._threads, self.remote, self._redactor)
        self._pulls = self._shown = 0
        self._limit = ""
        self._failures: list[CouldNotRun] = []

    @classmethod
    def of(cls, team: Team) -> "CodeReview | None":
        """None where it is turned off, or the host has no pull requests."""
        team.ledger.reviewed.last_run = ""
        if team.base.config.propose.review_comments and isinstance(team.host, GitHub):
            return cls(team, team.host.github, team.remote, team.remote.repo)
        return None

    @property
    def unread(self) -> list[Pull]:
        read = set(self._reviewed.read)
        return [pull for pull in self._merged if pull.number not in read]

    @property
    def due(self) -> list[Pull]:
        """Those that this run sets out to read. What has failed before goes last, and takes turns."""
        turns = {number: turn for turn, number in enumerate(self._reviewed.failed)}
        return sorted(self.unread, key=lambda pull: turns.get(pull.number, -1))[: self.most_pulls]

    def read(self, job: WeeklyJob, model: Model | None) -> None:
        """Put what the threads teach in the ledger. What is not read stays for the next run."""
        if not model:
            self._reviewed.last_run = "Review comments were not read, since that takes a model."
            return
        extractor = ThreadExtractor(self.repo, self.team.base, model, self._reviewed, self._redactor)
        stop = ""
        try:
            self._read_batches(job, extractor)
        except CouldNotRun as failure:
            stop = f"Review comments could not all be read, and the next run goes on. {failure}"
            raise
        finally:
            said = [
                self._summary(extractor.set_aside) if self._pulls or not stop else "",
                stop or self._rest(),
            ]
            self._reviewed.last_run = clip(" ".join(filter(None, said)), 2000)
            job.save()

    def _read_batches(self, job: WeeklyJob, extractor: ThreadExtractor) -> None:
        budget = job.budget
        most = budget.dollars + (budget.max_dollars - budget.dollars) * _SHARE_OF_BUDGET
        for pulls, moments in self._batches():
            with self._going_on_after(BadAnswer, pulls):
                if moments:
                    extractor.learn_from(moments)
                self._reviewed.read += pulls
                self._pulls, self._shown = self._pulls + len(pulls), self._shown + len(moments)
                job.save()
            if budget.dollars > most:
                self._limit = "Their share of the budget is spent."
                break
        if self._failures:
            raise self._failures[0]
        if self._merged and not self.unread:
            self._move_on()

    def _batches(self) -> Iterator[tuple[list[int], list[Moment]]]:
        """Yield the numbers of pull requests, with their moments."""
        pulls: list[int] = []
        moments: list[Moment] = []
        if due := self.due:
            progress(f"Reading the review comments of {count(len(due), 'merged pull request')}")
        for pull in takewhile(lambda _: len(self._failures) < _MOST_FAILURES, due):
            if self.github.requests_left < _REQUESTS_KEPT:
                self._limit = "GitHub's rate limit is nearly spent."
                break
            with self._going_on_after(CouldNotRun, [pull.number]):
                moments += [] if is_ours(pull) else self._reader.moments_of(pull)
                pulls.append(pull.number)
            if len(moments) >= _THREADS_IN_A_BATCH:
                yield pulls, moments
                pulls, moments = [], []
        if pulls:
            yield pulls, moments

    @contextmanager
    def _going_on_after(self, kind: type[CouldNotRun], pulls: list[int]) -> Iterator[None]:
        """One pull request that always fails must not hold up the older ones for good."""
        self._reviewed.failed = [one for one in self._reviewed.failed if one not in pulls]
        try:
            yield
        except kind as failure:
            self._reviewed.failed += pulls
            self._failures.append(failure)

    @cached_property
    def _merged(self) -> list[Pull]:
        self._reviewed.since = self._reviewed.since or datetime.now(UTC) - FIRST_LOOK
        # A job's clock may have been ahead.
        self._reviewed.since = min(self._reviewed.since, datetime.now(UTC) - _OVERLAP)
        return self._threads.merged_since(self._reviewed.since)

    def _move_on(self) -> None:
        """Forget the numbers that no later listing will hold. The times are GitHub's, and not the job's."""
        merged = {pull.number: pull.merged_at for pull in self._merged if pull.merged_at}
        since = max(filter(None, [self._reviewed.since, max(merged.values()) - _OVERLAP]))
        self._reviewed.since = since
        self._merged = [pull for pull in self._merged if merged[pull.number] >= since]
        self._reviewed.read = [pull.number for pull in self._merged]

    def _summary(self, set_aside: int) -> str:
        left_out = ", ".join(f"{number:,} {why}" for why, number in self._reader.left_out.most_common())
        unknown = count(len(self._threads.unknown), "person", "people")
        parts = {
            f"Review comments: {count(self._pulls, 'merged pull request')} read,"
            f" with {count(self._shown, 'thread')} that the code changed after.": True,
            f"Threads left out: {left_out}.": left_out,
            f"Set aside as unsupported or too specific: {count(set_aside, 'lesson')}.": set_aside,
            f"This token cannot tell whether {unknown} had access.": self._threads.unknown,
        }
        return " ".join(text for text, applies in parts.items() if applies)

    def _rest(self) -> str:
        left = len(self.unread) if "_merged" in vars(self) else 0
        return f"{self._limit} The next run reads {left:,} more.".strip() if left else ""
