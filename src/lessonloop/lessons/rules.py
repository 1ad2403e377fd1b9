"""Guards and known cases as rules for the hooks: their compiled form, patterns to refuse, and matching."""

import functools
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lessonloop.core import shipped
from lessonloop.core.text import fenced
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.regex_analysis import can_hang, needs, parse, walk

MAX_LENGTH = 1000

# They share nothing, so a pattern that matches nearly all of them tells nothing apart.
_UNRELATED = (
    "ls",
    "git status",
    "make -j4 all",
    "src/app.py",
    "README.md",
    "Permission denied (publickey).",
    "KeyError: 'total'",
    "3 tests ran in 0.12s",
    "x = [1, 2]",
    "cat notes.txt",
)
_TOOL_PATTERN_FOR_ALL = ("*", ".*")

FORMAT = 1
_FIELDS = ("command", "raw_command", "file_path", "notebook_path", "content", "new_string", "old_string")

RULES = ".claude/lessonloop"


def pattern_problems(lesson: Lesson) -> list[str]:
    """A sentence with its remedy for each problem."""
    meta = lesson.meta
    if not isinstance(meta, Guard | KnownCase):
        return []
    texts = {"error": meta.error} if isinstance(meta, KnownCase) else meta.match
    patterns = {"tool": tool_pattern(meta), **texts}
    problems = [f"`{name}` {problem}" for name, text in patterns.items() if (problem := _unusable(text))]
    if not problems and all(_matches_everything(text, name == "error") for name, text in texts.items()):
        return [f"`{next(iter(texts))}` matches everything. Name the words that only this case has."]
    return problems


def tool_pattern(meta: Guard | KnownCase) -> str:
    """`Write, Edit` and `*` mean what they do in Claude Code's own settings."""
    tool = meta.tool.strip()
    return "" if tool in _TOOL_PATTERN_FOR_ALL else re.sub(r"\s*(?:\||,(?![\d}]))\s*", "|", tool)


@functools.cache
def _unusable(pattern: str) -> str:
    if len(pattern) > MAX_LENGTH:
        return f"is over the limit of {MAX_LENGTH:,} characters. Shorten it, or split the lesson."
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
        kinds = {kind for kind, _ in walk(parse(pattern))}
    except (re.error, OverflowError, RecursionError) as error:
        return (
            f"is not a regular expression: {error}. Put `\\` before each of `()[]*+?` that is meant as text."
        )
    if kinds & {"POSSESSIVE_REPEAT", "ATOMIC_GROUP"} or re.search(r"(?<!\\)(\\\\)*\\z", pattern):
        return "uses syntax that Python 3.9, which may run the hooks, lacks. Leave out `*+`, `(?>` and `\\z`."
    if can_hang(pattern):
        return "can hang a hook: its repeats overlap, as in `(a+)+` or `.*.*.*`. Use fewer or narrower ones."
    return ""


def _matches_everything(pattern: str, is_error: bool) -> bool:
    """Each error from Bash starts with its exit code, so that line tells nothing apart either."""
    search = re.compile(pattern, re.MULTILINE).search
    texts = [f"Exit code 1\n{text}" if is_error else text for text in _UNRELATED]
    return sum(not search(text) for text in texts) <= 1


def rule_of(meta: Guard | KnownCase, body: str) -> dict[str, Any]:
    tool = tool_pattern(meta)
    rule = {"format": FORMAT, "tool": tool, "tool_needs": needs([tool])}
    if isinstance(meta, KnownCase):
        return rule | {"error": meta.error, "needs": needs([meta.error]), "text": _advice(meta, body)}
    match = {_field(name): pattern for name, pattern in meta.match.items()}
    return rule | {"match": match, "needs": needs(match.values()), "text": body}


def _field(name: str) -> str:
    """The usual fields may be written in any letter case, as other keys may."""
    plain = name.lower().replace("-", "").replace("_", "")
    return next((field for field in _FIELDS if field.replace("_", "") == plain), name)


def _advice(meta: KnownCase, body: str) -> str:
    parts = ["The team has seen this failure before.", body]
    if meta.fix:
        parts.append(f"Run this, then try again:\n{fenced(meta.fix, 'sh')}")
    if meta.instead:
        parts.append(f"Run this instead:\n{fenced(meta.instead, 'sh')}")
    return "\n\n".join(parts)


def would_block(lesson: Lesson, tool: str, tool_input: Mapping[str, Any], root: Path) -> bool:
    """`root` is the repository in which the call was made."""
    if not isinstance(lesson.meta, Guard):
        return False
    return bool(
        shipped.hook_module("hook_matching")
        .Call(tool, dict(tool_input), str(root))
        .is_blocked_by(rule_of(lesson.meta, ""))
    )


def would_recall(lesson: Lesson, tool: str, error: str) -> bool:
    return isinstance(lesson.meta, KnownCase) and shipped.hook_module("hook_matching").recalls(
        rule_of(lesson.meta, ""), tool, error
    )
