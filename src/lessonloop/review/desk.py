"""What accepting and editing mean in the place where the requests live."""

from abc import ABC, abstractmethod

from lessonloop.core.errors import CouldNotRun
from lessonloop.github.remote import Move, Moved
from lessonloop.github.request import GateStatus, LessonRequest, LessonRequests


class Desk(ABC):
    requests: LessonRequests

    @abstractmethod
    def accept(self, request: LessonRequest) -> None:
        """Accept this very commit, without making the reviewer wait."""

    @abstractmethod
    def settle(self, request: LessonRequest, gate: GateStatus) -> bool:
        """Go on with a request that was accepted earlier. False if it needs a decision."""

    @abstractmethod
    def finish(self) -> int:
        """Do what was put off until the reviewer had finished. Returns an exit code."""

    def push_edit(self, request: LessonRequest, commit: str) -> None:
        try:
            self.requests.remote.push({request.ref: Move(request.head, commit)})
        except CouldNotRun as failure:
            cause = (
                failure.cause if isinstance(failure, Moved) else f"The edit was not pushed. {failure.cause}"
            )
            raise CouldNotRun(cause, f"Your edit is kept as a commit: `git show {commit[:12]}`.") from None
