"""Follows a shell line into the workspace's scripts and tasks that it calls. Nothing is run."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from lessonloop.core.shell import ShellCommand, commands_run
from lessonloop.evidence.jobs import job_of

_MAX_SCRIPTS = 30
_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da|k)?sh|source|\.")
_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|ruby|perl|php)")
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|z|da|k)?sh\b|(?!#!)")
_OWN_FOLDER = re.compile(r"\A(?:\$\(…\)|\$\{?\w+\}?)/")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
_MISE_FILES = (
    "mise.toml",
    ".mise.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
)
_MISE_TASK_FOLDERS = ("mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks", ".config/mise/tasks")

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
    """The scripts and tasks that `line` calls, and those that they call."""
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
    elif program == "just":
        path, text = max(map(find, _JUSTFILES))
        yield from (Script(path, recipe) for recipe in _just_recipes(text, operands))
    elif program == "mise" and operands:
        yield from _mise_tasks(operands[1:] if operands[0] in ("run", "r") else operands[:1], find)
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


def _just_recipes(justfile: str, names: list[str]) -> Iterator[str]:
    """The recipes that are named, or else the first, with those that they depend on."""
    rules = re.findall(r"(?m)^@?([\w-]+)[^:\n]*:(?!=)(.*)((?:\n(?:[ \t].*)?$)*)", justfile)
    wanted = list(names) or [name for name, *_ in rules[:1]]
    for name in wanted:  # it grows meanwhile
        for _, needs, recipe in (rule for rule in rules if rule[0] == name):
            wanted += [one for one in re.findall(r"[\w-]+", needs) if one not in wanted]
            yield re.sub(r"(?m)^\s*[@-]*", "", re.sub(r"\{\{\s*(\w+)\s*\}\}", r"${\1}", recipe))


def _mise_tasks(names: list[str], find: Callable[[str], tuple[str, str]]) -> Iterator[Script]:
    """The tasks that are named, from mise's settings or from files of their own, with what they depend on."""
    path, text = next(filter(all, map(find, _MISE_FILES)), ("", ""))
    try:
        tasks = dict(tomllib.loads(text)["tasks"])
    except (ValueError, LookupError, TypeError):
        tasks = {}
    wanted = list(names)
    for name in wanted:  # it grows meanwhile
        if name not in tasks:
            files = (find(f"{folder}/{name.replace(':', '/')}") for folder in _MISE_TASK_FOLDERS)
            yield from (Script(*file, bool(_SHELL_SCRIPT.match(file[1]))) for file in files if file[0])
            continue
        task = tasks[name] if isinstance(tasks[name], dict) else {"run": tasks[name]}
        needs = (
            one.partition(" ")[0] for key in ("depends", "depends_post") for one in _texts(task.get(key))
        )
        wanted += [one for one in needs if one not in wanted]
        yield Script(path, "\n".join([*_texts(task.get("run")), *_texts(task.get("file"))]))


def _texts(value: object) -> list[str]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _recipes(makefile: str, targets: list[str]) -> Iterator[str]:
    """The recipes of `targets` and of what they need, as shell scripts."""
    rules = re.findall(r"(?m)^(\w[\w./ -]*):(?!=)([^;\n]*);?(.*(?:\n\t.*)*)", makefile)
    wanted = [word for word in targets if "=" not in word] or [names.strip() for names, *_ in rules[:1]]
    for target in wanted:  # it grows meanwhile
        for _, needs, recipe in (rule for rule in rules if target in rule[0].split()):
            wanted += [name for name in needs.split() if name not in wanted]
            lines = re.sub(r"\$\((\w+)\)", r"${\1}", recipe).replace("$$", "$").replace("${MAKE}", "make")
            yield re.sub(r"(?m)^\s*[@+-]*", "", lines)
