"""What can be told of a regular expression without running it: its parts, and the words that it needs.

The syntax tree comes from `re`'s private parser, which only this module touches.
"""

import functools
import re
import warnings
from collections.abc import Iterable, Sequence
from re import _parser  # type: ignore[attr-defined]
from typing import Any

Node = tuple[str, Any]
"""One part of a pattern: the parser's name for it, and its value. An inner pattern comes last in that."""

Needs = list[list[str]]
"""The words that a text must hold: one of each inner list. Lower-case ASCII, so JSON escapes none."""

MAX_NEEDS = 6

REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")


def needs(patterns: Iterable[str]) -> Needs:
    """The words that any match of `patterns` must hold, so that a hook can rule a text out without `re`.

    The longest come first, since they tell most.
    """
    found = {tuple(words) for pattern in patterns for words in _needs(parse(pattern))}
    return [list(words) for words in sorted(found, key=lambda words: (-_shortest(words), words))[:MAX_NEEDS]]


@functools.lru_cache(maxsize=4096)
def parse(pattern: str) -> list[Node]:
    """The syntax tree of `pattern`."""
    with warnings.catch_warnings(action="ignore"):
        return _nodes(_parser.parse(pattern))


def walk(nodes: list[Node]) -> list[Node]:
    """Every part, at any depth."""
    found = list(nodes)
    for kind, value in nodes:
        if kind in ("BRANCH", "GROUPREF_EXISTS"):
            found += [inner for option in value for inner in walk(option)]
        elif kind in (*REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT"):
            found += walk(value[-1])
        elif kind == "IN":
            found += value
    return found


def _nodes(parsed: Any) -> list[Node]:
    return [(kind.name, _value(kind.name, value)) for kind, value in parsed]


def _value(kind: str, value: Any) -> Any:
    if kind == "BRANCH":
        return [_nodes(option) for option in value[1]]
    if kind == "GROUPREF_EXISTS":
        return [_nodes(option or []) for option in value[1:]]
    if kind in (*REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT"):
        return (*value[:-1], _nodes(value[-1]))
    return _nodes(value) if kind == "IN" else value


def _needs(nodes: list[Node], run: str = "") -> Needs:
    """The words that a match of `nodes` must hold.

    `run` is the literal text just before `nodes`: the parser makes `p(ip|oetry)` of `pip|poetry`.
    """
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
        found += _needs_of_literal(run)
        run = ""
    return found + _needs_of_literal(run)


def _needs_of_literal(text: str) -> Needs:
    return [[word.lower()] for word in re.findall("[A-Za-z0-9_]+", text)]


def _shortest(words: Sequence[str]) -> int:
    return min(map(len, words))
