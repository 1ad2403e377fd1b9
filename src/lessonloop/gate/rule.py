"""How many runs decide a case. Each rule looks at the runs so far, and gives a verdict or asks for more.

A rule asks only for runs that it needs whatever their outcomes, so they can go in parallel at no extra cost.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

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
