"""Copilot CLI's sessions as a `Source`: where they are, and what their events mean."""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from lessonloop.core.files import read_or_empty
from lessonloop.core.repo import Repo
from lessonloop.core.tools import ASK, BASH
from lessonloop.evidence.moment import Reading, Via
from lessonloop.evidence.other_formats import home_of
from lessonloop.evidence.other_sessions import (
    DECODER,
    Json,
    OtherConversation,
    OtherState,
    arguments,
    fields_of,
    first_rows,
    session_id,
    text,
)
from lessonloop.evidence.row_stream import RowFormat
from lessonloop.evidence.source import SourceFile, entries_in, largest, lies_in

_ROWS = RowFormat(DECODER, is_record=lambda value: {"type", "data", "timestamp"} <= value.keys())
_EVENTS = "events.jsonl"
_POLLS = re.compile(r"(?:read|write)_(?:bash|powershell)")
_HEADLESS = "You are running in non-interactive mode"
"""Only the opening of the system prompt says so."""

_ATTACHED = re.compile(
    r"<(reminder|system_reminder|system_notification|current_datetime|skill-context|agent_instructions"
    r"|tagged_files|ide_\w+)\b[^>]{0,200}>.*?(?:</\1>|\Z)|\A\[\[PLAN\]\]",
    re.DOTALL,
)
_CLIENTS_OWN = re.compile(r"\s*(?:You have not yet marked the task as complete|\[lessonloop: )")
_HOOK_CONTEXT = re.compile(r'(?s)(?:\n\n|\A)(?:Tool "[^"\n]+" \w+\. )?Additional guidance from \w+ hooks:.*')
_EXIT = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_GOES_ON = re.compile(
    r"<command (?:started|with)[^<>]{0,100}?(?:[sS](?:hell|ession)Id|id): ([\w-]+)[^<>]*>\s*\Z"
)
_DECLINED = re.compile(r"(?s)The user rejected this tool call\.?(?: User feedback: (.*))?")
_ANSWER = re.compile(r"(?s)User (?:selected|responded): (.*)")


class _CopilotState(OtherState):
    knows_mode: bool = False
    """Whether `is_headless` is known for this run. The system prompt follows its first prompt."""
    is_headless: bool = False
    held: list[tuple[str, str, Via]] = []
    """The words, ids and ways of the prompts that wait for that."""
    maybe_a_program: bool = False
    """A program that drives the client gets the interactive system prompt too. But it names its model at
    the start, where the terminal announces one. An editor does the same, so a second prompt shows a person.
    """


def home() -> Path:
    return home_of("copilot")


def identify(location: str) -> str | None:
    return session_id(_header(location).get("sessionId")) or _name_by_path(location)


def find(repo: Repo, known: Container[str]) -> Iterator[SourceFile]:
    """A session is a folder, or was a file in older versions."""
    roots, found = {repo.root, *repo.git.worktrees()}, []
    for entry in entries_in(str(home())):
        location = os.path.join(entry.path, _EVENTS) if entry.is_dir() else entry.path
        if location.endswith(".jsonl") and os.path.isfile(location):
            header = _header(location)
            identity = session_id(header.get("sessionId")) or _name_by_path(location)
            if identity in known or lies_in(Path(_cwd(header, location)), roots):
                found.append(SourceFile(location, identity, os.path.getsize(location), "copilot"))
    return largest(found)


def read(path: Path, cursor: bytes, with_successes: bool) -> Reading:
    return _Copilot(path, with_successes).read(cursor)


def printed(path: Path) -> list[str]:
    return _Copilot(path, with_successes=False).printed()


def _header(location: str) -> Json:
    headers = (row for row in first_rows(location, _ROWS) if row.get("type") == "session.start")
    return fields_of(next(headers, {}).get("data"))


def _cwd(header: Json, location: str) -> str:
    if cwd := text(fields_of(header.get("context")).get("cwd")):
        return cwd
    beside = read_or_empty(Path(location).with_name("workspace.yaml")).decode(errors="replace")
    return found[1] if (found := re.search(r"""(?m)^cwd: ["']?(.*?)["']?\r?$""", beside)) else ""


def _name_by_path(location: str) -> str:
    path = Path(location)
    return path.parent.name if path.name == _EVENTS else path.stem


class _Copilot(OtherConversation[_CopilotState]):
    agent, rows, state_type = "copilot", _ROWS, _CopilotState

    def name_by_path(self) -> str:
        return _name_by_path(str(self.path))

    def take(self, row: Json) -> None:
        state, data = self.state, fields_of(row.get("data"))
        of_subagent = bool(row.get("agentId") or data.get("parentToolCallId"))
        match row.get("type"):
            case str(kind) if kind.startswith("session."):
                self._take_session_event(row, data)
            case "system.message" if not of_subagent and data.get("role") != "developer":
                state.is_headless = _HEADLESS in text(data.get("content"))[:1000]
                self._release()
            case "user.message" if not of_subagent:
                self._take_words(row, data)
            case "assistant.message":
                self._release()
                self.at(row)
                self.said(text(data.get("content")), of_subagent)
            case "tool.execution_start":
                self._release()
                self.at(row)
                self._take_call(data)
            case "tool.execution_complete":
                self.at(row)
                self._take_result(data)
            case "abort":
                self._release()
                state.interrupted |= data.get("reason") != "autopilot_credit_limit"

    def _take_session_event(self, row: Json, data: Json) -> None:
        state = self.state
        match row["type"]:
            case "session.start" if not state.started:
                state.started, state.session = True, session_id(data.get("sessionId")) or state.session
                state.cwd, state.time = _cwd(data, str(self.path)), text(row.get("timestamp"))
                state.maybe_a_program = bool(data.get("selectedModel"))
            case "session.model_change" if not state.knows_mode:
                state.maybe_a_program = False
            case "session.resume":
                state.knows_mode = False
                state.cwd = text(fields_of(data.get("context")).get("cwd")) or state.cwd
            case "session.context_changed":
                state.cwd = text(data.get("cwd")) or state.cwd

    def _take_words(self, row: Json, data: Json) -> None:
        self.at(row)
        words = _ATTACHED.sub("", text(data.get("content")))
        is_injected = data.get("source") not in (None, "", "user") or data.get("isAutopilotContinuation")
        if not (is_injected or _CLIENTS_OWN.match(words)):
            via: Via = "queued" if data.get("delivery") in ("steering", "queued") else "prompt"
            self.state.held.append((words, text(row.get("id")), via))
            if self.state.knows_mode:
                self._release()

    def _release(self) -> None:
        state = self.state
        held, state.held, state.knows_mode = state.held, [], True
        for prompt in held:
            state.attended = not (state.is_headless or state.maybe_a_program)
            self.heard(*prompt)
            state.maybe_a_program = False

    def _take_call(self, data: Json) -> None:
        call_id, tool = text(data.get("toolCallId")), text(data.get("toolName"))
        fields = arguments(data.get("arguments"))
        if _POLLS.fullmatch(tool):
            self.state.polls[call_id] = str(fields.get("shellId", fields.get("sessionId")))
        elif (server := text(data.get("mcpServerName"))) and (name := text(data.get("mcpToolName"))):
            self.called(call_id, f"mcp__{server}__{name}", fields)
        elif tool != "report_intent":  # it only sets the title of the terminal
            self.called(call_id, BASH if tool == "shell" else tool, fields)

    def _take_result(self, data: Json) -> None:
        call_id, error = text(data.get("toolCallId")), fields_of(data.get("error"))
        said = error.get("message") or fields_of(data.get("result")).get("content") or data.get("error")
        tool, output = self.tool_of(call_id), text(said)
        if "Additional guidance" in output:
            output = _HOOK_CONTEXT.sub("", output)
        if tool == ASK or _DECLINED.match(output):  # only a person is asked
            self.state.attended = not self.state.is_headless
        if data.get("success") is False:
            self._take_error(call_id, output, error.get("code"))
        elif tool == ASK:
            self.answered(call_id, _ANSWER.findall(output))
        elif tool != BASH:
            self.returned(call_id, output)
        elif ended := _EXIT.search(output, max(0, len(output) - 200)):
            self.command_told(call_id, output[: ended.start()], int(ended[1]))
        elif goes_on := _GOES_ON.search(output, max(0, len(output) - 1000)):
            self.command_told(call_id, output[: goes_on.start()], None, goes_on[1])
        else:  # a long output is replaced with the name of a file
            code = fields_of(data.get("shellExecution")).get("exitCode")
            self.command_told(call_id, output, code if isinstance(code, int) else 0)

    def _take_error(self, call_id: str, error: str, code: object) -> None:
        if code != "failure" and (declined := _DECLINED.match(error)):
            self.declined(call_id, declined[1] or "")
        elif code in ("rejected", "aborted") or error.startswith("Operation aborted"):
            self.declined(call_id)
        elif code == "denied" or error.startswith("Denied by "):
            self.denied(call_id)
        else:
            self.failed(call_id, error)
