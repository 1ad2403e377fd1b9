"""What a model call uses, and the `Budget` that every call is paid from."""

import contextlib
import math
import re
import threading
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from lessonloop.core.errors import CouldNotRun
from lessonloop.models.prices import CACHE_WRITE, CACHE_WRITE_FOR_AN_HOUR, LONG_PROMPT_TOKENS, Rates

Book = Callable[[float, int], None]
"""A function that stores spent dollars and tokens for the next run to find. A correction is negative."""


_AT_LEAST_A_TOKEN = re.compile(rb" ?[A-Z]?[a-z]{1,3}| {2,8}|.", re.DOTALL)


def most_tokens(text: str) -> int:
    """A high estimate: a token for three letters of a word, and for each byte of anything else."""
    return _AT_LEAST_A_TOKEN.subn(b"", text.encode(errors="replace"))[1]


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
    ephemeral_1h_input_tokens: int = 0
    """How many of those written to the cache stay there for an hour."""

    @classmethod
    def of(cls, usage: Mapping[str, object]) -> "Usage":
        """Read the API's `usage` object."""
        written = usage.get("cache_creation")
        usage = {**usage, **written} if isinstance(written, dict) else usage
        counted = {name: usage.get(name) for name in cls.__dataclass_fields__}
        return cls(**{name: number for name, number in counted.items() if isinstance(number, int)})

    @property
    def cached_tokens(self) -> int:
        """How much of the prompt is in the cache after the call."""
        return self.cache_creation_input_tokens + self.cache_read_input_tokens

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cached_tokens

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def dollars(self, price: Rates) -> float:
        for_an_hour = min(self.ephemeral_1h_input_tokens, self.cache_creation_input_tokens)
        written = (self.cache_creation_input_tokens - for_an_hour) * CACHE_WRITE
        written += for_an_hour * CACHE_WRITE_FOR_AN_HOUR
        total = (self.input_tokens + written) * price.input + self.output_tokens * price.output
        total += self.cache_read_input_tokens * price.cache_read
        return total * (price.long_prompt if self.prompt_tokens > LONG_PROMPT_TOKENS else 1) / 1e6


@dataclass(frozen=True)
class Estimate:
    """What is known of a call's tokens before it is made."""

    at_most: Usage
    if_cached: Usage
    """The same, provided that the API still has what it cached a moment ago."""
    least_output: int
    """With room for fewer output tokens, the call is not worth making."""


@dataclass(frozen=True)
class PaidCall:
    """A call whose worst case has been charged."""

    max_tokens: int
    shortage: BudgetSpent | None
    """Why it has fewer output tokens than it asked for."""
    correct: Callable[[Usage], None]
    """Corrects the charge to what was really used."""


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
        self._open_calls: list[Budget] = []  # the payer of each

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
    def call_cut_to_fit(self, estimate: Estimate, price: Rates) -> Iterator[PaidCall]:
        """Pay for one model call, which may be given fewer output tokens than it asks for.

        The worst case is charged first, so that parallel calls cannot overspend together, and so that a call
        which is cut off has been paid for.
        """
        charged = Usage()

        def correct(usage: Usage) -> None:
            nonlocal charged
            self.charge(usage.dollars(price) - charged.dollars(price), usage.tokens - charged.tokens)
            charged = usage

        with self._changed:
            output, shortage = self._wait_for_room(estimate, price)
            correct(replace(estimate.at_most, output_tokens=output))
            self._open_calls.append(self)
        try:
            yield PaidCall(output, shortage, correct)
        finally:
            with self._changed:
                self._open_calls.remove(self)
                self._changed.notify_all()

    def _wait_for_room(self, estimate: Estimate, price: Rates) -> tuple[int, BudgetSpent | None]:
        """The most output tokens that fit, and why no more do."""

        def shortage_at(output: int) -> BudgetSpent | None:
            at_most = replace(estimate.at_most, output_tokens=output)
            try:
                self._check_call(at_most, replace(estimate.if_cached, output_tokens=output), price)
            except BudgetSpent as shortage:
                return shortage
            return None

        least, wanted = estimate.least_output, estimate.at_most.output_tokens
        while shortage_at(wanted):
            too_many = bisect(range(wanted), False, least, key=lambda output: bool(shortage_at(output)))
            shortage = shortage_at(too_many)
            assert shortage
            if self in self._open_calls or (self._open_calls and not isinstance(shortage, RunBudgetSpent)):
                self._changed.wait()  # an open call will give back most of its charge
            elif too_many > least:
                return too_many - 1, shortage
            else:
                raise shortage
        return wanted, None

    def _check_call(self, at_most: Usage, if_cached: Usage, price: Rates) -> None:
        self.check(at_most.dollars(price), at_most.tokens)


class RunBudget(Budget):
    """One run's limit. What it spends is charged to the budget that all runs share as well."""

    def __init__(self, dollars: float, shared: Budget) -> None:
        super().__init__("budget.run", dollars, book=shared.charge)
        self._shared, self._changed, self._open_calls = shared, shared._changed, shared._open_calls

    def check(self, dollars: float = 0, tokens: int = 0) -> None:
        self._shared.check(dollars, tokens)
        self._check_own(dollars)

    def _check_call(self, at_most: Usage, if_cached: Usage, price: Rates) -> None:
        # Only the shared budget keeps room for losing the cache: it would idle a third of a run's limit.
        self._shared.check(at_most.dollars(price), at_most.tokens)
        self._check_own(if_cached.dollars(price))

    def _check_own(self, dollars: float) -> None:
        if self.dollars + dollars >= self.max_dollars:
            cause = f"The run has too little left of its ${self.max_dollars:.2f}."
            remedy = f"Raise `{self.setting}` in extractor/config.yaml, or make the task smaller."
            raise RunBudgetSpent(cause, remedy, midway=self.dollars > 0)
