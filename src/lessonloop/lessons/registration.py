"""Our hooks' entries in the agents' settings files, edited so that every other byte stays as it was."""

import codecs
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, TypeVar

import msgspec

from lessonloop.core import shipped
from lessonloop.core.errors import BadFile
from lessonloop.core.files import as_text, read_or_empty
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.repo import Repo
from lessonloop.core.style import Style

SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
"""The personal settings, which Claude Code applies from a subfolder too. A command in both fires once."""

EVENTS = {
    "guard": ("PreToolUse",),
    "recall": ("PostToolUseFailure", "PostToolBatch"),
    "capture": ("PostToolUseFailure", "SessionEnd"),
    "notice": ("SessionStart",),
}
"""Each of our hooks, with the events of Claude Code that start it."""

FOR_OTHER_AGENTS = "hooks/other_agents.py"

TIMEOUT_SECONDS = 10

_NOT_RUNNING = (
    "lessonloop: guards and known cases cannot run here. In a sparse checkout, run "
    "`git sparse-checkout add .claude {hooks}`. Otherwise run `lessonloop doctor`."
)
_OUR_COMMAND = re.compile(r"; : lessonloop \w+\Z")
_MAY_HAVE_COMMENTS = re.compile(r"(?:^|[/\\])\.?(?:gemini|copilot|cursor)[/\\][^/\\]+$")
_TEXT_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//.*|/\*[\s\S]*?\*/')
_GAP = re.compile(r"[\s:,]*")
_decode = json.JSONDecoder().raw_decode

T = TypeVar("T")


def hook_files(layout: Layout) -> dict[str, bytes]:
    """Those that Claude Code needs."""
    files = shipped.matching("hooks/*.py")
    return {layout.path(path): content for path, content in files.items() if path != FOR_OTHER_AGENTS}


def hook_command(name: str, layout: Layout) -> str:
    """A line for a POSIX shell that runs the hook, and always exits 0."""
    message = json.dumps({"systemMessage": _NOT_RUNNING.format(hooks=layout.path("hooks"))})
    # The index tells a sparse checkout from a repository that lessonloop has left.
    tell = f'git -C "$d" ls-files --error-unmatch {POINTER} >/dev/null 2>&1 && echo {shlex.quote(message)}; '
    return f"{starting_command(name, layout)}{tell if name == 'notice' else ''}: lessonloop {name}"


def starting_command(
    name: str, layout: Layout, folder: str = "$CLAUDE_PROJECT_DIR", arguments: str = ""
) -> str:
    """Commands that find the repository's root above `folder`, and exit if they could run the hook there.

    The hook is imported, which is quicker than compiling it at each start. Windows has `python` alone.
    A sparse worktree of Claude Code's borrows the main checkout's hooks.
    """
    start = f"import sys;sys.path+=sys.argv[1:];import {name};{name}.main({arguments})"
    hooks = layout.path("hooks")
    folders = f'"$d/{hooks}" "${{d%%/.claude/worktrees/*}}/{hooks}"'
    return (
        f'd={folder}; while [ ! -e "$d/.git" ] && [ "$d" != "${{d%[/\\\\]*}}" ]; '
        "do d=${d%[/\\\\]*}; done; "
        f'[ -e "$d/.git" ] || d={folder}; '
        f"for p in python3 python; do $p -I -S -c '{start}' {folders} && exit; done; "
    )


def with_hooks(settings: bytes, layout: Layout, names: Iterable[str] = EVENTS, path: str = SETTINGS) -> bytes:
    """`settings` with exactly these of our hooks. `path` names the file in an error."""
    wanted = [(event, hook_command(name, layout)) for name in names for event in EVENTS[name]]
    if hides_hooks_from_worktrees(settings, path):
        worktree = setting(path, settings, "worktree", dict[str, Any]) or {}
        worktree["sparsePaths"].append(".claude")
        settings = _with_setting(path, settings, "worktree", worktree)
    return _with_entries(path, settings, wanted)


def hides_hooks_from_worktrees(settings: bytes, path: str = SETTINGS) -> bool:
    """Whether `claude --worktree` would check out no `.claude`, and so load no hook, rule or skill."""
    folders = (setting(path, settings, "worktree", dict[str, Any]) or {}).get("sparsePaths")
    return (
        isinstance(folders, list)
        and bool(folders)
        and ".claude" not in [PurePosixPath(str(one)).as_posix() for one in folders]
    )


def with_hook_items(path: str, settings: bytes, items: Mapping[str, dict[str, Any]]) -> bytes:
    """Another agent's `settings`, with one of these for each event as our only hooks."""
    hooks = setting(path, settings, "hooks", dict[str, Any]) or {}
    lists = {event: one for event, one in hooks.items() if isinstance(one, list)}
    kept = {**{key: one for key, one in hooks.items() if key not in lists}, **_without_our_entries(lists)}
    for event, item in items.items():
        kept[event] = [*kept.get(event, []), item]

    def unordered(hooks: dict[str, Any]) -> dict[str, list[str]]:
        return {
            event: sorted(json.dumps(one, sort_keys=True) for one in hooks[event])
            for event in {*lists, *items} & {*hooks}
        }

    return (
        settings
        if unordered(kept) == unordered(hooks)
        else _with_setting(path, settings, "hooks", kept or None)
    )


def without_hooks(settings: bytes, path: str = SETTINGS) -> bytes:
    return _with_entries(path, settings, [])


def with_denials(settings: bytes, entries: Iterable[str]) -> bytes:
    """`settings` with these among its `permissions.deny`."""
    permissions = setting(SETTINGS, settings, "permissions", dict[str, Any]) or {}
    denied = permissions.get("deny") or []
    new = [entry for entry in dict.fromkeys(entries) if entry not in denied]
    return (
        _with_setting(SETTINGS, settings, "permissions", permissions | {"deny": [*denied, *new]})
        if new
        else settings
    )


def missing_hooks(settings: bytes, layout: Layout, path: str = SETTINGS) -> list[str]:
    present = _our_entries(_hooks_in(path, settings))
    return [
        name
        for name, events in EVENTS.items()
        if any((event, hook_command(name, layout)) not in present for event in events)
    ]


def setting(path: str, content: bytes, key: str, kind: type[T]) -> T | None:
    """The value of one top-level key of a settings file; None where it is not set."""
    found = _parse_object(path, _json_text(path, content)).get(key)
    try:
        return None if found is None else msgspec.convert(found, kind)
    except msgspec.ValidationError as error:
        raise BadFile(path, f"`{key}` is not as Claude Code expects: {error}.", "Correct it there.") from None


def _with_entries(path: str, settings: bytes, wanted: list[tuple[str, str]]) -> bytes:
    """`settings` in which our entries are exactly `wanted`, each an event and a command."""
    hooks = _hooks_in(path, settings)
    if sorted(_our_entries(hooks)) == sorted(wanted):
        return settings
    hooks = _without_our_entries(hooks)
    for event in dict(wanted):
        entries = [
            {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
            for its_event, command in wanted
            if its_event == event
        ]
        hooks.setdefault(event, []).append({"hooks": entries})
    return _with_setting(path, settings, "hooks", hooks or None)


def _hooks_in(path: str, settings: bytes) -> dict[str, list[dict[str, Any]]]:
    return setting(path, settings, "hooks", dict[str, list[dict[str, Any]]]) or {}


def _is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and bool(
        _OUR_COMMAND.search(str(entry.get("command") or entry.get("bash")))
    )


def _our_entries(hooks: dict[str, list[dict[str, Any]]]) -> list[tuple[str, str]]:
    """The event and the command of each entry that is ours."""
    return [
        (event, entry["command"])
        for event, groups in hooks.items()
        for group in groups
        for entry in group.get("hooks") or []
        if _is_ours(entry)
    ]


def _without_our_entries(hooks: dict[str, list[dict[str, Any]]]) -> dict[str, list[dict[str, Any]]]:
    """`hooks` without our entries. A group or an event that held only ours goes with them."""
    kept: dict[str, list[dict[str, Any]]] = {event: [] for event, groups in hooks.items() if not groups}
    for event, groups in hooks.items():
        for group in groups:
            entries = group.get("hooks") or []
            if not any(map(_is_ours, [group, *entries])):
                kept.setdefault(event, []).append(group)
            elif others := [entry for entry in entries if not _is_ours(entry)]:
                kept.setdefault(event, []).append({**group, "hooks": others})
    return kept


def _with_setting(path: str, content: bytes, key: str, new: object) -> bytes:
    """`content` with one top-level key set, keeping its BOM and line ends. `None` removes the key."""
    text = _json_text(path, content)
    wanted = _parse_object(path, text) | {key: new}
    if new is None:
        del wanted[key]
    edited = _with_value(path, text, _without_comments(path, text).index("{"), wanted)
    edited = edited.replace("\n", "\r\n" if b"\r\n" in content else "\n")
    return edited.encode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8")


def _json_text(path: str, content: bytes) -> str:
    text = as_text(path, content)
    return text if text.strip() else "{}\n"


def _without_comments(path: str, text: str) -> str:
    """With spaces in their place, so that all else stays where it is."""
    if not _MAY_HAVE_COMMENTS.search(path):
        return text
    return _TEXT_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _parse_object(path: str, text: str) -> dict[str, Any]:
    remedy = "Claude Code cannot read it either. Correct it (no comments, no trailing commas), and try again."
    remedy = "Correct it, and try again." if _MAY_HAVE_COMMENTS.search(path) else remedy
    try:
        parsed = json.loads(_without_comments(path, text))
    except json.JSONDecodeError as error:
        raise BadFile(path, f"not JSON: {error.msg}.", remedy, error.lineno) from None
    except RecursionError:
        raise BadFile(path, "nested too deeply.", remedy) from None
    if not isinstance(parsed, dict):
        raise BadFile(path, "not a JSON object.", remedy)
    return parsed


@dataclass(frozen=True)
class _Member:
    """A member of a JSON object or list, and where it and its value stand in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def _with_value(path: str, text: str, at: int, new: Any, depth: int = 0) -> str:
    """`text` with `new` for the value at `at`. The top level, and what has comments, is edited by member."""
    plain = _without_comments(path, text)
    old, end = _decode(plain, at)
    style = Style(json_indent=found[1] if (found := re.search(r'\n([ \t]+)"', plain)) else "  ")
    has_comments = text[at:end] != plain[at:end]
    if type(old) is not type(new) or not (has_comments or (depth == 0 and old and new)):
        return text[:at] + style.json(new, depth) + text[end:]
    members = _members(plain, at)
    if isinstance(old, list):
        new = _by_place(old, new)
        old = dict(enumerate(old))
    if added := [key for key in new if key not in old]:
        lines = ",".join(
            f"\n{style.json_indent * (depth + 1)}"
            + (f"{style.json(key)}: " if isinstance(key, str) else "")
            + style.json(new[key], depth + 1)
            for key in added
        )
        last = len(text[: end - 1].rstrip())  # after any comment, which stays beside what it is about
        comma = members[-1].end if members else last
        text = text[:comma] + "," * bool(members) + text[comma:last] + lines + text[last:]
    for one in reversed(members):  # so that those before it stay where they are
        if one.key in new:
            if new[one.key] != old[one.key]:
                text = _with_value(path, text, one.value_start, new[one.key], depth + 1)
        elif isinstance(one.key, str) and text[one.value_start : one.end] != plain[one.value_start : one.end]:
            # It stays, emptied, for its comments.
            text = _with_value(path, text, one.value_start, type(old[one.key])(), depth + 1)
        else:
            text = _without_member(text, _without_comments(path, text), one)
    return text


def _by_place(old: list[Any], new: list[Any]) -> dict[int, Any]:
    """Each of `new` by the place in `old` that it keeps or takes, or else by one past its end."""
    placed, at = {}, 0
    for one in new:
        at = old.index(one, at) if one in old[at:] else at
        placed[at], at = one, at + 1
    return placed


def _without_member(text: str, plain: str, member: _Member) -> str:
    """One comma goes with it, and no comment around it."""
    head, tail = text[: member.start], text[member.end :]
    if plain[member.end :].lstrip().startswith(","):
        comma = plain.index(",", member.end) - member.end
        return head + (tail[:comma] + tail[comma + 1 :]).lstrip()
    before = plain[: member.start].rstrip()
    gap = head[len(before) :]
    # A `//` comment needs the end of its line.
    gap = gap.rstrip() if tail.startswith("\n") or gap.isspace() else gap
    return head[: len(before.removesuffix(","))] + gap + tail


def _members(plain: str, start: int) -> list[_Member]:
    """The members of the valid JSON object or list at `start`."""

    def skip(at: int) -> int:
        return gap.end() if (gap := _GAP.match(plain, at)) else at

    members: list[_Member] = []
    at = skip(start + 1)
    while plain[at] not in "}]":
        key, key_end = _decode(plain, at) if plain[start] == "{" else (len(members), at)
        _, end = _decode(plain, skip(key_end))
        members.append(_Member(key, at, skip(key_end), end))
        at = skip(end)
    return members


def is_registered(repo: Repo) -> bool:
    """Whether `install` has put our hooks into this clone's local settings."""
    settings = read_or_empty(repo.root / LOCAL_SETTINGS)
    return without_hooks(settings, LOCAL_SETTINGS) != settings


def was_removed(repo: Repo) -> bool:
    """Whether this clone has pulled a removal, and has not undone its own `install` yet."""
    if (repo.root / POINTER).exists():
        return False
    return is_registered(repo) and bool(repo.git.maybe("log", "-1", "--format=%H", "--", POINTER))
