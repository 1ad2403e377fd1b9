"""Our hooks' entries in Claude Code's settings files, edited so that every other byte stays as it was."""

import codecs
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from lessonloop.core import shipped
from lessonloop.core.errors import BadFile
from lessonloop.core.files import as_text
from lessonloop.core.layout import Layout

SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
"""Claude Code applies this one from a subfolder too. A command that stands in both fires once."""

EVENTS = {
    "guard": ("PreToolUse",),
    "recall": ("PostToolUseFailure", "PostToolBatch"),
    "capture": ("PostToolUseFailure", "SessionEnd"),
    "notice": ("SessionStart",),
}
TIMEOUT_SECONDS = 10
_OURS = re.compile(r"; : lessonloop \w+\Z")

T = TypeVar("T")

_GAP = re.compile(r"[\s:,]*")


def hook_files(layout: Layout) -> dict[str, bytes]:
    return {layout.path(path): content for path, content in shipped.matching("hooks/*.py").items()}


def hook_command(name: str, layout: Layout) -> str:
    """A line for a POSIX shell that finds the repository's root, runs the hook, and always exits 0.

    The hook is imported, which is quicker than compiling it at each start. Windows has `python` alone.
    """
    start = f"import sys;sys.path.append(sys.argv[1]);import {name};{name}.main()"
    return (
        'd=$CLAUDE_PROJECT_DIR; while [ ! -e "$d/.git" ] && [ "$d" != "${d%[/\\\\]*}" ]; '
        "do d=${d%[/\\\\]*}; done; "
        '[ -e "$d/.git" ] || d=$CLAUDE_PROJECT_DIR; '
        f"for p in python3 python; do $p -I -S -c '{start}' \"$d/{layout.path('hooks')}\" && break; done"
        f"; : lessonloop {name}"
    )


def with_hooks(settings: bytes, layout: Layout, names: Iterable[str] = EVENTS, path: str = SETTINGS) -> bytes:
    """`settings` with exactly these of our hooks. `path` names the file in an error."""
    wanted = [(event, hook_command(name, layout)) for name in names for event in EVENTS[name]]
    return _registered(path, settings, wanted)


def without_hooks(settings: bytes, path: str = SETTINGS) -> bytes:
    return _registered(path, settings, [])


def missing_hooks(settings: bytes, layout: Layout, path: str = SETTINGS) -> list[str]:
    present = _ours(_hooks_in(path, settings))
    return [
        name
        for name, events in EVENTS.items()
        if any((event, hook_command(name, layout)) not in present for event in events)
    ]


def _registered(path: str, settings: bytes, wanted: list[tuple[str, str]]) -> bytes:
    hooks = _hooks_in(path, settings)
    if sorted(_ours(hooks)) == sorted(wanted):
        return settings
    hooks = _others(hooks)
    for event, command in wanted:
        entry = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
        hooks.setdefault(event, []).append({"hooks": [entry]})
    return _with_setting(path, settings, "hooks", hooks or None)


def _hooks_in(path: str, settings: bytes) -> dict[str, list[dict[str, Any]]]:
    return setting(path, settings, "hooks", dict[str, list[dict[str, Any]]]) or {}


def _is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and bool(_OURS.search(str(entry.get("command"))))


def _ours(hooks: dict[str, list[dict[str, Any]]]) -> list[tuple[str, str]]:
    return [
        (event, entry["command"])
        for event, groups in hooks.items()
        for group in groups
        for entry in group.get("hooks") or []
        if _is_ours(entry)
    ]


def _others(hooks: dict[str, list[dict[str, Any]]]) -> dict[str, list[dict[str, Any]]]:
    """A group or an event that held only our entries goes with them."""
    kept: dict[str, list[dict[str, Any]]] = {event: [] for event, groups in hooks.items() if not groups}
    for event, groups in hooks.items():
        for group in groups:
            entries = group.get("hooks") or []
            if not any(map(_is_ours, entries)):
                kept.setdefault(event, []).append(group)
            elif others := [entry for entry in entries if not _is_ours(entry)]:
                kept.setdefault(event, []).append({**group, "hooks": others})
    return kept


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value_start: int
    end: int


def setting(path: str, content: bytes, key: str, kind: type[T]) -> T | None:
    found = _parse(path, _json_text(path, content)).get(key)
    try:
        return None if found is None else msgspec.convert(found, kind)
    except msgspec.ValidationError as error:
        raise BadFile(path, f"`{key}` is not as Claude Code expects: {error}.", "Correct it there.") from None


def _with_setting(path: str, content: bytes, key: str, new: object) -> bytes:
    """`None` removes the key."""
    text = _json_text(path, content)
    _parse(path, text)
    edited = _edit(text, key, new).replace("\n", "\r\n" if b"\r\n" in content else "\n")
    return edited.encode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8")


def _json_text(path: str, content: bytes) -> str:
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
