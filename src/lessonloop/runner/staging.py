"""Tells whether a repro case prints its own failure, which would let it prove any advice at all."""

import base64
import codecs
import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from shlex import quote

from msgspec.structs import replace

from lessonloop.core.shell import commands_run
from lessonloop.evidence.harm import inline_code
from lessonloop.lessons.case import Case
from lessonloop.runner.scripts import Script
from lessonloop.runner.workspace import Workspace

_LINES_APART = 8
"""How far apart in a case the pieces of one message may lie. Further apart, they meet by chance."""
_MAX_LINES = 2000

_ONLY_HANDLES_TEXT = re.compile(
    r"echo|printf|cat|head|tail|sed|awk|tr|rev|base64|xxd|cut|grep|tee|sort|date|seq|test|\[\[?|true|false|exit"
    r"|return|set|cd|export|local|read|for|case|done|fi|esac|\}|:|(?:ba|z|da)?sh|source|\.|"
)
_DIAGNOSIS = re.compile(
    r"(?m)^(?:\S*/)?(?:\S*sh|cat|head|tail|sed|awk|grep|cut|sort|date|base64|tee|python[\d.]*): "
    r"|^\S+: (?:line )?\d+: "
    r"|\b[A-Z]\w*(?:Error|Exception)\b|^Error: | line \d+\b"
)
"""How a shell, a text tool or an interpreter words a complaint of its own."""
_FRAMING = re.compile(
    r"\A(?:E +|(?:\S*sh|make(?:\[\d+\])?|FAILED \S+ -):? |(?:line )?\d+: |\S+:\d+: )*"
    r"|\b[\w.]*(?:Error|Exception):"
    r"|\S*/\S*|\bStop\.\Z"
)
"""What a program puts around a message that it was given."""
_SAYS_NOTHING = re.compile(r"""(?m)^\s*(?:#|//).*|\s#\s.*|\b(?:e?grep|rg)(?: -\S+)* (?:'[^']*'|"[^"]*")""")
"""Comments, and searches for the message."""


def is_staged(
    case: Case,
    fails: str,
    lines: Sequence[str],
    error: str,
    scripts: Sequence[Script],
    new_workspace: Callable[[Case], AbstractContextManager[Workspace]],
) -> bool:
    """Whether the case itself wrote `lines`, those of the failure that match the lesson's `error`.

    `scripts` are those that `fails` called. A suspect case costs one more workspace, with no scaffold.
    """
    if not lines:
        return False
    if not scripts and _only_prints(fails, scripts, lines):
        return True
    texts = [fails, *(content.decode(errors="replace") for content in case.files.values())]
    texts = [_SAYS_NOTHING.sub("", text) for text in texts]
    phrase = found[0].strip() if (found := re.search(error, lines[0])) else ""
    if " " not in phrase or not any(phrase in said for text in texts for said in _said_in(text)):
        phrase = lines[0].strip() if all(_spells("\n".join(texts), line) for line in lines) else ""
    if not (phrase or (case.scaffold and _only_prints(fails, scripts, lines))):
        return False
    spec = replace(case.spec, context=replace(case.spec.context, scaffold_script=""))
    with new_workspace(dataclasses.replace(case, spec=spec)) as bare:
        if phrase:  # the repository may say the same, but then the case need not
            return any(lines[0].strip() in text for text in texts) or not _holds(bare, phrase)
        longest_lines = (max(one.text.split("\n"), key=len) for one in scripts)
        return not (
            any(bare.has(one.path) for one in scripts) or any(_holds(bare, one) for one in longest_lines)
        )


def _said_in(script: str) -> Iterator[str]:
    """The texts that a script prints, or hands to a program in one piece."""
    for command in commands_run(script):
        yield from (command.text,) if command.program in ("echo", "printf") else command.words


def _holds(workspace: Workspace, text: str) -> bool:
    search = f"git grep -qFe {quote(text[:500].replace(chr(0), ''))}"
    return workspace.box.shell.run(search, "Searching the repository").code == 0


def _only_prints(fails: str, scripts: Sequence[Script], lines: Sequence[str]) -> bool:
    """Whether nothing ran but these scripts and tools that pass text on, and none of those complained."""
    paths = [script.path for script in scripts]
    commands = [
        one for text in (fails, *(s.text for s in scripts if s.is_shell)) for one in commands_run(text)
    ]
    code = [*map(inline_code, commands), *(script.text for script in scripts if not script.is_shell)]
    calls_more = any(
        re.search(r"\b(?:import|from) (?!sys|os\b|base64|codecs|exit)|require\((?!.fs)", c) for c in code
    )
    are_plain = all(
        _ONLY_HANDLES_TEXT.fullmatch(one.program)
        or inline_code(one)
        or any(word.endswith(path) for word in one.words[:2] for path in paths)
        for one in commands
    )
    is_unread = any(re.match(r"(?:\w*sh|source|\.) [^-]", one.text) for one in commands) and not scripts
    return are_plain and not (calls_more or is_unread or any(map(_DIAGNOSIS.search, lines)))


def _spells(text: str, line: str) -> bool:
    """Whether some lines of `text` hold every word of `line`, be it in pieces or in a common encoding."""
    words = re.findall(r"[^\W\d_]{2,}", _FRAMING.sub("", line).lower())
    rows = [" ".join(_readings(row)).lower() for row in text.split("\n")[:_MAX_LINES]]
    for start in range(max(1, len(rows) - _LINES_APART + 1)) if words else ():
        pieces = re.findall(r"[^\W\d_]+", " ".join(rows[start : start + _LINES_APART]))
        if all(_is_made_of(word, set(pieces)) for word in words):
            return True
    return False


def _is_made_of(word: str, pieces: set[str]) -> bool:
    reached = {0}
    for end in range(1, min(len(word), 60) + 1):
        if any(word[start:end] in pieces and (end - start > 1 or end == len(word)) for start in reached):
            reached.add(end)
    return len(word) in reached


def _readings(row: str) -> Iterator[str]:
    yield from (row, re.sub(r"""['"]|\\[nt]""", " ", row), re.sub(r"""['"\\]""", "", row))
    yield from (row[::-1], codecs.encode(row, "rot13")) if re.search(r"\b(?:rev|tr)\b|::-1|rot", row) else ()
    for encoded in re.findall(r"[A-Za-z0-9+/]{12,}", row):
        with contextlib.suppress(ValueError):
            yield base64.b64decode(f"{encoded}==").decode()
