"""Code's check of what a model claims: is the quote there, and who wrote it?

A lesson stands on a person's own words, on a call that was seen to work, or on what the agent found out.
What a tool printed and what a person pasted can say that something failed, and never what to do.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from lessonloop.core.shell import shell_commands
from lessonloop.core.terminal import printable
from lessonloop.core.text import one_line
from lessonloop.core.tools import BASH, Guardable
from lessonloop.evidence.failures import diagnostics
from lessonloop.evidence.jobs import jobs_of
from lessonloop.evidence.moment import Ending, Moment, Sighting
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
_BORROWED_WORDS = 7
"""So many words in a row count as copied."""
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "`")
_URL = re.compile(r"https?://[\w.-]+")
_OWN_TASK = re.compile(
    r"(?:(?:uv|poetry) run |bundle exec )?"
    r"(?:make|just|rake|tox|nox|mix|(?:npm|pnpm|yarn|bun|mise) run|(?:pnpm|yarn) \w+:[\w:-]+|cd"
    r"|python3? -m (?!pip)[\w.]+|git (?:submodule|add(?! -))"
    r"|(?:(?:python3?|node|ruby|bash|sh) |\./)(?:\./)?\w[\w./-]*|\w[\w-]*/[\w./-]+)"
    r"(?: [\w.:=-][\w./=-]*(?::\w+)?)*"
    r"|\w+ (?:install|ci|sync|build|generate|migrate)(?: --[\w-]+)*"
    r"|git (?:checkout|switch|pull|fetch|merge|rebase)(?: -b| --rebase| \w[\w/-]*)*"
)
"""A command that runs the project's own task or script, installs its dependencies, or changes branch."""

_COMMAND = re.compile(r"\w+=[^\s(){}]+(?: .*)?|(?!return )[a-z][\w./-]* (?:[^(){}]+|.*[$<]\(.*)")
"""What may be a command or a setting, and not a line of code."""
_SHELL_MARK = re.compile(r" -\w| --|[/=|$]| (?:install|add|get|run|exec|i) ")
_CODE_SPAN = re.compile(r"`([^`]+)`")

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
        if not moment.signature:
            return (
                "reported" if moment.kind == "human" and moment.attended and not self.of_agent else "inferred"
            )
        if is_dictated(moment):
            return None
        if moment.kind == "detour":
            return "verified"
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
    ours = _normalised(" ".join(text for ground in sure for text in _quotable(ground.entry)))
    copied = _unasked([stated.right], ours) + _passages(stated)
    if _held_by(" ".join(untrusted), copied, ours):
        raise Ungrounded(_UNTRUSTED)
    _check_not_read_out(extraction, stated, grounds, ours)
    return grounds


def is_dictated(failure: Moment) -> bool:
    """Whether the agent ran what the error told it to, other than a task of the project's own."""
    error, failed = _unquoted(failure.text), _unquoted(failure.call.gist if failure.call else "")
    ran = calls_that_worked(failure) or [
        one for one in (failure.ending or Ending()).changes if one.tool == BASH
    ]
    commands = [_unquoted(text) for call in ran for text in _spellings(call.gist)]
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


def _ground(entry: Entry, quote: str) -> Ground | None:
    if _is_quoted(quote, _quotable(entry)):
        return Ground(entry, quote)
    moment, ending = entry.moment, entry.moment.ending or Ending()
    passed = [shown_call(ending.passed)] if ending.passed else []
    if not _is_quoted(quote, [*agent_found(moment), *changes_after(moment), *passed]):
        return None
    # Where the person only set the task, what was lost is the agent's search, and not their turn.
    if moment.kind == "human":
        entry = Entry(entry.stored, entry.alike, [Sighting(moment.session, moment.time, ending.search)])
    return Ground(entry, quote, of_agent=True)


def _check_not_read_out(
    extraction: Extraction, stated: StatedLesson, grounds: Sequence[Ground], ours: str
) -> None:
    """Raise `Ungrounded` if the agent only passed on what a page, a file or a tool told it in the session.

    What the repository itself says is the team's own text.
    """
    phrases = _foreign_commands(stated, ours) + _passages(stated)
    if grounds[0].of_agent and len(grounds[0].quote.split()) >= _BORROWED_WORDS:
        phrases.append(_normalised(grounds[0].quote))
    by_file = {one.entry.moment.file: one.entry.moment for one in grounds}
    printed = {file: extraction.history.printed_around(moment) for file, moment in by_file.items()}
    if grounds[0].of_agent and printed[grounds[0].entry.moment.file] is None:
        raise Ungrounded("ungrounded: its session is gone, so what the agent said cannot be checked")
    theirs = [text for text in printed.values() if text]
    for moment in (one.entry.moment for one in grounds):
        if moment.kind == "review":  # as printed, it is escaped
            theirs.append(moment.text)
        elif moment.kind == "memory" and not printed[moment.file]:  # nothing shows where an address came from
            theirs += _URL.findall(moment.text)
    for phrase in _held_by("\n".join(theirs), phrases, ours):
        search = ("grep", "--ignore-case", "--fixed-strings", "--files-with-matches", "-e", printable(phrase))
        if not extraction.repo.git.maybe(*search):
            raise Ungrounded(_UNTRUSTED)


def _foreign_commands(stated: StatedLesson, ours: str) -> list[str]:
    """Return the commands in a lesson's advice, other than checks and the project's own tasks.

    A sentence also quotes errors in backticks, so there it takes more to count as a command.
    """
    quoted = filter(_SHELL_MARK.search, _CODE_SPAN.findall(f"{stated.summary} {stated.should_have}"))
    lines = filter(_COMMAND.fullmatch, _unasked([*stated.right.splitlines(), *quoted], ours))
    return [line for line in lines if not all(_is_usual(one.text) for one in shell_commands(line))]


def _is_usual(command: str) -> bool:
    is_check = "=" not in command and any(job.is_check and not job.launcher for job in jobs_of(command))
    return is_check or bool(_OWN_TASK.fullmatch(command))


def _unasked(snippets: Iterable[str], ours: str) -> list[str]:
    """Return the snippets, but for single names, that nobody asked for: "use uv add" covers `uv add rich`."""
    longer = (one for one in map(_normalised, snippets) if " " in one or "=" in one)
    return [one for one in longer if " ".join(one.split()[:2]) not in ours]


def _passages(stated: StatedLesson) -> list[str]:
    """Return the addresses in a lesson's advice, and each run of its words long enough to count as copied.

    Its snippet has no such runs: an example of code is meant to look like the code that tools print.
    """
    found = _URL.findall(_normalised(f"{stated.right} {stated.summary} {stated.should_have}"))
    for words in (_normalised(text).split() for text in (stated.summary, stated.should_have)):
        found += [
            " ".join(words[at : at + _BORROWED_WORDS]) for at in range(len(words) - _BORROWED_WORDS + 1)
        ]
    return found


def _held_by(untrusted: str, phrases: Iterable[str], ours: str) -> list[str]:
    """Return those of the normalised `phrases` that only the `untrusted` text holds."""
    theirs = _normalised(untrusted)
    return [phrase for phrase in phrases if phrase in theirs and phrase not in ours]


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
