"""What model calls cost, and the budget that they are held to."""

import math
import threading
from collections.abc import Mapping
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
_DEAREST = max(LIST_PRICES.values(), key=lambda price: price.output)
_CACHE_WRITE, _CACHE_READ = 1.25, 0.1


class BudgetSpent(CouldNotRun):
    pass


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0

    @classmethod
    def of(cls, usage: Mapping[str, object]) -> "Usage":
        """From the API's `usage` object."""
        counted = {name: usage.get(name) for name in cls.__dataclass_fields__}
        return cls(**{name: number for name, number in counted.items() if isinstance(number, int)})

    @property
    def tokens(self) -> int:
        return sum(vars(self).values())

    def dollars(self, price: Price) -> float:
        cached = self.cache_creation_input_tokens * _CACHE_WRITE + self.cache_read_input_tokens * _CACHE_READ
        return ((self.input_tokens + cached) * price.input + self.output_tokens * price.output) / 1e6


def price_of(model: str, own_prices: Mapping[str, Price]) -> Price:
    """A model with no known price counts as the dearest, so that a budget errs on the safe side."""
    return own_prices.get(model) or LIST_PRICES.get(model, _DEAREST)


class Budget:
    """A limit that threads share. `setting` names what raises it."""

    def __init__(self, setting: str = "", dollars: float = math.inf, tokens: float = math.inf) -> None:
        self.setting = setting
        self.max_dollars, self.max_tokens = dollars, tokens
        self.dollars, self.tokens = 0.0, 0
        self._lock = threading.Lock()

    def check(self, dollars: float = 0, tokens: int = 0) -> None:
        """Refuse a call that may cost this much, unless it fits in what is left."""
        if self.dollars + dollars >= self.max_dollars:
            cause = f"The budget of ${self.max_dollars:.2f} has too little left (${self.dollars:.2f} spent)."
        elif self.tokens + tokens >= self.max_tokens:
            cause = f"The cap on tokens has too little left ({self.max_tokens - self.tokens:,.0f})."
        else:
            return
        raise BudgetSpent(
            cause, f"Raise `{self.setting}` in extractor/config.yaml, or wait for the next period."
        )

    def charge(self, dollars: float, tokens: int) -> None:
        with self._lock:
            self.dollars += dollars
            self.tokens += tokens
