"""A merged lesson's cases, run again without it and with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.gate.trial import confirm
from lessonloop.lessons.case import Case
from lessonloop.lessons.lesson import Lesson
from lessonloop.runner.runner import Runner

PASSES_TO_RETIRE = 15
"""A lesson that is still needed one time in five gets this far 3.5% of the time."""


@dataclass
class Retrial:
    runner: Runner
    lesson: Lesson
    cases: Sequence[Case]
    others: Sequence[Lesson]
    passes: int
    """In a row without the lesson. An audit that ran out of money hands its count to the next."""

    def is_needed(self) -> bool:
        """Model-free cases go first: one run decides each, and costs nothing."""
        cases = sorted((case for case in self.cases if not case.is_quiet), key=lambda c: c.basis == "agent")
        runs = [case for case in cases for _ in range(PASSES_TO_RETIRE if case.basis == "agent" else 1)]
        for case in runs[self.passes :]:
            run = self.runner.run(case, self.lesson, self.others)
            progress(f"  {case.label}, without: {run.outcome}")
            if run.outcome == "could-not-run":
                raise CouldNotRun(f"`{case.label}` could not run.", run.detail)
            if run.outcome == "fail":
                self.passes = 0
                return True
            self.passes += 1
        return False

    def failing(self) -> str:
        """What fails although the lesson is there; empty where all is well."""
        for case in self.cases:
            trial = confirm(self.runner, case, self.lesson, [*self.others, self.lesson])
            if trial.verdict == "could-not-run":
                raise CouldNotRun(f"`{case.label}` could not run.", trial.detail)
            if trial.verdict != "proven":
                return f"It has stopped working: `{case.label}` fails with it. {trial.detail}"
        return ""
