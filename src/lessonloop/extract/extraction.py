"""What the steps of one `extract` share: the store, the lessons, the redactor and the day's tokens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.text import estimate_tokens
from lessonloop.evidence.moment import Moment
from lessonloop.extract.history import History
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.backend import BadAnswer
from lessonloop.models.budget import Budget, BudgetSpent
from lessonloop.models.model import Model, Role, ask_in_halves, open_model
from lessonloop.store.database import Store, iso_day
from lessonloop.store.moments import Moments
from lessonloop.store.proposals import Proposals
from lessonloop.store.sessions import Sessions

if TYPE_CHECKING:
    from lessonloop.redaction.redactor import Redactor

A = TypeVar("A", bound=msgspec.Struct)
T = TypeVar("T")

_ANSWER_TOKENS: dict[Role, int] = {"extractor": 8000, "skeptic": 1000}
_SKEPTIC_SHARE = 0.15
"""The share of the day's tokens that the extractor must leave for the skeptic."""
_FAILURES_IN_A_ROW = 6


@dataclass
class Extraction:
    """One run of `extract`: the repository, the store, and what is loaded once for all steps."""

    repo: Repo
    store: Store
    places: int | None = None
    """How many proposals may get a place, where the day's limit does not apply."""
    budget: Budget | None = None
    """What pays for questions, where the day's cap on tokens does not."""

    def __post_init__(self) -> None:
        self.sessions = Sessions(self.store)
        self.moments = Moments(self.store)
        self.proposals = Proposals(self.store)
        self.history = History(self.sessions, self.moments)
        self.redacted: set[int] = set()
        """The ids of the moments that this run has redacted."""
        self.read_with: dict[str, int] = {}
        """For each session that the model read in this run, the newest proposal that it knew by then."""
        self.repeated_in_review: list[tuple[str, Moment]] = []
        """The review threads that asked for a merged lesson again, each after the lesson's id."""

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.repo.snapshot()

    @cached_property
    def lessons(self) -> dict[str, Lesson]:
        return read_catalog(self.snapshot).lessons

    @cached_property
    def redactor(self) -> "Redactor":
        from lessonloop.redaction.redactor import Redactor

        return Redactor.for_repo(self.repo, self.snapshot.config)


@dataclass(frozen=True)
class Asker:
    """Asks the model on behalf of an extraction, within the day's cap on tokens."""

    extraction: Extraction
    model: Model

    @classmethod
    def open(cls, extraction: Extraction) -> "Asker | None":
        """Return an asker, or None if no model is configured."""
        settings, store, day = extraction.snapshot.config, extraction.store, iso_day()

        def book(dollars: float, tokens: int) -> None:
            with store.transaction():
                store.tally("tokens", tokens, day)
                store.tally("dollars", dollars, day)

        cap, spent = settings.extract.tokens_per_day, int(store.total("tokens", day))
        budget = Budget("extract.tokens_per_day", tokens=cap, spent=(0, spent), book=book)
        model = open_model(settings.models, extraction.budget or budget)
        return cls(extraction, model) if model else None

    def ask(self, role: Role, prompt: str, text: str, answer: type[A]) -> A:
        """Ask about `text` under the system prompt that `prompt` names."""
        budget, system = self.model.budget, self.extraction.snapshot.prompt(prompt)
        # Under the day's cap, a backlog would otherwise leave the skeptic nothing, day after day.
        if role == "extractor" and not self.extraction.budget:
            at_most = estimate_tokens(system + text) + _ANSWER_TOKENS[role] + self.model.thinking_tokens
            budget.check(tokens=at_most + int(budget.max_tokens * _SKEPTIC_SHARE))
        return self.model.ask(role, system, text, answer, _ANSWER_TOKENS[role])


def work_through(
    batches: Iterable[list[T]], ask: Callable[[list[T]], None], give_up: Callable[[T, str], None]
) -> None:
    """Ask about each batch, and give up only on single items that the model always fails on.

    An item is blamed only when the model answers other questions and then fails on it again.
    Otherwise the model is at fault: the item stays as it is, and `BadAnswer` is raised.
    """
    answered, failures = False, 0
    stuck: list[tuple[T, CouldNotRun]] = []
    for whole in batches:
        for part, failure in ask_in_halves(whole, ask, (BadAnswer, BudgetSpent)):
            if failure is None:
                answered, failures = True, 0
                continue
            failures += isinstance(failure, BadAnswer)
            if failures >= _FAILURES_IN_A_ROW or (len(part) == 1 and isinstance(failure, BudgetSpent)):
                raise failure
            if len(part) == 1:
                stuck.append((part[0], failure))
    for item, first_error in stuck:
        if not answered:
            raise first_error
        try:
            ask([item])
        except BadAnswer as error:
            give_up(item, f"{error.cause.rstrip('.')}, each time that it was asked")
