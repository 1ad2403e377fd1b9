"""What comes of one case in one arm."""

from dataclasses import dataclass
from typing import Literal

from lessonloop.core.errors import CouldNotRun

Outcome = Literal["pass", "fail", "could-not-run"]


class BrokenCase(CouldNotRun):
    """This case cannot run as it is written, though others may."""


@dataclass(frozen=True)
class Run:
    """All of its text can quote an agent or a case."""

    outcome: Outcome
    detail: str = ""
    actions: tuple[str, ...] = ()
    """What was done, a line each, such as `Bash: uv add requests`."""
    reply: str = ""
    """The agent's last message, or what a known case's advice printed."""
    created: tuple[str, ...] = ()
    """The files that were made. Listed only for a case whose graders ask."""
    dollars: float = 0
    seconds: float = 0
    broken_case: bool = False
    """It could not run through a fault of the case itself."""
