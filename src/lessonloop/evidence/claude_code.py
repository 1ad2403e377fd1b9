"""Claude Code's transcripts as a `Source`: where they are, and what their rows mean."""

import json
import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

import msgspec

from lessonloop.core.repo import Repo
from lessonloop.core.tools import ASK, BASH, EDITS, SUBAGENTS
from lessonloop.evidence import claude_folders, failures
from lessonloop.evidence.claude_rows import (
    INTERRUPT,
    ROWS,
    Attachment,
    ContentBlock,
    Message,
    Row,
    declined_feedback,
    is_headless,
    is_injected,
    pasted_parts,
    questions_and_answers,
    text_of,
    typed_words,
)
from lessonloop.evidence.claude_shells import OTHER_SHELLS, as_bash
from lessonloop.evidence.cursor import cursor_at, go_to
from lessonloop.evidence.moment import IssuedCall, Moment, Reading, Session, Via, object_of, text_key
from lessonloop.evidence.recorder import MAX_REMEMBERED, Recorder, SessionState
from lessonloop.evidence.review_comments import fetches_comments
from lessonloop.evidence.row_stream import RowStream
from lessonloop.evidence.source import SourceFile, entries_in, files_below, largest, lies_in

_FAILED_TASK = re.compile(r"<tool-use-id>([^<]+)<.*<status>failed<.*<summary>([^<]*)<", re.DOTALL)
_NOT_WORDS = re.compile(r"""/[\w:-]+(\s|\Z)|!|(<[a-z][\w-]*[ >].*>|\[?\s*\{\s*".*[}\]])\Z""", re.DOTALL)
"""A slash or shell command, or the client's own XML or JSON. If a person sent it, a later row says so."""
_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')

_SHORT_OUTPUT_BYTES = 1500

home = claude_folders.home


class _ClaudeState(SessionState):
    """A session's state between two rows, with the extra fields that Claude Code's format needs."""

    started: bool = False
    """Whether a first message from the user's side has been read."""
    began_queued: bool = False
    """Whether the first message came through the queue, as it does in an IDE and with `claude -p`."""
    only_guessed: bool = False
    """Whether `attended` is a guess, since older rows do not say whether a run is headless."""
    in_ide: bool = False
    reported_queued: list[str] = []
    """Keys of queued words that became moments before the row that delivers them was written."""


def identify(location: str) -> str | None:
    """The session's id; for a subagent's file, that and the file's name."""
    if not location.lower().endswith(".jsonl"):
        return None
    session, nested, name = location.rpartition(f"{os.sep}subagents{os.sep}")
    identity = f"{os.path.basename(session)}/{name}" if nested else os.path.basename(location)
    return identity.removesuffix(".jsonl")


def find(repo: Repo, known: Container[str]) -> Iterator[SourceFile]:
    """The transcripts of the sessions that began in this repository's folders and worktrees."""
    roots = {repo.root, *repo.git.worktrees()}
    prefixes = tuple(claude_folders.folder_name(root) for root in roots)
    found = []
    for folder in entries_in(str(home())):
        may_be_ours = folder.name.lower().startswith(prefixes)
        for file in files_below(folder.path, identify):
            # Folder names are lossy (`shop/api` and `shop-api` share one), so the rows decide.
            if file.identity in known or (may_be_ours and _began_in(file, roots)):
                found.append(file)
    return largest(found)


def read(path: Path, cursor: bytes, with_successes: bool) -> Reading:
    with path.open("rb", buffering=1 << 16) as file:
        state = go_to(file, cursor, _ClaudeState) or _ClaudeState(session=path.stem)
        reading, stream = Reading(cursor), RowStream(file, ROWS)
        conversation = _Conversation(state, reading, with_successes)
        for rows in stream:
            conversation.take(rows)
        conversation.finish()
        reading.cursor = cursor_at(file, stream.offset, state)
    reading.bytes_read = stream.bytes_read
    reading.damaged += stream.damaged
    return reading


def printed(path: Path) -> Iterator[str]:
    echoes = set()
    with path.open("rb") as file:
        messages = (row.message for rows in RowStream(file, ROWS) for row in rows)
        for message in messages:
            if isinstance(message, Message) and isinstance(message.content, list):
                for block in message.content:
                    if block.name in EDITS or block.name in SUBAGENTS:
                        echoes.add(block.id)
                    elif block.type == "tool_result" and block.tool_use_id not in echoes:
                        yield text_of(block.content)


def find_session(session_id: str, hinted_path: str = "") -> list[SourceFile]:
    """A session's file and its subagents' files. The path that a hook was given can be wrong."""
    if not re.fullmatch(r"[\w-]+", session_id):
        return []
    places = [Path(hinted_path), *home().glob(f"*/{session_id}.jsonl")]
    for path in (place for place in places if place.suffix == ".jsonl" and place.is_file()):
        own = SourceFile(str(path), identify(str(path)) or session_id, path.stat().st_size)
        return [own, *files_below(str(path.with_suffix("")), identify)]
    return []


def _began_in(file: SourceFile, roots: set[Path]) -> bool:
    try:
        with open(file.location, "rb") as lines:
            found = next(filter(None, map(_CWD.search, lines)), None)
        cwd = Path(json.loads(found[1])) if found else Path()
    except (OSError, ValueError):
        return False
    return lies_in(cwd, roots)


class _Conversation:
    """Tells a `Recorder` what each row means."""

    def __init__(self, state: _ClaudeState, reading: Reading, with_successes: bool) -> None:
        self.state, self.reading = state, reading
        self.recorder = Recorder(state, reading, with_successes)
        self.queued: list[Moment] = []

    def take(self, rows: list[Row]) -> None:
        for row in rows:
            if row.type == "assistant":
                self._take_assistant_row(row)
            elif row.type == "user":
                self._take_user_row(row)
            elif row.attachment:
                self._take_attachment(row, row.attachment)
            elif row.type == "queue-operation":
                self._take_queue_row(row)
            elif not row.type:
                self.reading.damaged += 1
                self.reading.rows -= 1
        self.reading.rows += len(rows)

    def finish(self) -> None:
        self._report_queued()
        self.recorder.finish()
        del self.state.reported_queued[:-MAX_REMEMBERED]

    def _place(self, row: Row) -> Session:
        return self.recorder.place(row.session_id, row.cwd, row.timestamp)

    def _take_assistant_row(self, row: Row) -> None:
        if not isinstance(row.message, Message) or not isinstance(row.message.content, list):
            return
        self.reading.messages += 1
        for block in row.message.content:
            if block.type == "tool_use":
                if block.name in OTHER_SHELLS:
                    block.name, fields = as_bash(block.name, object_of(block.input))
                    block.input = msgspec.Raw(msgspec.json.encode(fields))
                self.recorder.called(block.id, block.name, block.input)
            elif block.text:
                self.recorder.said(block.text)
                self.state.said = self.state.said if row.is_sidechain else block.text

    def _take_user_row(self, row: Row) -> None:
        if not isinstance(row.message, Message) or (content := row.message.content) is None:
            return
        self.reading.messages += 1
        if row.entrypoint or row.origin or not self.state.started:
            self._note_attendance(row, content)
        self._place(row).attended |= self.state.attended
        if isinstance(content, str):
            self._take_message(row, [content], "prompt")
            return
        via: Via = "prompt"
        texts = []
        for block in content:
            if block.type == "tool_result":
                via = "comment"
                self._take_result(row, block)
            elif block.text:
                texts.append(block.text)
        if texts:
            self._take_message(row, texts, via)

    def _note_attendance(self, row: Row, content: str | list[ContentBlock]) -> None:
        state = self.state
        if (headless := is_headless(row)) is not None:
            state.attended, state.only_guessed = not headless, False
        elif state.began_queued and not state.started:
            # Before rows named their entry point: a terminal's first prompt skips the queue, and an IDE
            # sends blocks or a command, which leaves `claude -p`.
            state.attended = not isinstance(content, str) or content.startswith("<command-")
            state.only_guessed = True
        state.started = True

    def _take_attachment(self, row: Row, attachment: Attachment) -> None:
        if attachment.type == "queued_command":
            self._place(row)
            row.origin = attachment.origin
            row.is_meta = attachment.is_meta or attachment.command_mode not in (None, "prompt")
            self._take_message(row, [text_of(attachment.prompt)], "queued")
        elif attachment.type == "instructions" and isinstance(attachment.files, list):
            self._place(row).loaded += [str(f.get("path")) for f in attachment.files if isinstance(f, dict)]
        elif attachment.type == "skill_listing" and isinstance(attachment.names, list):
            self._place(row).skills += map(str, attachment.names)

    # The tools' results

    def _take_result(self, row: Row, result: ContentBlock) -> None:
        issued = self.state.open_calls.pop(result.tool_use_id, None)
        if result.is_error:
            self._take_error(row, result, issued)
        elif issued and issued.tool == ASK:
            self.state.said, answers = questions_and_answers(row)
            self._record_words(row, answers, "answer")
        elif issued:
            self._take_output(result, issued)

    def _take_error(self, row: Row, result: ContentBlock, issued: IssuedCall | None) -> None:
        error = text_of(result.content)
        feedback = declined_feedback(row, error, self.state.in_ide)
        if feedback is not None:
            self.state.last_call = issued or self.state.last_call
            self.state.interrupted = True
            self._record_words(row, typed_words(feedback)[0], "declined")
        elif not row.tool_denial_kind:
            self.recorder.failed(result.tool_use_id, issued, error)

    def _take_output(self, result: ContentBlock, issued: IssuedCall) -> None:
        """Record a result that is not marked as an error. It may still show a failure."""
        if issued.tool == BASH:
            output = bytes(result.content)
            if len(output) < _SHORT_OUTPUT_BYTES and (
                b"in background" in output or b"Monitor started" in output
            ):
                self.state.open_calls[result.tool_use_id] = issued
            if self.state.trails or failures.may_hide_failure(output):
                text = text_of(result.content)
                line = str(object_of(issued.input).get("command", ""))  # whole, with any here-document
                if self.recorder.still_fails(issued, text) or failures.hidden_failure(line, text):
                    self.recorder.failed(result.tool_use_id, issued, text)
                    return
        self.recorder.worked(result.tool_use_id, issued, len(result.content))
        if self.recorder.with_successes and fetches_comments(issued):
            self.recorder.fetched_review(text_of(result.content))

    def _take_notification(self, text: str) -> None:
        """Record the failure of a background command, which is reported in a later message."""
        found = text.startswith("<task-notification>") and _FAILED_TASK.search(text[:2000])
        if found and (issued := self.state.open_calls.pop(found[1], None)):
            self.recorder.failed(found[1], issued, found[2])

    # The person's words

    def _take_message(self, row: Row, texts: list[str], via: Via) -> None:
        state = self.state
        self._take_notification(texts[0])
        state.in_ide |= texts[0].startswith("<ide_") or (via == "prompt" and state.began_queued)
        state.interrupted |= texts[0].startswith(INTERRUPT)
        if self._leave_queue(texts) or is_injected(row):
            return
        parts = [typed_words(text) for text in texts]
        via = parts[0][1] or ("after-interrupt" if state.interrupted and via == "prompt" else via)
        if typed := "\n".join([text for text, _ in parts if text]):
            self._record_words(row, typed, via, pasted_parts("\n".join(texts)))
        elif via == "command":
            self.recorder.began_unprompted(row.uuid or state.time)

    def _record_words(self, row: Row, text: str, via: Via, pasted: list[str] | None = None) -> None:
        if text:
            if self.state.only_guessed and self.state.task:  # `claude -p` has one prompt
                self.state.attended = True
            self.recorder.heard(text, via, row.uuid, pasted or [])

    def _take_queue_row(self, row: Row) -> None:
        """Hold words typed while the agent works, until a later row repeats them; there may be none."""
        if not self.state.started:
            self.state.began_queued = True
        elif row.operation == "enqueue":
            self._place(row)
            typed = text_of(row.content)
            text, _ = typed_words(typed)
            if text and self.state.attended and not _NOT_WORDS.match(text):
                self.queued.append(self.recorder.human_moment(text, "queued", row.uuid, pasted_parts(typed)))
                self._report_queued(keep=MAX_REMEMBERED)

    def _report_queued(self, keep: int = 0) -> None:
        while len(self.queued) > keep:
            moment = self.queued.pop(0)
            self.reading.moments.append(moment)
            self.state.reported_queued.append(text_key(moment.text))

    def _leave_queue(self, texts: list[str]) -> bool:
        """Forget the queued words that `texts` repeat. True where they have been reported already."""
        reported = self.state.reported_queued
        if not (self.queued or reported):
            return False
        typed = "\n".join(typed_words(text)[0] or re.sub("</?bash-input>", "", text) for text in texts)
        self.queued = [moment for moment in self.queued if f"\n{moment.text}\n" not in f"\n{typed}\n"]
        if was_reported := text_key(typed) in reported:
            reported.remove(text_key(typed))
        return was_reported
