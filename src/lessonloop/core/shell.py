"""The commands in a shell line, as the hooks' parser reads them. Nothing is run."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from lessonloop.core import shipped

_MAX_NESTING = 8


class ShellCommand(NamedTuple):
    """One program with its arguments, unquoted."""

    words: tuple[str, ...]
    writes: tuple[str, ...]
    """The files that its output is redirected to."""
    stdin: tuple[str, ...]
    """Its here-documents."""
    follows: str
    """The operator before it, such as `&&` or `|`."""
    opening: tuple[str, ...] = ()
    """From `unwrapped`: the keywords, variables and wrappers before the program, such as `sudo`."""
    scripts: tuple[str, ...] = ()
    """From `unwrapped`: the text that it hands to a shell, as `sh -c` and `eval` do."""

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


def unwrapped(line: str) -> Iterator[ShellCommand]:
    """Every command of `line`, from the program that does its work: `rm` in `if sudo rm x`."""
    as_guards_see = shipped.hook_module("hook_shell").commands_in(line)
    for command, seen in zip(shell_commands(line), as_guards_see, strict=False):
        form, words = seen.forms[-1], command.words
        names = (word if f"{form} ".startswith(f"{word} ") else word.rpartition("/")[2] for word in words)
        named = ((at, name) for at, name in enumerate(names) if name and f"{form} ".startswith(f"{name} "))
        at, program = next(named, (len(words), ""))
        inner = (program, *words[at + 1 :]) if program else ()
        yield command._replace(words=inner, opening=words[:at], scripts=tuple(seen.scripts))


def commands_run(line: str, nesting: int = 0) -> Iterator[ShellCommand]:
    """As `unwrapped`, with the commands of an `sh -c` or an `eval` in its place."""
    for command in unwrapped(line):
        yield command._replace(words=()) if command.scripts else command
        for script in command.scripts if nesting < _MAX_NESTING else ():
            yield from commands_run(script, nesting + 1)


class Deed(NamedTuple):
    """One thing that a shell line does."""

    forms: tuple[str, ...]
    """The command as a guard sees it, without messages. The last form is as written, less its wrappers."""
    spelling: str
    """The command with its messages, each in double quotes."""
    is_in_order: bool
    """Whether it runs at its place in the list. That of a command inside `$(...)` is not known."""


def deeds(line: str, depth: int = 0) -> list[Deed]:
    """What `line` does, in order, with the commands of `sh -c` in their place."""
    hooks, found = shipped.hook_module("hook_shell"), []
    reader = hooks._Reader(line, 0)
    outer = reader.commands()
    for at, simple in enumerate([*outer, *reader.nested]):
        command = hooks.Command(simple)
        spelling = " ".join(f'"{word}"' if len(word.split()) > 1 else word for word in simple.words)
        inner = [
            one for script in command.scripts if depth < _MAX_NESTING for one in deeds(script, depth + 1)
        ]
        others = [form for other in hooks.spellings(command) for form in other.command.forms]
        own = [Deed((*others, *command.forms), spelling, True), *inner]
        found += [one._replace(is_in_order=one.is_in_order and at < len(outer)) for one in own]
    return found
