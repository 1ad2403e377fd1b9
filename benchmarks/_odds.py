"""A rule's exact chance of a proof and its expected runs, summed over every way that its runs can fall."""

import functools
from math import comb
from typing import NamedTuple

from lessonloop.trial import More, Tally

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


def simpler_rule(without, with_lesson):
    """The baseline: 3 failures before the 4th pass, then 3, 5, 8 or 10 passes with the lesson."""
    if without.passed == 4:
        return "not-reproduced"
    if without.failed < 3:
        return More(with_lesson=False)
    if with_lesson.failed:
        return "does-not-help"
    return "proven" if with_lesson.passed == (3, 5, 8, 10)[without.passed] else More(with_lesson=True)
