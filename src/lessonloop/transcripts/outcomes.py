"""The tools' side of a conversation: what failed, and what worked."""

import re

from lessonloop.transcripts import detours, failures
from lessonloop.transcripts.calls import Issued, call_key, head
from lessonloop.transcripts.memory import Memory
from lessonloop.transcripts.moment import Call, Moment, Reading, Success
from lessonloop.transcripts.rows import Block, text_of

MAX_ERROR = 12_000
_FAILED_TASK = re.compile(r"<tool-use-id>([^<]+)<.*<status>failed<.*<summary>([^<]*)<", re.DOTALL)
_SHORT_OUTPUT = 1500


class Outcomes:
    def __init__(self, memory: Memory, reading: Reading, with_successes: bool) -> None:
        self.memory = memory
        self.reading = reading
        self.with_successes = with_successes

    def returned(self, result: Block, issued: Issued) -> None:
        """A result that is not marked as an error."""
        if issued.tool == "Bash" and len(result.content) < _SHORT_OUTPUT:
            output = bytes(result.content)
            if b"in background" in output:
                self.memory.open_calls[result.tool_use_id] = issued
            if b" found" in output or b"NotFound" in output:  # spares decoding nearly every output
                text = text_of(result.content)
                if failures.hidden_failure(text) and not detours.only_looks(issued.decoded().gist):
                    self.failed(result.tool_use_id, issued, text)
                    return
        if self.with_successes or self.memory.trails:
            self._worked(result.tool_use_id, issued)

    def notified(self, text: str) -> None:
        """A command that ran in the background fails in a later message."""
        found = text.startswith("<task-notification>") and _FAILED_TASK.search(text[:2000])
        if found and (issued := self.memory.open_calls.pop(found[1], None)):
            self.failed(found[1], issued, found[2])

    def failed(self, call_id: str, issued: Issued | None, error: str) -> None:
        memory = self.memory
        call = issued.decoded() if issued else Call("unknown", {})
        if issued:
            self.reading.moments += detours.follow(memory.trails, call, issued.number, worked=False)
        if failures.is_noise(call.tool, error):
            return
        moment = Moment(
            session=memory.session,
            kind="failure",
            text=head(error, MAX_ERROR),
            time=memory.time,
            keys=[call_key(memory.session, call_id)],
            cwd=memory.cwd,
            attended=memory.attended,
            task=memory.task,
            call=call,
            call_id=call_id,
            signature=failures.signature(call.tool, error),
        )
        self.reading.moments.append(moment)
        memory.trails = [*memory.trails[-detours.WINDOW :], detours.Trail(moment, memory.issued)]

    def _worked(self, call_id: str, issued: Issued) -> None:
        memory = self.memory
        call = issued.decoded()
        self.reading.moments += detours.follow(memory.trails, call, issued.number, worked=True)
        if self.with_successes:
            self.reading.successes.append(Success(memory.session, call_id, memory.time, call))
