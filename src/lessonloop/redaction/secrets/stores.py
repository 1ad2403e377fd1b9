"""Collections in which every value is a secret, whatever its name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lessonloop.redaction.patterns import any_case
from lessonloop.redaction.secrets.values import fills_a_slot, is_code_or_prose
from lessonloop.redaction.spans import Span, captured

_COOKIE_LINE = re.compile(r"""(?:[Cc]ookies?|COOKIES?|curl .{0,200}? -b)["']?[:= ].{1,4000}""")
_COOKIE = any_case(r"""(?<![\w.-])(?!(?:path|domain|expires|max-age)=)[\w.-]{1,60}+=([^\s;,"']{8,}+)""")
_DATA = re.compile(r"^( {0,20})(?:data|stringData):\n((?:\1 +[\w.-]+: .*\n?){1,200})", re.MULTILINE)
_ENTRY = re.compile(r""": ["']?([^\s"']++)["']?$""", re.MULTILINE)
_PASSWORD_COLUMN = any_case(r""" *"?(?:\w{1,20}_)?(?:pass(?:word|wd)|api_?key)"? *""")
_TABLE_HEAD = any_case(r"""(?:pass(?:word|wd)|api_?key)"? {0,60}(?:[,;|\t]|$)""")
_LINE = re.compile(r"^.*", re.MULTILINE)
# No spaces after a comma and none at the end, or it is a list of arguments.
_TITLES = re.compile(r"""[\w"]++(?:[,;][\w"]++)++|[\w ]*+(?:[|\t][\w ]*+)++""")
_RULER = re.compile(r"[-+|: ]+")
_DOCUMENT_END = re.compile(r"---|\n\n")


class _Head(NamedTuple):
    separator: str
    separators: int
    column: int


def cookies(text: str) -> Iterator[Span]:
    for line in _COOKIE_LINE.finditer(text):
        for found in _COOKIE.finditer(text, *line.span()):
            if re.search(r"\d", found[1]) and fills_a_slot(found[1]):
                yield captured(found, "secret")


def password_columns(text: str) -> Iterator[Span]:
    """In CSV, Markdown, or what a database client prints."""
    if not _TABLE_HEAD.search(text):
        return
    head: _Head | None = None
    for line in _LINE.finditer(text):
        if head and line[0].count(head.separator) == head.separators:
            yield from _secret_cell(line, head)
        elif not (head and _RULER.fullmatch(line[0])):
            head = _head_of(line[0])


def _head_of(line: str) -> _Head | None:
    if not _TITLES.fullmatch(line):
        return None
    separator = max(",;|\t", key=line.count)
    titles = line.split(separator)
    column = next((n for n, title in enumerate(titles) if _PASSWORD_COLUMN.fullmatch(title)), None)
    return None if column is None else _Head(separator, len(titles) - 1, column)


def _secret_cell(line: re.Match[str], head: _Head) -> Iterator[Span]:
    cells = line[0].split(head.separator)
    value = cells[head.column].strip(' "`')
    if " " not in value and fills_a_slot(value) and not is_code_or_prose(value, ""):
        start = line.start() + sum(len(cell) + 1 for cell in cells[: head.column])
        start += cells[head.column].index(value)
        yield Span(start, start + len(value), "secret")


def kubernetes_secrets(text: str) -> Iterator[Span]:
    for block in _DATA.finditer(text) if "kind: Secret" in text else ():
        above = _DOCUMENT_END.split(text[max(0, block.start() - 400) : block.start()])[-1]
        below = _DOCUMENT_END.split(text[block.end() - 1 : block.end() + 100])[0]
        if "kind: Secret" in above + below:
            entries = _ENTRY.finditer(text, *block.span(2))
            yield from (captured(entry, "secret") for entry in entries if fills_a_slot(entry[1]))
