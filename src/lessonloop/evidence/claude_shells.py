"""Claude Code's other tools that run a shell, as calls of `Bash`, so that all later steps see one shell."""

import re
from typing import Any

from lessonloop.core import shipped
from lessonloop.core.tools import BASH, SHELLS

OTHER_SHELLS = frozenset(SHELLS) - {BASH}

_IF_IT_WORKED = re.compile(r"\s*[;\n]\s*if *\((?:\$\?|\$LASTEXITCODE -eq 0)\) *\{\s*([^{}]*?)\s*\}", re.I)
"""Windows' own PowerShell has no `&&`."""
_VARIABLE = re.compile(r"\$env:(\w+) *= *", re.IGNORECASE)
_CALL_OPERATOR = re.compile(r"(\A|[;|\n]|&&)( *)& +")


def as_bash(tool: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A tool's name and input; those of the like call of `Bash`, where it runs a command in a shell."""
    if tool not in OTHER_SHELLS or not isinstance(line := fields.get("command"), str):
        return tool, fields
    if tool == "PowerShell":
        line = _CALL_OPERATOR.sub(r"\1\2", _VARIABLE.sub(r"export \1=", _IF_IT_WORKED.sub(r" && \1", line)))
        line = shipped.hook_module("hook_shell").from_powershell(line)
    return BASH, {"command": line}
