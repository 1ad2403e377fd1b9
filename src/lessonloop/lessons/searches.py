"""Which shell commands look through a whole workspace, where they come upon its lessons."""

import posixpath
import re
from collections.abc import Iterator

from lessonloop.core.shell import ShellCommand, shell_commands

_ALWAYS = frozenset({"rg", "ag", "ack", "find", "fd", "tree", "du", "tar", "zip", "rgrep"})
_WHEN_RECURSIVE = frozenset({"grep", "egrep", "fgrep", "ls", "diff"})
_RECURSIVE = re.compile(
    r"-[a-zA-Z]*[rR][a-zA-Z0-9]*|--(dereference-)?recursive|--directories=recurse|recurse"
)
_IGNORED_TOO = re.compile(r"--(ignored|others|no-index|untracked|dry-run)\b.*|-[a-z]*[oinx][a-z]*")
_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|find)\s.*")
_EVERYWHERE = re.compile(r"\.\.?/?|/|/box(/project)?/?|\$\{?PWD\}?/?|\$\(…\)|(\./)?\*")
_NARROWING = re.compile(r"(--include|--glob|--type|-[gt]$)(?!.*(md|json))")


def looks_everywhere(command: ShellCommand) -> bool:
    """Whether a command goes down into folders."""
    words, names = command.words, [posixpath.basename(one) for one in (*command.opening, command.program)]
    if command.program == "git" and "find" not in names:
        lists = not {"grep", "status", "ls-files", "clean"}.isdisjoint(words)
        return lists and any(map(_IGNORED_TOO.fullmatch, words))
    is_recursive = not _WHEN_RECURSIVE.isdisjoint(names) and any(map(_RECURSIVE.fullmatch, words))
    return is_recursive or not _ALWAYS.isdisjoint(names)


def searches_for(script: str, lesson_id: str, text: str) -> Iterator[str]:
    """The searches of the whole workspace in `script`, or in a script that it writes, that find a lesson."""
    written = [word for command in shell_commands(script) for word in command.words]
    for line in _SEARCH.findall("\n".join([script, *written])):
        [command, *_] = shell_commands(line)
        program, *words = command.words
        operands = [word for word in words if not word.startswith("-")]
        if program == "find":
            if any(word.strip("*") in (lesson_id, f"{lesson_id}.md", f"{lesson_id}.json") for word in words):
                yield command.text
        elif operands and looks_everywhere(command) and not any(map(_NARROWING.match, words)):
            pattern, *places = operands
            is_everywhere = not places or any(map(_EVERYWHERE.fullmatch, places))
            if is_everywhere and _is_in(pattern, f"{lesson_id} {text}"):
                yield command.text


def _is_in(pattern: str, text: str) -> bool:
    """Whether the plain parts of one of a pattern's choices are all in `text`. No pattern is run."""
    choices = (re.findall(r"\w+", re.sub(r"\\\w", " ", one)) for one in pattern.lower().split("|"))
    return any(parts and all(part in text.lower() for part in parts) for parts in choices)
