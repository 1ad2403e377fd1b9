"""A back end carries one question to a model. This is the protocol, and the one that uses `claude -p`."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.models.budget import Usage

TIMEOUT_SECONDS = 300

_BARE_CALL = (
    *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--max-turns", "2", "--output-format", "json"),
)
"""The options that make `claude` answer one question, with no tools, hooks or saved session."""

_LOG_IN = "Run `claude` once to check that you are logged in and within your limits."


class Unavailable(CouldNotRun):
    """The back end cannot answer anything now: logged out, rate-limited, offline."""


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


@dataclass(frozen=True)
class Reply:
    """What a back end got for a question, and the tokens that it took."""

    usage: Usage
    json: str = ""
    problem: str = ""
    """Why there is no answer, although the call was paid for."""


class Backend(Protocol):
    def send(self, question: Question) -> Reply: ...


def blames_the_question(status: int | None, message: str) -> bool:
    """Whether an API error is this question's fault. An account with no credit gets a 400 too, and is not."""
    return status in (400, 413, 422) and not re.search("credit balance|usage limit", message, re.IGNORECASE)


class ClaudeBackend:
    """The back end for a person with no key: their own `claude -p`."""

    def __init__(self, program: str) -> None:
        self._program = program

    def send(self, question: Question) -> Reply:
        try:
            result = msgspec.json.decode(self._run(question), type=_ClientResult)
        except (msgspec.DecodeError, subprocess.TimeoutExpired):
            raise Unavailable("`claude -p` gave no result.", _LOG_IN) from None
        usage = Usage.of(result.usage)
        if result.structured_output and not result.is_error:
            return Reply(usage, bytes(result.structured_output).decode())
        if result.api_error_status:
            if blames_the_question(result.api_error_status, result.result):
                return Reply(usage, problem=f"the API refused the request ({result.api_error_status})")
        elif usage.tokens:
            return Reply(usage, problem=f"it stopped with `{result.stop_reason or result.subtype}`")
        raise Unavailable("`claude -p` could not reach a model.", _LOG_IN)

    def _run(self, question: Question) -> bytes:
        options = ["--model", question.model, "--json-schema", json.dumps(question.schema)]
        limits = {
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@path` in the text would send that file
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(question.max_tokens),
            "CLAUDE_CODE_MAX_RETRIES": "2",
        }
        with tempfile.TemporaryDirectory() as empty:
            return subprocess.run(
                [self._program, *_BARE_CALL, *options, "--system-prompt", question.system],
                input=f"Input:\n{question.text}".encode(),  # a leading `/` would be taken as a command
                capture_output=True,
                cwd=empty,
                env={**os.environ, **limits},
                timeout=TIMEOUT_SECONDS,
            ).stdout


class _ClientResult(msgspec.Struct):
    """What `claude -p` prints."""

    usage: dict[str, Any] = {}
    is_error: bool = False
    subtype: str = ""
    result: str = ""
    stop_reason: str | None = None
    api_error_status: int | None = None
    structured_output: msgspec.Raw = msgspec.Raw()
