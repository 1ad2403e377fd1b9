"""Asking a model a question whose answer has a type, within a budget."""

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import msgspec

from lessonloop.core.config import Models
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import in_workflow
from lessonloop.models.backend import (
    Backend,
    BadAnswer,
    Misconfigured,
    Overloaded,
    Question,
    Reply,
    Unanswered,
)
from lessonloop.models.budget import Budget, Estimate, Usage, most_tokens
from lessonloop.models.claude_backend import ClaudeBackend
from lessonloop.models.claude_settings import means_on
from lessonloop.models.client import find_claude
from lessonloop.models.credentials import CREDENTIAL_SETTINGS, find_credentials
from lessonloop.models.prices import price_of

T = TypeVar("T", bound=msgspec.Struct)
Item = TypeVar("Item")
NO_MODEL = "LESSONLOOP_NO_MODEL"
"""`install` sets it for a daily run that lacks a secret, and might otherwise find another provider."""

Role = Literal["extractor", "skeptic", "drafter", "judge"]

_THINKING_TOKENS, _THINKING_SHARE = 8000, 0.04
_EFFORTS: dict[Role, str] = {"skeptic": "medium", "judge": "medium"}
"""Their answers are short rulings, many in a run, so that thinking is most of what they cost."""


@dataclass(frozen=True)
class Model:
    """The team's models, reached through one back end and paid from one budget."""

    settings: Models
    budget: Budget
    backend: Backend
    pauses: tuple[float, ...] = (2, 4, 8, 16)
    """The seconds to wait before each new try, while the API is overloaded."""
    thinks_to_fit: bool = False
    """Whether a question that would not fit the budget is asked with less room to think."""

    @property
    def thinking_tokens(self) -> int:
        """What a question may use besides its answer, since thinking counts towards `max_tokens`.

        Under a low cap on tokens it is less, or no question would fit.
        """
        return int(min(_THINKING_TOKENS, self.budget.max_tokens * _THINKING_SHARE))

    def ask(self, role: Role, system: str, text: str, answer: type[T], max_tokens: int = 4000) -> T:
        """Ask the model that has `role`, and return its answer as an `answer`.

        `max_tokens` is for the answer alone. Raises `Unavailable`, `BadAnswer`, or `BudgetSpent` before a
        call that might not fit.
        """
        model, room = getattr(self.settings, role), max_tokens + self.thinking_tokens
        reply = self._outwait(Question(model, system, text, _schema_of(answer), room, _EFFORTS.get(role, "")))
        if reply.problem:
            raise BadAnswer(reply.problem)
        try:
            return msgspec.json.decode(reply.json, type=answer)
        except msgspec.DecodeError:
            raise BadAnswer("it is not in the form that was asked for") from None

    def _outwait(self, question: Question) -> Reply:
        for pause in self.pauses:
            try:
                return self._pay_for(question)
            except Overloaded:
                time.sleep(pause)
        return self._pay_for(question)

    def _pay_for(self, question: Question) -> Reply:
        price = price_of(question.model, self.settings.prices)
        asked = most_tokens(question.system + question.text + json.dumps(question.schema))
        at_most = Usage(asked, question.max_tokens)
        least = question.max_tokens - self.thinking_tokens * self.thinks_to_fit
        with self.budget.call_cut_to_fit(Estimate(at_most, at_most, least), price) as paid:
            try:
                reply = self.backend.send(replace(question, max_tokens=paid.max_tokens))
            except Unanswered:  # stays charged, as after an interruption, since the API goes on answering
                raise
            except CouldNotRun:
                paid.correct(Usage())
                raise
            paid.correct(reply.usage)
        if reply.problem and paid.shortage and reply.usage.output_tokens >= paid.max_tokens:
            raise paid.shortage
        return reply


def open_model(settings: Models, budget: Budget) -> Model | None:
    """A `Model` on the SDK where the credentials serve it, otherwise on `claude`; None with neither."""
    if settings.backend == "none" or means_on(os.environ.get(NO_MODEL)):
        return None
    credentials = find_credentials()
    if settings.backend != "claude" and credentials and credentials.serves_the_sdk:
        from lessonloop.models.sdk import SdkBackend  # takes a second or two to import

        return Model(settings, budget, SdkBackend(credentials))
    if settings.backend == "sdk":
        remedy = f"Set {CREDENTIAL_SETTINGS}. With a subscription, make it `auto`."
        raise Misconfigured("`models.backend` is `sdk`, and there are no credentials for it.", remedy)
    if in_workflow() and not credentials and settings.backend == "auto":
        return None  # the workflows install `claude`, but nobody is logged in to it
    if program := find_claude():
        return Model(settings, budget, ClaudeBackend(program, credentials))
    if settings.backend == "claude":
        raise Misconfigured("`models.backend` is `claude`, which was not found.", "Put `claude` on PATH.")
    if credentials:
        cause = f"Your {credentials.kind.credential} works only through `claude`, which was not found."
        raise Misconfigured(cause, "Put `claude` on PATH.")
    return None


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
    top["required"] = list(top["properties"])  # a default only forgives an answer that lacks the field
    return {**top, "$defs": definitions} if definitions else top
