"""A detector for customers, by the places that hold one: settings, flags, paths and sentences.

An unknown word needs no rule. These are for a customer who is called `beacon`.
"""

import re
from collections.abc import Iterator

from lessonloop.redaction.text import Span, any_case
from lessonloop.redaction.words import PRODUCTS, is_english, is_everyday, pieces

_SURELY = r"tenant|customer|company|merchant|mandant|kunde"
_ROLE = rf"(?<![a-z])(?:({_SURELY})|client|org|organi[sz]ation|account|partner|workspace|brand|realm)"
_KEY = rf"""{_ROLE}s?(?:[_.-]?(?:name|id|slug|key|code))?["'\]]{{0,2}} ?"""
_SLUG = r"([^\W\d_]{3,30}+(?:[-_][^\W\d_]{2,30}+){0,3})(?![\w(]|\.\w+\()"
_PLACES = [
    any_case(pattern)
    for pattern in (
        rf"""{_KEY}(?:===?|=>?|:(?! \w+ \w+ \w)) ?[\[(]?["']?{_SLUG}(?!\.\w)""",
        rf"--{_ROLE}(?:-\w+)? {_SLUG}",
        rf"{_ROLE}s?[/\\]{_SLUG}(?!\.(?:[jt]sx?|py|go|rb|rs|java|kt|cs|php|vue)\b)",
        rf"""{_ROLE} (?:is |called |named )?["'`]{_SLUG}["'`]""",
    )
]


def customers(text: str) -> Iterator[Span]:
    for pattern in _PLACES:
        for found in pattern.finditer(text):
            words = [word for word in re.finditer(r"[^\W_]+", found[2]) if _may_name(word[0], bool(found[1]))]
            if words:
                yield Span(found.start(2) + words[0].start(), found.start(2) + words[-1].end(), "org")


def _may_name(word: str, is_sure: bool) -> bool:
    """Under `client`, a tool's name is the tool. Under `tenant`, it is somebody of the same name."""
    if len(word) < 4 or len(pieces(word)) > 1 or is_everyday(word):
        return False
    if word.lower() in PRODUCTS:
        return is_sure and is_english(word)
    return is_sure or is_english(word)
