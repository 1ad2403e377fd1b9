"""The coding agents that a team may use."""

from typing import Literal

Agent = Literal["claude-code", "codex", "gemini", "copilot", "cursor"]

TITLES: dict[Agent, str] = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "copilot": "Copilot CLI",
    "cursor": "Cursor",
}
