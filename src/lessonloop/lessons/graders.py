"""The graders that a case can name: those of `claude plugin eval`, and `command`."""

from typing import Annotated, Literal

import msgspec

from lessonloop.core.schema import Natural, Record, Text


class FileTarget(Record):
    source: Literal["file"]
    path: Text


Target = Literal["last_message", "trace", "files"] | FileTarget


class CallPattern(Record):
    tool: Text
    input_match: str = ""


class _Grader(Record, kw_only=True, tag_field="type"):
    name: str = ""
    # Read so that `claude plugin eval` cases load. Here every grader must pass, in both arms alike.
    weight: float = 1
    arm: str = ""


class Regex(_Grader, tag="regex"):
    pattern: Text
    target: Target = "last_message"
    flags: Annotated[str, msgspec.Meta(pattern="^[gimsu]*$")] = ""
    match: Annotated[str, msgspec.Meta(pattern=r"^(contains|not_contains|count:\d+)$")] = "contains"


class ToolUsed(_Grader, tag="tool_used"):
    tool: Text
    input_match: str = ""
    min: Natural = 1
    max: Natural | None = None

    def __post_init__(self) -> None:
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` is below `min`, which is 1 unless it is given; add `min: 0`")


class ToolOrder(_Grader, tag="tool_order"):
    before: str | CallPattern
    after: str | CallPattern


class FileExists(_Grader, tag="file_exists"):
    path: Text
    exists: bool = True


class Llm(_Grader, tag="llm"):
    criteria: Text
    focus: Target = "last_message"


class Command(_Grader, tag="command"):
    run: Text


Grader = Regex | ToolUsed | ToolOrder | FileExists | Llm | Command
