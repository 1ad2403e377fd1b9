"""Lessons as files that Claude Code loads with no lessonloop: rules, skills and permissions."""

import re

from lessonloop.core.text import fenced
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.rules import rule_of

_WORDS = r"\w[\w -]*"
_COMMANDS = re.compile(
    rf"\^(?P<start>{_WORDS})?(?:\((?:\?:)?(?P<choices>{_WORDS}(?:\|{_WORDS})*)\))?(?P<end>\\b| |\\s|\$|)"
)
_FOLDER = re.compile(r"\^((?:[\w-]|\\\.)+/)+")


def plain_rule(lesson: Lesson) -> bytes:
    """A guard or a known case as a rule, which says in words when it applies."""
    meta = lesson.meta
    assert isinstance(meta, Guard | KnownCase)
    rule = rule_of(meta, lesson.body)
    call = _call(rule["tool"])
    if isinstance(meta, KnownCase):
        parts = [f"When {call} fails with an error that matches {_code(meta.error)}:", lesson.body]
        parts += [f"Run this, then try again:\n\n{fenced(meta.fix, 'sh')}"] * bool(meta.fix)
        parts += [f"Run this instead:\n\n{fenced(meta.instead, 'sh')}"] * bool(meta.instead)
    else:
        fields = " and ".join(f"whose `{name}` matches {_code(text)}" for name, text in rule["match"].items())
        step = f", until a command that matches {_code(meta.requires)} has succeeded since the last edit"
        parts = [f"Do not make {call} {fields}{step if meta.requires else ''}.", lesson.body]
    return "\n\n".join(parts).encode() + b"\n"


def denials(guard: Guard) -> list[str]:
    """Entries for `permissions.deny` that deny no more than the guard did. Few patterns have any."""
    rule = rule_of(guard, "")
    tools, match = set(rule["tool"].lower().split("|")), rule["match"]
    if guard.requires or len(match) > 1:
        return []
    if {"write", "edit"} <= tools and _FOLDER.fullmatch(match.get("file_path", "")):
        return ["Edit(/" + match["file_path"][1:].replace("\\", "") + "**)"]
    found = _COMMANDS.fullmatch(match.get("command", "")) if "bash" in tools else None
    if not found:
        return []
    starts = ((found["start"] or "") + choice for choice in (found["choices"] or "").split("|"))
    ending = {"": "*", "$": ""}.get(found["end"], " *")
    return [f"Bash({start}{ending})" for start in starts if start]


def _call(tool: str) -> str:
    if re.fullmatch(r"[\w-]+(\|[\w-]+)*", tool):
        return f"a call to {' or '.join(map(_code, tool.split('|')))}"
    return f"a call (to a tool that matches {_code(tool)})" if tool else "a tool call"


def _code(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
