"""What earlier gates proved, refused and spent. It lives in the state home, where no change can write."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from filelock import FileLock

from lessonloop.core.errors import CouldNotRun, NewerFormat
from lessonloop.core.files import write_atomically
from lessonloop.core.hashing import fingerprint
from lessonloop.core.repo import Repo
from lessonloop.core.state import private_folder
from lessonloop.gate.rule import Verdict

FORMAT = 1
KEPT_FOR = timedelta(days=90)  # as long as GitHub keeps an artifact


class Attempt(msgspec.Struct, frozen=True):
    """One trial of an agent case. It holds no text from the lesson or the agent."""

    at: datetime
    scope: str
    """The pull request or branch that paid for it."""
    lesson: str
    case: str
    marks: frozenset[str]
    """Fingerprints of the advice and the case, which survive a rename."""
    key: str
    """Equal where the same question is asked again."""
    verdict: Verdict
    runs: int
    dollars: float


class _Versioned(msgspec.Struct):
    format: int


class Past(_Versioned):
    attempts: dict[str, Attempt] = {}
    artifacts: dict[int, datetime] = {}
    """Those already looked at, so that a run reads only what is new."""


def read_past(name: str, content: bytes) -> Past:
    try:
        if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
            raise NewerFormat(name, found, FORMAT)
        return msgspec.json.decode(content, type=Past)
    except msgspec.DecodeError:
        raise CouldNotRun(f"{name} is damaged.", "Delete it; its lessons are then proven anew.") from None


@dataclass(frozen=True)
class History:
    file: Path

    @classmethod
    def of(cls, repo: Repo) -> "History":
        return cls(private_folder("gate") / f"{fingerprint(os.fsencode(repo.git_folder))}.json")

    def read(self) -> Past:
        return read_past(str(self.file), self.file.read_bytes()) if self.file.exists() else Past(FORMAT)

    def attempts(self) -> list[Attempt]:
        return sorted(self.read().attempts.values(), key=lambda attempt: attempt.at)

    def add(self, more: Past) -> None:
        with FileLock(self.file.with_suffix(".lock")):
            past, oldest = self.read(), datetime.now(UTC) - KEPT_FOR
            attempts = {name: a for name, a in (past.attempts | more.attempts).items() if a.at > oldest}
            artifacts = {name: at for name, at in (past.artifacts | more.artifacts).items() if at > oldest}
            write_atomically(self.file, msgspec.json.encode(Past(FORMAT, attempts, artifacts)))


def spent(attempts: Iterable[Attempt], within: timedelta = KEPT_FOR) -> float:
    since = datetime.now(UTC) - within
    return sum(attempt.dollars for attempt in attempts if attempt.at > since)
