import itertools
import random

import pytest

from benchmarks._odds import (
    odds,
    rule_of_attempt,
    simpler_rule,
    useless_ever_passes_at_most,
    useless_passes_at_most,
    useless_passes_in_attempt,
)
from lessonloop.lessons.case import parse_case
from lessonloop.runner.run import Run
from lessonloop.trial import More, Tally, prove_by_agent, stages, still_passes
from tests.gate.lessons import agent_case
from tests.support.environment import PROJECT

CASE = parse_case("any", "", "case.yaml", agent_case("cents").encode(), {})
FIGURES = PROJECT / "docs" / "figures.md"
PUBLISHED = [(0.2, 1), (0.1, 0.95), (0.5, 1), (0.5, 0.5)]


def trial_of(rule, outcome):
    *_, trial = stages(CASE, rule, lambda more: [Run(outcome(more.with_lesson)) for _ in range(more.runs)])
    return trial


def test_a_useless_lesson_passes_under_3_percent_at_every_base_rate():
    assert 0.029 < useless_passes_at_most(prove_by_agent) < 0.0292


def test_a_useless_lesson_passes_under_5_percent_over_any_number_of_attempts():
    bound = useless_ever_passes_at_most()
    assert bound < 0.05
    assert f"| any number | | {bound:.2%} |" in FIGURES.read_text(encoding="utf-8")


@pytest.mark.parametrize("number", range(1, 6))
def test_the_published_odds_of_each_attempt(number):
    so_far = sum(map(useless_passes_in_attempt, range(1, number + 1)))
    clear, *good = (odds(rule_of_attempt(number), *rates) for rates in [(0, 1), *PUBLISHED[:2]])
    assert clear == (1, 4 + 2 * number)
    cells = [number, f"{useless_passes_in_attempt(number):.2%}", f"{so_far:.2%}", f"{clear.runs:.0f}"]
    row = " | ".join(map(str, [*cells, *(f"{each.proven:.1%}" for each in good)]))
    assert f"| {row} |" in FIGURES.read_text(encoding="utf-8")


def test_going_on_from_any_interruption_gives_the_same_trial():
    dice = random.Random(5)
    for _ in range(200):
        outcomes = [[dice.choice(["pass", "fail", "fail"]) for _ in range(12)], ["pass"] * dice.randrange(12)]

        def trial_from(so_far, outcomes=outcomes):
            left = [
                itertools.chain(arm[sum(done) :], ["fail"])
                for arm, done in zip(outcomes, so_far, strict=True)
            ]
            run = lambda more: [Run(next(left[more.with_lesson])) for _ in range(more.runs)]  # noqa: E731
            return list(stages(CASE, prove_by_agent, run, so_far))

        whole = trial_from((Tally(), Tally()))
        cut = dice.choice(whole)
        assert (
            trial_from([Tally(arm.passed, arm.failed) for arm in (cut.without, cut.with_lesson)])[-1]
            == whole[-1]
        )


def test_good_lessons_pass():
    assert odds(prove_by_agent, 0.2, 1).proven >= 0.95
    assert odds(prove_by_agent, 0.1, 0.95).proven >= 0.80


def test_clear_cases_are_cheap():
    assert odds(prove_by_agent, 0, 1) == (1, 6)
    assert odds(prove_by_agent, 1, 1) == (0, 3)


def test_it_never_expects_more_runs_than_the_simpler_rule():
    for rates in itertools.product([step / 10 for step in range(11)], repeat=2):
        assert odds(prove_by_agent, *rates).runs <= odds(simpler_rule, *rates).runs + 1e-9


def test_a_batch_holds_only_runs_that_would_be_made_one_by_one():
    def one_by_one(without, with_lesson):
        step = prove_by_agent(without, with_lesson)
        return More(step.with_lesson) if isinstance(step, More) else step

    for rates in PUBLISHED:
        assert odds(prove_by_agent, *rates) == pytest.approx(odds(one_by_one, *rates))


def test_one_failure_with_the_lesson_ends_it():
    assert prove_by_agent(Tally(0, 3), Tally(2, 1)) == "does-not-help"


@pytest.mark.parametrize("rates", PUBLISHED)
def test_a_seeded_simulation_agrees_with_the_exact_figures(rates):
    dice, tries = random.Random(7), 4000
    trials = [
        trial_of(prove_by_agent, lambda arm: "pass" if dice.random() < rates[arm] else "fail")
        for _ in range(tries)
    ]
    exact = odds(prove_by_agent, *rates)
    three_sigma = 3 * (exact.proven * (1 - exact.proven) / tries) ** 0.5
    assert sum(t.verdict == "proven" for t in trials) / tries == pytest.approx(exact.proven, abs=three_sigma)
    assert sum(t.runs for t in trials) / tries == pytest.approx(exact.runs, abs=0.15)


@pytest.mark.parametrize("rates", PUBLISHED)
def test_the_published_figures_are_the_shipped_rules(rates):
    exact = odds(prove_by_agent, *rates)
    row = f"| {rates[0]:.0%}, {rates[1]:.0%} | {exact.proven:.1%} | {exact.runs:.2f} |"
    assert row in FIGURES.read_text(encoding="utf-8")


def test_a_run_that_could_not_happen_is_no_failing_baseline():
    trial = trial_of(prove_by_agent, lambda with_lesson: "pass" if with_lesson else "could-not-run")
    assert (trial.verdict, trial.runs) == ("could-not-run", 0)


def test_a_failure_is_confirmed_before_it_is_a_regression():
    assert odds(still_passes, 0, 0.95).proven == pytest.approx(1 - 0.05**2)
    assert trial_of(still_passes, lambda _: "fail").verdict == "regressed"
