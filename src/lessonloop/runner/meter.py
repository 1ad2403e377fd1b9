"""Holds a run to its own budget and to the shared one, although a call's cost is known only afterwards."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from lessonloop.core.config import Price
from lessonloop.models.spend import Budget, BudgetSpent, Usage
from lessonloop.runner.run import BrokenCase


class RunTooDear(BudgetSpent, BrokenCase):
    pass


class RunBudget(Budget):
    def __init__(self, dollars: float, shared: Budget) -> None:
        super().__init__("budget.run", dollars)
        self._shared = shared

    def check(self, dollars: float = 0, tokens: int = 0) -> None:
        self._shared.check(dollars, tokens)
        if self.dollars and self.dollars + dollars >= self.max_dollars:
            cause = f"The run has too little left of its ${self.max_dollars:.2f}."
            raise RunTooDear(cause, "Raise `budget.run` in extractor/config.yaml, or make the task smaller.")
        super().check(dollars, tokens)

    def charge(self, dollars: float, tokens: int) -> None:
        self._shared.charge(dollars, tokens)
        super().charge(dollars, tokens)


class Meter:
    def __init__(self, price: Price) -> None:
        self._price = price
        self._changed = threading.Condition()
        self._open_calls = 0

    @contextlib.contextmanager
    def call(self, budget: Budget, at_most: Usage) -> Iterator[Callable[[Usage], None]]:
        """Charges the worst case first, so that parallel calls cannot overspend together.

        Yields a function that corrects the charge. A call that is cut off stays at its worst case.
        """
        charged = Usage()

        def correct(usage: Usage) -> None:
            nonlocal charged
            more = usage.dollars(self._price) - charged.dollars(self._price)
            budget.charge(more, usage.tokens - charged.tokens)
            charged = usage

        with self._changed:
            self._wait_for_room(budget, at_most)
            correct(at_most)
            self._open_calls += 1
        try:
            yield correct
        finally:
            with self._changed:
                self._open_calls -= 1
                self._changed.notify_all()

    def _wait_for_room(self, budget: Budget, usage: Usage) -> None:
        while True:
            try:
                return budget.check(usage.dollars(self._price), usage.tokens)
            except BudgetSpent:
                if not self._open_calls:
                    raise
                self._changed.wait()  # an open call will give back most of its charge
