"""One thing before the reviewer: an open request, or a failed draft that may become one."""

from dataclasses import dataclass

from msgspec.structs import replace

from lessonloop.github.remote import Moved
from lessonloop.github.request import GateStatus, LessonRequest
from lessonloop.lessons.sync import sync_changes
from lessonloop.propose.unfinished import Unfinished
from lessonloop.review.change import Change
from lessonloop.review.desk import Desk


@dataclass
class Item:
    id: str
    title: str
    body: str
    change: Change
    proposed: str
    gate: GateStatus
    request: LessonRequest | None = None

    @classmethod
    def of_request(cls, desk: Desk, base: str, request: LessonRequest, gate: GateStatus) -> "Item":
        change = Change.between(desk.requests.remote.repo, base, request.head)
        return cls(request.id, request.title, request.body, change, request.proposed, gate, request)

    @classmethod
    def of_draft(cls, desk: Desk, base: str, draft: Unfinished) -> "Item":
        repo = desk.requests.remote.repo
        changes = {**draft.changes, **sync_changes(repo.snapshot(base).changed(draft.changes))}
        head = repo.git.commit([base], changes, f"{draft.title}\n")
        return cls(draft.id, draft.title, draft.body, Change(repo, base, head), head, GateStatus("missing"))

    @property
    def edited(self) -> bool:
        return self.change.head != self.proposed

    @property
    def has_unpushed_edit(self) -> bool:
        return self.change.head != (self.request.head if self.request else self.proposed)

    def move_to(self, commit: str) -> None:
        """Edits are pushed together, at the decision, since every push costs a run of the gate."""
        self.change, self.gate = Change(self.change.repo, self.change.fork, commit), GateStatus("missing")

    def publish(self, desk: Desk) -> LessonRequest:
        """The request, at the commit that the reviewer sees."""
        head = self.change.head
        if self.request is None:
            opened = desk.requests.open(self.id, self.proposed, self.title, self.body, edit=head)
            if opened.head != head:
                raise Moved(opened.branch)
            self.request = opened
        elif self.has_unpushed_edit:
            desk.push_edit(self.request, head)
            self.request = replace(self.request, head=head)
        return self.request
