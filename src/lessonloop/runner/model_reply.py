"""The model's reply to a run, read as it passes through the relay."""

import json
from collections.abc import Iterator
from typing import Any

import httpx2

from lessonloop.models.budget import Usage


class ModelReply:
    """What a successful response has told so far."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response
        self._counted: dict[str, object] = {}
        self.has_begun = False
        """Whether the model has started to write, and so to cost."""
        self.is_whole = False
        self.stop_reason = ""
        self.error = ""
        """The type of an error that came within the stream, such as `overloaded_error`."""

    @property
    def usage(self) -> Usage:
        return Usage.of(self._counted)

    @property
    def may_work_later(self) -> bool:
        return not self.has_begun and self.error in ("overloaded_error", "rate_limit_error", "api_error")

    def pieces(self) -> Iterator[bytes]:
        """The reply's bytes. None come until the answer begins, so until then it can be asked for again."""
        if "event-stream" not in self._response.headers.get("content-type", ""):
            self._note({"type": "message_stop", "message": json.loads(self._response.read())})
            yield self._response.content
            return
        held = unfinished = b""
        for piece in self._response.iter_bytes():
            *lines, unfinished = (unfinished + piece).split(b"\n")
            for line in lines:
                if line.startswith((b"data: {", b"data:{")):
                    self._note(json.loads(line[5:]))
            held += piece
            if self.has_begun:
                yield held
                held = b""
        if held and not self.may_work_later:
            yield held

    def _note(self, event: dict[str, Any]) -> None:
        kind, message = event.get("type"), event.get("message", event)
        usage = message.get("usage") or {}
        self._counted |= {name: number for name, number in usage.items() if number is not None}
        self.stop_reason = event.get("delta", message).get("stop_reason") or self.stop_reason
        self.has_begun |= kind in ("content_block_start", "message_stop")
        # With no count there is nothing to correct the charge by.
        self.is_whole |= kind == "message_stop" and bool(self._counted)
        if kind == "error":
            self.error = str((event.get("error") or {}).get("type", "error"))
