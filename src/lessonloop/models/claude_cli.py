"""The back end for people with no key: their own `claude -p`, with no tools, hooks or `@file` expansion."""

import json
import os
import subprocess
import tempfile
from typing import Any

import msgspec

from lessonloop.models.backend import TIMEOUT_SECONDS, Question, Reply, Unavailable, blames_the_question
from lessonloop.models.spend import Usage

_BARE_CALL = (
    *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--max-turns", "2", "--output-format", "json"),
)
_LOG_IN = "Run `claude` once to check that you are logged in and within your limits."


class _Result(msgspec.Struct):
    usage: dict[str, Any] = {}
    is_error: bool = False
    subtype: str = ""
    result: str = ""
    stop_reason: str | None = None
    api_error_status: int | None = None
    structured_output: msgspec.Raw = msgspec.Raw()


class ClaudeBackend:
    def __init__(self, program: str) -> None:
        self._program = program

    def send(self, question: Question) -> Reply:
        try:
            result = msgspec.json.decode(self._run(question), type=_Result)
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
