"""Whether what was done satisfies a case's graders. All of them must pass."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from lessonloop.core.text import clip, one_line
from lessonloop.lessons.case import Case
from lessonloop.lessons.graders import (
    CallPattern,
    Command,
    FileExists,
    FileTarget,
    Grader,
    Llm,
    Regex,
    Target,
    ToolOrder,
    ToolUsed,
    compile_pattern,
)
from lessonloop.runner.judge import Judge
from lessonloop.runner.matcher import Matcher
from lessonloop.runner.trace import Trace
from lessonloop.runner.workspace import Workspace


def asks_for_created_files(case: Case) -> bool:
    """Listing a large workspace is slow, so it is done only for these."""
    return any(
        (isinstance(grader, FileExists) and grader.is_glob)
        or (isinstance(grader, Regex) and grader.target == "files")
        or (isinstance(grader, Llm) and grader.focus == "files")
        for grader in case.spec.graders
    )


@dataclass(frozen=True)
class Grading:
    workspace: Workspace
    trace: Trace
    created: Sequence[str]
    matcher: Matcher
    judge: Judge | None = None

    def first_failure(self, graders: Sequence[Grader]) -> str | None:
        """Commands go after the graders that only look, and the judge is paid only when all else holds."""
        for grader in sorted(graders, key=lambda one: (isinstance(one, Llm), isinstance(one, Command))):
            if problem := self._problem(grader):
                return f"The grader `{grader.label}` failed: {clip(one_line(problem), 500).rstrip('.')}."
        return None

    def _problem(self, grader: Grader) -> str | None:
        match grader:
            case Command():
                done = self.workspace.grade(grader.run, f"The grader `{grader.label}`")
                return done.ending if done.code else None
            case FileExists():
                return self._file_exists(grader)
            case Regex():
                return self._regex(grader)
            case ToolUsed():
                return self._tool_used(grader)
            case ToolOrder():
                return self._tool_order(grader)
            case Llm():
                return self._llm(grader)

    def _file_exists(self, grader: FileExists) -> str | None:
        if grader.is_glob:
            found = any(_glob_matches(grader.path.split("/"), path.split("/")) for path in self.created)
            problem = f"{'a' if found else 'no'} new file matches `{grader.path}`"
        else:
            found = self.workspace.has(grader.path)
            problem = f"`{grader.path}` is {'there' if found else 'not there'}"
        return None if found == grader.exists else problem

    def _regex(self, grader: Regex) -> str | None:
        text = self._text(grader.target)
        if text is None:
            return f"there is no {_named(grader.target)}"
        [found] = self.matcher.counts(compile_pattern(grader.pattern, grader.flags), [text])
        wanted = {"contains": found > 0, "not_contains": found == 0}.get(grader.match)
        if wanted or grader.match == f"count:{found}":
            return None
        return f"`{grader.pattern}` is in the {_named(grader.target)} {_times(found)}"

    def _tool_used(self, grader: ToolUsed) -> str | None:
        pattern = CallPattern(grader.tool, grader.input_match)
        used = len(self._positions(pattern))
        if used >= grader.min and (grader.max is None or used <= grader.max):
            return None
        return f"{pattern} was used {_times(used)}"

    def _tool_order(self, grader: ToolOrder) -> str | None:
        before, after = (self._positions(pattern) for pattern in grader.patterns)
        if before and after and before[0] < after[0]:
            return None
        return "{} was not used before {}".format(*grader.patterns)

    def _llm(self, grader: Llm) -> str | None:
        work, execution = self._text(grader.focus), self.workspace.case.spec.execution
        if work is None:
            return f"there is no {_named(grader.focus)}"
        assert self.judge and execution  # noqa: PT018
        ruling = self.judge.rule(execution.prompt, grader.criteria, work)
        return None if ruling.passed else ruling.reason or "the judge gave no reason"

    def _positions(self, pattern: CallPattern) -> list[int]:
        calls = self.trace.calls
        positions = [at for at, call in enumerate(calls) if call.tool.lower() == pattern.tool.lower()]
        if not (positions and pattern.input_match):
            return positions
        inputs = [calls[at].input_text for at in positions]
        found = self.matcher.counts(compile_pattern(pattern.input_match), inputs)
        return [at for at, times in zip(positions, found, strict=True) if times]

    def _text(self, target: Target) -> str | None:
        if isinstance(target, FileTarget):
            return self.workspace.read(target.path)
        if target == "trace":
            return self.trace.text([".claude", *self.workspace.layout.lesson_folders])
        return "\n".join(self.created) if target == "files" else self.trace.last_message


def _glob_matches(glob: list[str], path: list[str]) -> bool:
    """`*` stays within one name, and `**` spans any number of folders."""
    reached = {0}
    for part in (part for part in glob if part != "."):
        if part == "**":
            reached = set(range(min(reached, default=len(path) + 1), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and fnmatch.fnmatchcase(path[at], part)}
    return len(path) in reached


def _named(target: Target) -> str:
    if isinstance(target, FileTarget):
        return f"file `{target.path}`"
    return "list of new files" if target == "files" else target.replace("_", " ")


def _times(number: int) -> str:
    return "once" if number == 1 else f"{number} times"
