"""Gemini CLI's sessions as a `Source`: where they are, and what their messages mean.

A session is a file of JSON lines, in which a message comes again whenever it has grown. Older versions kept
one JSON document, and wrote all of it each time.
"""

import functools
import hashlib
import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lessonloop.core.files import read_or_empty
from lessonloop.core.repo import Repo
from lessonloop.core.tools import ASK, BASH
from lessonloop.evidence.moment import Reading, text_key
from lessonloop.evidence.other_formats import SUFFIXES, home_of
from lessonloop.evidence.other_sessions import (
    DECODER,
    Json,
    OtherConversation,
    OtherState,
    fields_of,
    objects,
    session_id,
    text,
)
from lessonloop.evidence.row_stream import RowFormat, RowStream
from lessonloop.evidence.source import SourceFile, entries_in, files_below, largest, lies_in

_ROWS = RowFormat(DECODER, is_record=lambda value: {"id", "type", "timestamp"} <= value.keys())
_HEADER_BYTES = 2048
_HEADER_FIELD = re.compile(r'"(sessionId|projectHash|startTime|kind)": ?"([^"\\\n]*)"')
_IS_ONE_DOCUMENT = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{(?:\s*\n|[^\n{]*"messages": ?\[)')
_MESSAGE_START = re.compile(r'\{\s*"id": ?"')
_HASH = re.compile(r"[0-9a-f]{64}")

_HOOK_CONTEXT = re.compile(r"(?s)<hook_context>.*?(?:</hook_context>|\Z)")
_REFERENCED = re.compile(r"(?s)--- Content from referenced files ---.*")
_CLIENTS_OWN = re.compile(
    r"(?:System: )?Please continue\.\Z|System: |I ran the following shell command:|\[lessonloop: "
    r"|Here is (?:the user's editor context|a summary of changes in the user's editor)"
    r"|This is the Gemini CLI\. "
    r"|The user has cancelled|A previously backgrounded execution|<background_output>|<loaded_context>"
)
_BEGINS_A_HISTORY = re.compile(r"(?s)\s*(?:<session_context>|(?:<scratchpad>.*)?<state_snapshot>)")
_STEERING = re.compile(r"(?s)User (?:steering update|hints):\n<user_input>\n(?:- )?(.*)\n</user_input>")

_BEFORE_OUTPUT = re.compile(r"(?s)\A(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): (?:\(empty\))?")
_AFTER_OUTPUT = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (?:(-?\d{1,10})|\(none\)))?(?:\nSignal: .*)?"
    r"(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\s*\Z"
)
_DECLINED = re.compile(r"\[Operation Cancelled\]|Command was cancelled by user|User cancelled|Plan rejected")
_PLAN = "exit_plan_mode"
_FEEDBACK = re.compile(r"(?s)Plan rejected\. User feedback: (.*?)(?:\n\nThe plan is stored|\Z)")
_DENIED = re.compile(
    r"Tool execution (?:blocked|denied|for .* denied)|Agent execution stopped|Command moved to b"
)
_ENDED = ("success", "error", "cancelled")


class _GeminiState(OtherState):
    attended: bool = False
    taken: set[str] = set()
    """Keys of the messages, calls and words that have been recorded."""
    replays: bool = False
    """Whether the client is writing a history out again, with new ids, as it does after a summary."""
    prompts: int = 0
    """How many prompts this run of the client has had."""


def home() -> Path:
    return home_of("gemini")


def identify(location: str) -> str | None:
    """The session's id and the file's start, since a session can go on in a new file."""
    header = _header(location)
    return f"{_session(header, location)}/{header.get('sessionId', '')}@{header.get('startTime', '')}"


def find(repo: Repo, known: Container[str]) -> Iterator[SourceFile]:
    """A project's folder names the one in which the client was started; in older versions, by its hash."""
    roots, found = {repo.root, *repo.git.worktrees()}, []

    @functools.cache
    def hashes() -> set[str]:
        below = (repo.git.maybe("ls-tree", "-rdz", "--name-only", "HEAD") or "").split("\0")
        return {_hash(str(root / folder)) for root in roots for folder in {"", *below}}

    for project in entries_in(str(home())):
        root = _project_root(Path(project.path))
        is_ours = (
            lies_in(Path(root), roots) if root else _HASH.fullmatch(project.name) and project.name in hashes()
        )
        if is_ours or (known and not os.path.isdir(root)):  # a worktree may be gone
            files = files_below(os.path.join(project.path, "chats"), _identify_latest, "gemini")
            found += [file for file in files if is_ours or file.identity in known]
    return largest(found)


def read(path: Path, cursor: bytes, with_successes: bool) -> Reading:
    return _Gemini(path, with_successes).read(cursor)


def printed(path: Path) -> list[str]:
    return _Gemini(path, with_successes=False).printed()


def _identify_latest(location: str) -> str | None:
    """A document that is resumed is copied to a file of lines, and stays behind."""
    is_current = location.endswith(SUFFIXES) and not os.path.exists(f"{location}l")
    return identify(location) if is_current else None


def _header(location: str) -> dict[str, str]:
    with suppress(OSError), open(location, "rb") as file:
        opening = file.read(_HEADER_BYTES).decode(errors="replace").partition('"messages"')[0]
        return dict(reversed(_HEADER_FIELD.findall(opening)))
    return {}


def _session(header: dict[str, str], location: str) -> str:
    """A subagent's file lies in a folder that is named after the session that started it."""
    path = Path(location)
    if header.get("kind") == "subagent" and path.parent.parent.name == "chats":
        return path.parent.name
    return session_id(header.get("sessionId")) or path.stem


def _project_root(project: Path) -> str:
    return read_or_empty(project / ".project_root").decode(errors="replace").strip()


def _hash(folder: str) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()


class _Gemini(OtherConversation[_GeminiState]):
    agent, rows, state_type = "gemini", _ROWS, _GeminiState

    def take_file(self, file: BinaryIO) -> int:
        start, state, header = file.tell(), self.state, _header(str(self.path))
        is_document = not start and _IS_ONE_DOCUMENT.match(file.read(_HEADER_BYTES))
        file.seek(start)
        rows, offset = self._document(file) if is_document else self._lines(file)
        project = next((folder.parent for folder in self.path.parents[:2] if folder.name == "chats"), None)
        if not state.started:
            state.started, state.session = bool(rows), _session(header, str(self.path))
            state.time, state.is_subagent = header.get("startTime", ""), header.get("kind") == "subagent"
        state.cwd = state.cwd or (project and _project_root(project)) or _cwd(rows, header.get("projectHash"))
        if not (state.attended or state.is_subagent):
            # Only the interactive client logs what is typed.
            log = read_or_empty(project / "logs.json") if project else b""
            state.attended = f'"{state.session}"'.encode(errors="replace") in log or self._show_a_person(rows)
        self.take_all(rows)
        return offset

    def _lines(self, file: BinaryIO) -> tuple[list[Json], int]:
        stream = RowStream(file, _ROWS)
        rows = [row for batch in stream for row in batch]
        self.reading.bytes_read, self.reading.damaged = stream.bytes_read, stream.damaged
        return rows, stream.offset

    def _document(self, file: BinaryIO) -> tuple[list[Json], int]:
        """It is read from its start each time, and `taken` tells what is new."""
        content = file.read()
        self.reading.bytes_read = len(content)
        try:
            return objects(DECODER.decode(content).get("messages")), 0
        except (ValueError, RecursionError):
            self.reading.damaged += 1
            return _ROWS.whole_records_in(content, _MESSAGE_START)[0], 0

    def _show_a_person(self, rows: list[Json]) -> bool:
        """A headless run has one prompt, and none of the messages that are only for the screen."""
        state, seen = self.state, set(self.state.taken)
        for row in rows:
            if "sessionId" in fields_of(row.get("$set")):  # it is resumed
                state.prompts = 0
            elif row.get("type") == "user" and (words := _typed(row)) and text_key(words) not in seen:
                seen.add(text_key(words))
                state.prompts += 1
            if state.prompts > 1 or (
                row.get("type") in ("info", "warning") and isinstance(row.get("content"), str)
            ):
                return True
        return False

    def take(self, row: Json) -> None:
        state, mark = self.state, text(row.get("id"))
        match row.get("type"):
            case "user" if self._is_new(mark or text(row.get("timestamp"))):
                self.at(row)
                self._take_words(row, mark)
            case "gemini":
                self.at(row)
                state.replays = isinstance(row.get("content"), list) and not row.get("model")
                if not state.replays and (said := text(row.get("content"))) and self._is_new(mark or said):
                    self.said(said)
                self._take_calls(objects(row.get("toolCalls")))
            case "info" if row.get("content") == "Request cancelled." and self._is_new(mark):
                state.interrupted = True
            case None if "messages" in fields_of(row.get("$set")):
                state.replays = False

    def _is_new(self, *said: str) -> bool:
        is_new = (key := text_key("".join(said))) not in self.state.taken
        self.state.taken.add(key)
        return is_new

    def _take_words(self, row: Json, mark: str) -> None:
        self.state.replays |= bool(_BEGINS_A_HISTORY.match(text(row.get("content"))))
        if (words := _typed(row)) and (self._is_new(words) or not self.state.replays):
            steering = _STEERING.match(words)
            self.heard(steering[1] if steering else words, mark, "queued" if steering else "prompt")

    def _take_calls(self, calls: list[Json]) -> None:
        """The calls of one message were all made before any of them ended."""
        ended = [
            (call_id, call)
            for call in calls
            if call.get("status") in _ENDED and self._is_new("call:", call_id := text(call.get("id")))
        ]
        for call_id, call in ended:
            self.called(call_id, text(call.get("name")), fields_of(call.get("args")))
        for call_id, call in ended:
            self.state.time = text(call.get("timestamp")) or self.state.time
            self._take_result(call_id, call)

    def _take_result(self, call_id: str, call: Json) -> None:
        answers = [fields_of(part.get("functionResponse")) for part in objects(call.get("result"))]
        own = next((one for one in answers if one.get("id") == call_id), answers[0] if answers else {})
        response, tool = fields_of(own.get("response")), self.tool_of(call_id)
        said = text(response.get("error") or response.get("output") or call.get("resultDisplay"))
        output = _HOOK_CONTEXT.sub("", said).rstrip()
        output = output.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
        is_clients = call["status"] == "error" or tool in (
            BASH,
            _PLAN,
        )  # and not the text of a file or a page
        if call["status"] == "cancelled" or (is_clients and _DECLINED.match(output)):
            self.declined(call_id, found[1] if tool == _PLAN and (found := _FEEDBACK.match(output)) else "")
        elif is_clients and _DENIED.match(output):
            self.denied(call_id)
        elif call["status"] == "error" or output.startswith("Command was automatically cancelled"):
            self.failed(call_id, output)
        elif tool == ASK:
            self.answered(call_id, map(text, fields_of(fields_of(output).get("answers")).values()))
        elif tool == BASH and (after := _AFTER_OUTPUT.search(output, max(0, len(output) - 400))):
            self.returned(call_id, _BEFORE_OUTPUT.sub("", output[: after.start()]), int(after[1] or 0))
        else:
            self.returned(call_id, output)


def _typed(message: Json) -> str:
    """What the person wrote. Where the client has expanded it, `displayContent` has the original."""
    words = _HOOK_CONTEXT.sub("", text(message.get("displayContent") or message.get("content")))
    words = _REFERENCED.sub("", words).strip()
    return "" if _CLIENTS_OWN.match(words) or _BEGINS_A_HISTORY.match(words) else words


def _cwd(rows: list[Json], project_hash: str | None) -> str:
    """The folder that has this hash, if a call names a file in it."""
    calls = (fields_of(call.get("args")) for row in rows for call in objects(row.get("toolCalls")))
    paths = {text(fields.get("file_path") or fields.get("absolute_path")) for fields in calls}
    folders = {str(folder) for path in paths for folder in Path(path).parents}
    return next((folder for folder in folders if _hash(folder) == project_hash), "")
