"""The rows of a Claude Code transcript: the few fields that we decode, and which text a person wrote."""

import re
from typing import Any

import msgspec
from msgspec import Raw

from lessonloop.evidence.moment import Via, object_of
from lessonloop.evidence.row_stream import RowFormat

INTERRUPT = "[Request interrupted by user"
"""How the client's message starts when the person stops the agent."""

_ABSENT = Raw(b"null")
_USED_TYPES = ("user", "assistant", "attachment", "queue-operation")
_HEADLESS_ENTRYPOINTS = ("sdk", "mcp", "claude-code-github-action")

_ATTACHED = re.compile(
    r"<(ide_\w+|system-reminder|browser_instruction)\b[^>]{0,200}>.*?(?:</\1>|\Z)", re.DOTALL
)
_IMAGE = re.compile(r"\[Image(?:: (?:source:|original) [^\]\n]{0,500}| #\d+)\]")
_MACHINE_TEXT = re.compile(
    r"""<(?:local-command|bash|command|task|teammate|agent|cross-session|scheduled|mcp|ci|github)-[a-z-]+[\s>]
    | <(?:user-prompt-submit-hook|session-start-hook|post-tool-use-hook|channel|tick)[\s>]
    | \[Request\ interrupted\ by\ user | \{(?=(?s:.*)"task_id":)(?s:.*)"task_type":
    | Implement\ the\ following\ plan:
    | Operation\ stopped\ by\ hook | (?:Subagent)?Stop\ hook\ (?:feedback|blocking|error)
    | [A-Z]\w+(?::\w+)?\ (?:hook\ (?:feedback|error|blocking)|operation\ blocked\ by\ hook)
    | Unknown\ (?:skill|slash\ command|command): | Args\ from\ unknown\ skill:
    | Caveat:\ The\ messages\ below\ were\ generated
    | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
    | Base\ directory\ for\ this\ skill: | Another\ Claude\ session\ sent\ a\ message
    | The\ user\ wants\ to\ clarify\ these\ questions
    | (?:Tool\ loaded\.|Continue\ from\ where\ you\ left\ off\.|Warmup|\(no\ content\))\Z""",
    re.VERBOSE,
)
_COMMAND_NAME = re.compile(r"<command-name>/?([^<]*)</command-name>")
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_WRAPPER = re.compile(r"</?(?:pasted_content|user-memory-input)\b[^>]{0,100}>")
_PASTED = re.compile(r"<pasted_content\b[^>]{0,100}>(.*?)(?:</pasted_content|\Z)", re.DOTALL)

_DECLINED = re.compile(
    r"(?:Error: )?(?:The user doesn't want to (?:proceed|take this action)|User (?:rejected|chose to stay)"
    r"|Permission for this tool use was denied|The agent proposed a plan that was rejected"
    r"|\[Request interrupted by user)"
)
_FEEDBACK = re.compile(
    r"(?:the user said|following reason for the rejection):\s*(.*?)(?:\n\nNote: The user's next message|\Z)",
    re.DOTALL,
)
_NOT_PROSE = re.compile(
    r"(?i)\A\W|\A\S+:|\n.*\n.*\n|error|fail|fatal|exit code|cannot|can't|unable|invalid|denied|usage|warn"
    r"|not (?:found|been|exist|running)|no such|timed out|permission|approval|blocked"
    r"|modified since|matches"
)


class _RowPart(msgspec.Struct, gc=False):
    """A row, or a part of one. `Raw` fields are most of the bytes, and are decoded only where they matter."""


class ContentBlock(_RowPart):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = _ABSENT
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = _ABSENT


class Message(_RowPart):
    content: str | list[ContentBlock] | None = None


class _RowOrigin(_RowPart):
    kind: str = ""


class Attachment(_RowPart, rename="camel"):
    type: str = ""
    prompt: Raw = _ABSENT
    command_mode: str | None = None
    origin: _RowOrigin | None = None
    is_meta: bool | None = None
    files: Any = None
    names: Any = None


class Row(_RowPart, rename="camel"):
    """One line of a transcript."""

    type: str = ""
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    version: str | None = None
    entrypoint: str | None = None
    message: Message | str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: _RowOrigin | None = None
    prompt_source: str | None = None
    row_source: str | None = None
    user_feedback: str | None = None
    tool_denial_kind: str | None = None
    tool_use_result: Raw = _ABSENT
    attachment: Attachment | None = None
    operation: str | None = None
    content: Raw = _ABSENT


_CONTENT_DECODER: msgspec.json.Decoder[str | list[ContentBlock] | None] = msgspec.json.Decoder(
    str | list[ContentBlock] | None
)


ROWS = RowFormat(
    msgspec.json.Decoder(Row),
    is_used=lambda kind: kind in _USED_TYPES,
    is_record=lambda value: "sessionId" in value and value.get("type") in _USED_TYPES,
)


def text_of(content: Raw) -> str:
    """The text in a content field, which is a string or a list of blocks."""
    try:
        decoded = _CONTENT_DECODER.decode(content) or ""
    except ValueError:
        return ""
    return decoded if isinstance(decoded, str) else "\n".join(block.text for block in decoded if block.text)


def is_headless(row: Row) -> bool | None:
    """Whether the session runs with no person; None where the row does not say.

    IDE and desktop clients have entry points of their own.
    """
    if row.origin and row.origin.kind == "human":
        return False
    if row.entrypoint:
        return row.entrypoint.startswith(_HEADLESS_ENTRYPOINTS)
    return True if row.prompt_source == "sdk" else None


def is_injected(row: Row) -> bool:
    """Whether a `user` row was written by the client, a hook or another agent, and not by the person."""
    return bool(
        row.is_meta
        or row.is_sidechain
        or row.is_compact_summary
        or (row.origin and row.origin.kind != "human")
        or row.prompt_source == "system"
        or row.row_source in ("harness", "hook")
    )


def typed_words(text: str) -> tuple[str, Via | None]:
    """What the person wrote in `text`, if anything; and `command` for a slash command's arguments."""
    if text.startswith(("<bash-", "<local-command-")):  # often long, and never worth a search
        return "", None
    text = _IMAGE.sub("", _ATTACHED.sub("", text)).strip()
    if text.startswith("<command-") and (name := _COMMAND_NAME.search(text)):
        arguments = _COMMAND_ARGUMENTS.search(text)
        words = arguments[1].strip() if arguments else ""
        return words and f"/{name[1]} {words}", "command"
    return ("" if _MACHINE_TEXT.match(text) else _WRAPPER.sub("", text).strip()), None


def pasted_parts(text: str) -> list[str]:
    return [part.strip() for part in _PASTED.findall(text)]


def declined_feedback(row: Row, error: str, in_ide: bool) -> str | None:
    """What the person said, if anything, as they declined a call. None where the call simply failed."""
    if row.user_feedback:
        return row.user_feedback
    if _DECLINED.match(error):
        return found[1] if (found := _FEEDBACK.search(error)) else ""
    # The 2.0 IDE extension gave the person's words as the bare error.
    is_bare = in_ide and (row.version or "").startswith("2.0.") and not _NOT_PROSE.search(error)
    return error if is_bare and " " in error else None


def questions_and_answers(row: Row) -> tuple[str, str]:
    """The agent's questions and the person's answers, from the result of AskUserQuestion."""
    result = object_of(row.tool_use_result)
    given, remarks = result.get("answers"), result.get("annotations")
    if not isinstance(given, dict):
        return "", ""
    remarks = remarks.values() if isinstance(remarks, dict) else ()
    notes = [remark["notes"] for remark in remarks if isinstance(remark, dict) and remark.get("notes")]
    return "\n".join(given), "\n".join(map(str, [*given.values(), *notes]))
