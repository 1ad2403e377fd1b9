"""What the jobs remember from week to week: which proposals are one lesson, its fate, and the spend."""

import secrets
from datetime import UTC, date, datetime
from typing import Literal

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Changes, Files
from lessonloop.core.schema import Dollars, Natural, Record
from lessonloop.github.refstore import RefStore, decode
from lessonloop.github.remote import Remote
from lessonloop.lessons.lesson import Destination
from lessonloop.propose.draft import Draft, Name
from lessonloop.records.proposal import Line, Passage

FORMAT = 1
_FILE = "ledger.json"

State = Literal["waiting", "ready", "open", "merged", "rejected", "failed", "covered"]


class Setback(Record):
    """A rejection or a failure. It holds until the evidence is twice what it was."""

    sessions: Natural
    reason: Passage

    @property
    def lifted_at(self) -> int:
        return 2 * max(self.sessions, 1)


class _Entry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Theme(_Entry):
    """One lesson, however many proposals state it; or a change that a job made to a merged lesson."""

    id: Name
    summary: Line
    destination: Destination
    made_by: Literal["escalation", "audit"] | None = None
    state: State = "waiting"
    reason: Passage = ""
    sessions: Natural = 0
    people: Natural = 0
    first_seen: date | None = None
    members: dict[Line, Natural] = {}
    """`<laptop>/<proposal id>`, with the number of sessions that it had when it was last read."""
    signatures: list[Passage] = []
    compared: bool = True
    """False until a model has compared it with the others."""
    skimmed: bool = False
    """It was compared with a shortlist only."""
    unanswered: Natural = 0
    """Runs in which the model gave no usable answer about it."""
    covered_by: Line = ""
    """The key of an instruction that says the same."""
    contradicts: Line = ""
    """The key of an instruction, or the id of a theme."""
    heard_at: Natural = 0
    """Its sessions when a reviewer was shown it as the other side of a contradiction."""
    rejection: Setback | None = None
    failure: Setback | None = None
    settled: Line = ""
    """Its request and that one's state, as last seen."""
    lesson: Line = ""
    """The merged lesson that it became, or that it changes."""
    form: Line = ""
    """A hash of the merged lesson's advice."""
    reworded: date | None = None
    """When that was last seen to change. Earlier repeats say nothing of the lesson as it is."""
    asked: Line = ""
    """The week in which a reviewer was last asked."""
    draft: Draft | None = None
    """While the theme waits, one that could not be tried yet."""

    @property
    def weight(self) -> tuple[bool, int, int]:
        """A mistake that outlived its lesson outweighs any new one."""
        return self.made_by == "escalation", self.sessions, self.people

    def mark(self, state: State, reason: str = "") -> None:
        self.state, self.reason = state, reason[:2000]

    def fail(self, reason: str, draft: Draft | None = None) -> None:
        self.mark("failed", reason)
        self.failure, self.draft = Setback(self.sessions, self.reason), draft

    def keep(self, draft: Draft | None, problem: str = "") -> None:
        """Take the outcome of a trial."""
        if problem:
            self.fail(problem, draft)
        else:
            self.mark("ready")
            self.draft = draft

    def drop_draft(self) -> None:
        self.draft = None
        if self.state == "ready":
            self.mark("waiting", "Its draft is out of date, so it will be drafted again.")

    def reject(self, reason: str) -> None:
        self.mark("rejected", reason or "No reason was given.")
        self.rejection, self.draft = Setback(self.sessions, self.reason), None


class Week(_Entry):
    proposals: Natural = 0
    """That arrived, or came back with more sessions."""
    new_ideas: Natural = 0
    set_aside: Natural = 0
    drafted: Natural = 0
    failed: Natural = 0
    dollars: dict[Literal["propose", "audit"], Dollars] = {}

    @property
    def repeats(self) -> int:
        return max(self.proposals - self.new_ideas, 0)


class Audited(Record):
    """What the last audit found of a merged lesson."""

    day: date
    asked: Line
    """A hash of the lesson, its cases and the model."""
    outcome: Literal[
        "needed",
        "not-needed",
        "stopped-working",
        "earns-its-tokens",
        "no-effect-shown",
        "unproven",
        "unfinished",
    ]
    passes: Natural = 0
    """In a row without the lesson, so far."""
    flags: tuple[Line, ...] = ()


class Ledger(_Entry):
    format: int
    run: Line = ""
    """Names the run that wrote this."""
    after: Line = ""
    """Names the run whose ledger it started from."""
    themes: dict[Name, Theme] = {}
    weeks: dict[Line, Week] = {}
    audits: dict[Name, Audited] = {}
    set_aside: list[Line] = []
    """The first few entries that the last run could not use, with the reasons."""

    def __post_init__(self) -> None:
        if any(key != theme.id or key != (theme.draft or theme).id for key, theme in self.themes.items()):
            raise ValueError("a theme or its draft is filed under another id")

    @property
    def this_week(self) -> Week:
        return self.weeks.setdefault(week_of(today()), Week())

    def heaviest(self, *states: State) -> list[Theme]:
        themes = (theme for theme in self.themes.values() if theme.state in states)
        return sorted(themes, key=lambda theme: theme.weight, reverse=True)

    def begin_run(self) -> None:
        self.run, self.after = secrets.token_hex(8), self.run


def today() -> date:
    return datetime.now(UTC).date()


def week_of(day: date) -> str:
    return day.strftime("%G-W%V")


def read_ledger(remote: Remote) -> Ledger:
    return _stored(remote, RefStore(remote, "ledger").read())


def write_ledger(remote: Remote, ledger: Ledger) -> None:
    def replace(files: Files) -> Changes:
        if _stored(remote, files).run not in (ledger.after, ledger.run):
            cause = "Another run has written the ledger since this one read it."
            raise CouldNotRun(cause, "Draft again; this run changed nothing further.")
        return {_FILE: msgspec.json.encode(ledger)}

    RefStore(remote, "ledger").update(replace, "Update the ledger")


def _stored(remote: Remote, files: Files) -> Ledger:
    return (
        decode(f"{remote.prefix}/ledger", files[_FILE], Ledger, FORMAT) if _FILE in files else Ledger(FORMAT)
    )
