"""Our hooks' entries in Claude Code's settings."""

import re
from collections.abc import Iterable
from typing import Any

from lessonloop.capture import settings_file
from lessonloop.core import shipped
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
    return settings_file.with_value(path, settings, "hooks", hooks or None)


def _hooks_in(path: str, settings: bytes) -> dict[str, list[dict[str, Any]]]:
    return settings_file.value(path, settings, "hooks", dict[str, list[dict[str, Any]]]) or {}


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
