"""A detector for customers, by the places that hold one: settings, flags, paths and sentences.

An unknown word needs no rule. These are for a customer who is called `beacon`.
"""

import re
from collections.abc import Iterator

from lessonloop.redaction.text import Span, any_case
from lessonloop.redaction.words import (
    GRAMMAR,
    NAMELIKE,
    PRODUCTS,
    TERMS,
    is_abstract,
    is_english,
    is_everyday,
    pieces,
)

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

_BUYER = r"(?:[Cc]ustomer|[Tt]enant|[Mm]erchant)"
_NAME = r"\b[A-Z][a-z]{2,30}+(?: [A-Z][a-z]{2,30}+){0,2}\b(?![(_]|\.\w)"
_NAMES = rf"({_NAME}(?:(?:,|,? and|,? or) {_NAME}){{0,9}})"
_OURS = r"(?:a|an|our|one of our)(?: [a-z-]{3,12}){0,2}"
_PHRASE_ENDS = r"(?=[.,;:)\n]| (?:of|and|who|with|on|so)\b|$)"
_SAID_TO_BE_ONE = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?<![Ee]ach )(?:customer|tenant|merchant|(?<=our )client)s?,? "
        rf"(?:like |such as |called |named )?{_NAMES}",
        rf"{_NAMES}(?: (?:is|are|was)|,) {_OURS} (?:{_BUYER}s?|clients? of ours){_PHRASE_ENDS}",
    )
]
"""In these sentences a capital makes a name of any word, such as Target or Zendesk."""
_A_CLOUD = "azure"  # whose accounts are called tenants
_BESIDE_ITS_ROLE = re.compile(rf"\b{_BUYER} ([a-z]{{4,30}})\b|\b([A-Za-z]{{4,30}}) (?={_BUYER}\b)")


def customers(text: str) -> Iterator[Span]:
    yield from _in_places(text)
    if re.search(rf"{_BUYER}|client", text):
        yield from _in_sentences(text)


def _in_sentences(text: str) -> Iterator[Span]:
    for found in (one for pattern in _SAID_TO_BE_ONE for one in pattern.finditer(text)):
        for name in re.compile(_NAME).finditer(text, *found.span(1)):
            if not all(word in GRAMMAR or is_abstract(word) for word in name[0].lower().split()):
                yield Span(*name.span(), "org")
    for found in _BESIDE_ITS_ROLE.finditer(text):
        if (word := (found[1] or found[2]).lower()) in NAMELIKE and word not in TERMS and word != _A_CLOUD:
            yield Span(*found.span(found.lastindex or 0), "org")


def _in_places(text: str) -> Iterator[Span]:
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
