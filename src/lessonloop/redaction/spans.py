"""What every detector returns, and the ways to look around it."""

import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, get_args

Kind = Literal["secret", "email", "name", "user", "card", "iban", "phone", "ip", "person", "org"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_PARAGRAPH_END = re.compile(r"\n(?<!:\n)\n")  # After a colon, the next paragraph is what was announced.


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


Detector = Callable[[str], Iterable[Span]]


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with overlapping spans as one. That has the kind of the first, or longest."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, KINDS.index(span.kind))):
        if result and span.start < result[-1].end:
            result[-1] = result[-1]._replace(end=max(span.end, result[-1].end))
        else:
            result.append(span)
    return result


def captured(found: re.Match[str], kind: Kind) -> Span:
    """The span of the last group that took part in the match."""
    return Span(*found.span(found.lastindex or 0), kind)


def before(text: str, position: int, reach: int = 60) -> str:
    """The end of the line up to `position`."""
    return text[max(0, position - reach) : position].rpartition("\n")[2]


def after(text: str, position: int, reach: int = 60) -> str:
    """The start of the line from `position`."""
    return text[position : position + reach].partition("\n")[0]


def surroundings(text: str, position: int, reach: int = 160) -> tuple[int, int]:
    """The stretch around `position`, within its paragraph."""
    start, end = max(0, position - reach), position + reach
    above = [found.start() for found in _PARAGRAPH_END.finditer(text, start, position)]
    below = _PARAGRAPH_END.search(text, position, end)
    return above[-1] if above else start, below.start() if below else end


def starts_sentence(text: str, position: int) -> bool:
    lead = before(text, position, 12).rstrip(" \t\"'`*_([“‘")
    return not lead or lead[-1] in ".!?:#>|-/)]"
