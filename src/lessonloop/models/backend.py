"""A back end carries one question to a model. This is the protocol, and why there may be no answer."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from lessonloop.core.errors import CouldNotRun
from lessonloop.models.budget import Usage
from lessonloop.models.kinds import Kind

TIMEOUT_SECONDS = 300
"""The longest silence in a streamed answer."""
QUESTION_SECONDS = 600

_NO_CREDIT = re.compile("credit balance|usage limit", re.IGNORECASE)
_NO_MODEL = re.compile(  # Bedrock and gateways say it with a 400
    r"model identifier is invalid|on-demand throughput|(invalid|unknown) model|model_not_found", re.IGNORECASE
)


class Unavailable(CouldNotRun):
    """The back end cannot answer anything now: logged out, rate-limited, offline."""


class Misconfigured(Unavailable):
    """It will not answer until somebody changes the set-up."""


class NotTheApi(Misconfigured):
    def __init__(self) -> None:
        super().__init__("What answered is not the model API.", "Check the base URL and the proxy.")


class Overloaded(Unavailable):
    """It may well answer in a few seconds."""


class Unanswered(Unavailable):
    """The question was sent and no answer came in time. The API may bill it all the same."""

    def __init__(self) -> None:
        super().__init__("The model did not answer in time.", "Try again later.")


class BadAnswer(CouldNotRun):
    """This question failed: refused, cut off or malformed. Another may succeed."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"The model gave no usable answer: {problem}.", "Run the command again later.")


@dataclass(frozen=True)
class Question:
    """One request to a model. The answer is to be JSON that fits `schema`."""

    model: str
    system: str
    text: str
    schema: dict[str, Any]
    max_tokens: int
    """For the thinking and the answer together."""
    effort: str = ""
    """How hard to think; the model's default if empty."""


@dataclass(frozen=True)
class Reply:
    """What a back end got for a question, and the tokens that it took."""

    usage: Usage
    json: str = ""
    problem: str = ""
    """Why there is no answer, although the call was paid for."""


class Backend(Protocol):
    def send(self, question: Question) -> Reply: ...


def failure_of(status: int, said: str, model: str, kind: Kind) -> Unavailable | None:
    """What an error of the API means; None where the request itself is at fault.

    The API's own words are left out, since they can quote the request or the credential.
    """
    if status < 500 and "anthropic-workspace-id" in said:
        remedy = "Set ANTHROPIC_CUSTOM_HEADERS to `anthropic-workspace-id: ID`, with the id from the Console."
        return Misconfigured("The model API needs the id of a workspace that you may use.", remedy)
    if status in (401, 403):
        access = f" The account needs access to `{model}`." if status == 403 else ""
        return Misconfigured(f"The model API refused your {kind.credential} ({status}).", kind.check + access)
    if status == 404 or (status == 400 and _NO_MODEL.search(said)):
        remedy = "Correct `models` in the settings. If the name is right, check the region and the base URL."
        return Misconfigured(f"The API has no model `{model}`.", remedy)
    if status == 402 or (status == 400 and _NO_CREDIT.search(said)):
        return Misconfigured("The API account is out of credit.", "Add credit, or raise its limit.")
    if status < 400 or status in (405, 407):
        return NotTheApi()
    if status in (400, 413, 422):
        return None
    outage = Overloaded if status in (503, 529) else Unavailable
    return outage(f"The model API is rate-limited or down ({status}).", "Try again later.")
