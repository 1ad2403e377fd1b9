"""The ledger: what the weekly jobs remember. It holds each `Theme`, the spend, and what audits found."""

import secrets
from collections.abc import Callable, Container, Iterable
from datetime import UTC, date, datetime
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from lessonloop.core.causes import Settings, changed_since, settings_behind
from lessonloop.core.config import Config
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Changes, Files
from lessonloop.core.formats import Dollars, Natural, Record, decode, fingerprint
from lessonloop.core.text import clip
from lessonloop.evidence.moment import Cost
from lessonloop.hosts.copies import Recovery
from lessonloop.hosts.host import RequestState
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.lessons.draft import Draft, Name, note
from lessonloop.lessons.lesson import Destination
from lessonloop.proposal import SEVERITY_WEIGHT, Line, Passage, Severity
from lessonloop.reading import Kind
from lessonloop.threads import Link, Reviewed

FORMAT = 2
_FILE = "ledger.json"

State = Literal["waiting", "ready", "open", "merged", "rejected", "failed", "not-needed", "covered"]
MAX_UNANSWERED = 3
"""Runs after which a theme that the model will not answer about is left alone."""
_READINGS_KEPT = 40


class Setback(Record):
    """A theme's rejection or failure. It stands until the evidence is twice what it was.

    A failure also ends when one of its `settings` changes.
    """

    sessions: Natural
    reason: Passage
    not_needed: bool = False
    """Whether the failure is that no task made the agent err."""
    settings: Settings | None = None
    """The settings that any attempt failed on. None where that was not recorded, as by 0.1.0."""
    of_the_draft: tuple[Line, ...] = ()
    """The names of those that the kept draft failed on."""

    @property
    def lifted_at(self) -> int:
        """The number of sessions at which it no longer stands."""
        return 2 * max(self.sessions, 1)


class _Changeable(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Like `Record`, but not frozen."""


class Theme(_Changeable):
    """The team's proposals that say the same thing, and their fate; or a job's change to a merged lesson.

    Only this module changes a theme. The fields are the stored format, under their `name` if they have one.
    """

    id: Name
    summary: Line
    destination: Destination
    made_by: Literal["escalation", "audit"] | None = None
    """The job that made it, for a change to a merged lesson; None for a theme of proposals."""
    state: State = "waiting"
    reason: Passage = ""
    sessions: Natural = 0
    people: Natural = 0
    repeated: bool = False
    """Whether its proposals come from `propose.min_sessions` sessions or more."""
    cost: Cost = Cost()
    """What its misses cost, as far as its proposals say."""
    severity: Severity = "medium"
    first_seen: date | None = None
    members: dict[Line, Natural] = {}
    """Its proposals, as `<laptop>/<proposal id>`, each with its number of sessions when last read."""
    threads: tuple[Link, ...] = ()
    """The review threads among its evidence. Each of their pull requests is one of its `sessions`."""
    repeated_in: tuple[Link, ...] = ()
    """The threads that asked for the merged lesson again, on work that had it in its present wording."""
    signatures: list[Passage] = []
    compared: bool = True
    """False until a model has compared it with the others."""
    partly_compared: bool = msgspec.field(default=False, name="skimmed")
    """Whether it was compared with only the most similar others, since all would not fit in a question."""
    unanswered: Natural = 0
    """Runs in which the model gave no usable answer about it."""
    covered_by: Line = ""
    """The key of an instruction that says the same."""
    contradicts: Line = ""
    """What it contradicts: the key of an instruction, or the id of a theme."""
    sessions_when_shown: Natural = msgspec.field(default=0, name="heard_at")
    """Its sessions when a reviewer was shown it as the other side of a contradiction."""
    rejection: Setback | None = None
    failure: Setback | None = None
    request_last_seen: Line = msgspec.field(default="", name="settled")
    """Its request's key and state, as last seen."""
    lesson: Line = ""
    """The merged lesson that it became, or that it changes."""
    advice_hash: Line = msgspec.field(default="", name="form")
    """A hash of the merged lesson's advice."""
    reworded: date | None = None
    """When the merged lesson's advice last changed. Earlier repeats say nothing of the lesson as it is."""
    week_asked: Line = msgspec.field(default="", name="asked")
    """The week in which a reviewer was last asked."""
    draft: Draft | None = None
    """Its latest draft. While the theme waits, this is one that could not be tried yet."""
    passed_under: Settings | None = None
    """The settings that its draft's trial depended on, which count should the gate refuse it."""

    @property
    def weight(self) -> tuple[bool, bool, int, int, int]:
        """The key by which themes are ranked: escalations, then repeated lessons, each by what it cost."""
        effort = self.cost.effort * SEVERITY_WEIGHT[self.severity]
        return self.is_escalation, self.repeated, effort, self.sessions, self.people

    @property
    def is_escalation(self) -> bool:
        """Whether its mistake keeps happening although a lesson or an instruction covers it."""
        return self.made_by == "escalation" or (bool(self.covered_by) and self.repeated)

    @property
    def was_put_forward(self) -> bool:
        """Whether people have met it under its id, in a request or as a lesson."""
        return bool(self.request_last_seen or self.rejection or self.lesson)

    @property
    def is_unanswerable(self) -> bool:
        """Whether the model has failed on it so often that it is no longer asked."""
        return self.unanswered >= MAX_UNANSWERED

    def setback_at(self, sessions: int) -> tuple[State, str] | None:
        """Return the rejection or failure that would stand against so many sessions, with its reason."""
        if self.rejection and sessions < self.rejection.lifted_at:
            return "rejected", self.rejection.reason
        if self.failure and sessions < self.failure.lifted_at:
            return "not-needed" if self.failure.not_needed else "failed", self.failure.reason
        return None

    # Evidence

    def add_member(self, key: str, sessions: int) -> None:
        self.members[key] = sessions

    def add_signatures(self, signatures: Iterable[str]) -> None:
        self.signatures = list(dict.fromkeys([*self.signatures, *(clip(one, 2000) for one in signatures)]))

    def weigh(self, sessions: int, people: int = 0) -> None:
        self.sessions, self.people = sessions, people
        if self.members and self.rejection and not self.rejection.sessions:  # it was not known then
            self.rejection = replace(self.rejection, sessions=sessions)

    def link(self, threads: Iterable[Link]) -> None:
        self.threads = tuple(sorted(set(threads)))

    def mark_repeated_in(self, threads: Iterable[Link]) -> None:
        self.repeated_in = tuple(sorted(set(threads)))

    def rank(self, repeated: bool, cost: Cost, severity: Severity) -> None:
        self.repeated, self.cost, self.severity = repeated, cost, severity

    def describe(self, summary: str, destination: Destination) -> None:
        self.summary, self.destination = clip(summary, 400), destination

    def count_repeats(self, lesson_id: str, sessions: int, people: int) -> None:
        """Weigh an escalation by the sessions that erred despite the lesson, still in its weaker form."""
        if self.state == "merged" and self.lesson == lesson_id:
            self.reject("It was merged, and later undone.")
        if self.state != "merged":
            self.lesson = lesson_id
        self.weigh(sessions, people)

    # Comparing it with the others

    def mark_compared(self) -> None:
        """Note that a model has compared it. Any failure is lifted: a model may draft what code could not."""
        self.compared, self.unanswered, self.failure = True, 0, None
        self.drop_draft()

    def mark_partly_compared(self, partly_compared: bool) -> None:
        self.partly_compared = partly_compared

    def mark_unanswered(self) -> None:
        self.unanswered += 1

    def mark_covered_by(self, instruction_key: str) -> None:
        self.covered_by = instruction_key

    def mark_contradicting(self, key: str) -> None:
        self.contradicts = key

    def follow_instructions(self, present: Container[str]) -> None:
        """Have it compared again if an instruction that it was matched with is reworded or gone."""
        if any(":" in key and key not in present for key in (self.covered_by, self.contradicts)):
            self.covered_by = self.contradicts = ""
            self.compared = self.state not in ("covered", "waiting")

    def mark_shown(self) -> None:
        """Note that a reviewer is being shown it, as the other side of a contradiction."""
        self.sessions_when_shown = self.sessions

    def lose_to(self, rival_id: str) -> None:
        self.rejection = Setback(
            self.sessions_when_shown, f"The reviewer saw both sides, and chose {rival_id}."
        )
        self.sessions_when_shown = 0

    # Drafting

    def follow_settings(self, config: Config) -> None:
        """Lift a failure if a setting behind it has changed. The draft stays only if that could mend it."""
        if not self.failure:
            return
        if self.failure.settings is None:
            every = settings_behind(config)
            self.failure = replace(self.failure, settings=every, of_the_draft=tuple(every))
        elif changed := changed_since(self.failure.settings, config):
            if changed.isdisjoint(self.failure.of_the_draft):
                self.draft = None
            self.failure = None
            if self.state in ("failed", "not-needed"):
                self.wait(f"It is tried again, since {' and '.join(sorted(changed))} changed.")

    def reconsider(self, covering_file: str = "") -> None:
        """Let it wait for a draft again, unless a setback stands or an instruction may still be enough."""
        if covering_file and not self.is_escalation:
            self._enter("covered", f"{covering_file} already says so.")
        elif setback := self.setback_at(self.sessions):
            self._enter(*setback)
        else:
            if self.failure:
                self.failure = self.draft = None
            self._enter("waiting")

    def wait(self, reason: str, untried: Draft | None = None) -> None:
        self._enter("waiting", reason)
        self.draft = untried or self.draft

    def make_ready(self, draft: Draft | None, reason: str = "") -> None:
        """Keep a draft that has passed its trial. `reason` says why it is not open yet."""
        self._enter("ready", reason)
        self.draft = draft

    def mark_passed_under(self, settings: Settings) -> None:
        self.passed_under = settings

    def fail(
        self,
        reason: str,
        draft: Draft | None = None,
        settings: Settings | None = None,
        earlier: Settings | None = None,
    ) -> None:
        """`settings` are those that `draft` failed on, and `earlier` those that other attempts did."""
        self._enter("failed", reason)
        every = None if settings is None else (earlier or {}) | settings
        self.failure = Setback(self.sessions, self.reason, settings=every, of_the_draft=tuple(settings or ()))
        self.draft, self.passed_under = draft, None

    def mark_not_needed(self, reason: str, settings: Settings) -> None:
        self._enter("not-needed", reason)
        self.failure = Setback(self.sessions, self.reason, not_needed=True, settings=settings)
        self.draft = None

    def drop_draft(self) -> None:
        self.draft = None
        if self.state == "ready":
            self.wait("Its draft is out of date, so it will be drafted again.")

    def move_draft(self, files: dict[str, str | None], written_over: str) -> None:
        """Give its draft other paths, since the lessons' folder has moved."""
        self.draft = self.draft and replace(self.draft, files=files, written_over=written_over)

    def redact(self, hide: Callable[[str], str]) -> None:
        """Pass the texts that will be published through `hide`."""
        self.describe(hide(self.summary), self.destination)
        self._enter(self.state, hide(self.reason))
        if self.draft and self.state != "open":
            notes = (hidden for one in self.draft.notes for hidden in note(one.heading, hide(one.text)))
            self.draft = replace(self.draft, notes=tuple(notes))

    # Its request, and the default branch

    def open(self) -> None:
        self._enter("open")
        self.compared, self.week_asked = True, ""

    def mark_asked(self, week: str) -> None:
        self.week_asked = week

    def follow_request(self, key: str, state: RequestState, reason: str) -> None:
        """Take over its request's state. An ending counts once, since the theme may have moved on since."""
        seen = f"{key} {state}"
        if state != "open" and seen == self.request_last_seen:
            return
        self.request_last_seen, self.compared = seen, True
        match state:
            case "open":
                self._enter("open")
            case "merged":
                self._merge(self.draft.lesson if self.draft else self.id)
            case "rejected":
                self.reject(reason)
            case "withdrawn":
                self.fail(reason or "A program closed its pull request.", self.draft, self.passed_under)

    def follow_lesson(self, advice_hash: str) -> None:
        """Mark it merged, as the default branch has a lesson with its id. `advice_hash` is that lesson's."""
        self._merge(self.id)
        self.reworded = self.reworded and min(self.reworded, today())  # a job's clock may have been ahead
        if advice_hash != self.advice_hash:
            self.advice_hash, self.reworded = advice_hash, today() if self.advice_hash else None
            self.repeated_in = ()

    def reject(self, reason: str) -> None:
        self._enter("rejected", reason or "No reason was given.")
        # An inbox that is lost for a while takes its sessions along, and they must not pass for new ones.
        sessions = max(self.sessions, self.draft.weight if self.draft else 0)
        self.rejection, self.draft = Setback(sessions, self.reason), None

    def _merge(self, lesson_id: str) -> None:
        self._enter("merged")
        self.lesson, self.compared = lesson_id, True
        self.draft = self.failure = self.rejection = self.passed_under = None

    def _enter(self, state: State, reason: str = "") -> None:
        self.state, self.reason = state, reason[:2000]


class Week(_Changeable):
    """One week's numbers and spend, for the job's summary and the report."""

    proposals: Natural = 0
    """Proposals that arrived, or came back with more sessions."""
    new_ideas: Natural = 0
    """Themes first seen this week, other than those that an instruction covers."""
    set_aside: Natural = 0
    drafted: Natural = 0
    failed: Natural = 0
    dollars: dict[Literal["propose", "audit"], Dollars] = {}

    @property
    def additions(self) -> int:
        """Proposals that began no new idea, but added to a known one."""
        return max(self.proposals - self.new_ideas, 0)


class Audited(Record):
    """What the last audit found of a merged lesson."""

    day: date
    asked: Line
    """A hash of the lesson, its cases and the model. The result holds only while that is the same."""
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
    """Runs in a row that have passed without the lesson so far."""
    flags: tuple[Line, ...] = ()


class Ledger(_Changeable):
    """All that the weekly jobs remember, stored as one file in a ref on the remote."""

    format: int
    run: Line = ""
    """The id of the run that wrote this."""
    after: Line = ""
    """The id of the run whose ledger that one started from."""
    themes: dict[Name, Theme] = {}
    weeks: dict[Line, Week] = {}
    audits: dict[Name, Audited] = {}
    set_aside: list[Line] = []
    """The first few inbox entries that the last run could not use, with the reasons."""
    readings: dict[Line, tuple[Kind, ...]] = {}
    """The judge's latest readings of drafts, by a hash of all that it was asked."""
    reviewed: Reviewed = msgspec.field(default_factory=Reviewed)

    def __post_init__(self) -> None:
        if any(key != theme.id or key != (theme.draft or theme).id for key, theme in self.themes.items()):
            raise ValueError("a theme or its draft is filed under another id")

    @property
    def this_week(self) -> Week:
        return self.weeks.setdefault(week_of(today()), Week())

    @property
    def new_ideas(self) -> list[Theme]:
        """The themes of proposals first seen this week, other than those that an instruction covers."""
        week, themes = week_of(today()), (one for one in self.themes.values() if one.members)
        return [
            one for one in themes if one.first_seen and week_of(one.first_seen) == week and not one.covered_by
        ]

    def heaviest(self, *states: State) -> list[Theme]:
        """Return the themes in these states, heaviest first."""
        themes = (theme for theme in self.themes.values() if theme.state in states)
        return sorted(themes, key=lambda theme: theme.weight, reverse=True)

    def standing_rejections(self) -> dict[str, str]:
        """Return the reason of each rejection that its theme's evidence has not outgrown, by id."""
        return {
            one.id: one.rejection.reason
            for one in self.themes.values()
            if one.rejection and one.sessions < one.rejection.lifted_at
        }

    def begin_run(self) -> None:
        self.run, self.after = secrets.token_hex(8), self.run
        self.format = FORMAT

    def keep_reading(self, key: str, kinds: tuple[Kind, ...]) -> None:
        self.readings = dict([*self.readings.items(), (key, kinds)][-_READINGS_KEPT:])

    def rename(self, theme: Theme, name: str) -> None:
        """Give a theme an unused id. Its draft, which bears the old one, is dropped."""
        if name != theme.id:
            for other in self.themes.values():
                if other.contradicts == theme.id:
                    other.mark_contradicting(name)
            self.themes[name] = self.themes.pop(theme.id)
            theme.id, theme.draft = name, None

    def fold(self, theme: Theme, into: Theme) -> None:
        """Give a theme's evidence to another that says the same, and delete it."""
        into.members |= theme.members
        into.add_signatures(theme.signatures)
        del self.themes[theme.id]

    def take_over(self, lost: "Ledger") -> None:
        """Add what a ledger knew that was lost before this one was written. People's decisions stand."""
        holders = {key: theme.id for theme in self.themes.values() for key in theme.members}
        for old in lost.themes.values():
            names = dict.fromkeys([old.id, *(holders[key] for key in old.members if key in holders)])
            alike = [self.themes[name] for name in names if name in self.themes]
            if alike and not old.was_put_forward:
                continue
            shown = [one for one in alike if one.was_put_forward]
            heir = next((one for one in shown if one.members), shown[0] if shown else old)
            heir.members, heir.made_by = old.members | heir.members, heir.made_by or old.made_by
            if old.rejection and not heir.rejection and heir.state != "merged":
                heir.rejection = old.rejection
            for one in alike:
                if not one.was_put_forward:
                    self.fold(one, heir)
            self.themes[heir.id] = heir
        for name, week in lost.weeks.items():
            own = self.weeks.setdefault(name, week).dollars
            own |= {job: max(dollars, own.get(job, 0)) for job, dollars in week.dollars.items()}
        self.reviewed.take_over(lost.reviewed)
        self.audits, self.format = lost.audits | self.audits, FORMAT
        self.run = fingerprint([self.run, lost.run])[:16]  # a job that began without all this must not write


def today() -> date:
    return datetime.now(UTC).date()


def week_of(day: date) -> str:
    return day.strftime("%G-W%V")


def ledger_store(remote: Remote) -> RefStore:
    def merge(lost: bytes, current: bytes) -> bytes:
        ledger = _decode_ledger(remote, {_FILE: current})
        ledger.take_over(_decode_ledger(remote, {_FILE: lost}))
        return msgspec.json.encode(ledger)

    return RefStore(remote, "ledger", Recovery(partial(_decode_ledger, remote), merge))


def read_ledger(remote: Remote) -> Ledger:
    return _decode_ledger(remote, ledger_store(remote).read())


def write_ledger(remote: Remote, ledger: Ledger) -> None:
    """Store the ledger, unless another run has written one since this was read."""

    def changes(files: Files) -> Changes:
        if _FILE in files and _decode_ledger(remote, files).run not in (ledger.after, ledger.run):
            cause = "Another run has written the ledger since this one read it."
            raise CouldNotRun(cause, "Draft again; this run changed nothing further.")
        return {_FILE: msgspec.json.encode(ledger)}

    ledger_store(remote).update(changes, "Update the ledger")


def _decode_ledger(remote: Remote, files: Files) -> Ledger:
    return (
        decode(f"{remote.prefix}/ledger", files[_FILE], Ledger, FORMAT) if _FILE in files else Ledger(FORMAT)
    )
