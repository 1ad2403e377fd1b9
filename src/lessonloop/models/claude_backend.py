"""The back end for a subscription, and for any way to a model that only the client knows: `claude -p`."""

import json
import subprocess
from typing import Any

import msgspec

from lessonloop.models.backend import (
    QUESTION_SECONDS,
    Misconfigured,
    Question,
    Reply,
    Unavailable,
    failure_of,
)
from lessonloop.models.budget import Usage
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.client import ONE_ANSWER, run_claude
from lessonloop.models.credentials import Credentials
from lessonloop.models.kinds import LOGIN

_LOG_IN = "Run `claude` once to check that you are logged in and within your limits."


class ClaudeBackend:
    def __init__(self, program: str, credentials: Credentials | None) -> None:
        """`credentials` are those that the client will find for itself."""
        self._program, self._credentials = program, credentials

    def send(self, question: Question) -> Reply:
        if self._credentials:
            self._credentials.check()
        try:
            result = msgspec.json.decode(self._run(question), type=_ClientResult)
        except (msgspec.DecodeError, subprocess.TimeoutExpired):
            raise Unavailable("`claude -p` gave no result.", _LOG_IN) from None
        usage = Usage.of(result.usage)
        if result.structured_output and not result.is_error:
            return Reply(usage, bytes(result.structured_output).decode())
        if status := result.api_error_status:
            kind = self._credentials.kind if self._credentials else LOGIN
            if failure := failure_of(status, result.result, question.model, kind):
                raise failure
            return Reply(usage, problem=f"the API refused the request ({status})")
        if usage.tokens:
            return Reply(usage, problem=f"it stopped with `{result.stop_reason or result.subtype}`")
        if not self._credentials:
            raise Misconfigured("`claude` is not logged in, and there are no other credentials.", _LOG_IN)
        raise Unavailable("`claude -p` could not reach a model.", f"Check the network. {_LOG_IN}")

    def _run(self, question: Question) -> bytes:
        options = [*ONE_ANSWER, "--model", question.model, "--json-schema", json.dumps(question.schema)]
        limits = {
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@path` in the text would send that file
            "CLAUDE_CODE_EFFORT_LEVEL": question.effort or "auto",  # not what the person likes for coding
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(question.max_tokens),
            "CLAUDE_CODE_MAX_RETRIES": "2",
        }
        return run_claude(
            self._program,
            [*options, "--system-prompt", question.system],
            self._credentials.settings if self._credentials else ClaudeSettings.read(),
            limits,
            f"Input:\n{question.text}",  # a leading `/` would be taken as a command
            QUESTION_SECONDS,
        )


class _ClientResult(msgspec.Struct):
    """What `claude -p` prints."""

    usage: dict[str, Any] = {}
    is_error: bool = False
    subtype: str = ""
    result: str = ""
    stop_reason: str | None = None
    api_error_status: int | None = None
    structured_output: msgspec.Raw = msgspec.Raw()
