"""Runs a gate's tasks: lessons side by side, and each lesson's cases in turn until one refuses it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import get_args

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.gate.judging import Result
from lessonloop.gate.memory import Memory
from lessonloop.gate.report import Trial
from lessonloop.gate.rule import More
from lessonloop.gate.task import Task
from lessonloop.gate.trial import stages
from lessonloop.lessons.case import Basis
from lessonloop.lessons.lesson import Lesson
from lessonloop.runner.run import Run
from lessonloop.runner.runner import Runner


class Examiner:
    """`memory` is None where no agent case is due, or the reason why none may run."""

    def __init__(
        self, runner: Runner, lessons: Sequence[Lesson], memory: Memory | CouldNotRun | None
    ) -> None:
        self.runner, self.lessons, self.memory = runner, lessons, memory
        self.slots = {basis: threading.Semaphore(runner.parallel(basis)) for basis in get_args(Basis)}

    def examine(self, tasks: Sequence[Task]) -> list[Result]:
        by_lesson = defaultdict(list)
        for task in tasks:
            by_lesson[task.lesson.id].append(task)
        results: list[Result] = []
        with ThreadPoolExecutor(max((self.runner.parallel(t.case.basis) for t in tasks), default=1)) as pool:
            for done, found in enumerate(pool.map(self._in_turn, by_lesson.values()), 1):
                results += found
                progress(f"[{done}/{len(by_lesson)}] {found[-1].trial.case}: {_word(found[-1])}")
        return results

    def _in_turn(self, tasks: Iterable[Task]) -> list[Result]:
        results = []
        for task in tasks:
            results.append(self._result(task))
            if results[-1].trial.verdict not in ("proven", "could-not-run"):
                break
        return results

    def _result(self, task: Task) -> Result:
        run = partial(self._batch, task)
        if task.case.basis != "agent":
            *_, trial = stages(task.case, task.rule, run)
            return Result(task, trial)
        if not isinstance(self.memory, Memory):
            return Result(task, Trial(task.case.label, "agent", "could-not-run", detail=str(self.memory)))
        record = self.memory.recorder(task)
        rule = task.rule if self._is_a_copy(task.lesson) else self.memory.rule_for(task)
        for trial in stages(task.case, rule, run):
            record(trial)
        return Result(task, trial, self.memory.earlier_refusals(task))

    def _is_a_copy(self, lesson: Lesson) -> bool:
        """A kept proof follows the advice through a rename, so it may be the original's."""
        return any(other.id != lesson.id and other.advice == lesson.advice for other in self.lessons)

    def _batch(self, task: Task, more: More) -> list[Run]:
        if more.runs == 1:
            return [self._run(task, more.with_lesson)]
        with ThreadPoolExecutor(more.runs) as pool:
            return list(pool.map(partial(self._run, task), [more.with_lesson] * more.runs))

    def _run(self, task: Task, with_lesson: bool) -> Run:
        with self.slots[task.case.basis]:
            run = self.runner.run(task.case, task.lesson, task.arm(self.lessons, with_lesson))
        if task.case.basis == "agent":
            arm = "with" if with_lesson else "without"
            progress(f"  {task.case.label}, {arm}: {run.outcome} ({run.seconds:.0f} s, ${run.dollars:.2f})")
        return run


def _word(result: Result) -> str:
    return "passes" if result.trial.verdict == "proven" and not result.task.is_proof else result.trial.verdict
