"""Detours: failures that the agent worked around, found by following each through the next few calls."""

import functools
import re
from collections.abc import Iterator

import msgspec

from lessonloop.core.shell import ShellCommand, shell_commands
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.moment import Call, Moment

WINDOW = 8
"""How many calls a failure is followed for."""

_READ_ONLY_COMMAND = re.compile(
    r"(?:ls|cat|head|tail|grep|rg|find|which|type|command -v|pwd|echo|wc|tree|file|stat|sed -n|sleep"
    r"|printenv|ps|lsof|true|sort|test|cd|git (?:status|log|diff|show|branch)|pip3? (?:list|show|freeze))"
    r"(?:\s|\Z)|.*\s--(?:version|help)\s*\Z|(?:env)?\Z"
)
_CHANGING_FORM = re.compile(r"find .* -delete\b|git branch (?:[^-]|(?:.* )?-(?:[dDmMcCfu]|-delete|-move)\b)")
"""The forms in which one of those commands changes something after all."""
_WORD = re.compile(r"[\w@*][\w@*./:=+-]*|-[\w-]+")
_FILLER = {"run", "exec", "sudo"}


class Trail(msgspec.Struct):
    """A failure that is still being followed, and the calls made since."""

    failure: Moment
    issued: int
    """How many calls had been made when it failed; those were no reaction to it."""
    since: int = 0
    changes: list[Call] = []
    substitute: Moment | None = None
    """A detour in which another call worked instead.

    It is held back, since the failed call may yet work as it was, which would make the substitute its fix.
    """


def follow(trails: list[Trail], call: Call, number: int, worked: bool) -> Iterator[Moment]:
    """Show each open trail one more finished call, yielding the detours that are now certain."""
    for trail in [trail for trail in trails if number > trail.issued]:
        is_retry = bool(trail.failure.call and is_same_check(trail.failure.call, call))
        if worked and is_retry:
            trails.remove(trail)
            if trail.changes:
                yield _detour(trail, trail.changes, None)
        elif call.tool in EDITS or trail.since >= WINDOW or is_retry:
            # After an edit, what works is ordinary work. A retry that fails opens a trail of its own.
            trails.remove(trail)
            if trail.substitute:
                yield trail.substitute
        else:
            if worked:
                _note_success(trail, call)
            trail.since += 1


def unfinished(trails: list[Trail]) -> Iterator[Moment]:
    """The substitutes of trails that are still open where the file ends."""
    for trail in list(trails):
        if trail.substitute:
            trails.remove(trail)
            yield trail.substitute


def is_same_check(failed: Call, later: Call) -> bool:
    """Whether `later` tries again what `failed` tried, so that its passing shows a cure."""
    if failed.tool != later.tool:
        return False
    return _words(failed.gist) == _words(later.gist) if later.tool == BASH else failed == later


def only_looks(line: str) -> bool:
    """Whether a shell line only reads and prints."""
    return all(map(is_a_look, shell_commands(line)))


def is_a_look(command: ShellCommand) -> bool:
    """Whether one command only reads and prints."""
    return bool(_READ_ONLY_COMMAND.match(command.text)) and not (
        command.writes or _CHANGING_FORM.match(command.text)
    )


def _note_success(trail: Trail, call: Call) -> None:
    if not trail.substitute and _is_substitute(trail, call):
        trail.substitute = _detour(trail, [], call)
    if call.tool == BASH and not only_looks(call.gist):
        trail.changes.append(call)


def _is_substitute(trail: Trail, call: Call) -> bool:
    """Whether `call` is about the same thing: `uv add requests` for `pip install requests`."""
    failed = trail.failure.call
    if not failed or failed.tool != call.tool:
        return False
    if call.tool != BASH:
        return trail.since == 0
    if only_looks(call.gist) and not only_looks(failed.gist):
        return False
    names = [word for word in _words(failed.gist) if word[0] != "-" and word not in _FILLER]
    subjects = set(names[1:] or names)
    used = {part for word in _words(call.gist) for part in (word, word.rpartition("/")[2])}
    return bool(subjects) and 2 * len(subjects & used) >= len(subjects)


@functools.lru_cache(maxsize=32)
def _words(line: str) -> list[str]:
    """The words of a shell line, apart from changing folder and cutting its output short."""
    commands = shell_commands(line)
    kept = [
        one
        for one in commands
        if not (one.program == "cd" and len(commands) > 1)
        and not (one.program in ("head", "tail") and one.is_piped_into)
    ]
    return _WORD.findall(" ".join(text for one in kept for text in (*one.words, *one.writes, *one.stdin)))


def _detour(trail: Trail, fix: list[Call], instead: Call | None) -> Moment:
    return msgspec.structs.replace(
        trail.failure,
        kind="detour",
        keys=[f"detour:{key}" for key in trail.failure.keys],
        fix=fix,
        instead=instead,
        calls_between=trail.since,
    )
