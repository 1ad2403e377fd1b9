"""The words that any match of a pattern must hold, so that a hook can rule it out without `re`."""

import re
from collections.abc import Iterable, Sequence

from lessonloop.lessons.regex_tree import REPEATS, Node, parse

MAX_NEEDS = 6

Needs = list[list[str]]
"""One word of each inner list must be there. Words are lower-case ASCII, which JSON never escapes."""


def needs(patterns: Iterable[str]) -> Needs:
    """The most telling first."""
    found = {tuple(words) for pattern in patterns for words in _needs(parse(pattern))}
    return [list(words) for words in sorted(found, key=lambda words: (-_shortest(words), words))[:MAX_NEEDS]]


def _shortest(words: Sequence[str]) -> int:
    return min(map(len, words))


def _needs(nodes: list[Node], run: str = "") -> Needs:
    """`run` is the literal text just before `nodes`: the parser makes `p(ip|oetry)` of `pip|poetry`."""
    found: Needs = []
    for kind, value in nodes:
        if kind == "LITERAL":
            run += chr(value)
            continue
        if kind == "BRANCH":
            options = [_needs(option, run) for option in value]
            if all(options):
                found.append(sorted({word for option in options for word in max(option, key=_shortest)}))
        elif kind in ("SUBPATTERN", "ASSERT") or (kind in REPEATS and value[0] > 0):
            found += _needs(value[-1])
        found += _words(run)
        run = ""
    return found + _words(run)


def _words(text: str) -> Needs:
    return [[word.lower()] for word in re.findall("[A-Za-z0-9_]+", text)]
