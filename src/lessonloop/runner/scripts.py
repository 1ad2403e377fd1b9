"""Follows a shell line into the workspace's scripts and tasks that it calls. Nothing is run."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from lessonloop.core.shell import ShellCommand, commands_run
from lessonloop.evidence.jobs import job_of

_MAX_SCRIPTS = 30
_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da|k)?sh|source|\.")
_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|ruby|perl|php)")
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|z|da|k)?sh\b|(?!#!)")
_OWN_FOLDER = re.compile(r"\A(?:\$\(…\)|\$\{?\w+\}?)/")

Reader = Callable[[str], str | None]


@dataclass(frozen=True)
class Script:
    path: str
    text: str
    """The whole file, or one task of it."""
    is_shell: bool = True
    folder: str | None = "."
    """Where it starts; None where only a run could tell."""


def scripts_called(line: str, read: Reader) -> list[Script]:
    """The scripts, `make` rules and package scripts that `line` calls, and those that they call."""
    found: list[Script] = []
    waiting = [Script("", line)]
    while waiting and len(found) < _MAX_SCRIPTS:
        caller = waiting.pop(0)
        folder = caller.folder
        for command in commands_run(caller.text):
            if command.program == "cd":
                target = command.words[-1]
                folder = posixpath.join(folder, target) if folder and "$" not in target else None
            places = dict.fromkeys((folder or ".", posixpath.dirname(caller.path) or ".", "."))
            for script in (replace(one, folder=folder) for one in _called_by(command, tuple(places), read)):
                if script not in found:
                    found.append(script)
                    waiting += [script] * script.is_shell
    return found


def _called_by(command: ShellCommand, folders: tuple[str, ...], read: Reader) -> Iterator[Script]:
    def find(name: str) -> tuple[str, str]:
        paths = (posixpath.normpath(posixpath.join(one, _OWN_FOLDER.sub("", name))) for one in folders)
        inside = (path for path in paths if not path.startswith(("/", "..", "~")))
        return next(((path, text) for path in inside if (text := read(path))), ("", ""))

    program, job = command.program, job_of(command)
    operands = [word for word in command.words[1:] if not word.startswith("-")]
    if program == "make":
        path, text = find("Makefile")
        yield from (Script(path, recipe) for recipe in _recipes(text, operands))
    elif program in ("npm", "pnpm", "yarn", "bun"):
        path, text = find("package.json")
        tasks = _package_scripts(text)
        names = (f"{when}{job.name}" for when in ("pre", "", "post"))
        yield from (Script(path, tasks[name]) for name in names if name in tasks)
    elif (_SHELL.fullmatch(program) or _INTERPRETER.fullmatch(program)) and operands:
        if (file := find(operands[0]))[0]:
            yield Script(*file, is_shell=bool(_SHELL.fullmatch(program)))
    elif "/" in program and (file := find(program))[0] and "\0" not in file[1]:
        yield Script(*file, is_shell=bool(_SHELL_SCRIPT.match(file[1])))


def _package_scripts(manifest: str) -> dict[str, str]:
    try:
        return {name: str(line) for name, line in json.loads(manifest)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def _recipes(makefile: str, targets: list[str]) -> Iterator[str]:
    """The recipes of `targets` and of what they need, as shell scripts."""
    rules = re.findall(r"(?m)^(\w[\w./ -]*):(?!=)([^;\n]*);?(.*(?:\n\t.*)*)", makefile)
    wanted = [word for word in targets if "=" not in word] or [names.strip() for names, *_ in rules[:1]]
    for target in wanted:  # it grows meanwhile
        for _, needs, recipe in (rule for rule in rules if target in rule[0].split()):
            wanted += [name for name in needs.split() if name not in wanted]
            lines = re.sub(r"\$\((\w+)\)", r"${\1}", recipe).replace("$$", "$").replace("${MAKE}", "make")
            yield re.sub(r"(?m)^\s*[@+-]*", "", lines)
