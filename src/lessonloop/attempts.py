"""What earlier gates proved, refused and spent. It is kept in the state folder, where no change can write."""

import base64
import os
import tempfile
import zlib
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
from lessonloop.core.terminal import in_workflow
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Host, NoReceipt
from lessonloop.hosts.remote import Remote
from lessonloop.reading import Kind
from lessonloop.trial import Tally, Verdict

FORMAT = 1
KEPT_FOR = timedelta(days=90)  # as long as GitHub keeps an artifact

RECHECK = "recheck"
"""The `scope` of the weekly recheck's attempts."""


class Attempt(msgspec.Struct, frozen=True):
    """One trial of an agent case, or one reading by the judge. It holds no text of a lesson or an agent."""

    at: datetime
    scope: str
    """The pull request or branch that paid for it."""
    lesson: str
    case: str
    marks: frozenset[str]
    """Fingerprints of the advice and the case, which survive a rename."""
    key: str
    """A fingerprint of all that decides the trial, so that a repeat of it is recognised."""
    verdict: Verdict
    runs: int
    dollars: float
    number: int = 1
    """Which attempt at a proof of its lesson it is, and so how strict its rule; 0 if it is none."""
    tallies: tuple[Tally, Tally] | None = None
    """How its runs ended, without the lesson and with it."""
    reading: tuple[Kind, ...] = ()
    is_rehearsal: bool = False
    start: tuple[int, int] | None = None
    """The workflow run that made it, and which start of that run."""


class Past(Versioned):
    """The content of an `AttemptLog`'s file, and of the artifact that a gate leaves on the host."""

    attempts: dict[str, Attempt] = {}
    artifacts: dict[int, datetime] = {}
    """The host's artifacts that were read already, by id, so that a run reads only what is new."""


@dataclass(frozen=True)
class AttemptLog:
    """The file of one repository's attempts."""

    file: Path

    @classmethod
    def of(cls, repo: Repo) -> "AttemptLog":
        return cls(private_folder("gate") / f"{fingerprint(os.fsencode(repo.git_folder))}.json")

    def read(self) -> Past:
        return _decode_past(str(self.file), self.file.read_bytes()) if self.file.exists() else Past(FORMAT)

    def attempts(self) -> list[Attempt]:
        return sorted(self.read().attempts.values(), key=lambda attempt: attempt.at)

    def add(self, more: Past) -> None:
        """Merge `more` into the file, and drop what is older than `KEPT_FOR`."""
        with FileLock(self.file.with_suffix(".lock")):
            past, oldest = self.read(), datetime.now(UTC) - KEPT_FOR
            attempts = {name: a for name, a in (past.attempts | more.attempts).items() if a.at > oldest}
            artifacts = {name: at for name, at in (past.artifacts | more.artifacts).items() if at > oldest}
            write_atomically(self.file, msgspec.json.encode(Past(FORMAT, attempts, artifacts)))

    def fetch(self, host: Host, trusted: str) -> None:
        """Add what earlier runs left on the host. Each left all it knew, so the newest often suffices."""
        known = self.read().artifacts
        for record in host.gate_records(trusted, known):
            past = Past(FORMAT) if record.content is None else _decode_past(record.name, record.content)
            past.artifacts[record.id] = record.created
            known |= past.artifacts
            self.add(past)

    def receipt(self) -> str:
        """This start's attempts as one short line. GitHub can drop a run's artifact when it is re-run."""
        own = {name: a for name, a in self.read().attempts.items() if a.start == this_start()}
        return base64.b64encode(zlib.compress(msgspec.json.encode(Past(FORMAT, own)))).decode()

    def recover(self, host: Host) -> list[tuple[int, int]]:
        """Add the receipts of this workflow run's earlier starts. Return those that have left nothing."""
        run, number = this_start() or (0, 1)
        known, lost = {attempt.start for attempt in self.attempts()}, []
        for start in ((run, earlier) for earlier in range(1, number) if (run, earlier) not in known):
            try:
                for receipt in host.gate_receipts(*start):
                    self.add(_decode_past("A receipt", zlib.decompress(base64.b64decode(receipt))))
            except (NoReceipt, ValueError, zlib.error):
                lost.append(start)
        return lost


def this_start() -> tuple[int, int] | None:
    """The id of the workflow run that this process is in, and which start of it this is."""
    run, number = os.environ.get("GITHUB_RUN_ID", "0"), os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return (int(run), int(number)) if in_workflow() and run.isdecimal() and number.isdecimal() else None


def team_attempts(repo: Repo, trusted: str) -> list[Attempt]:
    """The attempts made on the host where the gate runs there, otherwise on this laptop. Oldest first."""
    if not (host := gate_host(repo)).runs_jobs:
        return AttemptLog.of(repo).attempts()
    with tempfile.TemporaryDirectory() as scratch:
        log = AttemptLog(Path(scratch, "history.json"))
        log.fetch(host, trusted)
        return log.attempts()


def gate_host(repo: Repo) -> Host:
    """The host that the gate runs on. CI calls its remote `origin`, whatever `share.remote` says."""
    return host_of(Remote(repo, "origin", prefix=""))


def spent(attempts: Iterable[Attempt], within: timedelta = KEPT_FOR) -> float:
    """The dollars that `attempts` cost in the last `within`."""
    since = datetime.now(UTC) - within
    return sum(attempt.dollars for attempt in attempts if attempt.at > since)


def _decode_past(name: str, content: bytes) -> Past:
    damaged = CouldNotRun(f"{name} is damaged.", "Delete it; its lessons are then proven anew.")
    return decode(name, content, Past, FORMAT, damaged)
