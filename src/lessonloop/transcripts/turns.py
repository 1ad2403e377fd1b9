"""The person's side of a conversation."""

import hashlib
import re

from lessonloop.transcripts import words
from lessonloop.transcripts.calls import head
from lessonloop.transcripts.memory import MAX_CONTEXT, MAX_REMEMBERED, Memory
from lessonloop.transcripts.moment import Moment, Via
from lessonloop.transcripts.rows import Row

_COMMAND = re.compile(r"/[\w:-]+(\s|\Z)|!")


class Turns:
    def __init__(self, memory: Memory, moments: list[Moment]) -> None:
        self.memory = memory
        self.moments = moments
        self.queued: list[Moment] = []

    def prompt(self, row: Row, texts: list[str], via: Via) -> None:
        memory = self.memory
        memory.in_ide |= texts[0].startswith("<ide_") or (via == "prompt" and memory.began_queued)
        memory.interrupted |= texts[0].startswith(words.INTERRUPT)
        if self._leave_queue(texts) or words.is_injected(row):
            return
        parts = [words.typed_words(text) for text in texts]
        via = parts[0][1] or ("after-interrupt" if memory.interrupted and via == "prompt" else via)
        if typed := "\n".join([text for text, _ in parts if text]):
            self.hear(row, typed, via, words.pasted_parts("\n".join(texts)))

    def hear(self, row: Row, text: str, via: Via, pasted: list[str] | None = None) -> None:
        if not text:
            return
        if self.memory.only_guessed and self.memory.task:  # `claude -p` has one prompt
            self.memory.attended = True
        if self.memory.attended:
            self.moments.append(self._moment(row, text, via, pasted or []))
        self.memory.interrupted = False
        is_bare_reply = self.memory.task and text.isascii() and len(text.split(maxsplit=1)) == 1
        if via in ("prompt", "after-interrupt", "command") and not is_bare_reply:  # "yes", or a password
            self.memory.task = head(text, MAX_CONTEXT)

    def enqueue(self, row: Row, typed: str) -> None:
        """Words typed while the agent works may be recorded nowhere else, so they wait to be seen again."""
        text, _ = words.typed_words(typed)
        if text and self.memory.attended and not _COMMAND.match(text):
            self.queued.append(self._moment(row, text, "queued", words.pasted_parts(typed)))
            self.report_queued(keep=MAX_REMEMBERED)

    def report_queued(self, keep: int = 0) -> None:
        while len(self.queued) > keep:
            self.moments.append(self.queued.pop(0))
            self.memory.reported_queued.append(_digest(self.moments[-1].text))

    def _leave_queue(self, texts: list[str]) -> bool:
        """Forget the queued words that `texts` repeat. True where they have been reported already."""
        reported = self.memory.reported_queued
        if not (self.queued or reported):
            return False
        typed = "\n".join(words.typed_words(text)[0] or re.sub("</?bash-input>", "", text) for text in texts)
        self.queued = [moment for moment in self.queued if f"\n{moment.text}\n" not in f"\n{typed}\n"]
        if was_reported := _digest(typed) in reported:
            reported.remove(_digest(typed))
        return was_reported

    def _moment(self, row: Row, text: str, via: Via, pasted: list[str]) -> Moment:
        memory = self.memory
        return Moment(
            session=memory.session,
            kind="human",
            text=text,
            time=memory.time,
            # A resumed history can come back with new uuids and the same times.
            keys=[_digest(mark + text) for mark in (row.uuid, memory.time or memory.session) if mark],
            cwd=memory.cwd,
            task=memory.task,
            via=via,
            pasted=pasted,
            said_before=memory.said_briefly(),
            call=memory.last_call.decoded() if memory.last_call else None,
        )


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
