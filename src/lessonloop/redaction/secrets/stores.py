"""Collections in which every value is a secret, whatever its name."""

import re
from collections.abc import Iterator

from lessonloop.redaction.patterns import any_case
from lessonloop.redaction.secrets.values import fills_a_slot
from lessonloop.redaction.spans import Span, captured

_COOKIE_LINE = re.compile(r"""(?:[Cc]ookies?|COOKIES?|curl .{0,200}? -b)["']?[:= ].{1,4000}""")
_COOKIE = any_case(r"""(?<![\w.-])(?!(?:path|domain|expires|max-age)=)[\w.-]{1,60}+=([^\s;,"']{8,}+)""")
_DATA = re.compile(r"^( {0,20})(?:data|stringData):\n((?:\1 +[\w.-]+: .*\n?){1,200})", re.MULTILINE)
_ENTRY = re.compile(r""": ["']?([^\s"']++)["']?$""", re.MULTILINE)
_DOCUMENT_END = re.compile(r"---|\n\n")


def cookies(text: str) -> Iterator[Span]:
    for line in _COOKIE_LINE.finditer(text):
        for found in _COOKIE.finditer(text, *line.span()):
            if re.search(r"\d", found[1]) and fills_a_slot(found[1]):
                yield captured(found, "secret")


def kubernetes_secrets(text: str) -> Iterator[Span]:
    for block in _DATA.finditer(text) if "kind: Secret" in text else ():
        above = _DOCUMENT_END.split(text[max(0, block.start() - 400) : block.start()])[-1]
        below = _DOCUMENT_END.split(text[block.end() - 1 : block.end() + 100])[0]
        if "kind: Secret" in above + below:
            entries = _ENTRY.finditer(text, *block.span(2))
            yield from (captured(entry, "secret") for entry in entries if fills_a_slot(entry[1]))
