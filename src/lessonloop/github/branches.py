"""Lesson requests as plain branches. What a pull request would hold besides is kept in a ref."""

from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from lessonloop.core.schema import Record
from lessonloop.github.refstore import RefStore, decode, encode
from lessonloop.github.remote import Move
from lessonloop.github.request import GateStatus, LessonRequest, LessonRequests, State

FORMAT = 1
_NOT_GATED = GateStatus("missing")


class _Entry(Record):
    format: int
    request: LessonRequest
    fork: str
    """The default branch when the entry was written."""
    paths: tuple[str, ...]
    """What the request changes. With `fork`, it shows a merge by hand after the branch is gone."""
    gate: GateStatus = _NOT_GATED


class Branches(LessonRequests):
    def all(self) -> list[LessonRequest]:
        base, tips, entries = self.remote.base(), self._tips(), self._entries()
        entries.sort(key=lambda entry: entry.request.opened, reverse=True)
        found = []
        for entry in entries:  # newest first, since a branch belongs to the latest request of its id
            request = entry.request
            if request.state == "open":
                request = self._as_it_stands(entry, tips.pop(request.id, None), base)
            elif tips.get(request.id) == request.head:
                del tips[request.id]
            found.append(request)
        found += (self._made_by_hand(lesson_id, tip, base) for lesson_id, tip in tips.items())
        return sorted(found, key=lambda request: (request.opened, request.id))

    def gate(self, request: LessonRequest) -> GateStatus:
        for entry in self._entries():
            if (entry.request.key, entry.request.head) == (request.key, request.head):
                return entry.gate
        return _NOT_GATED

    def record_gate(self, request: LessonRequest, status: GateStatus) -> None:
        self._write(request, {}, status)

    def record_merge(self, request: LessonRequest) -> None:
        self._close(request, "merged", "")

    def _create(self, lesson_id: str, branch: Move, proposed: str, title: str, body: str) -> LessonRequest:
        for earlier in self.all():  # the new branch must not be taken for that of one closed by hand
            if earlier.id == lesson_id:
                self._write(earlier, {})
        head, now = branch.to or proposed, datetime.now(UTC)
        request = LessonRequest(
            id=lesson_id, state="open", head=head, proposed=proposed, title=title, body=body, opened=now
        )
        moves = {request.ref: branch}
        if branch.seen and branch.seen != head and self._is_a_persons(branch.seen):
            moves[f"{self.remote.prefix}/edits/{request.key}"] = Move(None, branch.seen)
        self._write(request, moves)
        return request

    def _close(self, request: LessonRequest, state: State, reason: str) -> None:
        closed = replace(request, state=state, reason=reason, closed=datetime.now(UTC))
        # The branch may be the only copy of what a person wrote.
        keep = self.remote.work_tree_on(request.ref) or self._is_a_persons(request.head)
        self._write(closed, {} if keep else {request.ref: Move(request.head, None)})

    def _as_it_stands(self, entry: _Entry, tip: str | None, base: str) -> LessonRequest:
        """A person may have edited, merged or deleted the branch with git alone."""
        request = replace(entry.request, head=tip or entry.request.head)
        if tip and not self._is_merged(tip, base):
            return request
        if tip or set(entry.paths) <= set(self._changed(entry.fork, base)):
            when = self.remote.git.run("log", "-1", "--format=%cI", base, "--", *entry.paths)
            return replace(request, state="merged", closed=datetime.fromisoformat(when) if when else None)
        return replace(request, state="rejected", reason="Its branch was deleted.", closed=request.opened)

    def _made_by_hand(self, lesson_id: str, tip: str, base: str) -> LessonRequest:
        date, title, body = self.remote.git.run("show", "-s", "--format=%cI%x00%s%x00%b", tip).split("\0", 2)
        state: State = "merged" if self._is_merged(tip, base) else "open"
        opened = datetime.fromisoformat(date)
        return LessonRequest(
            id=lesson_id, state=state, head=tip, proposed=tip, title=title, body=body, opened=opened
        )

    def _is_merged(self, tip: str, base: str) -> bool:
        """By a merge, or by a squash or rebase that left its files as they are."""
        return not set(self._changed(f"{base}...{tip}")) & set(self._changed(base, tip))

    def _changed(self, *commits: str) -> list[str]:
        return self.remote.git.entries("diff", "--name-only", "--no-renames", "-z", *commits, "--")

    @property
    def _store(self) -> RefStore:
        return RefStore(self.remote, "requests")

    def _entries(self) -> list[_Entry]:
        files = self._store.read().items()
        return [decode(f"{self._store.ref}:{name}", content, _Entry, FORMAT) for name, content in files]

    def _write(self, request: LessonRequest, also: Mapping[str, Move], gate: GateStatus = _NOT_GATED) -> None:
        base = self.remote.base()
        paths = self._changed(f"{base}...{request.head}") if request.state == "open" else []
        changes = {f"{request.key}.json": encode(_Entry(FORMAT, request, base, tuple(paths), gate))}
        self._store.update(lambda _: changes, f"Record {request.id} as {request.state}", also)
