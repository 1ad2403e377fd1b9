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
    Unanswered,
    Unavailable,
    failure_of,
)
from lessonloop.models.budget import Usage, most_tokens
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.client import ONE_ANSWER, run_claude
from lessonloop.models.credentials import Credentials
from lessonloop.models.kinds import LOGIN
from lessonloop.models.prices import price_of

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
        except subprocess.TimeoutExpired:
            raise Unanswered() from None
        except msgspec.DecodeError:
            raise Unavailable("`claude -p` gave no result.", _LOG_IN) from None
        usage = result.used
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
        # It asks again, up to three times, after an answer that was cut off. This stops it after one.
        twice = Usage(2 * most_tokens(question.system + question.text), question.max_tokens)
        options += ["--max-budget-usd", f"{twice.dollars(price_of(question.model, {})):.6f}"]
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
    by_model: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict, name="modelUsage")

    @property
    def used(self) -> Usage:
        """`usage` lacks the request at which the client stopped for its budget."""
        names = ("inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
        total = Usage(*(sum(one.get(name) or 0 for one in self.by_model.values()) for name in names))
        return max(Usage.of(self.usage), total, key=lambda usage: usage.tokens)
