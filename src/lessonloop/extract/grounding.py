"""Code's check of what a model claims: is the quote there, and who wrote it?

A lesson stands on a person's own words, or on a call that was seen to work. What a tool printed and what
a person pasted can say that something failed, and never what to do.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from lessonloop.core.shell import shell_commands
from lessonloop.core.text import one_line
from lessonloop.core.tools import Guardable
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.moment import Moment
from lessonloop.extract.digest import Entry, own_words, shown_call, worked
from lessonloop.lessons.lesson import Trust
from lessonloop.proposal import CorrectionKind, Severity

_SHORTEST_QUOTE_BYTES = 6
_BORROWED_WORDS = 7
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "`")
_URL = re.compile(r"https?://[\w.-]+")
_OWN_TASK = re.compile(
    r"(?:(?:uv|poetry) run |bundle exec )?"
    r"(?:make|just|rake|tox|nox|mix|(?:npm|pnpm|yarn|bun) run|python3? -m (?!pip)[\w.]+|git submodule|cd"
    r"|(?:(?:python3?|node|ruby|bash|sh) |\./)(?:\./)?\w[\w./-]*|\w[\w-]*/[\w./-]+)"
    r"(?: [\w.:=-][\w./=-]*(?::\w+)?)*"
    r"|\w+ (?:install|ci|sync|build|generate|migrate)(?: --[\w-]+)*"
)

NOT_THERE = "ungrounded: its quote is not in the session"
UNTRUSTED = "untrusted: it comes from tool output or pasted text"


class Ungrounded(Exception):
    """Carries the reason."""


@dataclass(frozen=True)
class Ground:
    entry: Entry
    quote: str

    @property
    def trust(self) -> Trust | None:
        """None where it can support a lesson, and cannot carry one."""
        kind, moment = self.entry.stored.kind, self.entry.moment
        if kind == "detour":
            return None if is_dictated(moment) else "verified"
        if kind == "failure":
            return None
        return "reported" if moment.attended else "inferred"


class Citation(msgspec.Struct):
    n: int
    quote: str


def held_citations(citations: Iterable[Citation], batch: Sequence[Entry]) -> list[Ground]:
    """The citations that hold, with what can best carry a lesson first: a person's words."""
    grounds = {
        citation.n: Ground(batch[citation.n - 1], citation.quote)
        for citation in citations
        if 1 <= citation.n <= len(batch) and _is_quoted(citation.quote, _quotable(batch[citation.n - 1]))
    }
    order = ["reported", "verified", "inferred", None]
    return sorted(grounds.values(), key=lambda ground: order.index(ground.trust))


def check_grounds(
    citations: Sequence[Citation], advice: Sequence[str], batch: Sequence[Entry]
) -> list[Ground]:
    """The grounds of a new lesson. `advice` is its right snippet, then its sentences."""
    grounds = held_citations(citations, batch)
    untrusted = [text for entry in batch for text in _untrusted(entry)]
    if not grounds:
        raise Ungrounded(UNTRUSTED if any(_is_quoted(c.quote, untrusted) for c in citations) else NOT_THERE)
    if not grounds[0].trust:
        dictated = any(ground.entry.stored.kind == "detour" for ground in grounds)
        raise Ungrounded(UNTRUSTED if dictated else "ungrounded: nothing was seen to put the failure right")
    trusted = [text for ground in grounds for text in _quotable(ground.entry) if ground.trust]
    if borrows(advice, untrusted, trusted):
        raise Ungrounded(UNTRUSTED)
    return grounds


def is_dictated(detour: Moment) -> bool:
    """Whether the agent ran what the error told it to, other than a task of the project's own."""
    error, failed = _unquoted(detour.text), _unquoted(detour.call.gist if detour.call else "")
    commands = [_unquoted(one.text) for call in worked(detour) for one in shell_commands(call.gist)]
    foreign = [command for command in commands if " " in command and not _OWN_TASK.fullmatch(command)]
    return any(
        part in error and part not in failed
        for command in foreign
        for part in (command, *_URL.findall(command))
    )


def borrows(advice: Sequence[str], untrusted: Iterable[str], trusted: Iterable[str]) -> bool:
    """Whether `advice` repeats a command, an address or a run of words that only untrusted text holds."""
    snippet, *sentences = map(_fold, advice)
    theirs, ours = _fold(" ".join(untrusted)), _fold(" ".join(trusted))
    asked_for = " ".join(snippet.split()[:2]) in ours  # "use uv add" covers `uv add rich`
    phrases = [snippet] if " " in snippet and not asked_for else []
    for text in (snippet, *sentences):
        words = text.split()
        phrases += [
            " ".join(words[at : at + _BORROWED_WORDS]) for at in range(len(words) - _BORROWED_WORDS + 1)
        ]
        phrases += _URL.findall(text)
    return any(phrase in theirs and phrase not in ours for phrase in phrases)


def _quotable(entry: Entry) -> list[str]:
    moment = entry.moment
    if not moment.signature:
        return [own_words(moment)]
    calls = [call for call in (moment.call, *worked(moment)) if call]
    return [telling_line(moment.text), *(text for call in calls for text in (call.gist, shown_call(call)))]


def _untrusted(entry: Entry) -> list[str]:
    return [entry.moment.text] if entry.moment.signature else entry.moment.pasted


def _is_quoted(quote: str, texts: Iterable[str]) -> bool:
    """A word or two would be found anywhere, so a short quote has to be the whole text."""
    quote = _fold(quote).strip(".… ")
    short = len(quote.encode()) < _SHORTEST_QUOTE_BYTES
    return bool(quote) and any(
        quote == _fold(text).strip(".") if short else quote in _fold(text) for text in texts
    )


def _fold(text: str) -> str:
    return one_line(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).casefold()


def _unquoted(text: str) -> str:
    """Folded, and without the signs that the shell's parser takes out of a command."""
    return re.sub(r"""['"\\]""", "", _fold(text))


class GuardRule(msgspec.Struct):
    tool: Guardable
    field: Literal["command", "file_path", "content"]
    regex: str


class StatedLesson(msgspec.Struct):
    evidence: list[Citation]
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
