"""Where in a tool call a grader's pattern is met. One shell line can hold several commands."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from lessonloop.core.shell import deeds, shell_commands
from lessonloop.core.tools import BASH
from lessonloop.runner.trace import TracedCall

Position = tuple[int, int, int]
"""The number of a call, and of the first and the last of its commands that a match may belong to."""

_LAST = 10**9
_ONLY_NAMES = re.compile(r"(?:echo|printf|cat|ls|which|e?grep|rg|git (?:add|diff|show|log)) ([^>]*)")
"""A command that runs none of its arguments, as `git add lint.yml` runs no linter."""


def first_position(
    calls: Sequence[tuple[int, TracedCall]], matches: Callable[[list[str]], list[int]]
) -> Position | None:
    """Where the pattern is first met by something that was done, and not only mentioned.

    `calls` are numbered, and `matches` counts the pattern in each of some texts.
    """
    for number, call in calls:
        if call.tool != BASH:
            span = (0, _LAST) if any(matches([call.input_text])) else None
        else:
            span = _span_in_line(call, matches)
        if span:
            return number, *span
    return None


def is_before(one: Position, other: Position) -> bool:
    return (one[0], one[2]) < (other[0], other[1])


def _span_in_line(call: TracedCall, matches: Callable[[list[str]], list[int]]) -> tuple[int, int] | None:
    def found_in(*commands: str) -> list[int]:
        return matches([dataclasses.replace(call, input={"command": one}).input_text for one in commands])

    line = str(call.input.get("command", ""))
    done = deeds(line)
    met = [(at, deed) for at, deed in enumerate(done) if any(found_in(*deed.forms))]
    for at, deed in met:
        named = _ONLY_NAMES.fullmatch(deed.forms[-1])
        if not (named and any(found_in(named[1]))):
            return (at, at) if deed.is_in_order else (0, _LAST)
    if met:
        return 0, _LAST
    # The pattern may span commands, or hold quotes. It must not be met by a message alone.
    whole = dataclasses.replace(call, input={**call.input, "description": ""})
    if not any(matches([whole.input_text])) or any(found_in(*_mentions(line))):
        return None
    spelt = found_in(*(deed.spelling for deed in done))
    return next(((at, at) for at, deed in enumerate(done) if spelt[at] and deed.is_in_order), (0, _LAST))


def _mentions(line: str) -> Iterator[str]:
    """The parts of a line that are only said: comments, messages, quoted phrases and here-documents."""
    yield from re.findall(r"(?m)(?:^|\s)#(.*)", line)
    for command in shell_commands(line):
        yield from command.stdin
        for before, word in itertools.pairwise(command.words):
            is_message = command.program == "git" and re.fullmatch(r"-[a-z]*m|--message", before)
            if is_message or len(word.split()) > 1:
                yield word
