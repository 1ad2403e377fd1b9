"""Keeps the lesson from the graders. Both arms get the same treatment, so that none can tell them apart."""

import dataclasses
import fnmatch
import re
from pathlib import PurePosixPath
from shlex import quote
from typing import Any

from lessonloop.core.shell import ShellCommand, commands_run
from lessonloop.core.tools import BASH, READ, SEARCHES, SKILL
from lessonloop.lessons.lesson import Lesson, Skill
from lessonloop.lessons.marks import MARK
from lessonloop.lessons.searches import looks_everywhere
from lessonloop.runner.inside.quotes import Quotes
from lessonloop.runner.placement import lesson_folders
from lessonloop.runner.run import Arm
from lessonloop.runner.trace import Trace, TracedCall
from lessonloop.runner.workspace import Workspace

_FROM_A_HOOK = re.compile(r"(?s)<system-reminder>.*?(</system-reminder>|\Z)|\[lessonloop: [^\]]*\].*")
_WALKS_IN_CODE = re.compile(r"\bwalk(Dir|Sync)?\(|glob(Sync)?\(|\breaddir")
_ABOUT_THE_SEARCH = re.compile(
    r"Found \d+ |No \w+ found|Exit code \d|\(\w+ completed with no output|total \d"
)
_KEEP_LINES = frozenset({"head", "tail", "sort", "cat", "grep", "egrep", "fgrep", "rg"})
_SUMS_UP = re.compile(
    r"-[a-zA-Z]*[cqL][a-zA-Z]*|--(count|quiet|json|stats|replace).*|-(exec|printf).*|tree|du"
)


class Blindfold:
    """What hides one run's lesson."""

    def __init__(self, workspace: Workspace, arm: Arm, task: str) -> None:
        self._workspace, lesson_id = workspace, arm.subject.id
        self._since = f"{workspace.box.own}/started"
        workspace.arrange(f": >{quote(self._since)}", "Noting the time")
        versions = [arm.subject, *(one for one in arm.lessons if one.id == lesson_id and one != arm.subject)]
        alone = [dataclasses.replace(arm, lessons=[one]) for one in versions]
        files = [pair for one in alone for pair in (*one.sources().items(), *one.generated().items())]
        self._paths = sorted({path for path, _ in files})
        texts = [content.decode(errors="replace") for _, content in files]
        self._quoted = (
            [MARK, *(text for one in versions for text in _prose(one))],
            texts + self._paths,
            task,
        )
        self._quotes = Quotes(*self._quoted)
        self._places = {str(one) for path in self._paths for one in (path, *PurePosixPath(path).parents[:-1])}
        folders, name = "|".join(map(re.escape, lesson_folders(workspace.layout))), re.escape(lesson_id)
        root = rf"(?:{re.escape(workspace.box.project)}/|(?<![\w-])(?<![\w-]/))"
        self._any_folder = re.compile(rf"{root}(?:(?:{folders})/|\.claude\b)")
        self._named_folder = re.compile(rf"{root}(?:{folders})/?")
        places = "|".join(re.escape(one.place) for one in versions)  # an adopted lesson's need not be its id
        self._own_file = re.compile(
            rf"{root}(?:{folders})/{name}(?:\.md|\.json|/SKILL\.md|/|(?![\w.-]))|\[lessonloop: {name}\]"
            rf"|{root}(?:{places})(?:/SKILL\.md|/|(?![\w.-]))"
        )
        self._own_name = re.compile(rf"(?<![\w/-]){name}(?![\w/-]|\.(?!md|json)\w)")
        # An id may be an everyday word, or the name of the very command that the lesson is about.
        is_only_an_id = "-" in lesson_id and not any(lesson_id in text for text in (task, *self._quoted[0]))
        self._said_id = re.compile(rf"(?<![\w/-]){name}(?:\.md{'|' * is_only_an_id})(?![\w/-])")
        self._file_names = {f"{lesson_id}.md", f"{lesson_id}.json"} | {
            PurePosixPath(one.place).name for one in versions if one.destination == "standard"
        }

    def erase_copies(self, trace: Trace) -> None:
        """Erase the lesson from all that has been written since this blindfold was made."""
        workspace = self._workspace
        lines = [_line(call) for call in trace.calls if self._may_print_it(call)]
        written = [file for line in lines for command in commands_run(line) for file in _outputs(command)]
        workspace.run_inside(
            "copies.erase",
            "Erasing copies of the lesson",
            since=self._since,
            start=workspace.first_commit,
            quoted=self._quoted,
            paths=self._paths,
            searched_into=written,
        )

    def over(self, trace: Trace) -> Trace:
        """The trace as graders get it."""
        steps = [
            self._speech(step) if isinstance(step, str) else self._call(step)
            for step in trace.steps
            if isinstance(step, str) or not self._only_reads_it(step)
        ]
        return dataclasses.replace(trace, steps=steps)

    def _only_reads_it(self, call: TracedCall) -> bool:
        return call.tool in (READ, *SEARCHES) and bool(self._own_file.search(call.input_text))

    def _speech(self, text: str) -> str:
        return self._said_id.sub("", self._own_file.sub("", self._quotes.without_echoes(text)))

    def _work(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._work(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._work(part) for part in value]
        return self._own_file.sub("", self._quotes.without_copies(value)) if isinstance(value, str) else value

    def _call(self, call: TracedCall) -> TracedCall:
        if call.tool == SKILL:  # a grader that asks for it is skipped without the lesson
            return call
        said = {
            key: self._speech(str(call.input[key])) for key in ("description", "prompt") if key in call.input
        }
        return dataclasses.replace(call, input=self._work(call.input) | said, result=self._result(call))

    def _result(self, call: TracedCall) -> str:
        result = _FROM_A_HOOK.sub("", call.result)
        if self._names_a_folder(call):
            return ""
        if not self._searches(call):
            lines = [line for line in result.split("\n") if not self._own_file.search(line)]
        elif _reworks_what_it_finds(_line(call)):
            return ""
        else:
            lines = [line for line in result.split("\n") if not self._may_be_from_it(line)]
        return self._quotes.without_copies("\n".join(lines))

    def _may_be_from_it(self, line: str) -> bool:
        is_a_path = self._named_folder.match(line.removeprefix("./")) or self._own_name.fullmatch(line)
        is_named = self._own_file.search(line) or self._said_id.search(line)
        return bool(is_a_path or is_named or _ABOUT_THE_SEARCH.match(line) or self._quotes.is_piece(line))

    def _may_print_it(self, call: TracedCall) -> bool:
        return self._names_a_folder(call) or self._searches(call)

    def _names_a_folder(self, call: TracedCall) -> bool:
        words = [word for command in commands_run(_line(call)) for word in command.words[1:]]
        words += [str(call.input[key]) for key in ("file_path", "path") if key in call.input]
        return any(
            self._any_folder.search(word)
            or self._named_folder.fullmatch(word)
            or word in self._file_names
            or any(
                _expands_to(word.removeprefix(f"{self._workspace.box.project}/"), path)
                for path in self._paths
            )
            for word in words
        )

    def _searches(self, call: TracedCall) -> bool:
        commands = list(commands_run(line := _line(call)))
        words = (
            word.removeprefix(f"{self._workspace.box.project}/") for one in commands for word in one.words
        )
        globs = [word.removeprefix("./") for word in words if re.search(r"[*?[]", word)]
        return (
            call.tool in SEARCHES
            or any(looks_everywhere(command) for command in commands)
            or any(fnmatch.filter(self._places, glob) for glob in globs)
            or bool(_WALKS_IN_CODE.search(line))
        )


def _expands_to(word: str, path: str) -> bool:
    glob, names = word.removeprefix("./").split("/"), path.split("/")
    return len(glob) == len(names) and all(map(fnmatch.fnmatchcase, names, glob))


def _prose(lesson: Lesson) -> list[str]:
    return [lesson.body, *([lesson.meta.description] if isinstance(lesson.meta, Skill) else [])]


def _line(call: TracedCall) -> str:
    return str(call.input.get("command", "")) if call.tool == BASH else ""


def _outputs(command: ShellCommand) -> tuple[str, ...]:
    return (*command.writes, *(command.words[1:] if command.program == "tee" else ()))


def _reworks_what_it_finds(line: str) -> bool:
    """Whether a search's output may tell of the lesson in other words, as a count does."""
    is_fed = False
    for command in commands_run(line):
        is_piped = is_fed and command.is_piped_into
        is_fed = is_piped or looks_everywhere(command) or any("*" in word for word in command.words)
        if (is_piped and command.program not in _KEEP_LINES) or (
            is_fed and any(map(_SUMS_UP.fullmatch, (*command.opening, *command.words)))
        ):
            return True
    return False
