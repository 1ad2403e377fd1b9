"""What it means for a guard to match a tool call, and for a known case to match an error."""

import json
import re

from hook_payload import Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hook_commands import Command

_PATHS = ("file_path", "notebook_path", "path")
_NEW_TEXTS = ("content", "new_string", "new_source")
_MAX_CHAIN = 8


def recalls(rule: Json, tool: str, error: str) -> bool:
    if "\x1b" in error:
        error = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", error)
    return covers(rule, tool) and _found(rule["error"], [error])


class Call:
    def __init__(self, tool: str, fields: Json, root: str) -> None:
        self.tool = tool
        self.fields = fields
        self.root = root
        self.commands = []
        if tool.lower() == "bash" and isinstance(fields.get("command"), str):
            from hook_commands import commands_in

            self.commands = commands_in(fields["command"])

    def is_blocked_by(self, rule: Json) -> bool:
        return covers(rule, self.tool) and all(
            _found(pattern, self._texts(field, pattern)) for field, pattern in rule["match"].items()
        )

    def _texts(self, field: str, pattern: str) -> list[str]:
        if field == "command" and self.tool.lower() == "bash":
            return [line for at in range(len(self.commands)) for line in _lines(self.commands, at, pattern)]
        if field in _PATHS:
            return [view for path in _values(self.fields, _PATHS) for view in self._places(path, pattern)]
        if field in _NEW_TEXTS:
            parts = [self.fields, *self.fields.get("edits", [])]
            return [text for part in parts for text in _values(part, _NEW_TEXTS)]
        return _values(self.fields, (field.removeprefix("raw_"),) if field == "raw_command" else (field,))

    def _places(self, path: str, pattern: str) -> list[str]:
        """From the repository's root, so that where a person keeps their clone never matters."""
        import os

        root = os.path.abspath(self.root)
        path = os.path.normpath(os.path.join(root, path.replace("\\", "/")))
        for resolve in (os.path.normpath, os.path.realpath):
            start, whole = os.path.join(resolve(root), ""), resolve(path)
            if os.path.normcase(whole).startswith(os.path.normcase(start)):
                inside = re.sub(r"^\.claude/worktrees/[^/]+/", "", whole[len(start) :].replace("\\", "/"))
                return [inside] if "^" in pattern.replace("[^", "") else [inside, f"/{inside}"]
        return [path.replace("\\", "/")]


def command_matches(commands: "list[Command]", at: int, pattern: str, from_start: bool = False) -> bool:
    """Whether a pattern for `command` matches this one of a line's commands."""
    lines = _lines(commands, at, pattern)
    return any(re.match(pattern, line) for line in lines) if from_start else _found(pattern, lines)


def _lines(commands: "list[Command]", at: int, pattern: str) -> list[str]:
    """Assignments and neighbouring commands are shown only to a pattern that asks about them."""
    command, rest = commands[at], ""
    if any(operator in pattern for operator in (r"\|", "[|]", "&&")):
        chain = commands[at : at + _MAX_CHAIN]
        rest = "".join(f" {chain[i].operator} {c.forms[0]}" for i, c in enumerate(chain[1:]))
    with_assignments = command.assignments and "=" in pattern.replace("?=", "").replace("?<=", "")
    assigned = [f"{command.assignments} {command.forms[0]}"] if with_assignments else []
    return [form + rest for form in command.forms + assigned]


def covers(rule: Json, tool: str) -> bool:
    named: str = rule["tool"]
    return named in ("", tool) or bool(re.fullmatch(named, tool, re.IGNORECASE))


def _found(pattern: str, texts: list[str]) -> bool:
    search = re.compile(pattern, re.MULTILINE).search
    return any(search(text.replace("\r\n", "\n")) for text in texts)


def _values(fields: Json, names: tuple[str, ...]) -> list[str]:
    values = [fields[name] for name in names if name in fields]
    return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
