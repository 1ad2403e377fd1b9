"""Codex's sessions as a `Source`: where they are, and what their rows mean.

A `response_item` is what the model was sent or said, and an `event_msg` what the person was shown. Only the
events tell a person's words from the client's, and only they show the commands that a script ran.
"""

import os
import re
import shlex
from collections.abc import Container, Iterator
from pathlib import Path
from urllib.parse import unquote

from lessonloop.core.repo import Repo
from lessonloop.core.tools import ASK, BASH, EDITS
from lessonloop.evidence.moment import Reading
from lessonloop.evidence.other_formats import home_of
from lessonloop.evidence.other_sessions import (
    DECODER,
    Json,
    OtherConversation,
    OtherState,
    arguments,
    fields_of,
    first_rows,
    objects,
    session_id,
    text,
)
from lessonloop.evidence.row_stream import RowFormat
from lessonloop.evidence.source import SourceFile, files_below, largest, lies_in

_ROWS = RowFormat(DECODER, is_record=lambda value: {"timestamp", "type", "payload"} <= value.keys())
_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_SCRIPTS = ("exec", "wait")
"""The tools that run the model's JavaScript, which calls the others."""
_ENDED_BY_THE_CLIENT = -1
_RUNS_A_LINE = re.compile(r"(?i)-l?c|-command|/c")

_INJECTED = re.compile(
    r"\s*(?:<([a-z_]+)[ >].*</\1>\s*\Z|# AGENTS\.md instructions|Another language model started to solve"
    r"|Warning: (?:apply_patch|The maximum|Your account)|\[lessonloop: )",
    re.DOTALL,
)
_CLIENTS_OWN = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|user_shell_command|user_action|turn_aborted|hook_prompt"
    r"|subagent_notification|skill|heartbeat|goal_context)\b|# AGENTS\.md instructions"
    r"|Generate a file named AGENTS\.md|Implement the plan\.\Z|PLEASE IMPLEMENT THIS PLAN:|Automation: )"
)
"""What the client sends as if the person had typed it."""
_AFTER_IDE_CONTEXT = re.compile(r"(?s)\A\s*# .*?\n#+ My request(?: for Codex)?:")
_IMAGE = re.compile(r"\[Image #\d+\]")

_FRAME = re.compile(
    r"(?:Wall time: .*\nOutput:\n(?=Exit code: ))?"  # around a patch that was given as a command
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines): .*\n"
    r"|(?:Process exited with code|Exit code:) (?P<code>-?\d{1,10})\n"
    r"|Process running with session ID (?P<handle>\d+)\n)+Output:\n?"
)
_DECLINED = re.compile(
    r"(?:Wall time.*\n)?(?:exec command |command |patch )?(?:aborted|rejected) by user(?! approval)|aborted\Z"
    r'|user (?:cancelled|rejected) MCP tool call|.{0,400}Rejected\(\\?"(?:exec command )?rejected by user\\?"'
)
_DENIED = re.compile(
    r"(?:Command|Tool call) blocked by \w+ hook|patch rejected: |approval policy is |.{0,400}Rejected\("
    r"|unsupported (?:custom tool )?call|failed to parse function arguments"
)


class _CodexState(OtherState):
    turn: str = ""
    has_events: bool = False
    """Whether the file tells a person's words by events. Some exports keep only what the model saw."""
    held: str = ""
    """Words on the user's side, until it is known whether an event follows them."""
    working: bool = False
    """Whether the turn under way has had its prompt."""


def home() -> Path:
    return home_of("codex")


def identify(location: str) -> str | None:
    """The session's id; for a subagent's file, that and the subagent's."""
    return _identity(_header(location), location)


def find(repo: Repo, known: Container[str]) -> Iterator[SourceFile]:
    roots = {repo.root, *repo.git.worktrees()}

    def ours(location: str) -> str | None:
        if not location.endswith(".jsonl"):
            return None
        identity = _identity(header := _header(location), location)
        return identity if identity in known or lies_in(Path(text(header.get("cwd"))), roots) else None

    folders = (home(), home().with_name("archived_sessions"))
    return largest(file for folder in folders for file in files_below(str(folder), ours, "codex"))


def read(path: Path, cursor: bytes, with_successes: bool) -> Reading:
    return _Codex(path, with_successes).read(cursor)


def printed(path: Path) -> list[str]:
    return _Codex(path, with_successes=False).printed()


def _header(location: str) -> Json:
    headers = (row for row in first_rows(location, _ROWS) if row.get("type") == "session_meta")
    return fields_of(next(headers, {}).get("payload"))


def _identity(header: Json, location: str) -> str:
    own, parent = session_id(header.get("id")) or _name_by_path(location), _parent(header)
    return f"{parent}/{own}" if parent else own


def _parent(header: Json) -> str:
    """The session that started a subagent."""
    if not (subagent := fields_of(header.get("source")).get("subagent")):
        return ""
    spawn = fields_of(fields_of(subagent).get("thread_spawn"))
    named = (header.get("session_id"), header.get("parent_thread_id"), spawn.get("parent_thread_id"))
    return session_id(*(one for one in named if one != header.get("id")))


def _name_by_path(location: str) -> str:
    return re.sub(r"\Arollout-[\d-]{10}T[\d-]{8}-", "", os.path.splitext(os.path.basename(location))[0])


class _Codex(OtherConversation[_CodexState]):
    agent, rows, state_type = "codex", _ROWS, _CodexState

    def name_by_path(self) -> str:
        return _name_by_path(str(self.path))

    def take(self, row: Json) -> None:
        payload = fields_of(row.get("payload"))
        match row.get("type"):
            case "session_meta" if not self.state.started:  # a later one is that of a fork's origin
                self._take_header(row, payload)
            case "turn_context":
                self.state.cwd = text(payload.get("cwd")) or self.state.cwd
            case "response_item":
                self._take_item(row, payload)
            case "event_msg":
                self._take_event(row, payload)

    def finish(self) -> None:
        if self.state.issued or self.state.said:
            self._release()
        super().finish()

    def _take_header(self, row: Json, header: Json) -> None:
        state, source = self.state, header.get("source")
        state.started, state.is_subagent = True, isinstance(source, dict) and "custom" not in source
        state.attended = not (
            state.is_subagent or source in ("exec", "mcp") or header.get("originator") == "codex_exec"
        )
        state.session = _parent(header) or session_id(header.get("id")) or state.session
        state.cwd, state.time = text(header.get("cwd")), text(row.get("timestamp"))

    def _take_item(self, row: Json, item: Json) -> None:
        kind, call_id = text(item.get("type")), text(item.get("call_id"))
        if kind == "message" and item.get("role") == "user":
            if not self.state.has_events:
                typed = [one for one in map(text, objects(item.get("content"))) if not _INJECTED.match(one)]
                self.at(row)
                self.state.held = "\n".join(typed) or self.state.held
        elif kind == "message" and item.get("role") == "assistant":
            self._release()
            self.at(row)
            self.said(text(item.get("content")))
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            self._release()
            self.at(row)
            self._take_call(call_id, item)
        elif kind.endswith("_call_output"):
            self.at(row)
            self._take_output(call_id, item.get("output"))

    def _take_event(self, row: Json, event: Json) -> None:
        state = self.state
        event = fields_of(event.get("item")) if event.get("type") == "item_completed" else event
        call_id = text(event.get("call_id") or event.get("id"))
        match event.get("type"):
            case "task_started" | "task_complete" | "turn_aborted":
                self._take_turn(event)
            case "user_message" | "UserMessage":
                self.at(row)
                state.has_events, state.held = True, ""
                if event.get("kind") not in ("user_instructions", "environment_context"):
                    self._take_words(text(event.get("message") or event.get("content")))
            case "CommandExecution" | "exec_command_end" if event.get("source") != "user_shell":
                self._take_command(row, call_id, event)
            case "FileChange" | "patch_apply_end" if call_id not in state.open_calls:
                self._take_scripted_patch(row, call_id, event)
            case "McpToolCall" | "mcp_tool_call_end":
                self._take_mcp_result(call_id, event)

    def _take_turn(self, event: Json) -> None:
        state = self.state
        self._release()
        state.turn = text(event.get("turn_id")) if event["type"] == "task_started" else ""
        state.working = False
        state.interrupted |= event.get("reason") == "interrupted"
        trigger = fields_of(event.get("turn_attribution")).get("turn_trigger")
        if trigger in ("user", "exec") and not state.is_subagent:  # a session can be resumed either way
            state.attended = trigger == "user"

    def _take_mcp_result(self, call_id: str, event: Json) -> None:
        """Only the event says that the call failed."""
        result = fields_of(event.get("result"))
        answer = fields_of(result.get("Ok")) or result
        if "Err" in result or answer.get("isError") or event.get("status") == "failed":
            said = result.get("Err") or fields_of(event.get("error")).get("message")
            if not self._take_refusal(call_id, error := text(said or answer.get("content"))):
                self.failed(call_id, error)

    def _release(self) -> None:
        words, self.state.held = self.state.held, ""
        self._take_words(words)

    def _take_words(self, words: str) -> None:
        state = self.state
        if words and not _CLIENTS_OWN.match(words):
            typed = _IMAGE.sub("", _AFTER_IDE_CONTEXT.sub("", words))
            self.heard(typed, state.turn, "queued" if state.working else "prompt")
        state.working |= bool(words and state.turn)

    def _take_call(self, call_id: str, item: Json) -> None:
        name = text(item.get("name")) or "local_shell"
        fields = arguments(item.get("arguments") or item.get("input") or item.get("action"))
        if name == "write_stdin":
            self.state.polls[call_id] = str(fields.get("session_id"))
        elif name in _SHELLS:
            line = _line(fields.get("cmd") or fields.get("command"))
            self.called(call_id, BASH, {"command": line, "workdir": fields.get("workdir")})
        else:
            server = text(item.get("namespace")).removesuffix("__")
            self.called(call_id, f"{server}__{name}" if server.startswith("mcp__") else name, fields)

    def _take_output(self, call_id: str, given: object) -> None:
        tool, (output, code, handle) = self.tool_of(call_id), _unframed(text(given))
        if code is None and not handle and self._take_refusal(call_id, output):
            return
        if tool in _SCRIPTS:  # its calls have been told one by one
            self.denied(call_id)
        elif tool == ASK:
            given = (
                fields_of(one).get("answers") for one in fields_of(fields_of(output).get("answers")).values()
            )
            answers = (text(answer) for some in given if isinstance(some, list) for answer in some)
            self.answered(call_id, (answer.removeprefix("user_note: ") for answer in answers))
        elif tool == BASH and (handle or code is not None):
            self.command_told(call_id, output, code, handle)
        elif (tool == BASH and output.startswith(("exec", "failed in sandbox"))) or (
            tool in EDITS and code is None and not output.startswith("Success")
        ):
            self.failed(call_id, output)
        else:
            self.returned(call_id, output, code or 0)

    def _take_refusal(self, call_id: str, output: str) -> bool:
        """Record that a call was kept from running, if `output` says so."""
        if _DECLINED.match(output):
            self.declined(call_id)
        elif _DENIED.match(output):
            self.denied(call_id)
        else:
            return False
        return True

    def _take_command(self, row: Json, call_id: str, command: Json) -> None:
        """An event has a command's whole output, also where it ended after the call."""
        self.at(row)
        if call_id.startswith("exec-") and call_id not in self.state.open_calls:
            folder = unquote(text(command.get("cwd")).removeprefix("file://"))
            self.called(call_id, BASH, {"command": _line(command.get("command")), "workdir": folder})
        if command.get("status") == "declined":
            self.declined(call_id)
        elif isinstance(code := command.get("exit_code"), int) and code != _ENDED_BY_THE_CLIENT:
            self.returned(call_id, text(command.get("aggregated_output")), code)

    def _take_scripted_patch(self, row: Json, call_id: str, event: Json) -> None:
        patch = ["*** Begin Patch"]
        for path, change in fields_of(event.get("changes")).items():
            change = fields_of(change)
            added = re.sub(r"(?m)^", "+", text(change.get("content")).removesuffix("\n"))
            is_new = change.get("type") == "add"
            patch += [f"*** {'Add' if is_new else 'Update'} File: {path}"]
            patch += [added if is_new else text(change.get("unified_diff"))]
        self.at(row)
        self.called(call_id, "apply_patch", {"input": "\n".join(patch)})
        if event.get("status") == "declined":
            self.declined(call_id)
        else:
            has_failed = event.get("status") == "failed" or event.get("success") is False
            self.returned(call_id, text(event.get("stderr" if has_failed else "stdout")), has_failed)


def _line(command: object) -> str:
    """A command as one line, also where it is a list of words such as `bash -lc LINE`."""
    if not isinstance(command, list):
        return text(command)
    words = [text(word) for word in command]
    if (
        len(words) > 2
        and _RUNS_A_LINE.fullmatch(words[-2])
        and re.search(r"(?i)(sh|shell|cmd)(\.exe)?\Z", words[0])
    ):
        return words[-1]
    return " ".join(words) if words[:1] == ["apply_patch"] else shlex.join(words)


def _unframed(output: str) -> tuple[str, int | None, str]:
    """What a tool printed, its exit code, and the handle of a command that goes on."""
    if frame := _FRAME.match(output):
        return output[frame.end() :], int(frame["code"]) if frame["code"] else None, frame["handle"] or ""
    older = fields_of(output) if output.startswith('{"output":') else {}
    if isinstance(code := fields_of(older.get("metadata")).get("exit_code"), int):
        return text(older["output"]), code, ""
    return output, None, ""
