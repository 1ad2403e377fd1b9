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
from lessonloop.extract.digest import Entry, calls_that_worked, own_words, shown_call
from lessonloop.lessons.lesson import Trust
from lessonloop.proposal import CorrectionKind, Severity

_SHORTEST_QUOTE_BYTES = 6
_BORROWED_WORDS = 7
"""So many words in a row count as copied."""
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "`")
_URL = re.compile(r"https?://[\w.-]+")
_OWN_TASK = re.compile(
    r"(?:(?:uv|poetry) run |bundle exec )?"
    r"(?:make|just|rake|tox|nox|mix|(?:npm|pnpm|yarn|bun) run|python3? -m (?!pip)[\w.]+|git submodule|cd"
    r"|(?:(?:python3?|node|ruby|bash|sh) |\./)(?:\./)?\w[\w./-]*|\w[\w-]*/[\w./-]+)"
    r"(?: [\w.:=-][\w./=-]*(?::\w+)?)*"
    r"|\w+ (?:install|ci|sync|build|generate|migrate)(?: --[\w-]+)*"
)
"""A command that runs one of the project's own tasks or scripts, or installs its dependencies."""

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

    @property
    def trust(self) -> Trust | None:
        """How far a lesson resting on this can be trusted; None if it may support one, but not alone."""
        kind, moment = self.entry.stored.kind, self.entry.moment
        if kind == "detour":
            return None if is_dictated(moment) else "verified"
        if kind == "failure":
            return None
        return "reported" if moment.attended else "inferred"


def held_citations(citations: Iterable[Citation], batch: Sequence[Entry]) -> list[Ground]:
    """Return the citations whose quote is really there, most trusted first: a person's words."""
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
    """Return the grounds of a new lesson, or raise `Ungrounded`.

    `advice` is its right snippet, then its sentences.
    """
    grounds = held_citations(citations, batch)
    untrusted = [text for entry in batch for text in _untrusted(entry)]
    if not grounds:
        raise Ungrounded(_UNTRUSTED if any(_is_quoted(c.quote, untrusted) for c in citations) else _NOT_THERE)
    if not grounds[0].trust:
        dictated = any(ground.entry.stored.kind == "detour" for ground in grounds)
        raise Ungrounded(_UNTRUSTED if dictated else "ungrounded: nothing was seen to put the failure right")
    trusted = [text for ground in grounds for text in _quotable(ground.entry) if ground.trust]
    if _borrows(advice, untrusted, trusted):
        raise Ungrounded(_UNTRUSTED)
    return grounds


def is_dictated(detour: Moment) -> bool:
    """Whether the agent ran what the error told it to, other than a task of the project's own."""
    error, failed = _unquoted(detour.text), _unquoted(detour.call.gist if detour.call else "")
    commands = [_unquoted(text) for call in calls_that_worked(detour) for text in _spellings(call.gist)]
    foreign = [command for command in commands if " " in command and not _OWN_TASK.fullmatch(command)]
    return any(
        part in error and part not in failed
        for command in foreign
        for part in (command, *_URL.findall(command))
    )


def _spellings(line: str) -> list[str]:
    """Return the commands of a shell line as parsed, and as typed.

    An error holds them as typed, with the redirections, here-documents and substitutions that parsing drops.
    """
    return [*(one.text for one in shell_commands(line)), *re.split("&&|;", line)]


def _borrows(advice: Sequence[str], untrusted: Iterable[str], trusted: Iterable[str]) -> bool:
    """Whether `advice` repeats a command, an address or a run of words that only untrusted text holds."""
    snippet, *sentences = map(_normalised, advice)
    theirs, ours = _normalised(" ".join(untrusted)), _normalised(" ".join(trusted))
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
    """Return the texts of an entry that a citation may quote."""
    moment = entry.moment
    if not moment.signature:
        return [own_words(moment)]
    calls = [call for call in (moment.call, *calls_that_worked(moment)) if call]
    return [telling_line(moment.text), *(text for call in calls for text in (call.gist, shown_call(call)))]


def _untrusted(entry: Entry) -> list[str]:
    """Return the texts of an entry that a tool printed or a person pasted."""
    return [entry.moment.text] if entry.moment.signature else entry.moment.pasted


def _is_quoted(quote: str, texts: Iterable[str]) -> bool:
    """Whether one of `texts` holds `quote`. A short quote, found anywhere, has to be the whole text."""
    quote = _normalised(quote).strip(".… ")
    short = len(quote.encode()) < _SHORTEST_QUOTE_BYTES
    return bool(quote) and any(
        quote == _normalised(text).strip(".") if short else quote in _normalised(text) for text in texts
    )


def _normalised(text: str) -> str:
    """Return `text` on one line, in lower case and plain punctuation, for comparing."""
    return one_line(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).casefold()


def _unquoted(text: str) -> str:
    """Return `text` normalised, and without the quotes and backslashes that a shell's parser removes."""
    return re.sub(r"""['"\\]""", "", _normalised(text))
