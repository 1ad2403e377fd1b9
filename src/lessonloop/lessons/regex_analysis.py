"""What can be told of a regular expression without running it: the words it needs, and whether it can hang.

For the second, the pattern becomes an automaton with a state for each character that it matches. Time is
exponential where one text can go round a loop in two ways, and a high power where many loops in a row share
their characters. The syntax tree comes from `re`'s private parser, which only this module touches.
"""

import re
import string
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from re import _parser  # type: ignore[attr-defined]
from typing import Any, TypeVar

Node = tuple[str, Any]
"""One part of a pattern: the parser's name for it, and its value. An inner pattern comes last in that."""

Needs = list[list[str]]
"""The words that a text must hold: one of each inner list. Lower-case ASCII, so JSON escapes none."""

T = TypeVar("T")

MAX_NEEDS = 6
MAX_STATES = 2000
MAX_LOOP_STATES = 150
MAX_OVERLAP = 3
"""The highest score that a chain of loops may have.

Two loops that share characters count 2 if they touch and 1 if not; a loop at the very start counts 1.
"""

_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_NAMES_A_CHARACTER = ("LITERAL", "NOT_LITERAL", "RANGE")
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def needs(patterns: Iterable[str]) -> Needs:
    """The words that any match of `patterns` must hold, so that a hook can rule a text out without `re`.

    The longest come first, since they tell most.
    """
    found = {tuple(words) for pattern in patterns for words in _needs(parse(pattern))}
    return [list(words) for words in sorted(found, key=lambda words: (-_shortest(words), words))[:MAX_NEEDS]]


def can_hang(pattern: str) -> bool:
    """Whether matching can backtrack for very long. Nothing is timed, so the answer is repeatable."""
    try:
        automaton = _Automaton(pattern)
        loops = automaton.loops()
    except _TooComplex:
        return True
    return any(map(automaton.is_ambiguous, loops)) or automaton.overlap(loops) > MAX_OVERLAP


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
        elif kind in (*_REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT"):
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
    if kind in (*_REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT"):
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
        elif kind in ("SUBPATTERN", "ASSERT") or (kind in _REPEATS and value[0] > 0):
            found += _needs(value[-1])
        found += _needs_of_literal(run)
        run = ""
    return found + _needs_of_literal(run)


def _needs_of_literal(text: str) -> Needs:
    return [[word.lower()] for word in re.findall("[A-Za-z0-9_]+", text)]


def _shortest(words: Sequence[str]) -> int:
    return min(map(len, words))


class _TooComplex(Exception):
    """The pattern is too large or too ambiguous to analyse, and so counts as one that can hang."""


@dataclass(frozen=True)
class _Fragment:
    """The states that a part can start and end on, each with the number of ways."""

    first: Counter[int] = field(default_factory=Counter)
    last: Counter[int] = field(default_factory=Counter)
    empty: int = 1
    """The number of ways in which it matches nothing."""


class _Automaton:
    """A pattern as states, one for each character that it matches, and the ways from each to the next."""

    def __init__(self, pattern: str) -> None:
        tree = parse(pattern)
        named = [
            value[0] if kind == "RANGE" else value for kind, value in walk(tree) if kind in _NAMES_A_CHARACTER
        ]
        self.alphabet = {*string.printable, "é", "€", *map(chr, named)}
        self.flags = "".join(re.findall(r"\(\?([a-z]+)", pattern))
        self.characters: list[frozenset[str]] = []
        self.next: dict[int, Counter[int]] = defaultdict(Counter)
        self.repeated: set[int] = set()
        self.whole = self.sequence(tree)
        self.ends_freely = not tree or tree[-1][0] in _REPEATS

    def sequence(self, nodes: list[Node]) -> _Fragment:
        return reduce(self.join, map(self.part, nodes), _Fragment())

    def join(self, left: _Fragment, right: _Fragment) -> _Fragment:
        for state, ways in left.last.items():
            self.next[state] += _times(right.first, ways)
        first, last = (
            left.first + _times(right.first, left.empty),
            right.last + _times(left.last, right.empty),
        )
        return _Fragment(first, last, min(2, left.empty * right.empty))

    def part(self, node: Node) -> _Fragment:
        kind, value = node
        if kind in _ONE_CHARACTER:
            return self.state(node)
        if kind in ("BRANCH", "GROUPREF_EXISTS"):
            return reduce(_either, map(self.sequence, value))
        if kind in _REPEATS:
            return self.repeat(*value)
        if kind in ("SUBPATTERN", "ASSERT", "ASSERT_NOT"):
            inner = self.sequence(value[-1])
            return inner if kind == "SUBPATTERN" else _Fragment()
        return _Fragment()

    def state(self, node: Node) -> _Fragment:
        if len(self.characters) >= MAX_STATES:
            raise _TooComplex
        found = {chr(node[1])} if node[0] == "LITERAL" else {c for c in self.alphabet if _accepts(node, c)}
        if node[0] == "ANY" and "s" in self.flags:
            found.add("\n")
        self.characters.append(frozenset(map(str.lower, found) if "i" in self.flags else found))
        only = Counter([len(self.characters) - 1])
        return _Fragment(only, only, 0)

    def repeat(self, least: int, most: int, nodes: list[Node]) -> _Fragment:
        if _is_short(least, most, nodes):
            tail = _Fragment()
            for _ in range(most - least):
                tail = _either(self.join(self.sequence(nodes), tail), _Fragment())
            return self.join(self.sequence(nodes * least), tail)
        before = len(self.characters)
        body = self.sequence(nodes)
        if body.empty and least > 1:  # as in `(a?){30}`, where any of the 30 may take an `a`
            raise _TooComplex
        self.join(body, body)
        self.repeated.update(range(before, len(self.characters)))
        return _Fragment(body.first, body.last, int(least == 0 or body.empty > 0))

    def loops(self) -> list[frozenset[int]]:
        """The outermost loops, from left to right."""
        if len(self.repeated) > MAX_LOOP_STATES:
            raise _TooComplex
        reach = {state: _reachable(self.next[state], self.next.__getitem__) for state in self.repeated}
        found = {frozenset(other for other in reach[s] & self.repeated if s in reach[other]) for s in reach}
        return sorted(filter(None, found), key=min)

    def is_ambiguous(self, loop: frozenset[int]) -> bool:
        """Whether one text can go round `loop` in two ways: two paths part, and meet again."""
        if any(self.next[state][other] > 1 for state in loop for other in loop):
            return True

        def step(pair: tuple[int, int]) -> list[tuple[int, int]]:
            ones, others = (self.next[state].keys() & loop for state in pair)
            return [(a, b) for a in ones for b in others if self.characters[a] & self.characters[b]]

        apart = [(a, b) for a, b in _reachable([(state, state) for state in loop], step) if a != b]
        return any(a == b for a, b in _reachable(apart, step))

    def overlap(self, loops: list[frozenset[int]]) -> int:
        """The score of the worst chain of loops that share characters; see `MAX_OVERLAP`."""
        if self.ends_freely:  # a match that gets this far succeeds, and never backtracks
            loops = [loop for loop in loops if not loop & self.whole.last.keys()]
        scores: dict[frozenset[int], int] = {}
        for loop in loops:
            chains = [score + link for before, score in scores.items() if (link := self.link(before, loop))]
            scores[loop] = max([int(bool(loop & self.whole.first.keys())), *chains])
        return max(scores.values(), default=0)

    def link(self, before: frozenset[int], after: frozenset[int]) -> int:
        """The score of two loops: 2 if they touch, 1 if shared characters join them, otherwise 0."""
        one, other = ({c for state in loop for c in self.characters[state]} for loop in (before, after))

        def step(state: int) -> list[int]:
            return [following for following in self.next[state] if self.characters[following] & one & other]

        if not after & _reachable(before, step):
            return 0
        return 2 if any(after.intersection(step(state)) for state in before) else 1


def _accepts(node: Node, character: str) -> bool:
    """Whether a part that matches one character matches this one."""
    kind, value = node
    match kind:
        case "LITERAL" | "NOT_LITERAL":
            return (character == chr(value)) == (kind == "LITERAL")
        case "RANGE":
            return bool(value[0] <= ord(character) <= value[1])
        case "CATEGORY":
            inside = re.fullmatch(_CATEGORIES[value.name.rpartition("_")[2]], character)
            return bool(inside) != ("_NOT_" in value.name)
        case "IN":
            return any(_accepts(member, character) for member in value) != bool(value[0][0] == "NEGATE")
    return kind == "ANY" and character != "\n"


def _either(one: _Fragment, other: _Fragment) -> _Fragment:
    return _Fragment(one.first + other.first, one.last + other.last, one.empty + other.empty)


def _times(ways: Counter[int], factor: int) -> Counter[int]:
    return Counter({state: min(2, number * factor) for state, number in ways.items()})


def _is_short(least: int, most: int, nodes: list[Node]) -> bool:
    """Whether a repeat is written out in full. Any other counts as a loop with no end."""
    is_plain = all(kind in _ONE_CHARACTER for kind, _ in nodes)
    return most <= (3 if not is_plain else 64 if least == most else 8)


def _reachable(starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> set[T]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        new = set(step(pending.pop())) - seen
        seen |= new
        pending += new
    return seen
