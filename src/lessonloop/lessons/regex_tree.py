"""A pattern's syntax tree, from `re`'s own parser. That is private, so only this module touches it."""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any

Node = tuple[str, Any]
"""The parser's name for a part, and its value. A part that holds a pattern has it last."""

REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def parse(pattern: str) -> list[Node]:
    with warnings.catch_warnings(action="ignore"):
        return _nodes(_parser.parse(pattern))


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


def accepts(node: Node, character: str) -> bool:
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
            return any(accepts(member, character) for member in value) != bool(value[0][0] == "NEGATE")
    return kind == "ANY" and character != "\n"
