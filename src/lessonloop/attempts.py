"""What earlier gates proved, refused and spent. It is kept in the state folder, where no change can write."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from filelock import FileLock

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import write_atomically
from lessonloop.core.formats import Versioned, decode, fingerprint
from lessonloop.core.repo import Repo
from lessonloop.core.state import private_folder
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Host
from lessonloop.hosts.remote import Remote
from lessonloop.trial import Verdict

FORMAT = 1
KEPT_FOR = timedelta(days=90)  # as long as GitHub keeps an artifact

RECHECK = "recheck"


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


class Past(Versioned):
    attempts: dict[str, Attempt] = {}
    artifacts: dict[int, datetime] = {}
    """Those already looked at, so that a run reads only what is new."""


def read_past(name: str, content: bytes) -> Past:
    damaged = CouldNotRun(f"{name} is damaged.", "Delete it; its lessons are then proven anew.")
    return decode(name, content, Past, FORMAT, damaged)


@dataclass(frozen=True)
class AttemptLog:
    file: Path

    @classmethod
    def of(cls, repo: Repo) -> "AttemptLog":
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

    def fetch(self, host: Host, trusted: str) -> None:
        """Add what earlier runs left on the host. Each left all it knew, so the newest often suffices."""
        known = self.read().artifacts
        for record in host.gate_records(trusted, known):
            past = Past(FORMAT) if record.content is None else read_past(record.name, record.content)
            past.artifacts[record.id] = record.created
            known |= past.artifacts
            self.add(past)


def spent(attempts: Iterable[Attempt], within: timedelta = KEPT_FOR) -> float:
    since = datetime.now(UTC) - within
    return sum(attempt.dollars for attempt in attempts if attempt.at > since)


def team_attempts(repo: Repo, trusted: str) -> list[Attempt]:
    """The attempts made on the host where the gate runs there, otherwise on this laptop. Oldest first."""
    if not (host := gate_host(repo)).runs_jobs:
        return AttemptLog.of(repo).attempts()
    with tempfile.TemporaryDirectory() as scratch:
        log = AttemptLog(Path(scratch, "history.json"))
        log.fetch(host, trusted)
        return log.attempts()


def gate_host(repo: Repo) -> Host:
    """A checkout in CI calls its remote `origin`, whatever `share.remote` says."""
    return host_of(Remote(repo, "origin", prefix=""))
