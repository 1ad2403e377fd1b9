"""Asking a model a question whose answer has a type, within a budget."""

import json
import os
import shutil
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec

from lessonloop.core.config import Models
from lessonloop.core.text import estimate_tokens
from lessonloop.models.backend import Backend, BadAnswer, Question, Unavailable
from lessonloop.models.claude_cli import ClaudeBackend
from lessonloop.models.spend import Budget, Usage, price_of

T = TypeVar("T", bound=msgspec.Struct)
Role = Literal["extractor", "skeptic", "drafter", "judge"]


def api_key() -> str:
    return os.environ.get("ANTHROPIC_API_KEY", "").strip()


def find_claude() -> str | None:
    return shutil.which(os.environ.get("LESSONLOOP_CLAUDE") or "claude")


@dataclass(frozen=True)
class Model:
    settings: Models
    budget: Budget
    backend: Backend

    def ask(self, role: Role, system: str, text: str, answer: type[T], max_tokens: int = 4000) -> T:
        """Raises `BudgetSpent` before a call that might not fit, `Unavailable` or `BadAnswer`."""
        question = Question(getattr(self.settings, role), system, text, schema_of(answer), max_tokens)
        price = price_of(question.model, self.settings.prices)
        at_most = Usage(estimate_tokens(system + text + json.dumps(question.schema)), max_tokens)
        self.budget.check(at_most.dollars(price), at_most.tokens)
        reply = self.backend.send(question)
        self.budget.charge(reply.usage.dollars(price), reply.usage.tokens)
        if reply.problem:
            raise BadAnswer(reply.problem)
        try:
            return msgspec.json.decode(reply.json, type=answer)
        except msgspec.DecodeError:
            raise BadAnswer("it is not in the form that was asked for") from None


def open_model(settings: Models, budget: Budget) -> Model | None:
    """The SDK where there is a key, otherwise the user's `claude`; None where there is no model to use."""
    if settings.backend in ("auto", "sdk") and (key := api_key()):
        from lessonloop.models.sdk import SdkBackend  # takes a second or two to import

        return Model(settings, budget, SdkBackend(key))
    if settings.backend in ("auto", "claude") and (program := find_claude()):
        return Model(settings, budget, ClaudeBackend(program))
    if settings.backend == "sdk":
        raise Unavailable("`models.backend` is `sdk`, and there is no key.", "Set ANTHROPIC_API_KEY.")
    if settings.backend == "claude":
        raise Unavailable("`models.backend` is `claude`, which was not found.", "Put `claude` on PATH.")
    return None


def schema_of(answer: type[msgspec.Struct]) -> dict[str, Any]:
    """With the object itself at the top, which both back ends require."""
    _, definitions = msgspec.json.schema_components([answer])
    top: dict[str, Any] = definitions.pop(answer.__name__)
    return {**top, "$defs": definitions} if definitions else top
