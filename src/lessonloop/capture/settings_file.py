"""Edits one top-level key of a JSON file, and leaves every other byte as its owner wrote it."""

import codecs
import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from lessonloop.core.errors import BadFile
from lessonloop.core.files import as_text

T = TypeVar("T")

_GAP = re.compile(r"[\s:,]*")


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value_start: int
    end: int


def value(path: str, content: bytes, key: str, kind: type[T]) -> T | None:
    found = _parse(path, _text(path, content)).get(key)
    try:
        return None if found is None else msgspec.convert(found, kind)
    except msgspec.ValidationError as error:
        raise BadFile(path, f"`{key}` is not as Claude Code expects: {error}.", "Correct it there.") from None


def with_value(path: str, content: bytes, key: str, new: object) -> bytes:
    """`None` removes the key."""
    text = _text(path, content)
    _parse(path, text)
    edited = _edit(text, key, new).replace("\n", "\r\n" if b"\r\n" in content else "\n")
    return edited.encode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8")


def _text(path: str, content: bytes) -> str:
    text = as_text(path, content)
    return text if text.strip() else "{}\n"


def _parse(path: str, text: str) -> dict[str, Any]:
    remedy = "Claude Code cannot read it either. Correct it (no comments, no trailing commas), and try again."
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        raise BadFile(path, f"not JSON: {error.msg}.", remedy, error.lineno) from None
    except RecursionError:
        raise BadFile(path, "nested too deeply.", remedy) from None
    if not isinstance(parsed, dict):
        raise BadFile(path, "not a JSON object.", remedy)
    return parsed


def _edit(text: str, key: str, new: object) -> str:
    members = _members(text)
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    written = json.dumps(new, indent=indent, ensure_ascii=False).replace("\n", f"\n{indent}")
    places = [at for at, member in enumerate(members) if member.key == key]
    if places and new is not None:
        return text[: members[places[-1]].value_start] + written + text[members[places[-1]].end :]
    if places:
        return _without(text, members, places[-1])
    if new is None:
        return text
    line = f'\n{indent}"{key}": {written}'
    if not members:
        return f"{{{line}\n}}\n"
    return f"{text[: members[-1].end]},{line}{text[members[-1].end :]}"


def _without(text: str, members: list[_Member], at: int) -> str:
    if at > 0:
        return text[: members[at - 1].end] + text[members[at].end :]
    return text[: members[0].start] + text[members[1].start :] if len(members) > 1 else "{}\n"


def _members(text: str) -> list[_Member]:
    """`text` is known to be a valid object."""

    def skip(at: int) -> int:
        return gap.end() if (gap := _GAP.match(text, at)) else at

    decode = json.JSONDecoder().raw_decode
    members = []
    at = skip(text.index("{") + 1)
    while text[at] != "}":
        key, key_end = decode(text, at)
        _, end = decode(text, skip(key_end))
        members.append(_Member(key, at, skip(key_end), end))
        at = skip(end)
    return members
