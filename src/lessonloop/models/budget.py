"""What model calls cost, and the `Budget` that every call is paid from."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from lessonloop.core.config import Price
from lessonloop.core.errors import CouldNotRun

# List prices, as Claude Code 2.1.358 applies them.
LIST_PRICES = {
    "claude-haiku-4-5": Price(1, 5),
    "claude-haiku-5-5": Price(0.1, 0.5),
    "claude-sonnet-5-6": Price(2, 10),
    "claude-opus-5-6": Price(4, 20),
    "claude-fable-5-2": Price(8, 40),
}
_HIGHEST_PRICE = max(LIST_PRICES.values(), key=lambda price: price.output)
_CACHE_WRITE, _CACHE_READ = 1.25, 0.1

Book = Callable[[float, int], None]
"""A function that stores spent dollars and tokens for the next run to find. A correction is negative."""


class BudgetSpent(CouldNotRun):
    """A budget has too little left for the next call."""


class RunBudgetSpent(BudgetSpent):
    """One run's own limit was reached, though the budget that runs share has room."""

    def __init__(self, cause: str, remedy: str, midway: bool) -> None:
        """`midway` is true if the run had started, so a smaller task would fit; otherwise no case would."""
        super().__init__(cause, remedy)
        self.midway = midway


@dataclass(frozen=True)
class Usage:
    """The tokens of one model call."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    @classmethod
    def of(cls, usage: Mapping[str, object]) -> "Usage":
        """Read the API's `usage` object."""
        counted = {name: usage.get(name) for name in cls.__dataclass_fields__}
        return cls(**{name: number for name, number in counted.items() if isinstance(number, int)})

    @property
    def tokens(self) -> int:
        return sum(vars(self).values())

    def dollars(self, price: Price) -> float:
        cached = self.cache_creation_input_tokens * _CACHE_WRITE + self.cache_read_input_tokens * _CACHE_READ
        return ((self.input_tokens + cached) * price.input + self.output_tokens * price.output) / 1e6


class Budget:
    """A limit on dollars and tokens, and what has been spent of it. Threads may share one.

    `setting` names what raises the limit. `spent` is the dollars and tokens of earlier runs in the period.
    """

    def __init__(
        self,
        setting: str = "",
        dollars: float = math.inf,
        tokens: float = math.inf,
        *,
        spent: tuple[float, int] = (0, 0),
        book: Book | None = None,
    ) -> None:
        self.setting = setting
        self.max_dollars, self.max_tokens = dollars, tokens
        self.dollars, self.tokens = spent
        self._book = book
        self._changed = threading.Condition()
        self._open_calls: list[Usage] = []

    def check(self, dollars: float = 0, tokens: int = 0) -> None:
        """Refuse a call that may cost this much, unless it fits in what is left."""
        if self.dollars + dollars >= self.max_dollars:
            cause = f"The budget of ${self.max_dollars:.2f} has too little left (${self.dollars:.2f} spent)."
        elif self.tokens + tokens >= self.max_tokens:
            cause = f"The cap on tokens has too little left ({max(0, self.max_tokens - self.tokens):,.0f})."
        else:
            return
        raise BudgetSpent(
            cause, f"Raise `{self.setting}` in extractor/config.yaml, or wait for the next period."
        )

    def part(self) -> "Budget":
        """A budget that spends from this one, and so tells what one of several parallel jobs has cost."""
        return RunBudget(math.inf, self)

    def charge(self, dollars: float, tokens: int) -> None:
        with self._changed:
            self.dollars = round(self.dollars + dollars, 12)
            self.tokens += tokens
            if self._book:
                self._book(dollars, tokens)

    @contextlib.contextmanager
    def call(self, at_most: Usage, price: Price) -> Iterator[Callable[[Usage], None]]:
        """Pay for one model call. Yields a function that corrects the charge to what was really used.

        The worst case is charged first, so that parallel calls cannot overspend together, and so that a call
        which is cut off has been paid for.
        """
        charged = Usage()

        def correct(usage: Usage) -> None:
            nonlocal charged
            self.charge(usage.dollars(price) - charged.dollars(price), usage.tokens - charged.tokens)
            charged = usage

        with self._changed:
            self._wait_for_room(at_most.dollars(price), at_most.tokens)
            correct(at_most)
            self._open_calls.append(at_most)
        try:
            yield correct
        finally:
            with self._changed:
                self._open_calls.remove(at_most)
                self._changed.notify_all()

    def _wait_for_room(self, dollars: float, tokens: int) -> None:
        while True:
            try:
                return self.check(dollars, tokens)
            except BudgetSpent:
                if not self._open_calls:
                    raise
                self._changed.wait()  # an open call will give back most of its charge


class RunBudget(Budget):
    """One run's limit. What it spends is charged to the budget that all runs share as well."""

    def __init__(self, dollars: float, shared: Budget) -> None:
        super().__init__("budget.run", dollars, book=shared.charge)
        self._shared, self._changed, self._open_calls = shared, shared._changed, shared._open_calls

    def check(self, dollars: float = 0, tokens: int = 0) -> None:
        self._shared.check(dollars, tokens)
        if self.dollars + dollars >= self.max_dollars:
            cause = f"The run has too little left of its ${self.max_dollars:.2f}."
            remedy = f"Raise `{self.setting}` in extractor/config.yaml, or make the task smaller."
            raise RunBudgetSpent(cause, remedy, midway=self.dollars > 0)


def price_of(model: str, own_prices: Mapping[str, Price]) -> Price:
    """A model's price. An unknown model gets the highest, so that a budget errs on the safe side."""
    return own_prices.get(model) or LIST_PRICES.get(model, _HIGHEST_PRICE)
