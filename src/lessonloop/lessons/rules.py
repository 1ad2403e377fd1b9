"""Guards and known cases as rules for the hooks: their compiled form, patterns to refuse, and matching."""

import functools
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lessonloop.core import shipped
from lessonloop.core.text import fenced
from lessonloop.core.tools import BASH
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.pattern_timing import MAX_FOR_MERGED, MAX_FOR_NEW, slowness
from lessonloop.lessons.regex_analysis import needs, parse, walk

FORMAT = 1
FORMAT_WITH_STEP = 2
"""Hooks that know only format 1 would deny the call for ever. They skip this one, and say so."""
RULES = ".claude/lessonloop"
"""The folder that the hooks read their rules from."""

MAX_PATTERN_LENGTH = 1000

# They share nothing, so a pattern that matches nearly all of them tells nothing apart.
_UNRELATED_TEXTS = (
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
_TOO_SLOW = "can hang a hook: its repeats overlap, as in `(a+)+` or `.*.*.*`. Use fewer or narrower ones."
_TOOL_PATTERN_FOR_ALL = ("*", ".*")
_USUAL_FIELDS = (
    "command",
    "raw_command",
    "file_path",
    "notebook_path",
    "content",
    "new_string",
    "old_string",
)


def rule_of(meta: Guard | KnownCase, body: str) -> dict[str, Any]:
    """A guard or a known case in the form that the hooks read."""
    tool = _tool_pattern(meta)
    rule = {"format": FORMAT, "tool": tool, "tool_needs": needs([tool])}
    if isinstance(meta, KnownCase):
        return rule | {"error": meta.error, "needs": needs([meta.error]), "text": _recall_text(meta, body)}
    match = {_field_name(name): pattern for name, pattern in meta.match.items()}
    rule |= {"match": match, "needs": needs(match.values()), "text": body}
    return rule | _step_fields(meta, body) if meta.requires else rule


def pattern_problems(lesson: Lesson) -> list[str]:
    """Why the lesson's patterns must not be given to a hook: a sentence with its remedy for each problem."""
    meta = lesson.meta
    if not isinstance(meta, Guard | KnownCase):
        return []
    patterns = _patterns(meta)
    if problems := [f"`{name}` {why}" for name, text in patterns.items() if (why := _why_unusable(text))]:
        return problems
    texts = {"error": meta.error} if isinstance(meta, KnownCase) else meta.match
    if all(_matches_everything(text, name == "error") for name, text in texts.items()):
        return [f"`{next(iter(texts))}` matches everything. Name the words that only this case has."]
    if isinstance(meta, Guard) and meta.requires and _matches_everything(meta.requires, is_error=False):
        return ["`requires` matches everything. Name the command that must succeed first."]
    return []


def new_pattern_problems(lesson: Lesson) -> list[str]:
    """Like `pattern_problems`, with the stricter time limit for a lesson that is yet to be merged."""
    patterns = _patterns(lesson.meta) if isinstance(lesson.meta, Guard | KnownCase) else {}
    return pattern_problems(lesson) or [
        f"`{name}` {_TOO_SLOW}" for name, text in patterns.items() if slowness(text) > MAX_FOR_NEW
    ]


def would_block(lesson: Lesson, tool: str, tool_input: Mapping[str, Any], root: Path) -> bool:
    """Whether the guard hook would block this call, made in the repository at `root`.

    A guard with `requires` is asked as at the start of a session, when its step has not run yet.
    Check `pattern_problems` first: the match has no time limit.
    """
    if not isinstance(lesson.meta, Guard):
        return False
    rule = rule_of(lesson.meta, lesson.body)
    call = shipped.hook_module("hook_rules").Call(tool, dict(tool_input), str(root))
    if not call.is_blocked_by(rule):
        return False
    if not (lesson.meta.requires and call.commands):
        return True
    line = shipped.hook_module("hook_steps").Line(call.line, rule, str(root), str(root))
    return not line.is_covered(has_passed=False)


class GuardMatcher:
    """Tries one guard's `tool` and `match` on many calls. Check `pattern_problems` first."""

    def __init__(self, guard: Guard, body: str) -> None:
        self._rule = rule_of(Guard(guard.tool, guard.match), body)
        self._matching = shipped.hook_module("hook_rules")
        self.fields = set(self._rule["match"])

    def covers(self, tool: str) -> bool:
        return bool(self._matching.covers(self._rule, tool))

    def matches(self, tool: str, tool_input: dict[str, str]) -> bool:
        return self.covers(tool) and self._matching.Call(tool, tool_input, "/-").is_blocked_by(self._rule)

    def command_in(self, line: str) -> str:
        """The command for whose sake the guard matches a shell line, unwrapped; empty if it does not."""
        text = line.lower().replace("\\", "").replace("'", "").replace('"', "")
        if not all(any(word in text for word in words) for words in self._rule["needs"]):
            return ""
        call = self._matching.Call(BASH, {"command": line}, "/-")
        if not call.is_blocked_by(self._rule):
            return ""
        pattern = self._rule["match"].get("command") or self._rule["match"].get("raw_command", "")
        places, advice = range(len(call.commands)), self._rule["text"]
        matched = [self._matching.matched_form(call.commands, at, pattern, advice) for at in places]
        return next(filter(str.strip, [*matched, *(command.forms[-1] for command in call.commands)]), line)


def runs_step(guard: Guard, tool: str, tool_input: Mapping[str, Any]) -> bool:
    """Whether the call runs the step that the guard requires. Check `pattern_problems` first."""
    command = shipped.hook_module("hook_rules").shell_line(tool, tool_input)
    return bool(shipped.hook_module("hook_steps").Line(command, rule_of(guard, ""), "", "").steps)


def would_recall(lesson: Lesson, tool: str, error: str) -> bool:
    """Whether the recall hook would bring the lesson back for this error. Check `pattern_problems` first."""
    meta = lesson.meta
    return isinstance(meta, KnownCase) and shipped.hook_module("hook_rules").recalls(
        {"tool": _tool_pattern(meta), "error": meta.error}, tool, error
    )


def _patterns(meta: Guard | KnownCase) -> dict[str, str]:
    if isinstance(meta, KnownCase):
        return {"tool": _tool_pattern(meta), "error": meta.error}
    return {"tool": _tool_pattern(meta), **meta.match} | (
        {"requires": meta.requires} if meta.requires else {}
    )


def _step_fields(meta: Guard, body: str) -> dict[str, Any]:
    """The hook must see the step start too, so the words of either call make the rule a candidate."""
    of_call, of_step = needs(meta.match.values()), needs([meta.requires])
    how = (
        f"This call is allowed once a command that matches `{meta.requires}` has succeeded since the last "
        "edit. Run that command by itself, with no pipe, `;` or `||` to hide its exit status, and mend what "
        "it reports. Then make this call again, with nothing before it in the line that could change a "
        "file. If you cannot make that command succeed, tell the user."
    )
    return {
        "format": FORMAT_WITH_STEP,
        "tool_needs": [],
        "needs": [sorted({*of_call[0], *of_step[0]})] if of_call and of_step else [],
        "text": f"{body}\n\n{how}",
        "requires": meta.requires,
    }


def _tool_pattern(meta: Guard | KnownCase) -> str:
    """The `tool` key as a pattern. `Write, Edit` and `*` mean what they do in Claude Code's own settings."""
    tool = meta.tool.strip()
    return "" if tool in _TOOL_PATTERN_FOR_ALL else re.sub(r"\s*(?:\||,(?![\d}]))\s*", "|", tool)


def _field_name(name: str) -> str:
    """The proper spelling of a tool's input field. The usual ones may be written in any letter case."""
    plain = name.lower().replace("-", "").replace("_", "")
    return next((field for field in _USUAL_FIELDS if field.replace("_", "") == plain), name)


def _recall_text(meta: KnownCase, body: str) -> str:
    parts = ["The team has seen this failure before.", body]
    if meta.fix:
        parts.append(f"Run this, then try again:\n{fenced(meta.fix, 'sh')}")
    if meta.instead:
        parts.append(f"Run this instead:\n{fenced(meta.instead, 'sh')}")
    return "\n\n".join(parts)


@functools.cache
def _why_unusable(pattern: str) -> str:
    """What is wrong with `pattern`, and the remedy; empty where nothing is."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"is over the limit of {MAX_PATTERN_LENGTH:,} characters. Shorten it, or split the lesson."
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
    return _TOO_SLOW if slowness(pattern) > MAX_FOR_MERGED else ""


def _matches_everything(pattern: str, is_error: bool) -> bool:
    """Whether `pattern` tells nothing apart. An error is tried after an exit code, as Bash reports it."""
    search = re.compile(pattern, re.MULTILINE).search
    texts = [f"Exit code 1\n{text}" if is_error else text for text in _UNRELATED_TEXTS]
    return sum(not search(text) for text in texts) <= 1
