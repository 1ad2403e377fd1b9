"""Hands each row to the side of the conversation that it belongs to."""

from lessonloop.transcripts import detours, words
from lessonloop.transcripts.calls import Issued
from lessonloop.transcripts.memory import Memory
from lessonloop.transcripts.moment import Reading, Session, Via
from lessonloop.transcripts.outcomes import Outcomes
from lessonloop.transcripts.rows import Attachment, Block, Message, Row, text_of
from lessonloop.transcripts.turns import Turns


class Conversation:
    def __init__(self, memory: Memory, reading: Reading, with_successes: bool) -> None:
        self.memory = memory
        self.reading = reading
        self.sessions: dict[str, Session] = {}
        self.turns = Turns(memory, reading.moments)
        self.outcomes = Outcomes(memory, reading, with_successes)

    def take(self, rows: list[Row]) -> None:
        for row in rows:
            if row.type == "assistant":
                self._assistant(row)
            elif row.type == "user":
                self._user(row)
            elif row.attachment:
                self._attachment(row, row.attachment)
            elif row.type == "queue-operation":
                self._queue(row)
        self.reading.rows += len(rows)

    def finish(self) -> None:
        self.turns.report_queued()
        self.reading.moments += detours.unfinished(self.memory.trails)
        self.reading.moments.sort(key=lambda moment: moment.time)
        self.reading.sessions = list(self.sessions.values())
        self.memory.shrink()

    def _place(self, row: Row) -> Session:
        memory = self.memory
        memory.session = row.session_id or memory.session
        memory.cwd = row.cwd or memory.cwd
        memory.time = row.timestamp or memory.time
        if memory.session not in self.sessions:
            self.sessions[memory.session] = Session(memory.session, memory.time, memory.cwd, attended=False)
        return self.sessions[memory.session]

    def _assistant(self, row: Row) -> None:
        memory = self.memory
        if not isinstance(row.message, Message) or not isinstance(row.message.content, list):
            return
        self.reading.messages += 1
        for block in row.message.content:
            if block.type == "tool_use":
                memory.issued += 1
                memory.last_call = memory.open_calls[block.id] = Issued(
                    block.name, block.input, memory.issued
                )
            elif block.text and not row.is_sidechain:
                memory.said = block.text

    def _user(self, row: Row) -> None:
        if not isinstance(row.message, Message) or (content := row.message.content) is None:
            return
        self.reading.messages += 1
        if row.entrypoint or row.origin or not self.memory.started:
            self._note_attendance(row, content)
        self._place(row).attended |= self.memory.attended
        if isinstance(content, str):
            self._message(row, [content], "prompt")
            return
        via: Via = "prompt"
        texts = []
        for block in content:
            if block.type == "tool_result":
                via = "comment"
                self._result(row, block)
            elif block.text:
                texts.append(block.text)
        if texts:
            self._message(row, texts, via)

    def _note_attendance(self, row: Row, content: str | list[Block]) -> None:
        memory = self.memory
        if (headless := words.is_headless(row)) is not None:
            memory.attended, memory.only_guessed = not headless, False
        elif memory.began_queued and not memory.started:
            # Before rows named their entry point: a terminal's first prompt skips the queue, and an IDE
            # sends blocks or a command, which leaves `claude -p`.
            memory.attended = not isinstance(content, str) or content.startswith("<command-")
            memory.only_guessed = True
        memory.started = True

    def _message(self, row: Row, texts: list[str], via: Via) -> None:
        self.outcomes.notified(texts[0])
        self.turns.prompt(row, texts, via)

    def _result(self, row: Row, result: Block) -> None:
        issued = self.memory.open_calls.pop(result.tool_use_id, None)
        if result.is_error:
            self._error(row, result, issued)
        elif issued and issued.tool == "AskUserQuestion":
            self.memory.said, answers = words.answers(row)
            self.turns.hear(row, answers, "answer")
        elif issued:
            self.outcomes.returned(result, issued)

    def _error(self, row: Row, result: Block, issued: Issued | None) -> None:
        error = text_of(result.content)
        feedback = words.declined_feedback(row, error, self.memory.in_ide)
        if feedback is not None:
            self.memory.last_call = issued or self.memory.last_call
            self.memory.interrupted = True
            self.turns.hear(row, words.typed_words(feedback)[0], "declined")
        elif not row.tool_denial_kind:
            self.outcomes.failed(result.tool_use_id, issued, error)

    def _attachment(self, row: Row, attachment: Attachment) -> None:
        if attachment.type == "queued_command":
            self._place(row)
            row.origin = attachment.origin
            row.is_meta = attachment.is_meta or attachment.command_mode not in (None, "prompt")
            self._message(row, [text_of(attachment.prompt)], "queued")
        elif attachment.type == "instructions" and isinstance(attachment.files, list):
            self._place(row).loaded += [str(f.get("path")) for f in attachment.files if isinstance(f, dict)]
        elif attachment.type == "skill_listing" and isinstance(attachment.names, list):
            self._place(row).skills += map(str, attachment.names)

    def _queue(self, row: Row) -> None:
        if not self.memory.started:
            self.memory.began_queued = True
        elif row.operation == "enqueue":
            self._place(row)
            self.turns.enqueue(row, text_of(row.content))
