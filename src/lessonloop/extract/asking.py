"""Asking the model within the day's tokens, and getting past an item that it always fails on."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from lessonloop.core.text import estimate_tokens
from lessonloop.extract.job import Job
from lessonloop.models.backend import BadAnswer
from lessonloop.models.model import Model, Role, open_model
from lessonloop.models.spend import Budget, BudgetSpent
from lessonloop.store.database import today

A = TypeVar("A", bound=msgspec.Struct)
T = TypeVar("T")

_ANSWER_TOKENS: dict[Role, int] = {"extractor": 4000, "skeptic": 1000}
_SKEPTIC_SHARE = 0.15
_FAILURES_IN_A_ROW = 6


@dataclass(frozen=True)
class Asker:
    job: Job
    model: Model

    @classmethod
    def open(cls, job: Job) -> "Asker | None":
        settings = job.snapshot.config
        left = max(0, settings.extract.tokens_per_day - job.store.total("tokens", today()))
        model = open_model(settings.models, Budget("extract.tokens_per_day", tokens=left))
        return cls(job, model) if model else None

    def ask(self, role: Role, prompt: str, text: str, answer: type[A]) -> A:
        store, budget, system = self.job.store, self.model.budget, self.job.snapshot.prompt(prompt)
        at_most = estimate_tokens(system + text) + _ANSWER_TOKENS[role]
        if role == "extractor":  # or a backlog would leave the skeptic nothing, day after day
            budget.check(
                tokens=at_most + int(self.job.snapshot.config.extract.tokens_per_day * _SKEPTIC_SHARE)
            )
        tokens, dollars, day = budget.tokens, budget.dollars, today()
        store.tally("tokens", at_most, day)  # booked first: a run that is killed in the call has spent it too
        try:
            return self.model.ask(role, system, text, answer, _ANSWER_TOKENS[role])
        finally:
            with store.transaction():
                store.tally("tokens", budget.tokens - tokens - at_most, day)
                store.tally("dollars", budget.dollars - dollars, day)


def work_through(
    batches: Iterable[list[T]], ask: Callable[[list[T]], None], give_up: Callable[[T, str], None]
) -> None:
    """Halve a batch that fails, until what fails is alone.

    An item is blamed only when the model answers other questions and then fails on it again.
    Otherwise the model is at fault: the item stays as it is, and `BadAnswer` is raised.
    """
    answered, failures = False, 0
    stuck: list[tuple[T, BadAnswer]] = []
    for whole in batches:
        queue = deque([whole])
        while queue:
            batch = queue.popleft()
            try:
                ask(batch)
                answered, failures = True, 0
            except (BadAnswer, BudgetSpent) as error:
                failures += isinstance(error, BadAnswer)
                if len(batch) > 1 and failures < _FAILURES_IN_A_ROW:
                    queue += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                elif isinstance(error, BadAnswer) and failures < _FAILURES_IN_A_ROW:
                    stuck.append((batch[0], error))
                else:
                    raise
    for item, first_error in stuck:
        if not answered:
            raise first_error
        try:
            ask([item])
        except BadAnswer as error:
            give_up(item, f"{error.cause.rstrip('.')}, each time that it was asked")
