"""A trial: runs of one case, with and without its lesson, until a stopping rule gives a verdict.

A rule asks only for runs that it needs whatever their outcomes, so they can go in parallel at no extra cost.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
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
    "proven",
    "no-case",
    "unexercised",
    "not-reproduced",
    "does-not-help",
    "regressed",
    "invalid",
    "could-not-run",
]

FAILURES_WITHOUT = 3
"""How many runs must fail without the lesson."""

PASSES_WITH = (3, 5, 7, 9)
"""How many runs in a row must pass with the lesson, indexed by how many passed without it.

Past the end of this list, the miss counts as not reproduced.
"""

NEVER_FAILED_IN = 3
"""After this many passes without the lesson, and no failure, the miss counts as not reproduced."""

_INTERRUPTED = "It was interrupted."


class Tally(NamedTuple):
    """How the runs of one arm have ended so far."""

    passed: int = 0
    failed: int = 0


_NO_RUNS = Tally(), Tally()


class More(NamedTuple):
    """A rule's request for more runs in one arm."""

    with_lesson: bool
    runs: int = 1


Rule = Callable[[Tally, Tally], Verdict | More]
"""A stopping rule. It takes the tallies without the lesson and with it."""


def prove_by_agent(without: Tally, with_lesson: Tally, attempt: int = 1) -> Verdict | More:
    """The gate's rule for an agent case. A useless lesson passes under 3% of the time, at any base rate.

    Each further attempt asks for one more run in each arm. That cuts its chance to about a third of the
    last one's, so that all of them together stay under 5%.
    """
    more = attempt - 1
    passes_left = (len(PASSES_WITH) if without.failed else NEVER_FAILED_IN) - without.passed
    if passes_left <= 0:
        return "not-reproduced"
    if (failures_left := FAILURES_WITHOUT + more - without.failed) > 0:
        return More(with_lesson=False, runs=min(passes_left, failures_left))
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed >= PASSES_WITH[without.passed] + more else More(with_lesson=True)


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
    """All cases of a lesson that a change touches: a result is kept only while none of them changes."""
    baseline: Lesson | None = None
    """An earlier version of the lesson, which takes its place in the arm without it."""
    so_far: tuple[Tally, Tally] = _NO_RUNS
    """The runs of an interrupted trial that this one goes on from, without the lesson and with it."""

    @property
    def is_of_a_change(self) -> bool:
        return bool(self.all_cases)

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
    is_quiet: bool = False

    @property
    def runs(self) -> int:
        return sum(arm.passed + arm.failed for arm in (self.without, self.with_lesson))

    @property
    def flaw(self) -> Flaw | None:
        return self.without.flaw or self.with_lesson.flaw

    def failure(self, cause: str, detail: str) -> CouldNotRun:
        """The error to raise for a trial that could not run."""
        return (BudgetSpent if self.stop == "budget-spent" else CouldNotRun)(cause, detail)


class Trials:
    """Runs trials among one set of lessons, within the runner's limit on parallel runs, for any thread.

    `keep` is given each run, with its task and whether it had the lesson.
    """

    def __init__(
        self, runner: Runner, lessons: Sequence[Lesson], keep: Callable[[Task, bool, Run], None] | None = None
    ) -> None:
        self.runner, self.lessons, self._keep = runner, lessons, keep
        self._slots = {basis: threading.Semaphore(runner.parallel(basis)) for basis in get_args(Basis)}

    def run(self, task: Task, watch: Callable[[Trial], None] = lambda _: None) -> Trial:
        """Run one trial. `watch` is given it at its start, after each run, and at its end."""
        for trial in stages(task.case, task.rule, partial(self._run_batch, task), task.so_far):
            watch(trial)
        return trial

    def _run_batch(self, task: Task, more: More) -> Iterator[Run]:
        """Yield runs as they end. Each is shown only once it is recorded, so no cancelling can hide it."""
        for run in _side_by_side(partial(self._run_once, task, more.with_lesson), more.runs):
            yield run
            if self._keep:
                self._keep(task, more.with_lesson, run)
            if task.case.basis == "agent":
                arm, cost = "with" if more.with_lesson else "without", f"${run.dollars:.2f}"
                progress(f"  {task.case.label}, {arm}: {run.outcome} ({run.seconds:.0f} s, {cost})")

    def _run_once(self, task: Task, with_lesson: bool) -> Run:
        with self._slots[task.case.basis]:
            return self.runner.run(task.case, task.lesson, task.arm(self.lessons, with_lesson))


def _side_by_side(run: Callable[[], Run], times: int) -> Iterator[Run]:
    if times == 1:  # a thread would cost as much as a replay case does
        yield run()
        return
    with ThreadPoolExecutor(times) as pool:
        yield from (each.result() for each in as_completed([pool.submit(run) for _ in range(times)]))


def stages(
    case: Case, rule: Rule, run: Callable[[More], Iterable[Run]], so_far: tuple[Tally, Tally] = _NO_RUNS
) -> Iterator[Trial]:
    """Run a case until `rule` gives a verdict. Yield the trial at its start, after each run, and at its end.

    An unfinished trial has the verdict could-not-run.
    """
    runs = _RunsSoFar(case, *([Run("pass")] * arm.passed + [Run("fail")] * arm.failed for arm in so_far))
    yield runs.trial("could-not-run", _INTERRUPTED)
    while isinstance(step := rule(_tally(runs.without), _tally(runs.with_lesson)), More):
        arm = runs.with_lesson if step.with_lesson else runs.without
        for each in run(step):
            arm.append(each)
            yield runs.trial("could-not-run", _INTERRUPTED)
        if broken := [each for each in arm if each.outcome == "could-not-run"]:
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
        return Trial(
            self.case.label, self.case.basis, verdict, *arms, dollars, detail, stop, self.case.is_quiet
        )


def _tally(runs: Sequence[Run]) -> Tally:
    outcomes = [run.outcome for run in runs]
    return Tally(outcomes.count("pass"), outcomes.count("fail"))


def _arm_result(runs: Sequence[Run]) -> ArmResult:
    ended = (run for run in runs if run.outcome != "could-not-run")
    # A run that an earlier gate made has left only its outcome, so one with actions is the better example.
    shown = min(ended, key=lambda run: (run.outcome == "pass", not run.actions), default=None)
    if not shown:
        return ArmResult()
    return ArmResult(
        *_tally(runs), shown.actions, shown.detail, shown.reply, shown.flaw, shown.changes, shown.never_loaded
    )
