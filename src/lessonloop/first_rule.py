"""The rule that a proposal stands for before anything is drafted. Its author's laptop tries this one."""

import re

from lessonloop.evidence.diagnosis import telling_line, without_position
from lessonloop.lessons.lesson import Guard, KnownCase
from lessonloop.proposal import Proposal
from lessonloop.redaction.placeholders import PLACEHOLDER

_VARIES = re.compile(
    rf"(?P<folder>(?<![^\s'\"`(=])(?:[A-Za-z]:|~)?[/\\][^\s'\"`]*[/\\])|(?P<word>{PLACEHOLDER.pattern}"
    r"|\b(?=[a-f]*\d)[0-9a-f]{7,}\b)|(?P<number>(?<![\w.])\d+(?:\.\d+)*)|(?P<space>\s+)|(?P<sign>[^\w'\":,/=@<>!-])"
)
"""The parts of an error line that differ from run to run, or that need escaping."""

_STANDS_FOR = {"folder": r"\S*", "word": r"\S+", "number": r"[\d.]+"}


def first_rule(proposal: Proposal) -> Guard | KnownCase | None:
    if proposal.guard:
        return Guard(proposal.guard.tool, proposal.guard.match) if proposal.guard.match else None
    trigger = proposal.trigger if proposal.destination == "known-case" else None
    if trigger and (error := pattern_of(telling_line(trigger.error))):
        return KnownCase(error, re.escape(trigger.tool))
    return None


def pattern_of(line: str) -> str:
    """Return a regex for this line on another laptop and day: places, ids and numbers may differ."""
    line = without_position(line)
    whole_words = line if len(line) <= 160 else line[:160].rpartition(" ")[0]
    pattern = _VARIES.sub(_replacement, whole_words.strip())
    return re.sub(r"(?:\\S[*+]){2,}", r"\\S+", pattern).removeprefix(r"\S*").removeprefix(r"\S+")


def _replacement(found: re.Match[str]) -> str:
    if found["space"]:
        return " " if found[0] == " " else r"\s+"
    if found["sign"]:
        return re.escape(found[0])
    return next(stands for kind, stands in _STANDS_FOR.items() if found[kind])
