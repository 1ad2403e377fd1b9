"""What the readers of Codex's, Gemini CLI's and Copilot CLI's sessions share.

Calls and failures are put into Claude Code's words, so that all later steps see one agent. No field of a row
is trusted to have its usual type.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Generic, TypeVar

import msgspec

from lessonloop.core import shipped
from lessonloop.core.agents import Agent
from lessonloop.core.text import start_and_end
from lessonloop.core.tools import ASK, BASH, EDITS, SKILL, SUBAGENTS
from lessonloop.evidence import failures
from lessonloop.evidence.claude_shells import as_bash
from lessonloop.evidence.cursor import cursor_at, go_to
from lessonloop.evidence.diagnosis import MAX_ERROR
from lessonloop.evidence.moment import IssuedCall, Reading, Via, object_of
from lessonloop.evidence.recorder import MAX_REMEMBERED, Recorder, SessionState
from lessonloop.evidence.review_comments import fetches_comments
from lessonloop.evidence.row_stream import RowFormat, RowStream

Json = dict[str, Any]
DECODER = msgspec.json.Decoder(Json)

_TOOLS = {
    **dict.fromkeys(("ask_user", "request_user_input"), ASK),
    **dict.fromkeys(("task", "spawn_agent", "invoke_agent", "delegate_to_agent"), "Agent"),
    **dict.fromkeys(("skill", "activate_skill"), SKILL),
}
"""Beside those that the hooks know."""
_FOLDER_FIELDS = ("workdir", "dir_path", "directory")
_PLAIN_PATH = re.compile(r"[\w./@+-]+")
_ID = re.compile(r"[\w.-]{1,100}")
_MAX_ROWS_BEFORE_HEADER = 5


class OtherState(SessionState):
    started: bool = False
    """Whether the row that names the session has been read."""
    is_subagent: bool = False
    running: dict[str, tuple[str, str]] = {}
    """The call and the output so far of each command that has not ended, by the client's handle for it."""
    polls: dict[str, str] = {}
    """The handle that each open call asks about, where it only waits for a command."""


S = TypeVar("S", bound=OtherState)


class OtherConversation(Generic[S]):
    """Tells a `Recorder` what each row means. A subclass knows one agent's rows."""

    agent: ClassVar[Agent]
    rows: ClassVar[RowFormat[Json]]
    state_type: type[S]

    def __init__(self, path: Path, with_successes: bool) -> None:
        self.path, self.with_successes = path, with_successes
        self.outputs: list[str] | None = None

    def read(self, cursor: bytes) -> Reading:
        with self.path.open("rb", buffering=1 << 16) as file:
            self.state = go_to(file, cursor, self.state_type) or self.state_type(session=self.name_by_path())
            self.reading = reading = Reading(cursor)
            self.recorder = Recorder(self.state, reading, self.with_successes)
            offset = self.take_file(file)
            self.finish()
            reading.cursor = cursor_at(file, offset, self.state)
        for session in reading.sessions:
            session.agent = self.agent
        for moment in reading.moments:
            moment.agent = self.agent
        return reading

    def printed(self) -> list[str]:
        self.outputs = []
        self.read(b"")
        return self.outputs

    def name_by_path(self) -> str:
        """The session's id, for a file that has lost its first row."""
        return self.path.stem

    def take_file(self, file: BinaryIO) -> int:
        """Take the rows from the file's position on, and return the offset at which to go on."""
        stream = RowStream(file, self.rows)
        for rows in stream:
            self.take_all(rows)
        self.reading.bytes_read = stream.bytes_read
        self.reading.damaged += stream.damaged
        return stream.offset

    def take_all(self, rows: list[Json]) -> None:
        for row in rows:
            self.take(row)
        self.reading.rows += len(rows)

    def take(self, row: Json) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        self.recorder.finish()
        self.state.running = dict(list(self.state.running.items())[-MAX_REMEMBERED:])
        self.state.polls = dict(list(self.state.polls.items())[-MAX_REMEMBERED:])

    def at(self, row: Json) -> None:
        """Begin a row that is part of the conversation."""
        self.reading.messages += 1
        self.recorder.place(None, None, text(row.get("timestamp")))

    def heard(self, words: str, mark: str, via: Via = "prompt") -> None:
        state = self.state
        if (words := words.strip()) and not state.is_subagent:
            self.recorder.place(None, None, None).attended |= state.attended
            via = "after-interrupt" if state.interrupted and via in ("prompt", "queued") else via
            self.recorder.heard(words, via, mark or None, [])

    def said(self, words: str, by_subagent: bool = False) -> None:
        if words:
            self.recorder.said(words)
            self.state.said = self.state.said if by_subagent or self.state.is_subagent else words

    def called(self, call_id: str, tool: str, fields: Json) -> None:
        """A patch is a call for each of its files."""
        if _TOOLS.get(tool) == ASK:
            asked = [fields, *objects(fields.get("questions"))]
            fields = {"questions": "\n".join(filter(None, (text(one.get("question")) for one in asked)))}
        fields = {name: value for name, value in fields.items() if isinstance(value, str)}
        calls = shipped.hook_module("other_agents").calls_of(_TOOLS.get(tool, tool), fields, self.state.cwd)
        if len(calls) > 1 and calls[0][0] == BASH and fields.get("command", "").startswith("apply_patch"):
            del calls[0]
        for number, (name, given) in enumerate(calls):
            name, said = as_bash(name, given)
            if name == BASH:
                said = {"command": self._into_folder(given) + said.get("command", "")}
            self.recorder.called(_part(call_id, number), name, msgspec.Raw(msgspec.json.encode(said)))

    def returned(self, call_id: str, output: str, exit_code: int = 0) -> None:
        """Record the end of a call that ran. A command that exited 0 may still show a failure."""
        if exit_code:
            issued = self.state.open_calls.get(call_id)
            self.failed(
                call_id, f"Exit code {exit_code}\n{output}" if issued and issued.tool == BASH else output
            )
            return
        for part, issued in self._end(call_id, output):
            if issued.tool == BASH and self._hides_failure(issued, output):
                self.recorder.failed(part, issued, output)
            else:
                self.recorder.worked(part, issued, len(output))
                if self.with_successes and fetches_comments(issued):
                    self.recorder.fetched_review(output)

    def failed(self, call_id: str, error: str) -> None:
        """A patch fails once, as the edit of the file that its error names."""
        if parts := self._end(call_id, error):
            named = (one for one in parts if os.path.basename(one[1].decoded().gist) in error)
            self.recorder.failed(*next(named, parts[0]), error)

    def denied(self, call_id: str) -> None:
        """A hook or a rule kept a call from running. That is no failure."""
        self._end(call_id, "")

    def declined(self, call_id: str, feedback: str = "") -> None:
        """The person turned a call down, or stopped it."""
        if parts := self._end(call_id, ""):
            self.state.last_call = parts[0][1]
            self.state.interrupted = True
            self.heard(feedback, call_id, "declined")

    def answered(self, call_id: str, answers: Iterable[str]) -> None:
        for _, issued in self._end(call_id, ""):
            self.state.said = text(object_of(issued.input).get("questions"))
            self.heard("\n".join(answers), call_id, "answer")

    def tool_of(self, call_id: str) -> str:
        """The tool of an open call; `Bash` for one that waits for a command."""
        issued = self.state.open_calls.get(call_id)
        return BASH if call_id in self.state.polls else issued.tool if issued else ""

    def command_told(self, call_id: str, output: str, exit_code: int | None, handle: str = "") -> None:
        """Record what a command, or a call that waits for one, printed. With no `exit_code` it goes on."""
        if call_id in self.state.polls:
            handle = self.state.polls.pop(call_id)
            call_id, earlier = self.state.running.pop(handle, ("", ""))
            output = earlier + output
        if exit_code is not None:
            self.returned(call_id, output, exit_code)
        elif call_id in self.state.open_calls:
            self.state.running[handle] = call_id, start_and_end(output, MAX_ERROR)
            self._keep(output)

    def _end(self, call_id: str, output: str) -> list[tuple[str, IssuedCall]]:
        parts: list[tuple[str, IssuedCall]] = []
        while issued := self.state.open_calls.pop(part := _part(call_id, len(parts)), None):
            parts.append((part, issued))
        if not (parts and parts[0][1].tool in EDITS | SUBAGENTS):  # those give the agent's own words back
            self._keep(output)
        return parts

    def _keep(self, output: str) -> None:
        if self.outputs is not None and output:
            self.outputs.append(output)

    def _hides_failure(self, issued: IssuedCall, output: str) -> bool:
        if not (self.state.trails or failures.may_hide_failure(output.encode())):
            return False
        line = text(object_of(issued.input).get("command"))
        return self.recorder.still_fails(issued, output) or failures.hidden_failure(line, output)

    def _into_folder(self, fields: Json) -> str:
        """Claude Code has no field for a command's folder, and says `cd`."""
        folder = next(filter(None, map(fields.get, _FOLDER_FIELDS)), "").rstrip("/\\")
        if self.state.cwd:
            folder = "" if folder == self.state.cwd else folder.removeprefix(f"{self.state.cwd}/")
        if folder in ("", "."):
            return ""
        return f"cd {folder} && " if _PLAIN_PATH.fullmatch(folder) else f'cd "{folder}" && '


def text(value: object) -> str:
    """A text, or the texts in a part or a list of parts; empty for anything else."""
    if isinstance(value, str):
        return value
    parts = [value] if isinstance(value, dict) else objects(value)
    return "\n".join(part["text"] for part in parts if isinstance(part.get("text"), str) and part["text"])


def fields_of(value: object) -> Json:
    """An object, also where it is given as JSON in a text; empty for anything else."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(value)
    return value if isinstance(value, dict) else {}


def arguments(value: object) -> Json:
    """A call's arguments. A tool such as `apply_patch` takes a bare text."""
    return fields_of(value) or ({"input": value} if isinstance(value, str) else {})


def objects(value: object) -> list[Json]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def session_id(*values: object) -> str:
    """The first of them that can be one."""
    return next((one for one in values if isinstance(one, str) and _ID.fullmatch(one)), "")


def first_rows(location: str, rows: RowFormat[Json]) -> Iterator[Json]:
    with suppress(OSError), open(location, "rb") as file:
        for _ in range(_MAX_ROWS_BEFORE_HEADER):
            with suppress(ValueError, RecursionError):
                yield from rows.decode_line(file.readline(1 << 22))


def _part(call_id: str, number: int) -> str:
    return f"{call_id}#{number}" if number else call_id
