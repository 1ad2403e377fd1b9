"""Texts on which a pattern backtracks most: its way to a repeat, what that takes many times, a dead end."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lessonloop.lessons.regex_analysis import REPEATS, Node, walk

LENGTH = 450
MAX_BLANKS = 40
MAX_INPUTS = 200
MAX_EXAMPLE = 200

_CHARACTERS = "a 0A-/._=,:\t\n!é"
_CATEGORIES = {"DIGIT": re.compile(r"\d"), "SPACE": re.compile(r"\s"), "WORD": re.compile(r"\w")}
_GROUPS = ("SUBPATTERN", "ASSERT", "ASSERT_NOT")


class _Recipe(NamedTuple):
    start: str
    unit: str
    """What follows `start`, over and over."""


def has_few_choices(nodes: list[Node]) -> bool:
    """Whether no input is hard: at most two repeats and a few options, with no choice inside a repeat."""
    parts = walk(nodes)
    loops = [value[-1] for kind, value in parts if kind in REPEATS and value[1] > 1]
    options = sum(kind in (*REPEATS, "BRANCH", "GROUPREF") for kind, _ in parts) - len(loops)
    is_flat = not any(_has_choice(node) for body in loops for node in body)
    return is_flat and len(loops) <= 2 and options <= 3


def must_fail(nodes: list[Node]) -> bool:
    """Whether the pattern is slow only just short of a match, as `(.*a){12}` is, which no long text shows."""
    parts = walk(nodes)
    counted = [value[-1] for kind, value in parts if kind in REPEATS and value[0] > 4]
    optional = sum(kind in REPEATS and value[1] == 1 for kind, value in parts)
    return optional > 16 or any(_has_choice(node) for body in counted for node in body)


def hard_inputs(nodes: list[Node]) -> list[str]:
    parts = walk(nodes)
    # `\s+.*\s+` is how people write "any words", and they are seldom far apart.
    blanks = MAX_BLANKS if ("ANY", None) in parts else LENGTH
    texts = dict.fromkeys(
        start + (unit * (LENGTH // len(unit) + 1))[: blanks if unit.isspace() else LENGTH]
        for start, unit in _inputs(nodes, "")
        if unit
    )
    ends = ["\0"]
    if any(kind == "AT" and value.name != "AT_BEGINNING" for kind, value in parts):  # such as `$`
        excluded = [chr(value) for kind, value in parts if kind == "NOT_LITERAL"]
        excluded += [
            _character(value[1]) for kind, value in parts if kind == "IN" and value[0][0] == "NEGATE"
        ]
        ends.append(f"\0\t{''.join(excluded)}\0")
    return [text + end for text in list(texts)[:MAX_INPUTS] for end in ends]


def _inputs(nodes: list[Node], start: str) -> Iterator[_Recipe]:
    loops = [at for at, node in enumerate(nodes) if _has_choice(node)]
    parts = [_example([node]) for node in nodes] if loops else []
    for at in loops:
        kind, value = nodes[at]
        before = start + "".join(parts[:at])
        if kind in REPEATS and value[1] > 1:
            # A unit that the next repeat takes too lets the two share the text in many ways.
            following = walk([nodes[later] for later in loops if later > at][:2])
            yield from (_Recipe(before, unit) for unit in _units(value[-1], following))
            # So does the text that stands between this repeat and a later one.
            yield from (_Recipe(before, "".join(parts[at : end + 1])) for end in loops[-2:] if end > at)
        for inner in value if kind == "BRANCH" else [value[-1]]:
            yield from _inputs(inner, before)
    if loops:  # a search starts again at each place, and a run of optional parts is a repeat too
        yield from (_Recipe(start, "".join(parts[:end])) for end in (loops[0], loops[-1], loops[-1] + 1))
        yield _Recipe(start + "".join(parts[: loops[0]]), _example(nodes[loops[0] : loops[0] + 1], least=1))


def _has_choice(node: Node) -> bool:
    return node[0] in (*REPEATS, "BRANCH") or (node[0] in _GROUPS and any(map(_has_choice, node[1][-1])))


def _units(body: list[Node], following: list[Node]) -> Iterator[str]:
    """Texts that one turn of a repeat takes."""
    inside = walk(body)
    yield _example(body)
    yield _example(body, least=1)
    yield from (_example(option) for kind, value in inside if kind == "BRANCH" for option in value)
    options = max((len(value) for kind, value in inside if kind == "BRANCH"), default=0)
    yield from (_example(body, option=option) for option in range(1, options))
    wanted = dict.fromkeys(map(_character, (*inside, *following)))
    yield from (text for text in wanted if text and any(_accepts(node, text) for node in inside))


def _example(nodes: list[Node], least: int = 0, option: int = 0) -> str:
    """A short text that `nodes` match, look-arounds aside. Each repeat is taken at least `least` times."""
    text = ""
    for kind, value in nodes:
        if kind == "LITERAL":
            text += chr(value)
        elif kind == "BRANCH":
            text += _example(value[option % len(value)], least, option)
        elif kind in REPEATS:
            text += _example(value[-1], least, option) * min(max(value[0], least), MAX_EXAMPLE)
        elif kind == "SUBPATTERN":
            text += _example(value[-1], least, option)
        else:
            text += _character((kind, value))
    return text[:MAX_EXAMPLE]


def _character(node: Node) -> str:
    """One character that this part takes; empty for a part of another kind."""
    kind, value = node
    if kind == "LITERAL":
        return chr(value)
    if kind not in ("IN", "ANY", "NOT_LITERAL"):
        return ""
    return _first_taken(kind, tuple(value) if kind == "IN" else value)


@functools.lru_cache(maxsize=256)
def _first_taken(kind: str, value: Any) -> str:
    members = value if kind == "IN" else []
    named = [chr(v if k == "LITERAL" else v[0]) for k, v in members if k in ("LITERAL", "RANGE")]
    return next((one for one in (*_CHARACTERS, *named) if _accepts((kind, value), one)), "")


def _accepts(node: Node, character: str) -> bool:
    kind, value = node
    match kind:
        case "LITERAL" | "NOT_LITERAL":
            return (character == chr(value)) == (kind == "LITERAL")
        case "RANGE":
            return bool(value[0] <= ord(character) <= value[1])
        case "CATEGORY":
            return bool(_CATEGORIES[value.name.rpartition("_")[2]].match(character)) != (
                "_NOT_" in value.name
            )
        case "IN":
            return any(_accepts(member, character) for member in value) != bool(value[0][0] == "NEGATE")
    return kind == "ANY" and character != "\n"
