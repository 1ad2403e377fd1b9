"""What happened in a run, written down as it goes for a person to read."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from lessonloop.core.text import start_and_end

MAX_OUTPUT_CHARACTERS = 10_000

NEVER_LOADED = {
    "standard": "The lesson was never loaded: the agent touched no file that its `paths` match.",
    "skill": "The lesson was never loaded: the agent did not invoke the skill. Look at its `description`.",
    "known-case": "The lesson was never loaded: no failure matched its `error`.",
    "guard": "The lesson was never loaded: the guard denied no call.",
}
"""What to tell of `Run.never_loaded`, by the lesson's destination."""
STAYED_QUIET = "The lesson stayed unloaded, as it should in a quiet case."


@dataclass
class Journal:
    """One run's account, and what else a person who watches it has asked for."""

    to_the_end: bool = False
    """Whether the agent and the graders go on once the result is certain, although that costs more."""
    keep: Path | None = None
    """An empty folder for a copy of the run's first workspace, as it was at the end."""
    workspaces: int = 0
    is_in_overlay: bool = False
    _entries: list[str] = field(default_factory=list)

    def add(self, heading: str, output: str = "") -> None:
        """Later lines are indented, so that no output can pose as an entry."""
        shown = textwrap.indent(
            start_and_end(output, MAX_OUTPUT_CHARACTERS).strip("\n"), "  | ", lambda _: True
        )
        self._entries.append("\n".join([heading.strip().replace("\n", "\n    "), shown]).rstrip())

    def begin_again(self) -> None:
        self._entries, self.is_in_overlay = [], False
        self.workspaces = min(self.workspaces, bool(self.keep))  # one that is kept already stays

    @property
    def text(self) -> str:
        return "\n".join(self._entries)
