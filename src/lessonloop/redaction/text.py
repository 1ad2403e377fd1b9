"""What every detector needs to search a text: spans, their context, patterns, and undoing escapes."""

import html
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args
from urllib.parse import unquote

from ahocorasick_rs import AhoCorasick

Kind = Literal[
    "card",
    "iban",
    "id",
    "secret",
    "email",
    "name",
    "user",
    "phone",
    "ip",
    "host",
    "address",
    "person",
    "org",
    "word",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""Where two kinds claim the same text, the earlier one names it. A `word` is merely unfamiliar."""
_PARAGRAPH_END = re.compile(r"\n(?<!:\n)\n")  # After a colon, the next paragraph is what was announced.


class Span(NamedTuple):
    """A stretch of text to hide, and what kind of private thing it is."""

    start: int
    end: int
    kind: Kind


Detector = Callable[[str], Iterable[Span]]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with overlapping ones joined under the kind of the first, or longest."""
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


# Patterns


def either(lines: str) -> str:
    """A group that matches any of the lines. Unlike in a verbose pattern, a space inside a line counts."""
    return "(?:" + "|".join(line.strip() for line in lines.strip().splitlines()) + ")"


def any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


# Fixed strings

_SURROGATE = re.compile("[\ud800-\udfff]")


class StringFinder:
    """Finds any number of fixed strings in one pass."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._strings = [string for string in strings if string]
        self._automaton = AhoCorasick([encodable(string) for string in self._strings])

    def occurrences(self, text: str) -> Iterator[tuple[str, int]]:
        """Each string that is there, with its position, overlapping ones included."""
        for index, start, _ in self._automaton.find_matches_as_indexes(encodable(text), overlapping=True):
            yield self._strings[index], start


def encodable(text: str) -> str:
    """The text without lone surrogates, which JSON escapes and undecodable bytes leave behind."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def ascii_lower(text: str) -> str:
    """Lower case in which, unlike with `str.lower`, each character keeps its position."""
    return text.encode("ascii", errors="replace").lower().decode()


# Escapes, percent-encoding and terminal colours

# A Windows path is matched only to be left alone: the `\n` of `C:\Users\name` is no line end.
_ESCAPED = re.compile(
    r"""(?=[\\\x1b^\r&\u200b-\u200d\u2060\ufeff\xad])(?:
        (?P<path>(?:(?<=\b[A-Za-z]:)|(?=\\{1,4}Users\\))(?P<slash>\\{1,4}+)
            (?:(?:[^\\\n"'<>|:]{1,80}+|<[A-Z]+_\d+>)(?P=slash)(?!\\)){0,40}[^\\\s"'<>|:]{1,80}+)
      | (?:\x1b|\\{1,2}(?:u001[bB]|x1[bB]|033|e)|\^\[)\[[0-9;?]{0,40}[A-Za-z]
      | [\u200b-\u200d\u2060\ufeff\xad] | \r(?=\n) | \\{1,4}r(?=\\{1,4}n)
      | \\{1,4}u(?P<code>[0-9a-fA-F]{4})
      | \\{1,7}(?P<letter>[nrt"'/])
      | (?P<entity>&(?:quot|apos|amp|lt|gt|\#\d{2,5}|\#x[0-9a-fA-F]{2,4});))""",
    re.X,
)
_CONTROLS = {"n": "\n", "r": "\n", "t": "\t"}
_ACCENTED = re.compile(r"(?s:.)[\u0300-\u036f]{1,4}")
_PERCENT = re.compile(
    r"%(?:25)?(?:[2-7][0-9A-F]|0[9AD]|[CD][0-9A-F]%[89AB][0-9A-F]|E[0-9A-F](?:%[89AB][0-9A-F]){2})", re.I
)
_PERCENT_OR_OTHER_LINES = re.compile(rf"{_PERCENT.pattern}|(?:^(?!\Z)[^%\n]*+(?:\n|\Z))++", re.I | re.M)


_LEFT_OUT = "\n|||\n\n"  # No finding reaches across this, so none takes in the lines that it stands for.


@dataclass(frozen=True)
class View:
    """A decoded copy of a text, which can map a span back to the original."""

    text: str
    starts: Sequence[int]
    """Where each character begins in the original."""
    ends: Sequence[int]

    @classmethod
    def of(cls, text: str) -> "View":
        return cls(text, range(len(text)), range(1, len(text) + 1))

    def in_original(self, span: Span) -> Span:
        start = span.start
        if start and (escape := _PERCENT.match(self.text, start - 1, span.end - 1)):
            start = escape.end()  # The `0A` of `%0A` is no part of the token after it.
        return Span(self.starts[start], self.ends[span.end - 1], span.kind)

    def rewritten(self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> "View":
        pieces, starts, ends, done = [], array("I"), array("I"), 0
        for found in pattern.finditer(self.text):
            if (new := replacement(found)) != found[0]:
                start, end = found.span()
                pieces += [self.text[done:start], new]
                starts.extend([*self.starts[done:start], *[self.starts[start]] * len(new)])
                ends.extend([*self.ends[done:start], *[self.ends[end - 1]] * len(new)])
                done = end
        if not pieces:
            return self
        starts.extend(self.starts[done:])
        ends.extend(self.ends[done:])
        return View("".join([*pieces, self.text[done:]]), starts, ends)


def views(text: str) -> list[View]:
    """The text with its escapes undone and, if it has percent-encoding, those lines decoded as well.

    Both are searched, since decoding `%20` would split a password.
    """
    plain = View.of(text).rewritten(_ESCAPED, _unescaped)
    if not plain.text.isascii():
        plain = plain.rewritten(_ACCENTED, lambda found: unicodedata.normalize("NFC", found[0]))
    if not _PERCENT.search(plain.text):
        return [plain]
    return [plain, plain.rewritten(_PERCENT_OR_OTHER_LINES, _unquoted)]


def _unescaped(found: re.Match[str]) -> str:
    if found["code"]:
        return chr(int(found["code"], 16))
    if found["letter"]:
        return _CONTROLS.get(found["letter"], found["letter"])
    return found["path"] or html.unescape(found["entity"] or "")


def _unquoted(found: re.Match[str]) -> str:
    return unquote(unquote(found[0])) if found[0].startswith("%") else _LEFT_OUT
