"""A `Host` is where requests wait for a reviewer. This is what every host does, and the `Request` itself."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import ClassVar, Literal, Self

from lessonloop.core.config import Config
from lessonloop.core.errors import BadFile, CouldNotRun, Refused
from lessonloop.core.formats import Natural, Record
from lessonloop.core.git import is_machine
from lessonloop.core.terminal import printable, warn
from lessonloop.core.text import fenced
from lessonloop.hosts.remote import Move, Moved, Remote
from lessonloop.hosts.signing import signed
from lessonloop.hosts.titles import Convention, convention_of
from lessonloop.lessons.catalog import catalog_of
from lessonloop.lessons.lesson import ID, Destination, Lesson

BRANCHES = "lessonloop/"

_ACTS_WHEN_POSTED = re.compile(
    r"@|#(?=[\d\[])|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)|<(?=!--)|^[ \t]*/", re.I | re.M
)
_ZERO_WIDTH_SPACE = "\u200b"

RequestState = Literal["open", "merged", "rejected", "withdrawn"]
"""A request's state. One that a program closed is `withdrawn`: no person has judged it."""

Audience = Literal["you", "private", "public", "unknown"]
"""Who can read the repository."""


class Request(Record, kw_only=True):
    """A draft before a reviewer: a pull request, or a branch."""

    id: str
    state: RequestState
    head: str
    proposed: str
    """The commit that was first put forward."""
    title: str
    body: str
    opened: datetime
    closed: datetime | None = None
    reason: str = ""
    number: int = 0
    """The pull request's number, where there is one."""
    url: str = ""

    @property
    def key(self) -> str:
        """A name that tells apart requests with the same id."""
        return f"{self.id}.{self.number or format(self.opened, '%Y%m%dT%H%M%S%f') + self.proposed[:8]}"

    @property
    def branch(self) -> str:
        return BRANCHES + self.id

    @property
    def ref(self) -> str:
        return branch_ref(self.id)

    @property
    def edited(self) -> bool:
        return self.head != self.proposed


class Gist(Record):
    """Enough of a request's lesson to know it again, should the ledger and its branch both be gone."""

    summary: str
    destination: Destination
    sessions: Natural
    signatures: tuple[str, ...]

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        evidence, provenance = lesson.meta.evidence, lesson.meta.provenance
        signatures = provenance.signatures if provenance else ()
        return cls(lesson.summary, lesson.destination, evidence.sessions if evidence else 0, signatures)


class GateStatus(Record):
    """What the gate has said of one commit."""

    state: Literal["missing", "waiting", "running", "passed", "failed"]
    """How far the gate has got. `waiting` means that a person must approve the run."""
    notes: tuple[str, ...] = ()
    """The gate's messages, for a person to read."""
    codes: tuple[str, ...] = ()
    """For each note, the verdict or the finding's code; empty where a note has none."""

    @classmethod
    def finished(cls, passed: bool, coded_notes: Sequence[tuple[str, str]]) -> Self:
        notes, codes = tuple(note for note, _ in coded_notes), tuple(code for _, code in coded_notes)
        return cls("passed" if passed else "failed", notes, codes)

    @property
    def refusal(self) -> str:
        """The note that refuses the lesson itself, if any. A rerun or a rebase can mend other failures."""
        refusing = ("unexercised", "not-reproduced", "does-not-help") if self.state == "failed" else ()
        return next(
            (note for note, code in zip(self.notes, self.codes, strict=False) if code in refusing), ""
        )


RunGate = Callable[[str, str], GateStatus]
"""A function that runs the gate on this machine, given a base and a head."""


@dataclass(frozen=True)
class SettingProblem:
    """Something on the host that holds the loop up."""

    problem: str
    fix: str
    certain: bool = True
    """Whether the problem is known to exist. False for a setting that this person may not read."""


@dataclass
class Host(ABC):
    """A place where requests wait for a reviewer.

    A new kind of host writes the abstract methods, and is listed in `hosts.HOSTS`. The other methods have
    defaults that suit a host which runs no jobs.
    """

    remote: Remote
    runs_jobs: ClassVar[bool] = False
    """Whether the gate and the weekly job run on the host, and not on a laptop."""

    @classmethod
    @abstractmethod
    def find(cls, remote: Remote) -> Self | None:
        """The host of `remote`; None where it is not of this kind."""

    @abstractmethod
    def all(self) -> list[Request]:
        """Every request, oldest first. The heads of the open ones have been fetched."""

    def waiting(self) -> list[Request]:
        return [request for request in self.all() if request.state == "open"]

    def open(self, lesson_id: str, commit: str, title: str, body: str, edit: str = "") -> Request:
        """Put `commit` before a person, or their `edit` of it. An open request is returned as it is."""
        earlier = [request for request in self.all() if request.id == lesson_id]
        for request in earlier:
            if request.state == "open":
                return request
        tip = self.remote.ref(branch_ref(lesson_id))
        keep = tip and tip not in (request.head for request in earlier) and self._is_a_persons(tip)
        return self._create(lesson_id, Move(tip, tip if keep else edit or commit), commit, title, body)

    @cached_property
    def convention(self) -> Convention:
        """How titles and commit messages are worded here."""
        return convention_of(self.remote.repo, self.remote.base())

    def sign(self, commit: str) -> str:
        """A commit that lessonloop wrote, signed if there is a key to do it with. Its author is no person."""
        try:
            return signed(self.remote.git, commit)
        except CouldNotRun as failure:
            warn(f"It goes unsigned, since {failure.cause}")
            return commit

    def check_editable(self) -> None:  # noqa: B027
        """Raise `Refused` if a commit of this reviewer's could never be merged."""

    def is_edited(self, request: Request) -> bool:
        """Whether a person has changed it. A bot's push, or a merge of the default branch, is no edit."""
        if not request.edited or not self.remote.git.commit_of(request.proposed):
            return request.edited
        if request.state == "merged":  # the default branch may have all of its commits by now
            own = ("--no-merges", "--first-parent", f"{request.proposed}..{request.head}")
            return self._has_a_persons_commit(*own)
        return self._is_a_persons(request.head, "--no-merges", f"^{request.proposed}")

    def author_of(self, request: Request) -> str:
        """The login that opened it, who can neither be asked to review it nor approve it."""
        return ""

    def thread_url(self, pull: int, comment: int) -> str:
        """The address of a review thread; empty where there are none."""
        return ""

    def reject(self, request: Request, reason: str) -> None:
        self._close(request, "rejected", reason)

    def withdraw(self, request: Request, reason: str) -> None:
        self._close(request, "withdrawn", reason)

    def ask_review(self, request: Request, login: str) -> str:
        """Ask `login` to review. Returns why they could not be asked; empty if they were."""
        return "there are no pull requests here"

    def fetch(self, request: Request) -> bool:
        """Fetch a closed request's head, and return whether it can still be had."""
        return self.remote.git.commit_of(request.head) is not None

    def gist(self, request: Request) -> Gist | None:
        """None where its commit is gone, or holds no lesson of its id."""
        with suppress(BadFile):
            if self.fetch(request):
                lessons = catalog_of(self.remote.repo.snapshot(request.head), request.id).lessons
                return Gist.of(lessons[request.id]) if request.id in lessons else None
        return None

    @abstractmethod
    def gate(self, request: Request) -> GateStatus:
        """What the gate has said of the request's head."""

    @abstractmethod
    def accept(self, request: Request) -> None:
        """Accept this very commit, without making the reviewer wait."""

    def resume_accepted(self, request: Request, gate: GateStatus) -> bool:
        """Go on with a request that was accepted in an earlier review. False if it needs a decision."""
        return False

    def finish_review(self, run_gate: RunGate) -> int:
        """Do what was put off until the reviewer had finished. Returns an exit code."""
        return 0

    def push_edit(self, request: Request, commit: str) -> None:
        """Move the request's branch to a reviewer's edit."""
        try:
            self.remote.push({request.ref: Move(request.head, commit)})
        except CouldNotRun as failure:
            cause = (
                failure.cause if isinstance(failure, Moved) else f"The edit was not pushed. {failure.cause}"
            )
            raise CouldNotRun(cause, f"Your edit is kept as a commit: `git show {commit[:12]}`.") from None

    def audience(self) -> Audience:
        return "unknown"

    def setting_problems(self, config: Config) -> list[SettingProblem]:
        return []

    def plan_limits(self) -> str:
        """What the team's plan rules out, for them to know; empty if nothing."""
        return ""

    def weekly_job_problems(self, lateness: str) -> Iterator[SettingProblem]:
        """What is wrong with the weekly job. `lateness` says how long it has not run; empty if on time."""
        return iter(())

    @abstractmethod
    def _create(self, lesson_id: str, branch: Move, proposed: str, title: str, body: str) -> Request: ...

    @abstractmethod
    def _close(self, request: Request, state: RequestState, reason: str) -> None: ...

    def _tips(self) -> dict[str, str]:
        """Each lesson branch's commit, by id."""
        start = f"refs/heads/{BRANCHES}"
        tips = {ref.removeprefix(start): commit for ref, commit in self.remote.refs(start).items()}
        return {lesson_id: commit for lesson_id, commit in tips.items() if ID.fullmatch(lesson_id)}

    def _is_a_persons(self, tip: str, *limits: str) -> bool:
        """Whether a person wrote any of the commits that `tip` adds to the default branch."""
        return self._has_a_persons_commit(*limits, f"{self.remote.base()}..{tip}")

    def _has_a_persons_commit(self, *span: str) -> bool:
        authors = self.remote.git.run("log", "--no-show-signature", "--format=%ae", *span).split("\n")
        return any(author and not is_machine(author) for author in authors)


def branch_ref(lesson_id: str) -> str:
    if not ID.fullmatch(lesson_id):
        raise Refused(f"`{lesson_id}` cannot be a lesson's id.", "Use up to 64 letters, digits and hyphens.")
    return f"refs/heads/{BRANCHES}{lesson_id}"


def inert(text: str) -> str:
    """`text` as a code block that is safe to post: it mentions nobody and closes no issue.

    Bots read the raw text, fenced or not, so a zero-width space goes into whatever they look for.
    """
    return fenced(_ACTS_WHEN_POSTED.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", printable(text)))


def as_written(text: str) -> str:
    """The text inside an `inert` block, without the zero-width spaces that were put in."""
    return text.replace(_ZERO_WIDTH_SPACE, "")


def latest_by_id(requests: list[Request]) -> dict[str, Request]:
    """The request that counts for each id, out of `Host.all`: the open one, or else the last."""
    return {one.id: one for one in sorted(requests, key=lambda request: request.state == "open")}
