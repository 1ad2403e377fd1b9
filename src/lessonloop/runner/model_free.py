"""The two kinds of case that need no model: a replay through the guard hook, and a repro of a failure.

The hooks are the installed program's own, so that a change cannot prove itself by editing `hooks/`.
"""

import compileall
import json
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lessonloop.core import shipped
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, write_files
from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import hidden_failure
from lessonloop.lessons.case import Case, Replay, Repro
from lessonloop.lessons.lesson import KnownCase, Lesson
from lessonloop.lessons.rules import RULES
from lessonloop.runner.grading import Grading, Matcher, asks_for_created_files
from lessonloop.runner.processes import Done, Processes, Worker
from lessonloop.runner.run import Arm, Outcome, Run
from lessonloop.runner.trace import Trace, TracedCall
from lessonloop.runner.workspace import Workspace

HOOK_SECONDS = 30
MAX_ERROR_CHARACTERS = 10_000

# Starting Python costs ten times what a hook does, so one process calls the hook's `main` for each payload.
_HOOK_WORKER = """
import io, os, sys
sys.path.append(os.path.abspath("hooks"))
questions = sys.stdin  # or replacing it would close it
def answer(hook, payload):
    sys.stdin = io.TextIOWrapper(io.BytesIO(payload.encode()))
    __import__(hook).main()
"""


class Hooks:
    """Asks the real hooks what they would do with an arm's lessons.

    It keeps one folder, and changes it from arm to arm: they differ in a lesson or two, out of hundreds.
    """

    def __init__(self, processes: Processes, folder: Path) -> None:
        write_files(folder, shipped.matching("hooks/*.py"))
        (folder / RULES).mkdir(parents=True)
        self._folder = folder
        self._files: Files = {}
        self._worker = Worker(processes, folder, _HOOK_WORKER, HOOK_SECONDS)
        self._lock = threading.Lock()

    def blocking(self, arm: Arm, tool: str, tool_input: Mapping[str, Any]) -> list[str]:
        """The ids of the guards that deny this call."""
        said = self._ask(arm, "guard", hook_event_name="PreToolUse", tool_name=tool, tool_input=tool_input)
        return (
            _lesson_ids(said["permissionDecisionReason"]) if said.get("permissionDecision") == "deny" else []
        )

    def recalled(self, arm: Arm, command: str, error: str) -> list[str]:
        """The ids of the known cases that this failure brings back."""
        call = {"tool_name": BASH, "tool_input": {"command": command}, "error": error}
        said = self._ask(arm, "recall", hook_event_name="PostToolUseFailure", **call)
        return _lesson_ids(said.get("additionalContext", ""))

    def close(self) -> None:
        self._worker.close()

    def _ask(self, arm: Arm, hook: str, **payload: object) -> dict[str, str]:
        files = arm.generated()
        with self._lock:
            if files != self._files:
                self._lay_out(files)
            printed = self._worker.ask(hook, json.dumps(payload, ensure_ascii=False))
        if printed is None:
            raise CouldNotRun(f"The {hook} hook did not answer.", "Run `lessonloop doctor`.")
        return dict(json.loads(printed or "{}").get("hookSpecificOutput", {}))

    def _lay_out(self, files: Files) -> None:
        for path, _ in self._files.items() - files.items():
            (self._folder / path).unlink()
        write_files(self._folder, dict(files.items() - self._files.items()))
        self._files = files


@dataclass
class Reproduction:
    """One run of a repro case: the command fails, the hook recalls a lesson, and its advice is tried."""

    case: Case
    repro: Repro
    arm: Arm
    new_workspace: Callable[[Case], AbstractContextManager[Workspace]]
    hooks: Hooks
    matcher: Matcher
    actions: list[str] = field(default_factory=list)
    reply: str = ""
    created: tuple[str, ...] = ()

    def run(self) -> Run:
        with self.new_workspace(self.case) as workspace:
            failure = self._execute(workspace, self.repro.fails)
            if not failure.code:
                return self._not_reproduced("succeeds")
            if not self._execute(workspace, self.repro.fails).code:
                return self._not_reproduced("succeeds on a plain retry")
            recalled = self.hooks.recalled(self.arm, self.repro.fails, _as_the_client_reports(failure))
            if self.arm.has_subject:
                problem = self._subject_problem(workspace, failure, recalled)
                return self._ended("fail" if problem else "pass", problem or "")
            if self._graders_pass_unaided(workspace, failure):
                cause = "The graders pass with no `instead` run, so any command would do."
                return self._ended("pass", f"{cause} Grade what it prints or makes.")
        for lesson in self.arm.lessons:
            if lesson.id in recalled and self._handled_by(lesson):
                return self._ended("pass", f"The lesson `{lesson.id}` already deals with this failure.")
        return self._ended(
            "fail", f"{self._failing_command} fails ({failure.ending}), and no lesson deals with it."
        )

    def _not_reproduced(self, how: str) -> Run:
        remedy = "Make the scaffold bring the failure about; if it is gone for good, remove the lesson."
        return self._ended(
            "fail" if self.arm.has_subject else "pass", f"{self._failing_command} {how}. {remedy}"
        )

    def _subject_problem(self, workspace: Workspace, failure: Done, recalled: list[str]) -> str | None:
        subject = self.arm.subject
        if subject.id not in recalled:
            instead = f" but {', '.join(recalled)}" if recalled else ""
            cause = f"The failure ({failure.ending}) does not recall the lesson{instead}."
            return f"{cause} Correct its `error` or `tool`."
        return self._quiet_problem() or self._advice_problem(workspace, subject)

    def _graders_pass_unaided(self, workspace: Workspace, failure: Done) -> bool:
        known = self.arm.subject.meta
        if not (isinstance(known, KnownCase) and known.instead):
            return False
        grading = Grading(workspace, Trace([failure.output]), (), self.matcher)
        return grading.first_failure(self.case.spec.graders) is None

    def _handled_by(self, lesson: Lesson) -> bool:
        """Whether another lesson, or an earlier version of this one, already deals with the failure."""
        if lesson.id == self.arm.subject.id and self._quiet_problem():
            return False
        with self.new_workspace(self.case) as workspace:  # one lesson's advice must not help the next
            workspace.execute(self.repro.fails, self._failing_command)
            return self._advice_problem(workspace, lesson) is None

    def _quiet_problem(self) -> str | None:
        """A message if one of the case's `quiet` errors recalls the lesson, which none may."""
        for error in self.repro.quiet:
            if self.arm.subject.id in self.hooks.recalled(
                self.arm, self.repro.fails, f"Exit code 1\n{error}"
            ):
                return f"The quiet error {_quoted(error)} recalls the lesson. Narrow its `error`."
        return None

    def _advice_problem(self, workspace: Workspace, lesson: Lesson) -> str | None:
        known, graders = lesson.meta, self.case.spec.graders
        if not (isinstance(known, KnownCase) and (known.fix or (known.instead and graders))):
            return "Its advice cannot be checked."
        command, remedy = known.fix or known.instead, f"Correct `{'fix' if known.fix else 'instead'}`."
        with workspace.noting_created(asks_for_created_files(self.case)) as created:
            done = self._execute(workspace, command)
            if done.code:
                return f"{_quoted(command)} fails ({done.ending}). {remedy}"
            if known.fix and (done := self._execute(workspace, self.repro.fails)).code:
                return (
                    f"After {_quoted(command)}, {self._failing_command} still fails ({done.ending}). {remedy}"
                )
        self.reply, self.created = done.output, tuple(created)
        problem = Grading(workspace, Trace([done.output]), created, self.matcher).first_failure(graders)
        return problem and f"{problem} {remedy}"

    def _execute(self, workspace: Workspace, command: str) -> Done:
        done = workspace.execute(command, _quoted(command))
        self.actions.append(f"{TracedCall(BASH, {'command': command}).action()} (exit {done.code})")
        # A red run behind `| tail` has failed, as it has for the recall hook.
        is_hidden = command == self.repro.fails and not done.code and hidden_failure(command, done.output)
        return Done(1, done.output) if is_hidden else done

    def _ended(self, outcome: Outcome, detail: str) -> Run:
        return Run(outcome, detail, tuple(self.actions), self.reply, self.created)

    @property
    def _failing_command(self) -> str:
        return _quoted(self.repro.fails)


def run_replay(replay: Replay, arm: Arm, hooks: Hooks) -> Run:
    """Run a replay case: its calls go through the guard hook, and are never executed."""
    actions, problems = [], []
    for must_block, calls in ((True, replay.blocks), (False, replay.allows)):
        for call in calls:
            guards = hooks.blocking(arm, call.tool, call.input)
            actions.append(TracedCall(call.tool, call.input, blocked=bool(guards)).action())
            named = TracedCall(call.tool, call.input).action()
            problems.append(
                _problem_if_allowed(named, guards, arm) if must_block else _problem_if_blocked(named, guards)
            )
    if problem := next(filter(None, problems), None):
        return Run("fail", problem, tuple(actions))
    passed = "" if arm.has_subject else "The other guards already block these calls."
    return Run("pass", passed, tuple(actions))


def copy_hooks(folder: Path) -> None:
    """Write the shipped hooks into `folder`, compiled now, since each agent's run works on a copy of them."""
    write_files(folder, shipped.matching("hooks/*.py"))
    compileall.compile_dir(folder / "hooks", quiet=2)


def _lesson_ids(text: str) -> list[str]:
    return re.findall(r"(?m)^\[lessonloop: (.+)\]$", text)


def _problem_if_allowed(call: str, guards: list[str], arm: Arm) -> str | None:
    if not arm.has_subject:
        return None if guards else f"Nothing blocks `{call}`."
    if arm.subject.id in guards:
        return None
    return f"The guard does not block `{call}`. Correct its `tool` or `match`, or that entry of `blocks`."


def _problem_if_blocked(call: str, guards: list[str]) -> str | None:
    if not guards:
        return None
    return f"`{call}` must be allowed, and `{guards[0]}` blocks it. Narrow that guard's `match`."


def _quoted(text: str) -> str:
    return f"`{clip(one_line(text), 120)}`"


def _as_the_client_reports(failure: Done) -> str:
    """A failed command's error as Claude Code gives it to the hook.

    It leaves out the middle of a long output, so a pattern for that part would never match in use.
    """
    error, half = f"Exit code {failure.code}\n{failure.output.strip()}", MAX_ERROR_CHARACTERS // 2
    return error if len(error) <= MAX_ERROR_CHARACTERS else f"{error[:half]}\n…\n{error[-half:]}"
