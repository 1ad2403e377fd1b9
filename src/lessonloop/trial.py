"""A trial: runs of one case, with and without its lesson, until a stopping rule gives a verdict.

A rule asks only for runs that it needs whatever their outcomes, so they can go in parallel at no extra cost.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.lessons.case import Basis, Case
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.budget import BudgetSpent
from lessonloop.runner.run import Run, Stop
from lessonloop.runner.runner import Runner

Verdict = Literal[
    "proven", "no-case", "not-reproduced", "does-not-help", "regressed", "invalid", "could-not-run"
]

FAILURES_WITHOUT = 3
PASSES_WITH = (3, 5, 7, 9)
"""By the number of runs that passed without the lesson. One more such run ends the proof."""
NEVER_FAILED_IN = 3


class Tally(NamedTuple):
    passed: int = 0
    failed: int = 0


class More(NamedTuple):
    with_lesson: bool
    runs: int = 1


Rule = Callable[[Tally, Tally], Verdict | More]
"""Takes the runs without the lesson, and those with it."""


def prove_by_agent(without: Tally, with_lesson: Tally) -> Verdict | More:
    """A lesson with no effect passes less than 3% of the time, at every base rate."""
    passes_left = (len(PASSES_WITH) if without.failed else NEVER_FAILED_IN) - without.passed
    if passes_left <= 0:
        return "not-reproduced"
    if without.failed < FAILURES_WITHOUT:
        return More(with_lesson=False, runs=min(passes_left, FAILURES_WITHOUT - without.failed))
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed >= PASSES_WITH[without.passed] else More(with_lesson=True)


def prove_once(without: Tally, with_lesson: Tally) -> Verdict | More:
    """With no model there is no chance to rule out."""
    if without.passed:
        return "not-reproduced"
    return must_pass(without, with_lesson) if without.failed else More(with_lesson=False)


def must_pass(without: Tally, with_lesson: Tally) -> Verdict | More:
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed else More(with_lesson=True)


def still_passes(without: Tally, with_lesson: Tally) -> Verdict | More:
    """For a case that has passed before. One failure may be chance, so it is confirmed."""
    if with_lesson.passed:
        return "proven"
    return "regressed" if with_lesson.failed >= 2 else More(with_lesson=True)


def rehearse_by_agent(without: Tally, with_lesson: Tally) -> Verdict | More:
    """One run in each arm, for a draft. An agent can be right by luck, so a pass without is tried again."""
    if without.failed:
        return must_pass(without, with_lesson)
    return "not-reproduced" if without.passed >= 2 else More(with_lesson=False)


def still_needed(passes: int) -> Rule:
    """For a merged lesson: it is needed if a run fails without it, and not after so many `passes`."""

    def rule(without: Tally, with_lesson: Tally) -> Verdict | More:
        if without.failed:
            return "proven"
        return "not-reproduced" if without.passed >= passes else More(with_lesson=False)

    return rule


@dataclass(frozen=True)
class Task:
    lesson: Lesson
    case: Case
    rule: Rule = still_passes
    all_cases: Sequence[Case] = ()
    """The lesson's, for a result that is kept only while none of them changes."""
    baseline: Lesson | None = None

    @property
    def is_proof(self) -> bool:
        return self.rule in (prove_by_agent, prove_once)

    def arm(self, lessons: Sequence[Lesson], with_lesson: bool) -> Sequence[Lesson]:
        if with_lesson:
            return lessons
        others = [lesson for lesson in lessons if lesson.id != self.lesson.id]
        return [*others, self.baseline] if self.baseline else others


@dataclass(frozen=True)
class ArmResult:
    passed: int = 0
    failed: int = 0
    actions: tuple[str, ...] = ()
    """What the agent did in a failed run, or in a passing one where none failed."""
    detail: str = ""


@dataclass(frozen=True)
class Trial:
    """The runs of one case."""

    case: str
    basis: Basis
    verdict: Verdict
    without: ArmResult = ArmResult()
    with_lesson: ArmResult = ArmResult()
    dollars: float = 0
    detail: str = ""
    """Why the case failed, or could not run."""

    stop: Stop | None = None
    """Why it could not run, for code to decide by."""

    @property
    def runs(self) -> int:
        return sum(arm.passed + arm.failed for arm in (self.without, self.with_lesson))

    def failure(self, cause: str, detail: str) -> CouldNotRun:
        """The error to raise for a trial that could not run."""
        return (BudgetSpent if self.stop == "budget-spent" else CouldNotRun)(cause, detail)


def stages(case: Case, rule: Rule, run: Callable[[More], Sequence[Run]]) -> Iterator[Trial]:
    """The trial before each batch of runs, as could-not-run since it is unfinished; then as it ended."""
    runs = _RunsSoFar(case, [], [])
    while isinstance(step := rule(_tally(runs.without), _tally(runs.with_lesson)), More):
        yield runs.trial("could-not-run", "It was interrupted.")
        batch = run(step)
        (runs.with_lesson if step.with_lesson else runs.without).extend(batch)
        if broken := [each for each in batch if each.outcome == "could-not-run"]:
            yield runs.trial("could-not-run", broken[0].detail, broken[0].stop)
            return
    yield runs.trial(step, runs.with_lesson[-1].detail if step in ("does-not-help", "regressed") else "")


class Trials:
    """Runs trials among one set of lessons, within the runner's limit on parallel runs, for any thread."""

    def __init__(self, runner: Runner, lessons: Sequence[Lesson]) -> None:
        self.runner, self.lessons = runner, lessons
        self._slots = {basis: threading.Semaphore(runner.parallel(basis)) for basis in get_args(Basis)}

    def run(self, task: Task, watch: Callable[[Trial], None] = lambda _: None) -> Trial:
        """`watch` is given the trial before each batch of runs, and at its end."""
        for trial in stages(task.case, task.rule, partial(self._batch, task)):
            watch(trial)
        return trial

    def _batch(self, task: Task, more: More) -> list[Run]:
        if more.runs == 1:
            return [self._once(task, more.with_lesson)]
        with ThreadPoolExecutor(more.runs) as pool:
            return list(pool.map(partial(self._once, task), [more.with_lesson] * more.runs))

    def _once(self, task: Task, with_lesson: bool) -> Run:
        with self._slots[task.case.basis]:
            run = self.runner.run(task.case, task.lesson, task.arm(self.lessons, with_lesson))
        if task.case.basis == "agent":
            arm = "with" if with_lesson else "without"
            progress(f"  {task.case.label}, {arm}: {run.outcome} ({run.seconds:.0f} s, ${run.dollars:.2f})")
        return run


@dataclass(frozen=True)
class _RunsSoFar:
    case: Case
    without: list[Run]
    with_lesson: list[Run]

    def trial(self, verdict: Verdict, detail: str, stop: Stop | None = None) -> Trial:
        dollars = round(sum(run.dollars for run in self.without + self.with_lesson), 6)
        arms = _arm(self.without), _arm(self.with_lesson)
        return Trial(self.case.label, self.case.basis, verdict, *arms, dollars, detail, stop)


def _tally(runs: Sequence[Run]) -> Tally:
    outcomes = [run.outcome for run in runs]
    return Tally(outcomes.count("pass"), outcomes.count("fail"))


def _arm(runs: Sequence[Run]) -> ArmResult:
    ended = (run for run in runs if run.outcome != "could-not-run")
    shown = min(ended, key=lambda run: run.outcome == "pass", default=None)
    return ArmResult(*_tally(runs), shown.actions, shown.detail) if shown else ArmResult()
