"""Asking a model a question whose answer has a type, within a budget."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec

from lessonloop.core.config import Models
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import estimate_tokens
from lessonloop.models.backend import Backend, BadAnswer, ClaudeBackend, Question, Reply, Unavailable
from lessonloop.models.budget import Budget, Usage, price_of
from lessonloop.models.credentials import CREDENTIAL_SETTINGS, find_credentials

T = TypeVar("T", bound=msgspec.Struct)
Item = TypeVar("Item")
Role = Literal["extractor", "skeptic", "drafter", "judge"]


@dataclass(frozen=True)
class Model:
    """The team's models, reached through one back end and paid from one budget."""

    settings: Models
    budget: Budget
    backend: Backend

    def ask(self, role: Role, system: str, text: str, answer: type[T], max_tokens: int = 4000) -> T:
        """Ask the model that has `role`, and return its answer as an `answer`.

        Raises `Unavailable`, `BadAnswer`, or `BudgetSpent` before a call that might not fit.
        """
        question = Question(getattr(self.settings, role), system, text, _schema_of(answer), max_tokens)
        price = price_of(question.model, self.settings.prices)
        at_most = Usage(estimate_tokens(system + text + json.dumps(question.schema)), max_tokens)
        reply = Reply(Usage())
        with self.budget.call(at_most, price) as correct:
            try:
                reply = self.backend.send(question)
            finally:
                correct(reply.usage)
        if reply.problem:
            raise BadAnswer(reply.problem)
        try:
            return msgspec.json.decode(reply.json, type=answer)
        except msgspec.DecodeError:
            raise BadAnswer("it is not in the form that was asked for") from None


def open_model(settings: Models, budget: Budget) -> Model | None:
    """A `Model` on the SDK where there is a key, otherwise on the user's `claude`; None with neither."""
    if settings.backend in ("auto", "sdk") and (credentials := find_credentials()):
        from lessonloop.models.sdk import SdkBackend  # takes a second or two to import

        return Model(settings, budget, SdkBackend(credentials))
    if settings.backend in ("auto", "claude") and (program := find_claude()):
        return Model(settings, budget, ClaudeBackend(program))
    if settings.backend == "sdk":
        raise Unavailable("`models.backend` is `sdk`, and there is no key.", f"Set {CREDENTIAL_SETTINGS}.")
    if settings.backend == "claude":
        raise Unavailable("`models.backend` is `claude`, which was not found.", "Put `claude` on PATH.")
    return None


def find_claude() -> str | None:
    return shutil.which(os.environ.get("LESSONLOOP_CLAUDE") or "claude")


def ask_in_halves(
    batch: list[Item],
    ask: Callable[[list[Item]], None],
    failures: tuple[type[CouldNotRun], ...] = (BadAnswer,),
    depth_first: bool = False,
) -> Iterator[tuple[list[Item], CouldNotRun | None]]:
    """Ask about a batch, and about both halves of each part that fails, so that one item holds up no other.

    Yields each part that was asked about, with its failure if it had one. The caller says when to give up.
    Depth first finds a failing item soonest. Breadth first gets an answer soonest, which clears the model.
    """
    queue = [batch]
    while queue:
        part, failure = queue.pop(0), None
        try:
            ask(part)
        except failures as error:
            failure = error
            halves = [part[: len(part) // 2], part[len(part) // 2 :]] if len(part) > 1 else []
            queue = [*halves, *queue] if depth_first else [*queue, *halves]
        yield part, failure


def _schema_of(answer: type[msgspec.Struct]) -> dict[str, Any]:
    """The JSON Schema of `answer`, with the object itself at the top, which both back ends require."""
    _, definitions = msgspec.json.schema_components([answer])
    top: dict[str, Any] = definitions.pop(answer.__name__)
    return {**top, "$defs": definitions} if definitions else top
