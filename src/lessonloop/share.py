"""`lessonloop share`: shows the author all that would leave the laptop, and sends what they let through."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

import click
import msgspec
from msgspec.structs import replace

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile, CouldNotRun, Failure, Refused, WrongUsage
from lessonloop.core.files import write_atomically
from lessonloop.core.repo import Snapshot
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import choose, confirm, count, progress, say, warn
from lessonloop.core.text import slug
from lessonloop.counts import Counts, Day, LessonDay, SessionCounts
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Audience
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import send_to_inbox
from lessonloop.lessons.paths import owner_of
from lessonloop.own_inbox import OwnInbox
from lessonloop.person import person_marks
from lessonloop.proposal import (
    EVIDENCE_FIELDS,
    Proposal,
    flattened,
    for_team,
    free_text,
    id_of,
    plain_fields,
    redacted,
)
from lessonloop.records import restore_records
from lessonloop.redaction.known import kept_words_file, read_list
from lessonloop.redaction.redactor import Redactor
from lessonloop.store.counts import read_counts
from lessonloop.store.database import Store, open_store
from lessonloop.store.proposals import Outbox

Mode = Literal["ask", "yes", "dry-run"]

_WORD_KEYS = "123456789"
_INDENT = "\n" + " " * 6

_NOT_EDITABLE = ("format", "id", *EVIDENCE_FIELDS)

_READERS: dict[Audience, str] = {
    "you": "This repository has no remote, so the inbox stays in this clone.",
    "private": "Everyone who can read this private repository can read the inbox.",
    "public": "This repository is PUBLIC: anyone on the internet can read the inbox.",
    "unknown": "Everyone who can read the repository can read the inbox. It is not known to be private.",
}
"""The sentence that tells an author who can read the inbox."""


@dataclass
class _Outgoing:
    """What would leave this laptop, the author's consent to it, and the remote that it goes to."""

    enrolment: Enrolment
    store: Store
    snapshot: Snapshot
    remote: Remote
    _redacted: dict[bytes, tuple[Proposal, dict[str, str]]] = field(default_factory=dict)

    @property
    def outbox(self) -> Outbox:
        return Outbox(self.store)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_repo(self.enrolment.repo, self.snapshot.config)

    @cached_property
    def inbox(self) -> OwnInbox:
        return OwnInbox(self.remote, self.enrolment.laptop, self.store)

    def proposals(self) -> list[Proposal]:
        """Return the waiting proposals, heaviest first."""
        return self.outbox.waiting()

    def lost(self) -> list[Proposal]:
        """Return the other proposals that were shared, and that the inbox no longer has as they are."""
        waiting = {each.id for each in self.proposals()}
        return [each for each in self.inbox.lost(self.as_sent) if each.id not in waiting]

    def as_sent(self, proposal: Proposal) -> Proposal:
        """Return the proposal as it will be sent: with a new id, if its id holds a word since taken out."""
        proposal, _ = self._for_team(proposal)
        if self.store.setting(f"sent as {proposal.id}"):  # so that a wider text replaces the earlier one
            return proposal
        text = free_text(proposal)
        if set(re.sub(r"-\d+\Z", "", proposal.id).split("-")) <= set(slug(text, 3 * len(text)).split("-")):
            return proposal
        return replace(proposal, id=f"{id_of(proposal)}-{self.store.key(proposal.id) % 100_000}")

    def unfamiliar(self, proposal: Proposal) -> dict[str, str]:
        """Return the words that the proposal will be sent without, by their placeholders."""
        return self._for_team(proposal)[1]

    def keep_word(self, word: str) -> None:
        file = kept_words_file(self.enrolment)
        write_atomically(file, f"{read_list(file).rstrip()}\n{word}\n".lstrip().encode())
        self._redacted.clear()

    def edit(self, original: Proposal, edited: Proposal) -> Proposal:
        before, after = (id_of(self._for_team(one)[0]) for one in (original, edited))
        return self.outbox.edit(edited, after if after != before else None)

    def _for_team(self, proposal: Proposal) -> tuple[Proposal, dict[str, str]]:
        key = msgspec.json.encode(proposal)
        if key not in self._redacted:
            self._redacted[key] = for_team(proposal, self.redactor)
        return self._redacted[key]

    def let_through(self, proposal: Proposal) -> None:
        self.store.set(f"let through {proposal.id}", self._consent(proposal))

    def is_let_through(self, proposal: Proposal) -> bool:
        """Whether the author has agreed to this text going to this remote.

        That consent outlasts more evidence, and being offline.
        """
        return bool(self.store.setting(f"let through {proposal.id}") == self._consent(proposal))

    def counts(self, proposals: list[Proposal]) -> Counts:
        """Return the counts as they will stand once `proposals` are sent."""
        counts = read_counts(self.store)
        days = {when: self._with_pushed_lessons_only(day) for when, day in counts.days.items()}
        if new := {each.id for each in proposals} - {each.id for each in self.outbox.shared()}:
            today = datetime.now(UTC).date()
            day = days.get(today, Day())
            days[today] = replace(day, shared=day.shared + len(new))
        return replace(counts, days=days, person=person_marks(self.remote))

    def send(self, proposals: list[Proposal], counts: Counts) -> None:
        """Push to the inbox, and only then mark the proposals as shared, since a push is safe to repeat."""
        try:
            self.inbox.clear_the_way()
            lacks = {each.id for each in self.lost()} - {each.id for each in proposals}
            sent = map(self.as_sent, proposals)
            commit = send_to_inbox(self.remote, self.enrolment.laptop, sent, counts)
        except CouldNotRun as failure:
            cause = f"Nothing was sent; the proposals and your choices are kept. {failure.cause}"
            raise CouldNotRun(cause, failure.remedy) from None
        for proposal in proposals:
            self.store.set(f"sent as {proposal.id}", self.as_sent(proposal).id == proposal.id)
        self.outbox.mark_shared(proposals)
        self.inbox.record(commit, len(lacks))

    def _consent(self, proposal: Proposal) -> int:
        fields = plain_fields(self._for_team(proposal)[0])
        fields |= {"format": 1, "sessions": []}  # as in the earliest stored consents
        words = {
            name: value for name, value in fields.items() if name == "sessions" or name not in EVIDENCE_FIELDS
        }
        return self.store.key(msgspec.json.encode([self._destination, words]).decode())

    @cached_property
    def _destination(self) -> list[str]:
        return self.remote.push_urls

    def _with_pushed_lessons_only(self, day: Day) -> Day:
        """Leave out lessons that were never pushed, since such an id is the author's own text."""
        if not self.remote.name:
            return day

        def pushed(counts: SessionCounts) -> dict[str, LessonDay]:
            return {name: one for name, one in counts.lessons.items() if name in self._pushed_lessons}

        sessions = {mark: replace(one, lessons=pushed(one)) for mark, one in day.by_session.items()}
        return replace(day, lessons=pushed(day), by_session=sessions)

    @cached_property
    def _pushed_lessons(self) -> set[str]:
        history = ("log", f"--remotes={self.remote.name}", "--format=", "--name-only", "--no-renames", "-z")
        paths = self.remote.git.entries(*history, "--", *self.snapshot.layout.lesson_folders)
        return {owner for path in paths if (owner := owner_of(self.snapshot.layout, path))}


def share(enrolment: Enrolment, mode: Mode) -> None:
    with _open_outgoing(enrolment) as outgoing:
        proposals = outgoing.proposals()
        with suppress(CouldNotRun):  # sending tells of it
            if problem := outgoing.inbox.problem():
                warn(f"{problem} If that was meant, run `lessonloop share --take-back` instead.")
            proposals += outgoing.lost()
        if mode != "dry-run":
            _look_after_the_records(outgoing.remote)
        if not proposals and not read_counts(outgoing.store).days:
            say("Nothing to share.")
            return
        audience = _audience_of(outgoing.remote)
        say(_READERS[audience], bold=True, fg="red" if audience == "public" else None)
        kept = _choose_proposals(outgoing, proposals, mode)
        counts = outgoing.counts(kept)
        _show_counts(counts, in_full=mode == "dry-run")
        what = f"{count(len(kept), 'proposal')} and the counts" if kept else "the counts"
        if mode == "dry-run":
            say(f"\nThat is {what}. Nothing was sent.")
        elif kept or counts.days:
            _confirm(f"\nSend {what}? {_READERS[audience]}", mode)
            outgoing.send(kept, counts)
            say(f"Sent {what} to {outgoing.remote.name or 'the inbox'}.", fg="green")


def take_back(enrolment: Enrolment, *, yes: bool) -> None:
    with _open_outgoing(enrolment) as outgoing:
        confirm("Delete your inbox, drop the proposals in it, and turn automatic sharing off?", yes=yes)
        dropped = outgoing.inbox.take_back()
    say(f"Your inbox is deleted, with {count(dropped, 'proposal')}. This clone never sends them again.")
    say("If you have shared from another clone too, run this there as well.")
    say("The ledger keeps their summaries, and the host may keep the commits: change any secret in them.")


def set_automatic(enrolment: Enrolment, on: bool) -> str:
    """Turn sharing by the daily run on or off, and return a line that says so."""
    with _open_outgoing(enrolment) as outgoing:
        readers = _READERS[_require_private_audience(outgoing)] if on else ""
        outgoing.outbox.set_automatic(on)
    if not on:
        return "Automatic sharing is off."
    return f"The daily run now sends your counts and proposals, with unfamiliar words replaced. {readers}"


def share_automatically(enrolment: Enrolment) -> str:
    """Send all that waits, if its author opted in. Return a line on what happened."""
    with _open_outgoing(enrolment) as outgoing:
        if not outgoing.outbox.automatic:
            return "Automatic sharing is off."
        _require_private_audience(outgoing)  # on every run, since a repository can be made public
        # What went missing under an earlier lessonloop may have been taken back, so its author is asked.
        inbox = outgoing.inbox
        lost = [one for one in outgoing.lost() if inbox.was_changed or inbox.holds(outgoing.as_sent(one).id)]
        again = f" The inbox had lost {len(lost):,} of them." if lost and inbox.was_changed else ""
        proposals = outgoing.proposals() + lost
        outgoing.send(proposals, outgoing.counts(proposals))
        _look_after_the_records(outgoing.remote)
    return f"Sent {count(len(proposals), 'proposal')} and the counts.{again}"


def _look_after_the_records(remote: Remote) -> None:
    """A CI job's clone is thrown away, so the laptops keep the copies of the team's refs."""
    with suppress(CouldNotRun):  # `doctor` tells of a ref that stays lost
        restore_records(remote)


@contextmanager
def _open_outgoing(enrolment: Enrolment) -> Iterator[_Outgoing]:
    snapshot = enrolment.repo.snapshot()
    with open_store(enrolment) as store:
        yield _Outgoing(enrolment, store, snapshot, Remote.of(enrolment.repo, snapshot.config.share))


def _audience_of(remote: Remote) -> Audience:
    if not remote.name:
        return "you"
    try:
        return "unknown" if len(remote.push_urls) > 1 else host_of(remote).audience()
    except CouldNotRun:
        return "unknown"


def _choose_proposals(outgoing: _Outgoing, proposals: list[Proposal], mode: Mode) -> list[Proposal]:
    """Show each proposal to its author, and return those to send."""
    kept = []
    for place, proposal in enumerate(proposals, 1):
        say(f"\n{place} of {len(proposals)}, seen in {count(len(proposal.sessions), 'session')}", bold=True)
        if outgoing.is_let_through(proposal) and mode != "dry-run":
            say(f"  You have let this text through already: {outgoing.as_sent(proposal).summary}")
            kept.append(proposal)
        elif decided := _decide(outgoing, proposal, mode):
            kept.append(decided)
    return kept


def _decide(outgoing: _Outgoing, proposal: Proposal, mode: Mode) -> Proposal | None:
    """Show one proposal, and return it, perhaps edited, if it is to be sent."""
    unfamiliar = outgoing.unfamiliar(proposal)
    _show_proposal(outgoing.as_sent(proposal), unfamiliar)
    if mode == "yes":
        outgoing.let_through(proposal)
    if mode != "ask":
        _show_words(unfamiliar.items(), keys=" " * len(unfamiliar))
        return proposal
    match _ask_about(list(unfamiliar.items())):
        case "keep":
            outgoing.let_through(proposal)
            return proposal
        case "edit":
            edited = _edit_proposal(proposal, outgoing.redactor)
            return _decide(outgoing, outgoing.edit(proposal, edited), mode)
        case "drop":
            outgoing.outbox.drop(proposal.id)
        case placeholder if placeholder in unfamiliar:
            outgoing.keep_word(unfamiliar[placeholder])
            say(f"\nFrom now on, {unfamiliar[placeholder]} is kept.", bold=True)
            return _decide(outgoing, proposal, mode)
    return None


def _ask_about(unfamiliar: list[tuple[str, str]]) -> str:
    """Return the author's choice for a proposal, or the placeholder of a word that they keep."""
    shown, rest = unfamiliar[: len(_WORD_KEYS)], unfamiliar[len(_WORD_KEYS) :]
    keys = _WORD_KEYS[: len(shown)]
    _show_words(shown, keys)
    if shown:
        say("  Press a word's number to send it as it is, now and in future.", dim=True)
    choice = _ask_author("keep", "edit", "drop", "later", *["more words"] * bool(rest), keys=keys)
    if choice == "more words":
        return _ask_about(rest + shown)
    return shown[keys.index(choice)][0] if choice in keys else choice


def _confirm(question: str, mode: Mode) -> None:
    if mode == "ask":
        say(question)
        if _ask_author("yes", "no") == "no":
            raise Refused("Nothing was sent.", "Run `lessonloop share` to be asked again.")


def _ask_author(*choices: str, keys: str = "") -> str:
    if choice := choose(*choices, keys=keys):
        return choice
    raise WrongUsage(
        "There was no answer, so nothing was sent.", "Use a terminal, or pass --yes to send all."
    )


def _show_proposal(proposal: Proposal, unfamiliar: Container[str]) -> None:
    fields = plain_fields(proposal)
    del fields["sessions"]
    if firings := proposal.firings:
        fields["firings"] = (
            f"it would have fired {count(firings.fired, 'time')} in {count(firings.calls, 'call')} of yours,"
            f" {firings.wrongly:,} of them outside the sessions that it came from"
        )
    for label, value in flattened(fields):
        say(f"  {label}: ", nl=False, dim=True)
        for part in re.split(r"(<\w+>)", str(value).replace("\n", _INDENT)):
            say(part, nl=False, fg="yellow" if part in unfamiliar else None)
        say()
    say("  sessions: ", nl=False, dim=True)
    say(f"{len(proposal.sessions):,}, each as a hash such as {proposal.sessions[0]}")


def _show_words(unfamiliar: Iterable[tuple[str, str]], keys: str) -> None:
    if keys:
        say("  Replaced, since they are neither ordinary words nor in this repository:", fg="yellow")
    for key, (placeholder, word) in zip(keys, unfamiliar, strict=True):
        say(f"  {f'[{key}]' if key.strip() else '   '} {placeholder} {word}")


def _show_counts(counts: Counts, *, in_full: bool) -> None:
    days = counts.days.values()
    totals = [
        count(sum(day.sessions for day in days), "session"),
        count(sum(day.corrections for day in days), "correction"),
        count(sum(day.failures for day in days), "failure"),
        f"${sum(day.dollars for day in days):.2f} of model spend",
    ]
    lessons = count(len({lesson for day in days for lesson in day.lessons}), "lesson")
    say(f"\nCounts for the team's report, by day ({count(len(days), 'day')})", bold=True)
    say(f"  {', '.join(totals)}; proposals made and shared;")
    say(f"  loads, repeats, recalls and blocks of {lessons} that the team already has;")
    say("  the same for each session, under its hash; and a hash that tells your clones from other people's.")
    if in_full:
        say(f"  person: {', '.join(counts.person)}")
        for when, day in counts.days.items():
            say(f"  {when}: {msgspec.json.encode(day).decode()}")
    else:
        say("  They hold no other text. `lessonloop share --dry-run` shows every number.", dim=True)


def _edit_proposal(proposal: Proposal, redactor: Redactor) -> Proposal:
    """Let the author edit a proposal, and redact the edit. One that cannot be used reopens as left."""
    text = yamlfile.encode(
        {name: value for name, value in plain_fields(proposal).items() if name not in _NOT_EDITABLE}
    )
    while True:
        try:
            text = click.edit(text, require_save=False, extension=".yaml") or ""
            edited = _parse_edit(text, proposal)
            if edited == proposal:
                return proposal
            progress("Redacting the edit...")
            return redacted(edited, redactor.for_proposal)
        except (Failure, click.ClickException) as problem:
            warn(str(problem))
        if choose("edit again", "undo the edit") != "edit again":
            return proposal


def _parse_edit(text: str, original: Proposal) -> Proposal:
    if not text.strip():
        raise BadFile("the proposal", "it is empty.", "To remove it, undo the edit and drop it.")
    fixed = yamlfile.encode(
        {name: value for name, value in plain_fields(original).items() if name in _NOT_EDITABLE}
    )
    return yamlfile.decode("the proposal", f"{text}\n{fixed}", Proposal)


def _require_private_audience(outgoing: _Outgoing) -> Audience:
    audience = _audience_of(outgoing.remote)
    remedy = "Share by hand, with `lessonloop share`."
    if audience == "public":
        raise Refused("Nothing is shared automatically to a public repository.", remedy)
    if audience == "unknown":
        cause = (
            "Nothing is shared automatically unless GitHub can be reached and says the repository is private."
        )
        raise Refused(cause, remedy)
    return audience
