"""The interface that both back ends serve."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from lessonloop.core.errors import CouldNotRun
from lessonloop.models.spend import Usage

TIMEOUT_SECONDS = 300


class Unavailable(CouldNotRun):
    """The back end cannot answer anything now: logged out, rate-limited, offline."""


class BadAnswer(CouldNotRun):
    """This question failed: refused, cut off or malformed. Another may succeed."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"The model gave no usable answer: {problem}.", "Run the command again later.")


def blames_the_question(status: int | None, message: str) -> bool:
    """The API answers 400 to an account with no credit too, and that is no fault of the question."""
    return status in (400, 413, 422) and not re.search("credit balance|usage limit", message, re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    model: str
    system: str
    text: str
    schema: dict[str, Any]
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    usage: Usage
    json: str = ""
    problem: str = ""
    """Why there is no answer, although the call was paid for."""


class Backend(Protocol):
    def send(self, question: Question) -> Reply: ...
