"""What an agent did, read from the client's `stream-json` output."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import SKILL
from lessonloop.runner.journal import MAX_OUTPUT_CHARACTERS, Journal

MAX_ACTIONS = 40
_GIST_FIELDS = ("command", "file_path", "skill", "pattern", "description")


@dataclass
class TracedCall:
    """One tool call in a run, with its result."""

    tool: str
    input: dict[str, Any]
    result: str = ""
    blocked: bool = False
    """Whether a guard denied it, so that it was never done."""

    @property
    def input_text(self) -> str:
        return json.dumps(self.input, ensure_ascii=False, separators=(",", ":"))

    def in_full(self) -> str:
        """The tool and its whole input, a line for each field after the first."""
        first = next((name for name in _GIST_FIELDS if name in self.input), None)
        others = [
            f"{name}: {value}" for name, value in self.input.items() if name not in (first, "description")
        ]
        heading = f"{self.tool}{' (blocked)' if self.blocked else ''}: {self.input[first] if first else ''}"
        return "\n".join(clip(line, MAX_OUTPUT_CHARACTERS) for line in (heading, *others))

    def action(self, project: str = "") -> str:
        """The tool and the gist of its input, on one line."""
        gist = next((str(self.input[name]) for name in _GIST_FIELDS if name in self.input), self.input_text)
        gist = gist[:1000].replace(f"{project}/", "") if project else gist[:1000]
        return clip(one_line(f"{self.tool}{' (blocked)' if self.blocked else ''}: {gist}"), 160)


@dataclass
class Trace:
    """What the agent did and said in one run, and how the run ended."""

    steps: list[TracedCall | str] = field(default_factory=list)
    """Tool calls, and what the agent said between them."""
    ending: str = ""
    """`success`, `error_max_turns` or another of the client's words; empty where it gave no result."""
    error: str = ""

    @property
    def calls(self) -> list[TracedCall]:
        """The tool calls that were carried out."""
        return [step for step in self.steps if isinstance(step, TracedCall) and not step.blocked]

    @property
    def last_message(self) -> str:
        return next((step for step in reversed(self.steps) if isinstance(step, str)), "")

    def actions(self, project: str) -> tuple[str, ...]:
        """A line for each tool call, with paths given from `project`."""
        lines = [step.action(project) for step in self.steps if isinstance(step, TracedCall)]
        more = len(lines) - MAX_ACTIONS
        return (*lines[:MAX_ACTIONS], *([f"… and {more} more"] if more > 0 else []))

    def write_to(self, journal: Journal, project: str) -> None:
        """Add each step in full, with paths given from `project`."""
        for step in self.steps:
            if isinstance(step, str):
                journal.add(f"Agent: {step}")
            else:
                journal.add(step.in_full().replace(f"{project}/", ""), step.result)

    def text(self) -> str:
        """A line of JSON for each step, but for denied calls and skills, which would give the arm away."""
        lines: list[dict[str, object]] = []
        for step in self.steps:
            if isinstance(step, str):
                lines.append({"type": "text", "text": step})
            elif not step.blocked and step.tool != SKILL:
                lines.append(
                    {"type": "tool_use", "name": step.tool, "input": step.input, "result": step.result}
                )
        return "\n".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) for line in lines)


class _StreamBlock(msgspec.Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: "str | list[_StreamBlock]" = ""
    is_error: bool = False


class _StreamRow(msgspec.Struct):
    type: str
    message: _StreamBlock | str = ""
    parent_tool_use_id: str | None = None
    subtype: str = ""
    is_error: bool = False
    result: str = ""


class TraceReader:
    """Builds a trace from the client's output, a line at a time."""

    def __init__(self) -> None:
        self.trace = Trace()
        self.returned: set[str] = set()
        """The ids of the calls whose results have come."""
        self._calls: dict[str, TracedCall] = {}

    @property
    def finished_steps(self) -> list[TracedCall | str]:
        """The steps before the first call that is still open. No later line changes them."""
        still_open = {id(call) for name, call in self._calls.items() if name not in self.returned}
        return list(itertools.takewhile(lambda step: id(step) not in still_open, self.trace.steps))

    def read(self, line: str) -> None:
        try:
            row, trace = msgspec.json.decode(line, type=_StreamRow), self.trace
        except msgspec.DecodeError:
            return  # a warning on standard error, or a kind of row that we do not use
        if row.type == "result":
            trace.ending, trace.error = row.subtype, (row.result or row.subtype) if row.is_error else ""
        for block in _blocks(row.message):
            if block.type == "tool_use":
                self._calls[block.id] = TracedCall(block.name, block.input)
                trace.steps.append(self._calls[block.id])
            elif call := self._calls.get(block.tool_use_id):
                text = block.content if isinstance(block.content, str) else ""
                call.result = text + "\n".join(part.text for part in _blocks(block))
                call.blocked = block.is_error and text.startswith(f"PreToolUse:{call.tool} hook")
                self.returned.add(block.tool_use_id)
            elif block.text and row.type == "assistant" and not row.parent_tool_use_id:
                trace.steps.append(block.text)


def _blocks(holder: _StreamBlock | str) -> list[_StreamBlock]:
    return holder.content if isinstance(holder, _StreamBlock) and isinstance(holder.content, list) else []
