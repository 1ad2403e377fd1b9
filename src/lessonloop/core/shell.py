"""The commands in a shell line, as the hooks' parser reads them. Nothing is run."""

import functools
from typing import NamedTuple

from lessonloop.core import shipped


class ShellCommand(NamedTuple):
    """One program with its arguments, unquoted."""

    words: tuple[str, ...]
    writes: tuple[str, ...]
    """The files that its output is redirected to."""
    stdin: tuple[str, ...]
    """Its here-documents."""
    follows: str
    """The operator before it, such as `&&` or `|`."""

    @property
    def is_piped_into(self) -> bool:
        return self.follows in ("|", "|&")

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def text(self) -> str:
        return " ".join(self.words)


@functools.lru_cache(maxsize=64)
def shell_commands(line: str) -> tuple[ShellCommand, ...]:
    """Every command of `line` in order, and then those inside `$(...)`."""
    found, operator = [], ""
    for simple in shipped.hook_module("hook_shell").split(line):
        redirections = (redirection.partition(" ") for redirection in simple.redirections)
        writes = tuple(file for way, _, file in redirections if ">" in way and file not in ("", "/dev/null"))
        found.append(ShellCommand(tuple(simple.words), writes, tuple(simple.stdin), operator))
        operator = simple.operator
    return tuple(found)
