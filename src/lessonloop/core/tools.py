"""The names of Claude Code's tools. A source for another agent translates that agent's names into these."""

from typing import Literal

BASH = "Bash"
SHELLS = (BASH, "PowerShell", "Monitor")
"""The tools that run their `command` in a shell. The hooks, which cannot import this, list them too."""
READ, WRITE, EDIT = "Read", "Write", "Edit"
SKILL = "Skill"
ASK = "AskUserQuestion"
EDITS = frozenset({EDIT, "MultiEdit", WRITE, "NotebookEdit"})
SUBAGENTS = frozenset({"Task", "Agent"})
SEARCHES = ("Glob", "Grep")
FOR_CASES = (READ, *SEARCHES, WRITE, EDIT, BASH, SKILL)
"""What the agent of a case may use, unless the case says otherwise."""

Guardable = Literal["Bash", "Edit|Write"]
"""What the extractor may name as the tool of a guard."""
