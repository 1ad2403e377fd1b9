"""A rule's exact chance of a proof and its expected runs, summed over every way that its runs can fall."""

import functools
from math import comb
from typing import NamedTuple

from lessonloop.trial import FAILURES_WITHOUT, PASSES_WITH, More, Tally, prove_by_agent

BASE_RATES = [step / 1000 for step in range(1001)]


class Odds(NamedTuple):
    proven: float
    runs: float


def odds(rule, rate_without, rate_with):
    @functools.cache
    def after(without, with_lesson):
        step = rule(without, with_lesson)
        if not isinstance(step, More):
            return Odds(float(step == "proven"), 0)
        rate, so_far = (rate_with, with_lesson) if step.with_lesson else (rate_without, without)
        proven, runs = 0, step.runs
        for passed in range(step.runs + 1):
            failed = step.runs - passed
            tally = Tally(so_far.passed + passed, so_far.failed + failed)
            rest = after(without, tally) if step.with_lesson else after(tally, with_lesson)
            chance = comb(step.runs, passed) * rate**passed * (1 - rate) ** failed
            proven, runs = proven + chance * rest.proven, runs + chance * rest.runs
        return Odds(proven, runs)

    return after(Tally(), Tally())


def useless_passes_at_most(rule):
    return max(odds(rule, rate, rate).proven for rate in BASE_RATES)


def rule_of_attempt(number):
    return functools.partial(prove_by_agent, attempt=number)


@functools.cache
def useless_passes_in_attempt(number):
    return useless_passes_at_most(rule_of_attempt(number))


def useless_ever_passes_at_most(exact=6):
    """A bound for any number of attempts, even if each has its own worst base rate.

    Attempts after the first `exact` get a looser bound, in which each way to pass has its own worst rate too.
    The terms fall to about a quarter each time, so those after the 200th are below a float's precision.
    """

    def loosely(more):
        failures = FAILURES_WITHOUT + more
        for passed_without, passed_with in enumerate(PASSES_WITH):
            passes = passed_without + passed_with + more
            rate = passes / (passes + failures)
            yield comb(failures - 1 + passed_without, passed_without) * rate**passes * (1 - rate) ** failures

    early = sum(map(useless_passes_in_attempt, range(1, exact + 1)))
    return early + sum(sum(loosely(more)) for more in range(exact, 200))


def simpler_rule(without, with_lesson):
    """The baseline: 3 failures before the 4th pass, then 3, 5, 8 or 10 passes with the lesson."""
    if without.passed == 4:
        return "not-reproduced"
    if without.failed < 3:
        return More(with_lesson=False)
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed == (3, 5, 8, 10)[without.passed] else More(with_lesson=True)
