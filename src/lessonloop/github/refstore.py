"""Files kept in a ref on the remote, changed by compare-and-swap."""

import random
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from lessonloop.core.errors import CouldNotRun, NewerFormat
from lessonloop.core.files import Changes, Files
from lessonloop.core.git import ANONYMOUS
from lessonloop.github.remote import Move, Moved, Remote

T = TypeVar("T")

ATTEMPTS = 12


def anonymous() -> dict[str, str]:
    """The environment for a commit that gives away no name, time zone or working hours."""
    day = f"{datetime.now(UTC):%Y-%m-%d}T00:00:00+0000"
    return {**ANONYMOUS, "GIT_AUTHOR_DATE": day, "GIT_COMMITTER_DATE": day}


@dataclass(frozen=True)
class RefStore:
    remote: Remote
    name: str

    @property
    def ref(self) -> str:
        return f"{self.remote.prefix}/{self.name}"

    def read(self) -> Files:
        return self._files(self.remote.ref(self.ref))

    def update(self, edit: Callable[[Files], Changes], message: str, also: Mapping[str, Move] = {}) -> None:
        """Store what `edit` makes of the files, asking it again after a lost race. `also` moves with it."""
        for attempt in range(ATTEMPTS):
            try:
                return self._swap(edit, message, also)
            except Moved:
                if any(self.remote.ref(ref) != move.seen for ref, move in also.items()):
                    raise
                time.sleep(random.uniform(0, 0.1 * attempt))
        raise Moved(self.ref)

    def _swap(self, edit: Callable[[Files], Changes], message: str, also: Mapping[str, Move]) -> None:
        seen = self.remote.ref(self.ref)
        files = self._files(seen)
        changes = {path: content for path, content in edit(files).items() if content != files.get(path)}
        moves = dict(also)
        if changes:
            # Two writers who made the same change would otherwise make the same commit, and both win.
            unique = f"{message}\n\n{secrets.token_hex(8)}\n"
            commit = self.remote.git.commit([seen] if seen else [], changes, unique, anonymous())
            moves[self.ref] = Move(seen, commit)
        if moves:
            self.remote.push(moves)

    def _files(self, commit: str | None) -> Files:
        return self.remote.git.files(commit) if commit else {}


class _Versioned(msgspec.Struct):
    format: int


def encode(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def decode(name: str, content: bytes, kind: type[T], supported: int) -> T:
    """A stored record. Its format is looked at first, since a newer one's keys would seem to be damage."""
    try:
        if (found := msgspec.json.decode(content, type=_Versioned).format) > supported:
            raise NewerFormat(name, found, supported)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CouldNotRun(f"{name} is malformed: {error}.", "Restore it from its ref's history.") from None
