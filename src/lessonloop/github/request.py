"""A request to add, change or retire one lesson, and what every home of such requests can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from lessonloop.core.errors import Refused
from lessonloop.core.git import ANONYMOUS
from lessonloop.core.schema import Record
from lessonloop.github.remote import Move, Remote
from lessonloop.lessons.lesson import ID

BRANCHES = "lessonloop/"

State = Literal["open", "merged", "rejected", "withdrawn"]


class LessonRequest(Record, kw_only=True):
    id: str
    state: State
    """A request that a program closed is `withdrawn`: no person has judged it."""
    head: str
    proposed: str
    """The commit that was first put forward."""
    title: str
    body: str
    opened: datetime
    closed: datetime | None = None
    reason: str = ""
    number: int = 0
    """The pull request's, where there is one."""
    url: str = ""

    @property
    def key(self) -> str:
        """Tells apart requests with the same id."""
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


class GateStatus(Record):
    state: Literal["missing", "waiting", "running", "passed", "failed"]
    """`waiting` is for a person to approve the run."""
    notes: tuple[str, ...] = ()


def branch_ref(lesson_id: str) -> str:
    if not ID.fullmatch(lesson_id):
        raise Refused(f"`{lesson_id}` cannot be a lesson's id.", "Use up to 64 letters, digits and hyphens.")
    return f"refs/heads/{BRANCHES}{lesson_id}"


@dataclass
class LessonRequests(ABC):
    remote: Remote

    @abstractmethod
    def all(self) -> list[LessonRequest]:
        """Oldest first. The heads of the open ones have been fetched."""

    def waiting(self) -> list[LessonRequest]:
        return [request for request in self.all() if request.state == "open"]

    def open(self, lesson_id: str, commit: str, title: str, body: str, edit: str = "") -> LessonRequest:
        """Put `commit` before a person, or their `edit` of it. An open request is returned as it is."""
        earlier = [request for request in self.all() if request.id == lesson_id]
        for request in earlier:
            if request.state == "open":
                return request
        tip = self.remote.ref(branch_ref(lesson_id))
        keep = tip and tip not in (request.head for request in earlier) and self._is_a_persons(tip)
        return self._create(lesson_id, Move(tip, tip if keep else edit or commit), commit, title, body)

    def reject(self, request: LessonRequest, reason: str) -> None:
        self._close(request, "rejected", reason)

    def withdraw(self, request: LessonRequest, reason: str) -> None:
        self._close(request, "withdrawn", reason)

    def ask_review(self, request: LessonRequest, login: str) -> str:
        """Why `login` could not be asked; empty if they were."""
        return "there are no pull requests here"

    def fetch(self, request: LessonRequest) -> bool:
        """Whether a closed request's head can still be had."""
        return self.remote.git.commit_of(request.head) is not None

    @abstractmethod
    def gate(self, request: LessonRequest) -> GateStatus:
        """What the gate has said of the request's head."""

    @abstractmethod
    def _create(
        self, lesson_id: str, branch: Move, proposed: str, title: str, body: str
    ) -> LessonRequest: ...

    @abstractmethod
    def _close(self, request: LessonRequest, state: State, reason: str) -> None: ...

    def _tips(self) -> dict[str, str]:
        """Each lesson branch's commit, by id."""
        start = f"refs/heads/{BRANCHES}"
        tips = {ref.removeprefix(start): commit for ref, commit in self.remote.refs(start).items()}
        return {lesson_id: commit for lesson_id, commit in tips.items() if ID.fullmatch(lesson_id)}

    def _is_a_persons(self, tip: str) -> bool:
        authors = self.remote.git.run("log", "--format=%ae", f"{self.remote.base()}..{tip}").split("\n")
        return any(author not in ("", ANONYMOUS["GIT_AUTHOR_EMAIL"]) for author in authors)
