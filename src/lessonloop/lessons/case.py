"""One eval case: `case.yaml` and the files beside it."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.files import as_text
from lessonloop.core.schema import Positive, Record, Text
from lessonloop.lessons.graders import Grader

Basis = Literal["agent", "repro", "replay"]
Program = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+-]*$")]


class Context(Record):
    scaffold_script: str = ""


class Execution(Record):
    prompt: Text
    max_turns: Annotated[int, msgspec.Meta(ge=1, le=100)] = 10
    timeout_seconds: Annotated[int, msgspec.Meta(ge=1, le=1800)] = 300
    allowed_tools: tuple[str, ...] = ("Read", "Glob", "Grep", "Write", "Edit", "Bash", "Skill")


class Repro(Record):
    fails: Text
    quiet: Annotated[tuple[Text, ...], msgspec.Meta(min_length=1)]
    timeout_seconds: Annotated[int, msgspec.Meta(ge=1, le=1800)] = 120


class Call(Record):
    tool: Text
    input: dict[str, Any]


class Replay(Record):
    blocks: Annotated[tuple[Call, ...], msgspec.Meta(min_length=1)]
    allows: Annotated[tuple[Call, ...], msgspec.Meta(min_length=1)]


class CaseSpec(Record):
    schema_version: Literal["1.0", "1.1"] | None = None
    name: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    runs: Positive | None = None
    """Read so that `claude plugin eval` cases load. The gate's rule sets the number of runs."""
    shell: Program = "bash"
    requires: tuple[Program, ...] = ()
    context: Context = Context()
    execution: Execution | None = None
    repro: Repro | None = None
    replay: Replay | None = None
    graders: tuple[Grader, ...] = ()

    def __post_init__(self) -> None:
        if sum(part is not None for part in (self.execution, self.repro, self.replay)) != 1:
            raise ValueError("a case needs exactly one of `execution`, `repro` and `replay`")
        if self.execution and not self.graders:
            raise ValueError("an agent case needs at least one entry in `graders`")
        if self.replay and self.graders:
            raise ValueError("a replay case executes nothing, so it takes no `graders`")


@dataclass(frozen=True)
class Case:
    lesson_id: str
    name: str
    """The subfolder of a further case; empty for the lesson's first."""
    path: str
    spec: CaseSpec
    files: Mapping[str, bytes]
    """The scaffold and fixtures beside `case.yaml`, by path from its folder."""

    @property
    def label(self) -> str:
        return f"{self.lesson_id}/{self.name}" if self.name else self.lesson_id

    @property
    def basis(self) -> Basis:
        return "agent" if self.spec.execution else "repro" if self.spec.repro else "replay"

    @property
    def is_quiet(self) -> bool:
        return any(tag.lower() == "quiet" for tag in self.spec.tags)

    @property
    def timeout_seconds(self) -> int:
        """For each step: the scaffold, the agent, a command, a grader."""
        timed = self.spec.execution or self.spec.repro
        return timed.timeout_seconds if timed else 0

    @property
    def scaffold(self) -> str:
        """The scaffold's key in `files`; empty where there is none."""
        script = self.spec.context.scaffold_script
        return script and posixpath.normpath(script)


def parse_case(lesson_id: str, name: str, path: str, content: bytes, files: Mapping[str, bytes]) -> Case:
    case = Case(lesson_id, name, path, yamlfile.decode(path, as_text(path, content), CaseSpec), files)
    if case.scaffold and case.scaffold not in files:
        raise BadFile(path, f"the scaffold `{case.scaffold}` is not there.", "Put it beside this file.")
    return case
