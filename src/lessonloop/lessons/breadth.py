"""Whether a guard or a known case hits everyday work: the calls and errors that we ship, and the team's."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any, NamedTuple

import yaml

from lessonloop.core.terminal import count
from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH, EDIT, READ, WRITE
from lessonloop.lessons.case import ReplayCall
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.rules import GuardMatcher, would_recall

MAX_SHARE_OF_COMMANDS = 0.03
MAX_SHARE_OF_NAMED_PROGRAMS = 0.1
"""A team may well ban `npm`, `npx` and `yarn` together. It does not ban all of `git`."""
MAX_FILES = 2
MAX_ERRORS = 2
MAX_OWN_TASKS = 7
MAX_SHARE_OF_OWN_FILES = 1 / 3
MIN_OWN_FILES = 30

_LAUNCHER = re.compile(r"(?:(?:\S*/)?python[\d.]* -m|npx|bunx|uvx|(?:uv|poetry) run|(?:bundle|pnpm) exec) ")
_WITH_SUBCOMMANDS = {"git", "gh", "go", "cargo", "docker", "kubectl", "terraform", "helm", "uv", "dotnet"}
_TASK_RUNNERS = ("npm", "pnpm", "yarn", "bun", "make", "just", "task", "mise", "uv", "poetry", "bundle")
_NOT_BY_HAND = re.compile(r"(?i)vendor|third.?party|node_modules|gen|dist|migrat|snap|fixture|testdata|lock")
_NARROW = "Anchor it with `^`, and name the program with the subcommand or option that is the mistake."


class Objection(NamedTuple):
    message: str
    remedy: str = ""
    """Empty for a remark, which refuses nothing."""


@dataclass(frozen=True)
class _Hit:
    line: str
    command: str
    """The command in the line that the guard matches."""
    path: str = ""

    @property
    def program(self) -> str:
        return self.command.split()[0]

    def is_among(self, words: set[str]) -> bool:
        """Whether a pattern with these words names this very job, and so hits it on purpose."""
        job = _job(self.command)
        return set(job) <= words or (self.program in words and self.program not in _WITH_SUBCOMMANDS)

    def __str__(self) -> str:
        return f"`{_short(self.line)}`" + (f" ({self.path})" if self.path else "")


def objection_to(lesson: Lesson, blocks: Sequence[ReplayCall], codebase: Codebase) -> Objection | None:
    """The gravest thing that the lesson's patterns hit. Check `pattern_problems` first."""
    if isinstance(lesson.meta, KnownCase):
        return _of_errors(lesson)
    if not isinstance(lesson.meta, Guard):
        return None
    matcher = GuardMatcher(lesson.meta, lesson.body)
    return _of_files(lesson.meta, matcher, codebase) or next(
        _of_commands(lesson.meta, matcher, blocks, codebase), None
    )


def _of_errors(lesson: Lesson) -> Objection | None:
    everyday = _everyday("errors")
    texts = [*everyday["failures"], *everyday["outputs"]]
    hit = [text for text in texts if would_recall(lesson, BASH, f"Exit code 1\n{text}")]
    if len(hit) <= MAX_ERRORS:
        return None
    quoted = _some([f"`{_short(text)}`" for text in hit])
    message = f"`error` matches {len(hit)} of {len(texts)} everyday errors and outputs, such as {quoted}."
    return Objection(message, "Name the words that only this failure prints.")


def _of_files(guard: Guard, matcher: GuardMatcher, codebase: Codebase) -> Objection | None:
    def hits(path: str, text: str) -> bool:
        inputs = {READ: {}, WRITE: {"content": text}, EDIT: {"old_string": "", "new_string": text}}
        return any(matcher.matches(tool, {"file_path": path, **more}) for tool, more in inputs.items())

    if not any(map(matcher.covers, (READ, WRITE, EDIT))):
        return None
    remedy = "Name the very files in `file_path`, or add a pattern for the mistake in `content`."
    files = _everyday("calls")["files"]
    if len(hit := [f"`{path}`" for path, text in files.items() if hits(path, text)]) > MAX_FILES:
        message = f"The guard denies everyday work on {len(hit)} of {len(files)} files, such as {_some(hit)}."
        return Objection(message, remedy)
    if len(guard.match) > 1 or not matcher.fields & {"file_path", "path"}:
        return None
    paths = [path for path in codebase.paths if not _NOT_BY_HAND.search(path)]
    sample = paths[:: len(paths) // 500 + 1]
    hit = [f"`{_short(path)}`" for path in sample if hits(path, "")]
    if len(hit) >= MIN_OWN_FILES and len(hit) > MAX_SHARE_OF_OWN_FILES * len(sample):
        share = f"{len(hit) / len(sample):.0%}"
        return Objection(
            f"The guard covers {share} of this repository's files, such as {_some(hit)}.", remedy
        )
    return None


def _of_commands(
    guard: Guard, matcher: GuardMatcher, blocks: Sequence[ReplayCall], codebase: Codebase
) -> Iterator[Objection]:
    if not matcher.covers(BASH):
        return
    calls = _everyday("calls")
    everyday = _hits(matcher, dict.fromkeys([*calls["staples"], *calls["commands"]], ""))
    pattern = guard.match.get("command") or next(iter(guard.match.values()))
    words = set(re.findall(r"[\w-]+", re.sub(r"\\.", " ", pattern)))
    # No entry of `blocks` excuses the first three, so that padding it is of no use.
    if _has_stray_bar(pattern):
        hit = f", and so denies {_some(everyday)}" if everyday else ""
        message = f"The guard matches what stands on either side of its `|` alone{hit}."
        yield Objection(message, "Write `\\|` for a pipe. Start each true alternative with `^`.")
    if _are_too_many(everyday, words, only_delays=bool(guard.requires)):
        yield Objection(
            f"The guard denies {count(len(everyday), 'everyday command')}: {_some(everyday)}.", _NARROW
        )
    own = _hits(matcher, codebase.commands)
    if tasks := _own_tasks(matcher, own):
        yield Objection(
            f"The guard denies the tool that runs this repository's tasks: {_some(tasks)}.", _NARROW
        )
    meant = {_job(matcher.command_in(str(call.input.get("command", "")))) for call in blocks}
    others = [hit for hit in (*everyday, *own) if _job(hit.command) not in meant and not hit.is_among(words)]
    if others and blocks:
        message = f"The guard also denies other work than its case shows: {_some(others)}."
        yield Objection(message, f"{_NARROW} If that is the same mistake, add it to `blocks`.")
    if own and not guard.requires:
        yield Objection(
            f"The guard would deny {count(len(own), 'command')} of this repository: {_some(own)}."
        )


def _are_too_many(everyday: Sequence[_Hit], words: set[str], only_delays: bool) -> bool:
    calls = _everyday("calls")
    total = len(calls["staples"]) + len(calls["commands"])
    unnamed = [hit for hit in everyday if hit.program in _WITH_SUBCOMMANDS or hit.program not in words]
    unnamed = [hit for hit in unnamed if not (only_delays and hit.is_among(words))]
    return (
        any(hit.line in calls["staples"] for hit in everyday)
        or len(unnamed) > MAX_SHARE_OF_COMMANDS * total
        or len(everyday) > MAX_SHARE_OF_NAMED_PROGRAMS * total
    )


def _own_tasks(matcher: GuardMatcher, own: Sequence[_Hit]) -> list[_Hit]:
    """The hits on a task runner that the repository uses throughout, if the guard denies any task of it."""
    for runner in _TASK_RUNNERS:
        tasks = {tuple(hit.command.split()[:3]): hit for hit in own if hit.program == runner}
        if len(tasks) > MAX_OWN_TASKS and matcher.command_in(f"{runner} run any"):
            return list(tasks.values())
    return []


def _hits(matcher: GuardMatcher, lines: Mapping[str, str]) -> list[_Hit]:
    return [_Hit(line, found, path) for line, path in lines.items() if (found := matcher.command_in(line))]


def _job(command: str) -> tuple[str, ...]:
    """The program, however it is started, with its subcommand where each of those is a tool of its own."""
    program, *words = command[found.end() if (found := _LAUNCHER.match(command)) else 0 :].split() or [""]
    program = program.rpartition("/")[2].rstrip("0123456789.")
    rest = re.sub(r"^(?:-\w \S+ |-\S+ )*", "", " ".join(words)).split()
    return (program, *rest[:1]) if program in _WITH_SUBCOMMANDS else (program,)


def _has_stray_bar(pattern: str) -> bool:
    """Whether an outermost `|` is written as a shell's pipe would be: after `.*`, or between spaces."""
    bare = re.sub(r"\\s", " ", re.sub(r"\\[^sb]|\[[^]]*\]", "x", pattern))
    while (flatter := re.sub(r"\([^()]*\)", "x", bare)) != bare:
        bare = flatter
    return bool(re.search(r"(?: [*+?]?|\.[*+]\??)\|(?: [*?]| (?!-)|(?<=[*+?]\|)\w+(?:\\b|\$)?$)", bare))


def _some(hits: Sequence[object]) -> str:
    return ", ".join(map(str, hits[:3])) + (" and more" if len(hits) > 3 else "")


def _short(text: str) -> str:
    return clip(one_line(text), 70).replace("`", "'")


@functools.cache
def _everyday(name: str) -> Any:
    text = (resources.files("lessonloop.lessons") / "everyday" / f"{name}.yaml").read_bytes()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
