"""Where other agents keep their sessions, and how these begin. A reader is loaded only for its files."""

import importlib
import os
import re
from pathlib import Path
from typing import cast

from lessonloop.core.agents import Agent
from lessonloop.evidence.source import Source

HOME_VARIABLES: dict[Agent, str] = {
    "codex": "CODEX_HOME",
    "gemini": "GEMINI_CLI_HOME",
    "copilot": "COPILOT_HOME",
}
SUFFIXES = (".jsonl", ".json")

_HEAD_BYTES = 1 << 16
_SIGN = (
    rb'"(?:(?P<claude>(?:parentUuid|leafUuid|isSidechain|operation)":'
    rb'|type": ?"(?:assistant|file-history-snapshot)")'
    rb'|(?P<codex>type": ?"(?:session_meta|response_item|event_msg|turn_context)")'
    rb'|(?P<copilot>type": ?"(?:session\.start|(?:user|assistant)\.message|tool\.execution_\w+)")'
    rb'|(?P<gemini>projectHash":|\$set":|type": ?"gemini"))'
)
"""A text within a row holds none of these, since its quotes are escaped."""


def home_of(agent: Agent) -> Path:
    chosen = os.environ.get(HOME_VARIABLES[agent])
    if agent == "gemini":  # its variable stands for the person's home
        return Path(chosen or Path.home()) / ".gemini" / "tmp"
    folder = Path(chosen or Path.home() / f".{agent}")
    return folder / ("sessions" if agent == "codex" else "session-state")


def installed() -> list[Source]:
    """The sources of the agents that have kept a session on this laptop."""
    return [source_of(agent) for agent in HOME_VARIABLES if home_of(agent).is_dir()]


def source_of(agent: Agent) -> Source:
    return cast(Source, importlib.import_module(f"lessonloop.evidence.{agent}"))


def agent_of(location: str) -> Agent | None:
    """The other agent that wrote a file, by the first row that tells. Its name may be any."""
    try:
        file = os.open(location, os.O_RDONLY | getattr(os, "O_BINARY", 0))  # `open` takes twice as long
        try:
            head = os.read(file, 1024)
            found = re.search(_SIGN, head) or re.search(_SIGN, head + os.read(file, _HEAD_BYTES))
        finally:
            os.close(file)
    except OSError:
        return None
    return cast(Agent, found.lastgroup) if found and found.lastgroup != "claude" else None
