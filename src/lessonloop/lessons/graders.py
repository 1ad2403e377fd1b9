"""The graders that a case can name: those of `claude plugin eval`, and `command`."""

import re
from typing import Annotated, Literal

import msgspec

from lessonloop.core.schema import Natural, Record, Text

_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}
# An escape is matched only to pass over it.
_JAVASCRIPT_GROUP = re.compile(r"\\k<(\w+)>|\\.|\(\?<(\w+)>", re.DOTALL)


def compile_pattern(pattern: str, flags: str = "") -> re.Pattern[str]:
    """Python's syntax, and JavaScript's named groups, which cases for `claude plugin eval` may hold."""

    def translated(found: re.Match[str]) -> str:
        return f"(?P={found[1]})" if found[1] else f"(?P<{found[2]}>" if found[2] else found[0]

    try:
        chosen = sum(value for letter, value in _FLAGS.items() if letter in flags)
        return re.compile(_JAVASCRIPT_GROUP.sub(translated, pattern), chosen)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`{pattern[:80]}` is not a regular expression: {error}") from None


def _check_path(path: str) -> None:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"`{path[:80]}` is outside the workspace; give a path from the repository's root")


class FileTarget(Record):
    source: Literal["file"]
    path: Text

    def __post_init__(self) -> None:
        _check_path(self.path)


Target = Literal["last_message", "trace", "files"] | FileTarget


class CallPattern(Record):
    tool: Text
    input_match: str = ""

    def __post_init__(self) -> None:
        compile_pattern(self.input_match)

    def __str__(self) -> str:
        return f"{self.tool} with `{self.input_match}`" if self.input_match else self.tool


class _Grader(Record, kw_only=True, tag_field="type"):
    name: str = ""
    weight: float = 1
    """Read so that `claude plugin eval` cases load. Here every grader must pass."""
    arm: str = ""
    """`with-only` leaves the grader out of the arm without the lesson."""

    @property
    def label(self) -> str:
        return self.name or str(self.__struct_config__.tag)


class Regex(_Grader, tag="regex"):
    pattern: Text
    target: Target = "last_message"
    flags: Annotated[str, msgspec.Meta(pattern="^[gimsu]*$")] = ""
    match: Annotated[str, msgspec.Meta(pattern=r"^(contains|not_contains|count:\d+)$")] = "contains"

    def __post_init__(self) -> None:
        compile_pattern(self.pattern, self.flags)


class ToolUsed(_Grader, tag="tool_used"):
    tool: Text
    input_match: str = ""
    min: Natural = 1
    max: Natural | None = None

    def __post_init__(self) -> None:
        compile_pattern(self.input_match)
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` is below `min`, which is 1 unless it is given; add `min: 0`")


class ToolOrder(_Grader, tag="tool_order"):
    before: str | CallPattern
    after: str | CallPattern

    @property
    def patterns(self) -> list[CallPattern]:
        return [CallPattern(one) if isinstance(one, str) else one for one in (self.before, self.after)]


class FileExists(_Grader, tag="file_exists"):
    path: Text
    exists: bool = True

    def __post_init__(self) -> None:
        _check_path(self.path)

    @property
    def is_glob(self) -> bool:
        return "*" in self.path or "?" in self.path


class Llm(_Grader, tag="llm"):
    criteria: Text
    focus: Target = "last_message"


class Command(_Grader, tag="command"):
    run: Text


Grader = Regex | ToolUsed | ToolOrder | FileExists | Llm | Command


def only_forbids(grader: Grader) -> bool:
    """Whether an agent that does nothing at all would pass it."""
    return (
        (isinstance(grader, ToolUsed) and grader.min == 0)
        or (isinstance(grader, Regex) and grader.match in ("not_contains", "count:0"))
        or (isinstance(grader, FileExists) and not grader.exists)
    )
