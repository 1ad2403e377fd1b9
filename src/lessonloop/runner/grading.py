"""Grading: whether what was done satisfies all of a case's graders."""

import dataclasses
import fnmatch
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import clip, one_line
from lessonloop.lessons.case import (
    CallPattern,
    Case,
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
from lessonloop.models.budget import Budget
from lessonloop.models.model import Model
from lessonloop.runner.order import Position, first_position, is_before
from lessonloop.runner.processes import Processes, Worker
from lessonloop.runner.run import BrokenCase
from lessonloop.runner.trace import Trace, TracedCall
from lessonloop.runner.workspace import Workspace

MATCH_SECONDS = 3
MAX_WORK_CHARACTERS = 200_000

# More text can undo a match of `$`, of a look-ahead or a condition, or of a repeat that gives nothing back.
_MINDS_WHAT_FOLLOWS = re.compile(r"\$|\\[BZz]|\(\?[=!>(]|[*+?}]\+")

_MATCH_WORKER = """
import re
def answer(pattern, flags, texts):
    print(*(sum(1 for _ in re.finditer(pattern, text, flags)) for text in texts))
"""


class Matcher(Worker):
    """Matches a grader's regular expression in another process, where it cannot hang the runner."""

    def __init__(self, processes: Processes, folder: Path) -> None:
        super().__init__(processes, folder, _MATCH_WORKER, MATCH_SECONDS)

    def counts(self, pattern: re.Pattern[str], texts: list[str]) -> list[int]:
        """How often `pattern` is found in each text."""
        printed = self.ask(pattern.pattern, pattern.flags, texts)
        if printed is None:
            cause = f"The pattern `{clip(pattern.pattern, 80)}` took over {MATCH_SECONDS} s."
            raise BrokenCase(cause, "Write it without one repeat inside another.")
        return [int(word) for word in printed.split()]


class Ruling(msgspec.Struct):
    reason: str
    passed: bool


@dataclass(frozen=True)
class Judge:
    """The model behind `llm` graders. It sees the task, the rubric and the work, and nothing of the arm."""

    model: Callable[[], Model | None]
    """A function that opens the model, called late since few cases need it."""
    prompt: str
    budget: Budget

    def paid_from(self, budget: Budget) -> "Judge":
        return dataclasses.replace(self, budget=budget)

    def rule(self, task: str, rubric: str, work: str) -> Ruling:
        if not (model := self.model()):
            raise CouldNotRun("An `llm` grader needs a model.", "Set `models.backend` to `auto`.")
        if len(work) > MAX_WORK_CHARACTERS:  # a part of it could hide the very thing that is asked about
            cause = f"There are over {MAX_WORK_CHARACTERS:,} characters to judge."
            raise BrokenCase(cause, "Give the `llm` grader a smaller `focus`.")
        # As JSON, so that the work cannot close its own field and pose as the rubric.
        question = json.dumps({"task": task, "rubric": rubric, "work": work}, ensure_ascii=False, indent=1)
        model = dataclasses.replace(model, budget=self.budget, thinks_to_fit=True)
        return model.ask("judge", self.prompt, question, Ruling, max_tokens=2000)


@dataclass(frozen=True)
class Grading:
    """What one run left behind, and the means to grade it."""

    workspace: Workspace
    trace: Trace
    created: Sequence[str]
    matcher: Matcher
    judge: Judge | None = None
    whole_trace: Trace | None = None
    """With the calls that read the lesson, for a grader of calls that counts only in the arm with it."""

    def first_failure(self, graders: Sequence[Grader]) -> str | None:
        """Why the first grader that fails does so; None where all pass.

        Commands go after the graders that only look, and the judge is paid only when all else holds.
        """
        journal, failure = self.workspace.journal, None
        for grader in sorted(graders, key=lambda one: (isinstance(one, Llm), isinstance(one, Command))):
            if failure and not journal.to_the_end:
                journal.add(f"Grader `{grader.label}`: not run")
                continue
            problem, output = (
                self._run(grader) if isinstance(grader, Command) else (self._problem(grader), "")
            )
            problem = problem and clip(one_line(problem), 500).rstrip(".")
            journal.add(f"Grader `{grader.label}`: {f'failed: {problem}' if problem else 'passed'}", output)
            failure = failure or (problem and f"The grader `{grader.label}` failed: {problem}.")
        return failure

    def certain_result(self, grader: Grader) -> bool | None:
        """Whether the grader passes, whatever else the agent does; None where that could change it."""
        if isinstance(grader, ToolUsed | ToolOrder) and grader.arm == "with-only" and self.whole_trace:
            return dataclasses.replace(self, trace=self.whole_trace, whole_trace=None).certain_result(grader)
        match grader:
            case ToolUsed(max=None):
                return self._times_used(grader) >= grader.min or None
            case ToolUsed(max=int(most)):
                return False if self._times_used(grader) > most else None
            case ToolOrder() if self._first_position(grader.patterns[1]):
                return not self._tool_order(grader)
            case Regex() if can_be_certain(grader):
                [found] = self.matcher.counts(
                    compile_pattern(grader.pattern, grader.flags), [self.trace.text()]
                )
                return grader.match == "contains" if found else None
        return None

    def _run(self, grader: Command) -> tuple[str | None, str]:
        """Its problem, if any, and its output."""
        done = self.workspace.grade(grader.run, f"The grader `{grader.label}`")
        return done.ending if done.code else None, done.output

    def _problem(self, grader: FileExists | Regex | ToolUsed | ToolOrder | Llm) -> str | None:
        match grader:
            case FileExists():
                return self._file_exists(grader)
            case Regex():
                return self._regex(grader)
            case ToolUsed() | ToolOrder() if grader.arm == "with-only" and self.whole_trace:
                return dataclasses.replace(self, trace=self.whole_trace, whole_trace=None)._problem(grader)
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
        text = self._text_of_target(grader.target)
        if text is None:
            return f"there is no {_name_of_target(grader.target)}"
        [found] = self.matcher.counts(compile_pattern(grader.pattern, grader.flags), [text])
        wanted = {"contains": found > 0, "not_contains": found == 0}.get(grader.match)
        if wanted or grader.match == f"count:{found}":
            return None
        return f"`{grader.pattern}` is in the {_name_of_target(grader.target)} {_times(found)}"

    def _tool_used(self, grader: ToolUsed) -> str | None:
        used = self._times_used(grader)
        if used >= grader.min and (grader.max is None or used <= grader.max):
            return None
        return f"{CallPattern(grader.tool, grader.input_match)} was used {_times(used)}"

    def _times_used(self, grader: ToolUsed) -> int:
        pattern = CallPattern(grader.tool, grader.input_match)
        return sum(
            map(bool, self._matches(pattern, [call.input_text for _, call in self._calls_of(pattern)]))
        )

    def _tool_order(self, grader: ToolOrder) -> str | None:
        before, after = map(self._first_position, grader.patterns)
        if before and after and is_before(before, after):
            return None
        return "{} was not used before {}".format(*grader.patterns)

    def _llm(self, grader: Llm) -> str | None:
        work, execution = self._text_of_target(grader.focus), self.workspace.case.spec.execution
        if work is None:
            return f"there is no {_name_of_target(grader.focus)}"
        assert self.judge and execution  # noqa: PT018
        ruling = self.judge.rule(execution.prompt, grader.criteria, work)
        return None if ruling.passed else ruling.reason or "the judge gave no reason"

    def _first_position(self, pattern: CallPattern) -> Position | None:
        return first_position(self._calls_of(pattern), partial(self._matches, pattern))

    def _calls_of(self, pattern: CallPattern) -> list[tuple[int, TracedCall]]:
        return [(at, one) for at, one in enumerate(self.trace.calls) if pattern.covers(one.tool)]

    def _matches(self, pattern: CallPattern, inputs: list[str]) -> list[int]:
        if not (inputs and pattern.input_match):
            return [1] * len(inputs)
        return self.matcher.counts(compile_pattern(pattern.input_match), inputs)

    def _text_of_target(self, target: Target) -> str | None:
        if isinstance(target, FileTarget):
            return self.workspace.read(target.path, whole=True)
        if target == "trace":
            return self.trace.text()
        return "\n".join(self.created) if target == "files" else self.trace.last_message


def can_be_certain(grader: Grader) -> bool:
    """Whether its result may be known before the agent ends. A call stays made, but a file can be changed."""
    if isinstance(grader, Regex):
        asks_whether = grader.match in ("contains", "not_contains", "count:0")
        return grader.target == "trace" and asks_whether and not _MINDS_WHAT_FOLLOWS.search(grader.pattern)
    return isinstance(grader, ToolUsed | ToolOrder)


def asks_for_created_files(case: Case) -> bool:
    """Whether a grader needs the list of new files. Listing a large workspace is slow, so few runs do it."""
    return any(
        (isinstance(grader, FileExists) and grader.is_glob)
        or (isinstance(grader, Regex) and grader.target == "files")
        or (isinstance(grader, Llm) and grader.focus == "files")
        for grader in case.spec.graders
    )


def _glob_matches(glob: list[str], path: list[str]) -> bool:
    """Whether a path matches a glob, both split at `/`. `*` stays within one name; `**` spans folders."""
    reached = {0}
    for part in (part for part in glob if part != "."):
        if part == "**":
            reached = set(range(min(reached, default=len(path) + 1), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and fnmatch.fnmatchcase(path[at], part)}
    return len(path) in reached


def _name_of_target(target: Target) -> str:
    if isinstance(target, FileTarget):
        return f"file `{target.path}`"
    return "list of new files" if target == "files" else target.replace("_", " ")


def _times(number: int) -> str:
    return "once" if number == 1 else f"{number} times"
