"""The coding agents that a team may use."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Agent = Literal["claude-code", "codex", "gemini", "copilot", "cursor"]

TITLES: dict[Agent, str] = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "copilot": "Copilot CLI",
    "cursor": "Cursor",
}


def agents_named(names: Iterable[str]) -> tuple[Agent, ...]:
    """From names as people type them, such as `Gemini CLI, codex`. Claude Code is always among them."""
    spellings = {_plain(name): agent for agent, title in TITLES.items() for name in (agent, title)}
    typed = [part.strip() for name in names for part in name.split(",") if part.strip()]
    if unknown := [name for name in typed if _plain(name) not in spellings]:
        raise ValueError(f"`{unknown[0]}` is no agent that lessonloop knows. Choose from {', '.join(TITLES)}")
    named = {"claude-code", *(spellings[_plain(name)] for name in typed)}
    return tuple(agent for agent in TITLES if agent in named)


def _plain(name: str) -> str:
    return re.sub(r"[ _-](cli|code)$", "", name.lower())


def by_agent(sessions: Counter[Agent]) -> str:
    return ", ".join(f"{sessions[agent]:,} of {title}" for agent, title in TITLES.items() if sessions[agent])
