"""A repro case: a command fails, the hook recalls a known case, and its advice is tried."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import hidden_failure
from lessonloop.lessons.case import Case, Repro
from lessonloop.lessons.lesson import KnownCase, Lesson
from lessonloop.runner.grading import Grading, Matcher, asks_for_created_files
from lessonloop.runner.hooks import Hooks
from lessonloop.runner.processes import Done
from lessonloop.runner.run import Arm, Outcome, Run
from lessonloop.runner.trace import Trace, TracedCall
from lessonloop.runner.workspace import Workspace

MAX_ERROR_CHARACTERS = 10_000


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


def _quoted(text: str) -> str:
    return f"`{clip(one_line(text), 120)}`"


def _as_the_client_reports(failure: Done) -> str:
    """A failed command's error as Claude Code gives it to the hook.

    It leaves out the middle of a long output, so a pattern for that part would never match in use.
    """
    error, half = f"Exit code {failure.code}\n{failure.output.strip()}", MAX_ERROR_CHARACTERS // 2
    return error if len(error) <= MAX_ERROR_CHARACTERS else f"{error[:half]}\n…\n{error[-half:]}"
