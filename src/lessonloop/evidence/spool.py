"""The spool: events that the hooks wrote down. They are unredacted, and stay until acknowledged."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from lessonloop.core.agents import Agent
from lessonloop.core.errors import check_format
from lessonloop.core.state import Enrolment

FORMAT = 1
_BLOCK = 4096
_ABANDONED_SECONDS = 3600
_NAME = re.compile(r"(?P<nanoseconds>\d{1,19})-\d+\.(?P<kind>[a-z]+)\.(?P<format>\d+)")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class _Spooled(msgspec.Struct, frozen=True):
    """An event in the spool. Its `id` is its file's name."""

    id: str
    at: datetime


class _Captured(_Spooled, frozen=True, kw_only=True):
    """A hook's whole input. Copilot CLI and Cursor fire Claude Code's hooks too."""

    transcript_path: str = ""
    timestamp: object = None
    cursor_version: object = None

    @property
    def agent(self) -> Agent:
        if self.cursor_version is not None:
            return "cursor"
        return "copilot" if self.timestamp is not None and not self.transcript_path else "claude-code"


class ToolFailure(_Captured, frozen=True):
    session_id: str
    tool_name: str
    error: str
    tool_input: dict[str, Any] = {}
    tool_use_id: str = ""
    cwd: str = ""
    is_interrupt: bool = False
    agent_id: str = ""


class SessionEnd(_Captured, frozen=True):
    session_id: str
    cwd: str = ""
    reason: str = ""


class Recall(_Spooled, frozen=True):
    """A known case was shown to the agent."""

    session_id: str
    lesson: str


class Block(_Spooled, frozen=True):
    """A guard blocked a call."""

    session_id: str
    lesson: str


class Dropped(_Spooled, frozen=True):
    """Events that were lost, and why."""

    count: int
    reason: str


HookEvent = ToolFailure | SessionEnd | Recall | Block | Dropped
_TYPES: dict[str, type[HookEvent]] = {
    "PostToolUseFailure": ToolFailure,
    "SessionEnd": SessionEnd,
    "recall": Recall,
    "block": Block,
}


def waiting(enrolment: Enrolment) -> Iterator[HookEvent]:
    """The events that have not been acknowledged, oldest first."""
    folder = enrolment.folder / "spool"
    with contextlib.suppress(FileNotFoundError, PermissionError):  # the hooks' tally becomes an event
        (folder / "dropped").rename(folder / f"{time.time_ns()}-{os.getpid()}.dropped.{FORMAT}")
    names = _event_files(folder)
    check_format(f"An event in {folder}", max((int(name["format"]) for name in names), default=0), FORMAT)
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            yield _decode_event(name, (folder / name[0]).read_bytes())


def acknowledge(enrolment: Enrolment, ids: Iterable[str]) -> None:
    """Delete these events, and give their room back to the hooks."""
    folder = enrolment.folder / "spool"
    if not folder.is_dir():
        return
    for event_id in ids:
        (folder / event_id).unlink(missing_ok=True)
    for partial in folder.glob("*.partial"):  # of a hook that was killed
        with contextlib.suppress(FileNotFoundError):
            if partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                partial.unlink()
    blocks = sum((folder / name[0]).stat().st_size // _BLOCK + 1 for name in _event_files(folder))
    (folder / "used").touch(0o600)
    os.truncate(folder / "used", blocks)


def _event_files(folder: Path) -> list[re.Match[str]]:
    """The names of the spool's event files, parsed, oldest first."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []
    return [found for name in names if (found := _NAME.fullmatch(name))]


def _decode_event(name: re.Match[str], content: bytes) -> HookEvent:
    at = datetime.fromtimestamp(int(name["nanoseconds"]) / 1e9, UTC)
    if name["kind"] == "dropped":
        return Dropped(name[0], at, len(content), "the spool or the disk was full")
    try:
        fields = _decode_fields(content)
        kind = fields["hook_event_name"] if name["kind"] == "hook" else name["kind"]
        return msgspec.convert({**fields, "id": name[0], "at": at}, _TYPES[kind])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return Dropped(name[0], at, 1, "a hook's input could not be read")


def _decode_fields(content: bytes) -> dict[str, Any]:
    """An event's JSON fields, without nulls and half characters.

    Claude Code cuts long errors, at times through an emoji; half of one cannot be stored or sent.
    """
    text = json.dumps(json.loads(content.decode("utf-8-sig", "replace")), ensure_ascii=False)
    fields = json.loads(_LONE_SURROGATE.sub("\ufffd", text))
    return {name: value for name, value in fields.items() if value is not None}
