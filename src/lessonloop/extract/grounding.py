"""Code's check of what a model claims: is the quote there, and who wrote it?

A lesson stands on a person's own words, on a call that was seen to work, or on what the agent found out.
What a tool printed and what a person pasted can say that something failed, and never what to do.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from lessonloop.core.tools import Guardable
from lessonloop.evidence.detours import is_bad_remedy
from lessonloop.evidence.failures import diagnostics
from lessonloop.evidence.moment import Ending, Sighting
from lessonloop.evidence.review_comments import quote_marks
from lessonloop.extract.dictation import Advice, addresses_in, is_dictated, normalised
from lessonloop.extract.digest import (
    Entry,
    agent_found,
    calls_that_worked,
    changes_after,
    own_words,
    shown_call,
)
from lessonloop.extract.extraction import Extraction
from lessonloop.lessons.lesson import Trust
from lessonloop.proposal import CorrectionKind, Origin, Severity

_SHORTEST_QUOTE_BYTES = 6


_NOT_THERE = "ungrounded: its quote is not in the session"
_UNTRUSTED = "untrusted: it comes from tool output or pasted text"


# Parts of the model's answer. These classes' names, and any docstrings, are sent to it as the schema.
class Citation(msgspec.Struct):
    n: int
    quote: str


class GuardRule(msgspec.Struct):
    tool: Guardable
    field: Literal["command", "file_path", "content"]
    regex: str


class StatedLesson(msgspec.Struct):
    evidence: list[Citation]
    widens: str
    what_happened: str
    why: str
    misread_signal: str
    should_have: str
    summary: str
    pattern: str
    correction_kind: CorrectionKind
    severity: Severity
    destination_reason: str
    destination: Literal["standard", "skill", "known-case", "guard"]
    guard: GuardRule | None
    scope: str
    expires: str
    task: str
    paths: list[str]
    wrong: str
    right: str


class Ungrounded(Exception):
    """Raised for a stated lesson that its evidence does not bear out. The message is the reason."""


@dataclass(frozen=True)
class Ground:
    """A citation that holds: an entry of the digest, and a quote that is really in it."""

    entry: Entry
    quote: str
    of_agent: bool = False
    """Whether it quotes what the agent said or did after the entry's moment."""

    @property
    def trust(self) -> Trust | None:
        """How far a lesson resting on this can be trusted; None if it may support one, but not alone."""
        moment = self.entry.moment
        if moment.thread:
            return "inferred" if moment.thread.by_bot else "reported"
        if not moment.signature:
            return (
                "reported" if moment.kind == "human" and moment.attended and not self.of_agent else "inferred"
            )
        if is_dictated(moment):
            return None
        if moment.kind == "detour":
            return None if is_bad_remedy(moment) else "verified"
        return "inferred" if self.of_agent or (moment.ending and moment.ending.passed) else None

    @property
    def origin(self) -> Origin:
        match self.entry.stored.kind:
            case "human":
                return "discovery" if self.of_agent else "correction"
            case "routine":
                return "failure"
            case kind:
                return kind


def held_citations(citations: Iterable[Citation], batch: Sequence[Entry]) -> list[Ground]:
    """Return the citations whose quote is really there, most trusted first: a person's words."""
    cited = (_ground(batch[one.n - 1], one.quote) for one in citations if 1 <= one.n <= len(batch))
    order = ["reported", "verified", "inferred", None]
    return sorted(filter(None, cited), key=lambda ground: order.index(ground.trust))


def check_grounds(extraction: Extraction, stated: StatedLesson, batch: Sequence[Entry]) -> list[Ground]:
    """Return the grounds of a new lesson, or raise `Ungrounded`."""
    grounds = held_citations(stated.evidence, batch)
    untrusted = [text for entry in batch for text in _untrusted(entry)]
    if not grounds:
        is_theirs = any(_is_quoted(one.quote, untrusted) for one in stated.evidence)
        raise Ungrounded(_UNTRUSTED if is_theirs else _NOT_THERE)
    if not grounds[0].trust:
        dictated = any(is_dictated(ground.entry.moment) for ground in grounds)
        raise Ungrounded(_UNTRUSTED if dictated else "ungrounded: nothing was seen to put the failure right")
    sure = (one for one in grounds if one.trust in ("reported", "verified") or one.origin == "note")
    vouched = " ".join(text for ground in sure for text in _quotable(ground.entry))
    # A bot's suggestion repeats the team's own code, which may since have changed.
    threads = filter(None, (one.entry.moment.thread for one in grounds))
    vouched += "".join(f" {one.code} {one.change}" for one in threads)
    advice = Advice(stated.right, (stated.summary, stated.should_have), vouched)
    agent_quote = grounds[0].quote if grounds[0].of_agent else ""
    if advice.copies(" ".join(untrusted)) or advice.was_read_out(
        _printed(extraction, grounds), agent_quote, extraction.repo.git
    ):
        raise Ungrounded(_UNTRUSTED)
    return grounds


def _ground(entry: Entry, quote: str) -> Ground | None:
    if _is_quoted(quote, _quotable(entry)):
        if entry.moment.kind == "review" and not entry.moment.thread:  # the weekly job may read it too
            marks = quote_marks(quote, entry.moment.text)
            seen = msgspec.structs.replace(entry.moment.sighting, comments=marks)
            entry = Entry(entry.stored, entry.alike, [seen])
        return Ground(entry, quote)
    moment, ending = entry.moment, entry.moment.ending or Ending()
    passed = [shown_call(ending.passed)] if ending.passed else []
    if not _is_quoted(quote, [*agent_found(moment), *changes_after(moment), *passed]):
        return None
    # Where the person only set the task, what was lost is the agent's search, and not their turn.
    if moment.kind == "human":
        entry = Entry(entry.stored, entry.alike, [Sighting(moment.session, moment.time, ending.search)])
    return Ground(entry, quote, of_agent=True)


def _printed(extraction: Extraction, grounds: Sequence[Ground]) -> str:
    """Return all that tools printed in the sessions of `grounds`."""
    by_file = {one.entry.moment.file: one.entry.moment for one in grounds}
    printed = {file: extraction.history.printed_around(moment) for file, moment in by_file.items()}
    if grounds[0].of_agent and printed[grounds[0].entry.moment.file] is None:
        raise Ungrounded("ungrounded: its session is gone, so what the agent said cannot be checked")
    texts = [text for text in printed.values() if text]
    for moment in (one.entry.moment for one in grounds):
        if moment.kind == "review":  # as printed, it is escaped
            texts.append(moment.text)
            texts += moment.thread.replies if moment.thread else []
        elif moment.kind == "memory" and not printed[moment.file]:  # nothing shows where an address came from
            texts += addresses_in(moment.text)
    return "\n".join(texts)


def _quotable(entry: Entry) -> list[str]:
    """Return the texts of an entry that a citation may quote."""
    moment = entry.moment
    if not moment.signature:
        return [] if moment.kind == "discovery" else [own_words(moment)]
    calls = [call for call in (moment.call, *calls_that_worked(moment)) if call]
    return [*diagnostics(moment.text), *(text for call in calls for text in (call.gist, shown_call(call)))]


def _untrusted(entry: Entry) -> list[str]:
    """Return the texts of an entry that a tool printed or a person pasted."""
    return [entry.moment.text] if entry.moment.signature else entry.moment.pasted


def _is_quoted(quote: str, texts: Iterable[str]) -> bool:
    """Whether one of `texts` holds `quote`. A short quote, found anywhere, has to be the whole text."""
    quote = normalised(quote).strip(".… ")
    short = len(quote.encode()) < _SHORTEST_QUOTE_BYTES
    return bool(quote) and any(
        quote == normalised(text).strip(".") if short else quote in normalised(text) for text in texts
    )
