"""A case: the test of a lesson, as `case.yaml`, its graders and the files beside it."""

import codecs
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, as_text, is_script
from lessonloop.core.formats import Commit, Natural, Positive, Record, Text
from lessonloop.core.meaning import meaning, trimmed_values
from lessonloop.core.tools import FOR_CASES
from lessonloop.lessons.lesson import KnownCase, Lesson

Basis = Literal["agent", "repro", "replay"]
"""The kind of a case: an agent does a task, a failure is reproduced, or calls are replayed at a guard."""

Program = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+-]*$")]

_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}
# An escape is matched only to pass over it.
_JAVASCRIPT_GROUP = re.compile(r"\\k<(\w+)>|\\.|\(\?<(\w+)>", re.DOTALL)
_AGENT_CASE = "an agent case (`execution`)"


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

    def covers(self, tool: str) -> bool:
        """Several tools are named as in a guard, such as `Write|Edit`."""
        return tool.lower() in re.split(r"\s*[|,]\s*", self.tool.strip().lower())

    def __str__(self) -> str:
        return f"{self.tool} with `{self.input_match}`" if self.input_match else self.tool


class _Grader(Record, kw_only=True, tag_field="type"):
    name: str = ""
    weight: float = 1
    """Unused, since every grader must pass. It is read so that `claude plugin eval` cases load."""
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


class Context(Record):
    scaffold_script: str = ""
    commit: Commit = ""
    """The commit whose code the case runs on, with today's instructions and lessons; otherwise today's."""


class Execution(Record):
    prompt: Text
    max_turns: Annotated[int, msgspec.Meta(ge=1, le=100)] = 10
    timeout_seconds: Annotated[int, msgspec.Meta(ge=1, le=1800)] = 300
    allowed_tools: tuple[str, ...] = FOR_CASES


class Repro(Record):
    fails: Text
    quiet: Annotated[tuple[Text, ...], msgspec.Meta(min_length=1)]
    timeout_seconds: Annotated[int, msgspec.Meta(ge=1, le=1800)] = 120


class EarlierCall(Record):
    tool: Text
    input: dict[str, Any]
    fails: bool = False


class ReplayCall(Record):
    tool: Text
    input: dict[str, Any]
    after: tuple[EarlierCall, ...] = ()
    """The calls that the session has made before it, in order."""


class Replay(Record):
    blocks: Annotated[tuple[ReplayCall, ...], msgspec.Meta(min_length=1)]
    allows: Annotated[tuple[ReplayCall, ...], msgspec.Meta(min_length=1)]


class CaseSpec(Record):
    schema_version: Literal["1.0", "1.1"] | None = None
    name: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    runs: Positive | None = None
    """Unused, since the gate's rule sets the number. It is read so that `claude plugin eval` cases load."""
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
        """Whether this is a case in which the lesson must stay out of the way. It proves nothing."""
        return any(tag.lower() == "quiet" for tag in self.spec.tags)

    @property
    def timeout_seconds(self) -> int:
        """The time limit of each step: the scaffold, the agent, a command, a grader."""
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


def runnable_files(case: Case) -> Files:
    """The case's files as a run gets them. Scripts lose the BOM and CRLF that a shell would trip over."""
    files = dict(case.files)
    for name, content in case.files.items():
        plain = content.removeprefix(codecs.BOM_UTF8)
        if name == case.scaffold or is_script(plain) or name.endswith((".sh", ".bash", ".zsh")):
            files[name] = plain.replace(b"\r\n", b"\n")
    return files


def substance(case: Case) -> dict[str, Any]:
    """All that can change a case's outcome, as plain data, for comparing two versions of it."""
    spec = msgspec.structs.replace(
        case.spec, schema_version=None, name="", description="", tags=(), runs=None
    )
    plain: dict[str, Any] = msgspec.to_builtins(spec)
    plain |= plain.pop("repro", {}) | plain.pop("replay", {})
    plain["graders"] = [{**grader, "name": ""} for grader in plain.get("graders", ())]
    files = {path: held.decode(errors="backslashreplace") for path, held in runnable_files(case).items()}
    return plain | {"is_quiet": case.is_quiet, "files": files}


def case_meaning(case: Case) -> dict[str, Any]:
    """The `substance`, equal also where only a formatter has been at work."""
    plain = {key: trimmed_values(value) for key, value in substance(case).items()}
    return plain | {"files": {path: meaning(path, content) for path, content in case.files.items()}}


def fitting_basis(lesson: Lesson) -> Basis:
    """The kind of case that suits a lesson: one that needs no model, where that can prove it."""
    if isinstance(lesson.meta, KnownCase) and (lesson.meta.fix or lesson.meta.instead):
        return "repro"
    return "replay" if lesson.destination == "guard" else "agent"


def misfit(case: Case, lesson: Lesson) -> str | None:
    """Why this kind of case cannot prove this lesson, and the remedy; None where it can."""
    if case.basis == "agent" or (case.basis == "replay" and lesson.destination == "guard"):
        return None
    if case.basis == "repro" and isinstance(lesson.meta, KnownCase):
        return _repro_misfit(case, lesson.meta)
    own_kind = {"guard": "a `replay` case or ", "known-case": "a `repro` case or "}
    remedy = f"Write {own_kind.get(lesson.destination, '')}{_AGENT_CASE}."
    return f"A {case.basis} case cannot prove a {lesson.destination.replace('-', ' ')}. {remedy}"


def only_forbids(grader: Grader) -> bool:
    """Whether an agent that does nothing at all would pass it."""
    return (
        (isinstance(grader, ToolUsed) and grader.min == 0)
        or (isinstance(grader, Regex) and grader.match in ("not_contains", "count:0"))
        or (isinstance(grader, FileExists) and not grader.exists)
    )


def compile_pattern(pattern: str, flags: str = "") -> re.Pattern[str]:
    """Compile a grader's pattern. It may hold JavaScript's named groups, as for `claude plugin eval`."""

    def translated(found: re.Match[str]) -> str:
        return f"(?P={found[1]})" if found[1] else f"(?P<{found[2]}>" if found[2] else found[0]

    try:
        chosen = sum(value for letter, value in _FLAGS.items() if letter in flags)
        return re.compile(_JAVASCRIPT_GROUP.sub(translated, pattern), chosen)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`{pattern[:80]}` is not a regular expression: {error}") from None


def _repro_misfit(case: Case, known: KnownCase) -> str | None:
    if not (known.fix or known.instead):
        return f"The lesson has no command to try. Give it a `fix` or an `instead`, or write {_AGENT_CASE}."
    if known.instead and not case.spec.graders:
        return "Nothing checks that `instead` does the job of the failing command. Add one of `graders`."
    if not all(isinstance(grader, Command | FileExists | Regex) for grader in case.spec.graders):
        return "A repro case has no agent or model. Use only `command`, `file_exists` and `regex` graders."
    return None


def _check_path(path: str) -> None:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"`{path[:80]}` is outside the workspace; give a path from the repository's root")
