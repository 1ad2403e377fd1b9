"""Tries a lesson with the shipped hooks' own code. Check `pattern_problems` first: nothing here is timed."""

import functools
import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from lessonloop.core import shipped
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.rules import rule_of


def would_block(lesson: Lesson, tool: str, tool_input: Mapping[str, Any], root: Path) -> bool:
    """`root` is the repository in which the call was made."""
    if not isinstance(lesson.meta, Guard):
        return False
    return bool(_hooks().Call(tool, dict(tool_input), str(root)).is_blocked_by(rule_of(lesson.meta, "")))


def would_recall(lesson: Lesson, tool: str, error: str) -> bool:
    return isinstance(lesson.meta, KnownCase) and _hooks().recalls(rule_of(lesson.meta, ""), tool, error)


@functools.cache
def _hooks() -> ModuleType:
    sys.path.append(str(shipped.ROOT / "hooks"))
    return importlib.import_module("hook_matching")
