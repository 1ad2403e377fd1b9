"""Running one case until its rule gives a verdict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from lessonloop.gate.report import Arm, Trial
from lessonloop.gate.rule import More, Rule, Tally, Verdict, still_passes
from lessonloop.lessons.case import Case
from lessonloop.lessons.lesson import Lesson
from lessonloop.runner.run import Run
from lessonloop.runner.runner import Runner


def confirm(runner: Runner, case: Case, lesson: Lesson, lessons: Sequence[Lesson]) -> Trial:
    """Whether a case that has passed before still does."""
    *_, ended = stages(case, still_passes, lambda _: [runner.run(case, lesson, lessons)])
    return ended


def stages(case: Case, rule: Rule, run: Callable[[More], Sequence[Run]]) -> Iterator[Trial]:
    """The trial before each batch of runs, as could-not-run since it is unfinished; then as it ended."""
    runs = _Runs(case, [], [])
    while isinstance(step := rule(_tally(runs.without), _tally(runs.with_lesson)), More):
        yield runs.trial("could-not-run", "It was interrupted.")
        batch = run(step)
        (runs.with_lesson if step.with_lesson else runs.without).extend(batch)
        if broken := [each for each in batch if each.outcome == "could-not-run"]:
            yield runs.trial("could-not-run", broken[0].detail)
            return
    yield runs.trial(step, runs.with_lesson[-1].detail if step in ("does-not-help", "regressed") else "")


@dataclass(frozen=True)
class _Runs:
    case: Case
    without: list[Run]
    with_lesson: list[Run]

    def trial(self, verdict: Verdict, detail: str) -> Trial:
        dollars = round(sum(run.dollars for run in self.without + self.with_lesson), 6)
        arms = _arm(self.without), _arm(self.with_lesson)
        return Trial(self.case.label, self.case.basis, verdict, *arms, dollars, detail)


def _tally(runs: Sequence[Run]) -> Tally:
    outcomes = [run.outcome for run in runs]
    return Tally(outcomes.count("pass"), outcomes.count("fail"))


def _arm(runs: Sequence[Run]) -> Arm:
    ended = (run for run in runs if run.outcome != "could-not-run")
    shown = min(ended, key=lambda run: run.outcome == "pass", default=None)
    return Arm(*_tally(runs), shown.actions, shown.detail) if shown else Arm()
