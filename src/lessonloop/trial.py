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
from lessonloop.runner.run import Flaw, Run, Stop
from lessonloop.runner.runner import Runner

Verdict = Literal[
    "proven", "no-case", "not-reproduced", "does-not-help", "regressed", "invalid", "could-not-run"
]

FAILURES_WITHOUT = 3
"""How many runs must fail without the lesson."""

PASSES_WITH = (3, 5, 7, 9)
"""How many runs in a row must pass with the lesson, indexed by how many passed without it.

Past the end of this list, the miss counts as not reproduced.
"""

NEVER_FAILED_IN = 3
"""After this many passes without the lesson, and no failure, the miss counts as not reproduced."""


class Tally(NamedTuple):
    """How the runs of one arm have ended so far."""

    passed: int = 0
    failed: int = 0


class More(NamedTuple):
    """A rule's request for more runs in one arm."""

    with_lesson: bool
    runs: int = 1


Rule = Callable[[Tally, Tally], Verdict | More]
"""A stopping rule. It takes the tallies without the lesson and with it."""


def prove_by_agent(without: Tally, with_lesson: Tally) -> Verdict | More:
    """The gate's rule for an agent case. A useless lesson passes under 3% of the time, at any base rate."""
    passes_left = (len(PASSES_WITH) if without.failed else NEVER_FAILED_IN) - without.passed
    if passes_left <= 0:
        return "not-reproduced"
    if without.failed < FAILURES_WITHOUT:
        return More(with_lesson=False, runs=min(passes_left, FAILURES_WITHOUT - without.failed))
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed >= PASSES_WITH[without.passed] else More(with_lesson=True)


def prove_once(without: Tally, with_lesson: Tally) -> Verdict | More:
    """The gate's rule for a case with no model, and so no chance: a failure without, then a pass with."""
    if without.passed:
        return "not-reproduced"
    return must_pass(without, with_lesson) if without.failed else More(with_lesson=False)


def must_pass(without: Tally, with_lesson: Tally) -> Verdict | More:
    """The rule that one run with the lesson decides."""
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed else More(with_lesson=True)


def still_passes(without: Tally, with_lesson: Tally) -> Verdict | More:
    """The rule for a case that has passed before. One failure may be chance, so it is confirmed."""
    if with_lesson.passed:
        return "proven"
    return "regressed" if with_lesson.failed >= 2 else More(with_lesson=True)


def rehearse_by_agent(without: Tally, with_lesson: Tally) -> Verdict | More:
    """The rule for a draft: one run in each arm. A pass without the lesson may be luck, so it is retried."""
    if without.failed:
        return must_pass(without, with_lesson)
    return "not-reproduced" if without.passed >= 2 else More(with_lesson=False)


def still_needed(passes: int) -> Rule:
    """The audit's rule: a merged lesson is needed once a run fails without it, and not after `passes`."""

    def rule(without: Tally, with_lesson: Tally) -> Verdict | More:
        if without.failed:
            return "proven"
        return "not-reproduced" if without.passed >= passes else More(with_lesson=False)

    return rule


@dataclass(frozen=True)
class Task:
    """A case that is to be run, and the rule that decides it."""

    lesson: Lesson
    case: Case
    rule: Rule = still_passes
    all_cases: Sequence[Case] = ()
    """All of the lesson's cases: a result is kept only while none of them changes."""
    baseline: Lesson | None = None
    """An earlier version of the lesson, which takes its place in the arm without it."""

    @property
    def is_proof(self) -> bool:
        return self.rule in (prove_by_agent, prove_once)

    def arm(self, lessons: Sequence[Lesson], with_lesson: bool) -> Sequence[Lesson]:
        """The lessons that a run is given, with this lesson or without it."""
        if with_lesson:
            return lessons
        others = [lesson for lesson in lessons if lesson.id != self.lesson.id]
        return [*others, self.baseline] if self.baseline else others


@dataclass(frozen=True)
class ArmResult:
    """How the runs of one arm ended, with one of them as an example."""

    passed: int = 0
    failed: int = 0
    actions: tuple[str, ...] = ()
    """What the agent did in a failed run, or in a passing one where none failed."""
    detail: str = ""
    reply: str = ""
    flaw: Flaw | None = None
    changes: tuple[str, ...] = ()
    never_loaded: bool = False


@dataclass(frozen=True)
class Trial:
    """The result of running one case under a stopping rule."""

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


class Trials:
    """Runs trials among one set of lessons, within the runner's limit on parallel runs, for any thread."""

    def __init__(self, runner: Runner, lessons: Sequence[Lesson]) -> None:
        self.runner, self.lessons = runner, lessons
        self._slots = {basis: threading.Semaphore(runner.parallel(basis)) for basis in get_args(Basis)}

    def run(self, task: Task, watch: Callable[[Trial], None] = lambda _: None) -> Trial:
        """Run one trial. `watch` is given it before each batch of runs, and at its end."""
        for trial in stages(task.case, task.rule, partial(self._run_batch, task)):
            watch(trial)
        return trial

    def _run_batch(self, task: Task, more: More) -> list[Run]:
        if more.runs == 1:
            return [self._run_once(task, more.with_lesson)]
        with ThreadPoolExecutor(more.runs) as pool:
            return list(pool.map(partial(self._run_once, task), [more.with_lesson] * more.runs))

    def _run_once(self, task: Task, with_lesson: bool) -> Run:
        with self._slots[task.case.basis]:
            run = self.runner.run(task.case, task.lesson, task.arm(self.lessons, with_lesson))
        if task.case.basis == "agent":
            arm = "with" if with_lesson else "without"
            progress(f"  {task.case.label}, {arm}: {run.outcome} ({run.seconds:.0f} s, ${run.dollars:.2f})")
        return run


def stages(case: Case, rule: Rule, run: Callable[[More], Sequence[Run]]) -> Iterator[Trial]:
    """Run a case until `rule` gives a verdict, and yield the trial before each batch of runs and at its end.

    An unfinished trial has the verdict could-not-run.
    """
    runs = _RunsSoFar(case, [], [])
    while isinstance(step := rule(_tally(runs.without), _tally(runs.with_lesson)), More):
        yield runs.trial("could-not-run", "It was interrupted.")
        batch = run(step)
        (runs.with_lesson if step.with_lesson else runs.without).extend(batch)
        if broken := [each for each in batch if each.outcome == "could-not-run"]:
            yield runs.trial("could-not-run", broken[0].detail, broken[0].stop)
            return
    yield runs.trial(step, runs.with_lesson[-1].detail if step in ("does-not-help", "regressed") else "")


@dataclass(frozen=True)
class _RunsSoFar:
    case: Case
    without: list[Run]
    with_lesson: list[Run]

    def trial(self, verdict: Verdict, detail: str, stop: Stop | None = None) -> Trial:
        dollars = round(sum(run.dollars for run in self.without + self.with_lesson), 6)
        arms = _arm_result(self.without), _arm_result(self.with_lesson)
        return Trial(self.case.label, self.case.basis, verdict, *arms, dollars, detail, stop)


def _tally(runs: Sequence[Run]) -> Tally:
    outcomes = [run.outcome for run in runs]
    return Tally(outcomes.count("pass"), outcomes.count("fail"))


def _arm_result(runs: Sequence[Run]) -> ArmResult:
    ended = (run for run in runs if run.outcome != "could-not-run")
    shown = min(ended, key=lambda run: run.outcome == "pass", default=None)
    if not shown:
        return ArmResult()
    return ArmResult(
        *_tally(runs), shown.actions, shown.detail, shown.reply, shown.flaw, shown.changes, shown.never_loaded
    )
