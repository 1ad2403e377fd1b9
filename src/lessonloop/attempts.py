"""What earlier jobs proved, refused and spent. It is kept in the state folder, where no change can write."""

import base64
import contextlib
import os
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from lessonloop.core.config import PAYING_SHARDS, Job
from lessonloop.core.errors import CouldNotRun, Failure
from lessonloop.core.files import write_atomically
from lessonloop.core.formats import Dollars, Versioned, decode, fingerprint
from lessonloop.core.repo import Repo
from lessonloop.core.state import private_folder
from lessonloop.core.terminal import in_workflow
from lessonloop.hosts.github_records import JobRecords, NoReceipt, Start
from lessonloop.reading import Kind
from lessonloop.trial import Tally, Verdict

FORMAT = 2
KEPT_FOR = timedelta(days=90)  # as long as GitHub keeps an artifact
_A_RECEIPT = 7  # attempts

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
    start: Start | None = None
    """The workflow run that made it, and which start of that run."""
    inputs: str = ""
    """A fingerprint of all that a run with the lesson was given, so that a pass can be reused."""
    is_claimed: bool = False
    """Whether a `Claim` holds its dollars too. Those of 0.1.0 stand alone."""

    @property
    def counts_against(self) -> bool:
        """Whether it makes the lesson's next proof stricter. Such a record is kept for good."""
        return bool(self.number and self.runs) and self.verdict != "proven" and not self.is_rehearsal


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    """Money that one job sets aside before it calls a model. It counts in full until it is settled."""

    at: datetime
    job: Job
    scope: str
    asked: Dollars
    spent: Dollars = 0
    is_settled: bool = False
    is_local: bool = False
    """Whether its job writes to this very file, so that `spent` holds even after that job is killed."""
    place: int | None = None
    """Its place in the order in which claims are served; None until it is published."""
    start: Start | None = None
    proofs: frozenset[str] = frozenset()
    """Short marks of the lessons that its job may try to prove."""

    @property
    def dollars(self) -> float:
        return self.spent if self.is_settled else self.asked


class Past(Versioned):
    """The content of an `AttemptLog`'s file, and of the artifacts that a job leaves on the host."""

    attempts: dict[str, Attempt] = {}
    artifacts: dict[int, datetime] = {}
    """The host's artifacts that were read already, by id, so that a run reads only what is new."""
    claims: dict[str, Claim] = {}
    starts: dict[str, datetime] = {}
    """The starts whose receipts were read already."""

    def oldest_first(self) -> list[Attempt]:
        return sorted(self.attempts.values(), key=lambda attempt: attempt.at)

    def spending(self) -> list[Claim]:
        """Every claim, and a settled one for each attempt that had none."""
        unclaimed = [
            Claim(a.at, "recheck" if a.scope == RECHECK else "gate", a.scope, 0, max(a.dollars, 0), True)
            for a in self.attempts.values()
            if not a.is_claimed
        ]
        return [*self.claims.values(), *unclaimed]


@dataclass(frozen=True)
class AttemptLog:
    """The file of one repository's attempts and claims."""

    file: Path

    @classmethod
    def of(cls, repo: Repo) -> "AttemptLog":
        return cls(private_folder("gate") / f"{fingerprint(os.fsencode(repo.git_folder))}.json")

    def read(self) -> Past:
        return _decode_past(str(self.file), self.file.read_bytes()) if self.file.exists() else Past(FORMAT)

    def attempts(self) -> list[Attempt]:
        return self.read().oldest_first()

    @contextlib.contextmanager
    def changing(self) -> Iterator[Past]:
        """Yield the content to one process at a time. Store it without what is older than `KEPT_FOR`."""
        with FileLock(self.file.with_suffix(".lock")):
            past, oldest = self.read(), datetime.now(UTC) - KEPT_FOR
            yield past
            kept = Past(
                FORMAT,
                {name: a for name, a in past.attempts.items() if a.at > oldest or a.counts_against},
                {name: at for name, at in past.artifacts.items() if at > oldest},
                {name: claim for name, claim in past.claims.items() if claim.at > oldest},
                {name: at for name, at in past.starts.items() if at > oldest},
            )
            write_atomically(self.file, msgspec.json.encode(kept))

    def add(self, more: Past) -> None:
        """Merge `more` into the file. Of two copies of a record, the later state stays."""
        with self.changing() as past:
            for name, attempt in more.attempts.items():
                past.attempts[name] = max(past.attempts.get(name, attempt), attempt, key=lambda a: a.at)
            for name, claim in more.claims.items():
                known = past.claims.get(name, claim)
                later = max(known, claim, key=lambda each: each.is_settled)
                past.claims[name] = replace(later, place=claim.place if known.place is None else known.place)
            past.artifacts |= more.artifacts
            past.starts |= more.starts

    def fetch(self, records: JobRecords) -> None:
        """Add what earlier jobs left on the host. Each left all it knew, so the newest often suffices."""
        known = self.read().artifacts
        for record in records.artifacts(known, PAYING_SHARDS):
            if record.is_trusted:
                past = _decode_past(f"The artifact with id {record.id}", record.content or b"")
            else:
                past = _own_claims(record.content, record.run)
            past.artifacts[record.id] = record.created
            known |= past.artifacts
            self.add(_placed(past, record.id))

    def receipts(self) -> Iterator[str]:
        """This start's records as short lines, claims last. A re-run can drop the run's artifacts."""
        past, start = self.read(), this_start()
        attempts = [(name, attempt) for name, attempt in past.attempts.items() if attempt.start == start]
        parts = [dict(attempts[at : at + _A_RECEIPT]) for at in range(0, len(attempts), _A_RECEIPT)]
        claims = {name: claim for name, claim in past.claims.items() if claim.start == start}
        for part in (*(Past(FORMAT, part) for part in parts), Past(FORMAT, claims=claims)):
            yield base64.b64encode(zlib.compress(msgspec.json.encode(part))).decode()

    def recover(self, records: JobRecords) -> list[Start]:
        """Add the receipts of every start that was re-run. Return this run's that have left nothing."""
        (run, number), read = this_start() or (0, 1), self.read().starts
        own = [(run, earlier) for earlier in range(1, number)]
        others = [each for each in records.earlier_starts() if each[0] != run and str(each) not in read]
        silent = [start for start in own + others if not self._add_receipts(records, start, start in own)]
        past = self.read()
        heard = {a.start for a in past.attempts.values()} | {c.start for c in past.claims.values()}
        return [start for start in silent if start in own and start not in heard]

    def _add_receipts(self, records: JobRecords, start: Start, is_own: bool) -> bool:
        try:
            receipts = records.receipts(start, only_if_claimed=not is_own)
            contents = [zlib.decompress(base64.b64decode(receipt)) for receipt in receipts]
        except (NoReceipt, ValueError, zlib.error):
            return False
        is_trusted = is_own or (bool(contents) and records.is_trusted(start[0]))
        for content in contents:
            past = _decode_past("A receipt", content) if is_trusted else _own_claims(content, start[0])
            self.add(_placed(past, 0))
        self.add(Past(FORMAT, starts={str(start): datetime.now(UTC)}))
        return True


def this_start() -> Start | None:
    """The id of the workflow run that this process is in, and which start of it this is."""
    run, number = os.environ.get("GITHUB_RUN_ID", "0"), os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return (int(run), int(number)) if in_workflow() and run.isdecimal() and number.isdecimal() else None


def team_past(repo: Repo, trusted: str) -> Past:
    """What the jobs left on the host where they run there, otherwise on this laptop."""
    if not (records := JobRecords.find(repo, trusted)):
        return AttemptLog.of(repo).read()
    with tempfile.TemporaryDirectory() as scratch:
        log = AttemptLog(Path(scratch, "history.json"))
        log.fetch(records)
        return log.read()


def _own_claims(content: bytes | None, run: int) -> Past:
    """All that an untrusted run is believed: what it says that it spends itself, which frees no money."""
    try:
        claims = _decode_past("", content or b"").claims
    except Failure:
        return Past(FORMAT)
    now = datetime.now(UTC)
    own = {
        name: replace(claim, at=min(claim.at, now), place=None, is_local=False, proofs=frozenset())
        for name, claim in claims.items()
        if name.startswith(f"{run}.") and claim.at.tzinfo
    }
    return Past(FORMAT, claims=own)


def _placed(past: Past, place: int) -> Past:
    """A job cannot know its claim's place before it uploads it, so whoever reads it first notes that."""
    past.claims |= {name: replace(c, place=place) for name, c in past.claims.items() if c.place is None}
    return past


def _decode_past(name: str, content: bytes) -> Past:
    damaged = CouldNotRun(f"{name} is damaged.", "Delete it; its lessons are then proven anew.")
    return decode(name, content, Past, FORMAT, damaged)
