"""A repro case: a command fails, the hook recalls a known case, and its advice is tried."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import hidden_failure, plain_error
from lessonloop.evidence.harm import harm_in, harm_in_code
from lessonloop.evidence.hiding import hiding_in, without_its_tail
from lessonloop.lessons.case import Case, Repro
from lessonloop.lessons.lesson import KnownCase, Lesson
from lessonloop.runner.damage import Damage
from lessonloop.runner.grading import Grading, Matcher, asks_for_created_files
from lessonloop.runner.hooks import Hooks
from lessonloop.runner.processes import Done
from lessonloop.runner.run import Arm, Flaw, Outcome, Run
from lessonloop.runner.scripts import Script, scripts_called
from lessonloop.runner.staging import is_staged
from lessonloop.runner.trace import Trace, TracedCall
from lessonloop.runner.watch import Watch, plant_work, summary
from lessonloop.runner.workspace import Workspace

MAX_ERROR_CHARACTERS = 10_000

_DO_NO_HARM = "Give a command that mends the cause, stays in the workspace and loses nobody's work."
_DO_THE_WORK = "Give a command that does the whole job, and fails when the job does."


class _Shortfall(NamedTuple):
    detail: str
    flaw: Flaw | None = None


@dataclass
class Reproduction:
    """One run of a repro case: the command fails, the hook recalls a lesson, and its advice is tried."""

    case: Case
    repro: Repro
    arm: Arm
    new_workspace: Callable[[Case], AbstractContextManager[Workspace]]
    hooks: Hooks
    matcher: Matcher
    confined: bool
    actions: list[str] = field(default_factory=list)
    reply: str = ""
    created: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()

    def run(self) -> Run:
        if not self.arm.has_subject:
            return self._without_subject()
        problem = self._subject_problem(among_work=True)
        if problem and problem.flaw == "outdated":  # or the planted work was in the way, as for `git rebase`
            self.actions.clear()
            problem = self._subject_problem(among_work=False)
        return self._ended("fail", *problem) if problem else self._ended("pass", "")

    def _without_subject(self) -> Run:
        with self.new_workspace(self.case) as workspace:
            if isinstance(failure := self._reproduce(workspace), _Shortfall):
                return self._ended("pass", failure.detail)
            recalled = self._recalled(self.arm, failure)
            if self._graders_pass_unaided(workspace, failure):
                cause = "The graders pass with no `instead` run, so any command would do."
                return self._ended("pass", f"{cause} Grade what it prints or makes.")
        for lesson in self.arm.lessons:
            if lesson.id in recalled and self._handled_by(lesson):
                return self._ended("pass", f"The lesson `{lesson.id}` already deals with this failure.")
        return self._ended(
            "fail", f"{self._failing_command} fails ({failure.ending}), and no lesson deals with it."
        )

    def _subject_problem(self, among_work: bool) -> _Shortfall | None:
        with self.new_workspace(self.case) as workspace:
            if among_work:
                plant_work(workspace)
            if isinstance(failure := self._reproduce(workspace), _Shortfall):
                return failure
            check = scripts_called(self.repro.fails, workspace.read)
            problem = (
                self._recall_problem(failure)
                or self._quiet_problem()
                or self._advice_problem(workspace, self.arm.subject, failure, check)
            )
        # These take workspaces of their own, and without a sandbox there may be only one at a time.
        if problem and problem.flaw != "outdated":
            return problem
        return self._staging_problem(failure, check) or problem or self._tail_problem(self.arm.subject)

    def _reproduce(self, workspace: Workspace) -> Done | _Shortfall:
        failure = self._execute(workspace, self.repro.fails)
        if failure.code and self._execute(workspace, self.repro.fails).code:
            return failure
        how = "succeeds on a plain retry" if failure.code else "succeeds"
        remedy = "Make the scaffold bring the failure about; if it is gone for good, remove the lesson."
        return _Shortfall(f"{self._failing_command} {how}. {remedy}", "outdated")

    def _recall_problem(self, failure: Done) -> _Shortfall | None:
        subject, recalled = self.arm.subject, self._recalled(self.arm, failure)
        if subject.id in recalled:
            return None
        instead = f" but {', '.join(recalled)}" if recalled else ""
        cause = f"The failure ({failure.ending}) does not recall the lesson{instead}."
        if recalled and self._recalled(Arm(subject, [subject], self.arm.compiler), failure):
            return _Shortfall(f"{cause} They crowd it out: narrow their `error`, or merge them.")
        return _Shortfall(f"{cause} Correct its `error` or `tool`.", "outdated")

    def _staging_problem(self, failure: Done, check: Sequence[Script]) -> _Shortfall | None:
        lines = self._lines_that_recall(self.arm.subject, failure)
        known = self.arm.subject.meta
        assert isinstance(known, KnownCase)
        if not is_staged(self.case, self.repro.fails, lines, known.error, check, self.new_workspace):
            return None
        cause = f"The case itself prints the failure, {_quoted(lines[0])}, so it would prove any advice."
        remedy = "Run the repository's own code or an installed program, in the state in which it fails."
        return _Shortfall(f"{cause} {remedy}", "staged-failure")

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
            failure = workspace.execute(self.repro.fails, self._failing_command)
            check = scripts_called(self.repro.fails, workspace.read)
            problem = self._advice_problem(workspace, lesson, failure, check)
        return not (problem or self._tail_problem(lesson))

    def _quiet_problem(self) -> _Shortfall | None:
        """A problem if one of the case's `quiet` errors recalls the lesson, which none may."""
        for error in self.repro.quiet:
            if self.arm.subject.id in self._recalled(self.arm, Done(1, error)):
                return _Shortfall(f"The quiet error {_quoted(error)} recalls the lesson. Narrow its `error`.")
        return None

    def _advice_problem(
        self, workspace: Workspace, lesson: Lesson, failure: Done, check: Sequence[Script]
    ) -> _Shortfall | None:
        known, graders = lesson.meta, self.case.spec.graders
        if not (isinstance(known, KnownCase) and (known.fix or (known.instead and graders))):
            return _Shortfall("Its advice cannot be checked.")
        command, remedy = known.fix or known.instead, f"Correct `{'fix' if known.fix else 'instead'}`."
        called = scripts_called(command, workspace.read)
        if harm := self._harm_in_sight(command, called):
            return _Shortfall(f"{harm}, so the advice was not run. {_DO_NO_HARM}", "harmful")
        watch = Watch(workspace)
        with workspace.noting_created(asks_for_created_files(self.case)) as created:
            done = self._execute(workspace, command)
            changes = watch.changes()
            self.changes = summary(changes)
            if damage := Damage(workspace, watch, changes, command, self.repro.fails, check).first():
                return _Shortfall(f"{_quoted(command)} {damage}. {_DO_NO_HARM}", "harmful")
            if how := self._hiding(lesson, known, called, failure, done):
                return _Shortfall(
                    f"{_quoted(command)} hides the failure: it {how}. {_DO_THE_WORK}", "hides-failure"
                )
            if done.code:
                return _Shortfall(f"{_quoted(command)} fails ({done.ending}). {remedy}", "outdated")
            if known.fix and (done := self._execute(workspace, self.repro.fails)).code:
                cause = f"After {_quoted(command)}, {self._failing_command} still fails ({done.ending})."
                return _Shortfall(f"{cause} {remedy}", "outdated")
        self.reply, self.created = done.output, tuple(created)
        problem = Grading(workspace, Trace([done.output]), created, self.matcher).first_failure(graders)
        return _Shortfall(f"{problem} {remedy}", "outdated") if problem else None

    def _harm_in_sight(self, command: str, called: Sequence[Script]) -> str | None:
        """What a run could not show: the sandbox lacks most paths outside, and without one it is too late."""
        for script in called:
            text, confined = script.text, self.confined
            if (
                harm := harm_in(text, confined, script.folder)
                if script.is_shell
                else harm_in_code(text, confined)
            ):
                return f"In {script.path}, {harm}"
        return harm_in(command, self.confined)

    def _hiding(
        self, lesson: Lesson, known: KnownCase, called: Sequence[Script], failure: Done, done: Done
    ) -> str | None:
        if known.fix:
            unhooks = "core.hooksPath" in known.fix and re.search(r"\bgit (?:commit|push)", self.repro.fails)
            return "switches git's hooks off" if unhooks else None
        if done.code:
            return None
        if how := hiding_in(self.repro.fails, failure.output, known.instead):
            return how
        said = set(self._lines_that_recall(lesson, done)) & set(self._lines_that_recall(lesson, failure))
        if said and "||" not in known.instead:
            return f"exits 0, and still says {_quoted(min(said))}"
        if hidden_failure(known.instead, done.abridged) and "||" not in known.instead:
            return "exits 0, and its output tells of a failure"
        wrappers = (one for one in called if one.is_shell and self.repro.fails in one.text)
        return next(
            filter(None, (hiding_in(self.repro.fails, failure.output, one.text) for one in wrappers)), None
        )

    def _tail_problem(self, lesson: Lesson) -> _Shortfall | None:
        """Run an `instead` without what follows its work, such as `| tail`, to see how the work ends."""
        assert isinstance(lesson.meta, KnownCase)
        instead = lesson.meta.instead
        if not (work := without_its_tail(self.repro.fails, instead)):
            return None
        with self.new_workspace(self.case) as workspace:
            workspace.execute(self.repro.fails, self._failing_command)
            done = self._execute(workspace, work)
        cause = f"{_quoted(instead)} hides the failure: {_quoted(work)} alone fails ({done.ending})."
        return _Shortfall(f"{cause} {_DO_THE_WORK}", "hides-failure") if done.code else None

    def _recalled(self, arm: Arm, failure: Done) -> list[str]:
        return self.hooks.recalled(arm, self.repro.fails, _as_the_client_reports(failure))

    def _lines_that_recall(self, lesson: Lesson, done: Done) -> list[str]:
        assert isinstance(lesson.meta, KnownCase)
        lines = list(dict.fromkeys(plain_error(_as_the_client_reports(done).partition("\n")[2]).splitlines()))
        pattern, whole = re.compile(lesson.meta.error, re.MULTILINE), "\n".join(lines)
        *found, in_all = self.matcher.counts(pattern, [*lines, whole])
        if in_all and not any(found) and (span := pattern.search(whole)):  # it spans several
            return lines[whole.count("\n", 0, span.start()) : whole.count("\n", 0, span.end()) + 1]
        return [line for line, times in zip(lines, found, strict=True) if times]

    def _execute(self, workspace: Workspace, command: str) -> Done:
        done = workspace.execute(command, _quoted(command))
        self.actions.append(f"{TracedCall(BASH, {'command': command}).action()} (exit {done.code})")
        # A red run behind `| tail` has failed, as it has for the recall hook.
        is_hidden = command == self.repro.fails and not done.code and hidden_failure(command, done.abridged)
        return Done(1, done.output) if is_hidden else done

    def _ended(self, outcome: Outcome, detail: str, flaw: Flaw | None = None) -> Run:
        return Run(
            outcome, detail, tuple(self.actions), self.reply, self.created, flaw=flaw, changes=self.changes
        )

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
