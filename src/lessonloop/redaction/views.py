"""A text as it reads once escapes, percent-encoding and terminal colours are undone."""

import html
import re
import unicodedata
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from lessonloop.redaction.spans import Span

# A Windows path is matched only to be left alone: the `\n` of `C:\Users\name` is no line end.
_ESCAPED = re.compile(
    r"""(?=[\\\x1b^\r&\u200b-\u200d\u2060\ufeff\xad])(?:
        (?P<path>(?:(?<=\b[A-Za-z]:)|(?=\\{1,4}Users\\))(?P<slash>\\{1,4}+)
            (?:[^\\\n"'<>|:]{1,80}+(?P=slash)(?!\\)){0,40}[^\\\s"'<>|:]{1,80}+)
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
    """Lines with percent-encoding are read both ways, since decoding `%20` would split a password."""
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
