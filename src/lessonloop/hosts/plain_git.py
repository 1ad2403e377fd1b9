"""The host for any git remote, or none: a request is a branch, and its other facts are kept in a ref."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Self

from msgspec.structs import replace

from lessonloop.core.errors import Failure, Refused
from lessonloop.core.files import Files
from lessonloop.core.formats import Record, decode, encode
from lessonloop.core.git import Git, identity
from lessonloop.core.terminal import say, warn
from lessonloop.core.text import one_line
from lessonloop.hosts.copies import Recovery
from lessonloop.hosts.host import GateStatus, Gist, Host, Request, RequestState, RunGate
from lessonloop.hosts.remote import Move, Moved, RefStore, Remote
from lessonloop.hosts.signing import signed

FORMAT = 2
"""The format of a request's file.

Format 2 adds `gate.codes` and `gist`. A file that has neither is written as format 1, which 0.1.0 can read.
"""
EDITS = "edits"
"""The folder of the refs that keep a person's commits, once their branch's name is needed again."""
_NOT_GATED = GateStatus("missing")


class _RequestFile(Record):
    """What is stored of one request, in the `requests` ref."""

    format: int
    request: Request
    fork: str
    """The default branch's commit when the file was written."""
    paths: tuple[str, ...]
    """What the request changes. With `fork`, it shows a merge by hand after the branch is gone."""
    gate: GateStatus = _NOT_GATED
    gist: Gist | None = None


@dataclass
class PlainGit(Host):
    """A host with nothing but git. The gate runs here, on the commit that would become the default branch."""

    _accepted: list[Request] = field(default_factory=list)
    _last_read: list[_RequestFile] | None = None
    """For what is asked of each listed request in turn, which would otherwise cost a fetch each."""

    @classmethod
    def find(cls, remote: Remote) -> Self:
        return cls(remote)

    def all(self) -> list[Request]:
        base, tips, entries = self.remote.base(), self._tips(), self._entries()
        entries.sort(key=lambda entry: entry.request.opened, reverse=True)
        found = []
        for entry in entries:  # newest first, since a branch belongs to the latest request of its id
            request = entry.request
            if request.state == "open":
                request = self._current_request(entry, tips.pop(request.id, None), base)
            elif tips.get(request.id) == request.head:
                del tips[request.id]
            found.append(request)
        found += (self._request_made_by_hand(lesson_id, tip, base) for lesson_id, tip in tips.items())
        return sorted(found, key=lambda request: (request.opened, request.id))

    def gate(self, request: Request) -> GateStatus:
        for entry in self._last_read or self._entries():
            if (entry.request.key, entry.request.head) == (request.key, request.head):
                return entry.gate
        return _NOT_GATED

    def gist(self, request: Request) -> Gist | None:
        if super().fetch(request):
            return super().gist(request)
        entries = self._last_read or self._entries()
        return next((entry.gist for entry in entries if entry.request.key == request.key), None)

    def record_gate(self, request: Request, status: GateStatus) -> None:
        self._write(request, {}, status)

    def record_merge(self, request: Request) -> None:
        self._close(request, "merged", "")

    def accept(self, request: Request) -> None:
        self._accepted.append(request)
        say("Accepted. The gate runs when you have finished, and merges it if it passes.", fg="green")

    def push_edit(self, request: Request, commit: str) -> None:
        if self.remote.work_tree_on(request.ref):
            _fast_forward(self.remote, request.ref, request.head, commit)
        else:
            super().push_edit(request, commit)

    def finish_review(self, run_gate: RunGate) -> int:
        codes = [0]
        for request in self._accepted:
            say(f"\nGating {request.id}", bold=True)
            try:
                self._merge(request, run_gate)
            except Failure as failure:
                warn(f"{request.id} was not merged. {failure}")
                codes.append(failure.exit_code)
        return max(codes)

    def _merge(self, request: Request, run_gate: RunGate) -> None:
        base, target = self.remote.base(), self.remote.default_branch
        merged = _merge_commit(
            self.remote.git, base, request, self.convention.message(f"Merge {request.branch}")
        )
        if (status := run_gate(base, merged)).state != "passed":
            self.record_gate(request, status)
            raise Refused("The gate refused it.", "Run `lessonloop review` to edit or reject it.")
        _fast_forward(self.remote, f"refs/heads/{target}", base, merged)
        where = f"{target} on {self.remote.name}; `git pull` brings it here" if self.remote.name else target
        say(f"Merged {request.id} into {where}.", fg="green")
        if self.remote.ref(request.ref) == request.head:  # a commit that came meanwhile stays open
            self.record_merge(request)

    def _create(self, lesson_id: str, branch: Move, proposed: str, title: str, body: str) -> Request:
        for earlier in self.all():  # the new branch must not be taken for that of one closed by hand
            if earlier.id == lesson_id:
                self._write(earlier, {})
        head, now = branch.to or proposed, datetime.now(UTC)
        request = Request(
            id=lesson_id, state="open", head=head, proposed=proposed, title=title, body=body, opened=now
        )
        moves = {request.ref: branch}
        edits = f"{self.remote.prefix}/{EDITS}/{request.key}"
        if branch.seen and branch.seen != head and self._is_a_persons(branch.seen):
            moves[edits] = Move(None, branch.seen)
            self.remote.keep(edits, branch.seen, None)
        self._write(request, moves)
        return request

    def _close(self, request: Request, state: RequestState, reason: str) -> None:
        closed = replace(request, state=state, reason=reason, closed=datetime.now(UTC))
        # The branch may be the only copy of what a person wrote.
        keep = self.remote.work_tree_on(request.ref) or self._is_a_persons(request.head)
        self._write(closed, {} if keep else {request.ref: Move(request.head, None)})

    def _current_request(self, entry: _RequestFile, tip: str | None, base: str) -> Request:
        """A request stored as open, as it is now: a person may have edited, merged or deleted its branch."""
        request = replace(entry.request, head=tip or entry.request.head)
        if tip and not self._is_merged(tip, base):
            return request
        if tip or set(entry.paths) <= set(self.remote.git.changed(entry.fork, base)):
            when = self.remote.git.run(
                "log", "-1", "--no-show-signature", "--format=%cI", base, "--", *entry.paths
            )
            return replace(request, state="merged", closed=datetime.fromisoformat(when) if when else None)
        return replace(request, state="rejected", reason="Its branch was deleted.", closed=request.opened)

    def _request_made_by_hand(self, lesson_id: str, tip: str, base: str) -> Request:
        shown = self.remote.git.run("show", "-s", "--no-show-signature", "--format=%cI%x00%s%x00%b", tip)
        date, title, body = shown.split("\0", 2)
        state: RequestState = "merged" if self._is_merged(tip, base) else "open"
        opened = datetime.fromisoformat(date)
        return Request(
            id=lesson_id, state=state, head=tip, proposed=tip, title=title, body=body, opened=opened
        )

    def _is_merged(self, tip: str, base: str) -> bool:
        """Whether `tip` is in `base`: by a merge, or a squash or rebase that left its files as they are."""
        return not set(self.remote.git.changed(f"{base}...{tip}")) & set(self.remote.git.changed(base, tip))

    @property
    def _store(self) -> RefStore:
        return requests_store(self.remote)

    def _entries(self) -> list[_RequestFile]:
        self._last_read = _entries_in(self._store.ref, self._store.read())
        return self._last_read

    def _write(self, request: Request, also: Mapping[str, Move], gate: GateStatus = _NOT_GATED) -> None:
        base = self.remote.base()
        paths = self.remote.git.changed(f"{base}...{request.head}") if request.state == "open" else []
        gist = self.gist(request)
        entry = _RequestFile(FORMAT if gate.codes or gist else 1, request, base, tuple(paths), gate, gist)
        changes = {f"{request.key}.json": encode(entry)}
        self._last_read = None
        self._store.update(lambda _: changes, f"Record {request.id} as {request.state}", also)


def requests_store(remote: Remote) -> RefStore:
    return RefStore(remote, "requests", Recovery(partial(_entries_in, ""), _decided_one))


def _entries_in(ref: str, files: Files) -> list[_RequestFile]:
    stored = (decode(f"{ref}:{name}", content, _RequestFile, FORMAT) for name, content in files.items())
    return [_with_codes(entry) if entry.format == 1 else entry for entry in stored]


def _decided_one(lost: bytes, current: bytes) -> bytes:
    return current if decode("", lost, _RequestFile, FORMAT).request.state == "open" else lost


def _with_codes(entry: _RequestFile) -> _RequestFile:
    """An entry of format 1 with its gate's codes, which that format kept only at the start of each note."""
    verdicts = (re.match(r"[\w-]+: ([a-z-]+) \(", note) for note in entry.gate.notes)
    return replace(
        entry, gate=replace(entry.gate, codes=tuple(found[1] if found else "" for found in verdicts))
    )


def _merge_commit(git: Git, base: str, request: Request, message: str) -> str:
    """A new commit that merges the request into `base`, file by file.

    It refuses where both sides changed one file, since the result would be text that no person has read.
    """
    fork = git.run("merge-base", base, request.head)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        git.run("read-tree", "-m", "-i", "--aggressive", fork, base, request.head, env=index)
        written = git.attempt("write-tree", env=index)
    if written.returncode:
        remedy = f"Merge the default branch into {request.branch}, or reject it."
        raise Refused("The default branch has changed one of its files.", remedy)
    tree = written.stdout.decode().strip()
    parents = ("-p", base, "-p", request.head)
    return signed(git, git.run("commit-tree", tree, *parents, "-m", message, env=identity(git)))


def _fast_forward(remote: Remote, ref: str, seen: str, commit: str) -> None:
    """Move a branch forward. One that is checked out here takes its work tree along."""
    folder = remote.work_tree_on(ref)
    if folder is None:
        remote.push({ref: Move(seen, commit)})
        return
    if remote.ref(ref) != seen:
        raise Moved(ref)
    done = Git(folder).attempt("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))
        raise Refused(
            f"Your uncommitted work is in the way, and was left as it is: {said}", "Commit or move it."
        )
