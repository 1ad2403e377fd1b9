"""What `try` has paid for, kept between runs: the ledger with its drafts, the verdicts, and loose answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from lessonloop import ledger
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import write_atomically
from lessonloop.core.formats import Versioned, decode, encode, fingerprint
from lessonloop.core.layout import Layout
from lessonloop.core.repo import Snapshot
from lessonloop.ledger import Ledger
from lessonloop.lessons.draft import Draft, fingerprint_of_files
from lessonloop.models.backend import Backend, Question, Reply
from lessonloop.models.budget import Usage

FORMAT = 1


class Result(msgspec.Struct):
    """What is known of whether a lesson works."""

    word: Literal["proven", "not tried", "not proven"]
    reason: str


class Outcome(Versioned):
    folder: str = ""
    """The layout's folder when the drafts were written."""
    results: dict[str, Result] = {}
    """By `key_of` each draft."""
    to_keep: list[str] = []
    """The themes that were last shown with a draft that nothing has refused."""


@dataclass
class Saved:
    """The files in which `try` keeps the team's side. The laptop's side is an ordinary store."""

    folder: Path
    ledger: Ledger
    outcome: Outcome

    @classmethod
    def read(cls, folder: Path, base: Snapshot) -> "Saved":
        saved = cls(folder, Ledger(ledger.FORMAT), Outcome(FORMAT))
        damaged = CouldNotRun(
            f"What `try` saved in {folder} is damaged.", "Delete that folder to start anew."
        )
        if (file := saved.ledger_file).exists():
            saved.ledger = decode(str(file), file.read_bytes(), Ledger, ledger.FORMAT, damaged)
        if (file := saved.outcome_file).exists():
            saved.outcome = decode(str(file), file.read_bytes(), Outcome, FORMAT, damaged)
        if saved.outcome.folder != base.layout.folder:
            saved._move_drafts(base)
        return saved

    @property
    def ledger_file(self) -> Path:
        return self.folder / "ledger.json"

    @property
    def outcome_file(self) -> Path:
        return self.folder / "outcome.json"

    def write(self) -> None:
        write_atomically(self.ledger_file, encode(self.ledger))
        write_atomically(self.outcome_file, encode(self.outcome))

    def _move_drafts(self, base: Snapshot) -> None:
        """Follow an `init --dir` that came after the drafts were written."""
        old = Layout(self.outcome.folder).path("")
        for theme in self.ledger.themes.values():
            if draft := theme.draft:
                files = {base.layout.path(path.removeprefix(old)): text for path, text in draft.files.items()}
                theme.move_draft(files, fingerprint_of_files(base, files))
        self.outcome.folder = base.layout.folder


@dataclass(frozen=True)
class Remembering:
    """A back end that answers a question for free if it was paid for before.

    The ledger takes a draft only after its trial, which may run for minutes and be interrupted.
    """

    backend: Backend
    folder: Path

    def send(self, question: Question) -> Reply:
        file = self.folder / f"{fingerprint(question)}.json"
        if file.exists():
            return Reply(Usage(), file.read_text("utf-8"))
        reply = self.backend.send(question)
        if not reply.problem:
            write_atomically(file, reply.json.encode())
        return reply


def key_of(draft: Draft) -> str:
    """A hash of what a draft says, wherever its files lie."""
    return fingerprint(list(draft.files.values()))
