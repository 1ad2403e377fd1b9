"""The back end for a team with `Credentials`: the `anthropic` SDK."""

import json
import re
import ssl
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message

from lessonloop.models.backend import (
    QUESTION_SECONDS,
    Misconfigured,
    NotTheApi,
    Overloaded,
    Question,
    Reply,
    Unanswered,
    Unavailable,
    failure_of,
)
from lessonloop.models.budget import Usage
from lessonloop.models.credentials import Credentials
from lessonloop.models.sdk_clients import in_our_words

_REFUSALS = {
    "effort": re.compile(r"\beffort\b|output_config(?!\.)"),
    "format": re.compile(r"output_config(?!\.effort)|structured[ _]output|output[ _]format", re.IGNORECASE),
}
"""How a 400 names a part of `output_config` that this model, cloud or gateway does not have."""


class SdkBackend:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._lacking: set[tuple[str, str]] = set()
        """Each model with a part of `output_config` that it has refused."""

    def send(self, question: Question) -> Reply:
        model = self.credentials.model_id(question.model)
        wanted = {
            "format": {"type": "json_schema", "schema": anthropic.transform_schema(question.schema)},
            "effort": question.effort,
        }
        config = {
            part: value for part, value in wanted.items() if value and (model, part) not in self._lacking
        }
        try:
            message = self._create(question, model, config)
        except anthropic.APIStatusError as error:
            named = {part for part in config if _REFUSALS[part].search(error.message)}
            if error.status_code == 400 and named:
                self._lacking |= {(model, part) for part in named}
                return self.send(question)
            return self._reply_or_raise(error, model)
        except anthropic.APIError as error:
            raise _unreachable(error) from None
        usage = Usage.of(message.usage.model_dump())
        if message.stop_reason != "end_turn":
            return Reply(usage, problem=f"it stopped with `{message.stop_reason}`")
        text = "".join(block.text for block in message.content if block.type == "text")
        return Reply(usage, text if "format" in config else text[text.find("{") : text.rfind("}") + 1])

    def _create(self, question: Question, model: str, config: Any) -> Message:
        form = (
            f"\n\nAnswer with one JSON object alone, which fits this schema:\n{json.dumps(question.schema)}"
        )
        with in_our_words(self.credentials.kind):
            message = (
                self.credentials.client()
                .with_middleware(_ask_once)
                .messages.create(
                    model=model,
                    system=question.system + ("" if "format" in config else form),
                    messages=[{"role": "user", "content": question.text}],
                    max_tokens=question.max_tokens,
                    output_config=config or anthropic.omit,
                    timeout=anthropic.Timeout(QUESTION_SECONDS, connect=10),
                )
            )
        if not getattr(message, "usage", None):  # such as a proxy's page for logging in
            raise NotTheApi()
        return message

    def _reply_or_raise(self, error: anthropic.APIStatusError, model: str) -> Reply:
        """A reply with a problem where the question is at fault; otherwise raises `Unavailable`."""
        status = error.status_code
        if not (failure := failure_of(status, error.message, model, self.credentials.kind)):
            return Reply(Usage(), problem=f"the API refused the request ({status})")
        if status == 429 and error.response.headers.get("x-should-retry") != "false":
            failure = Overloaded(failure.cause, failure.remedy)  # which is how the clouds say it
        raise failure from None


def _ask_once(request: Any, call_next: Any) -> Any:
    """The SDK would send a question again after a timeout, and the API bill each one."""
    try:
        return call_next(request)
    except anthropic.APITimeoutError as error:
        if isinstance(error.__cause__, httpx2.ReadTimeout):
            raise Unanswered() from None
        raise


def _unreachable(error: BaseException | None) -> Unavailable:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if error:
        remedy = "Set NODE_EXTRA_CA_CERTS or SSL_CERT_FILE to your company's certificates."
        return Misconfigured("The certificate of the model API is not trusted.", remedy)
    return Unavailable("The model API cannot be reached.", "Check the network and the base URL.")
