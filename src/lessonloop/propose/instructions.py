"""What the agent is told besides the lessons' summaries: CLAUDE.md, the team's own rules, skills' steps."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lessonloop.core.repo import INSTRUCTION_FILES, Snapshot
from lessonloop.core.text import one_line
from lessonloop.lessons.bundled import is_bundled
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.sync import is_generated

_PASSAGE_START = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*+]|\d+[.)]|#+|\||description:) )")
_PIECE = re.compile(r"\S.{0,238}(?:[.!?](?= )|$)|\S.{0,239}")
"""As many whole sentences as fit on a line."""


@dataclass(frozen=True)
class Instruction:
    path: str
    text: str

    @property
    def key(self) -> str:
        """It lasts while the text does, wherever that moves. The `:` keeps it apart from every id."""
        return "instruction:" + hashlib.sha256(self.text.encode()).hexdigest()[:12]


def _files(base: Snapshot) -> dict[str, str]:
    return {
        path: content.decode("utf-8-sig", errors="replace")
        for path, content in base.files.items()
        if path in INSTRUCTION_FILES
        or (_is_rule_or_skill(path) and not is_generated(path, content) and not is_bundled(path, content))
    }


def read_instructions(base: Snapshot, lessons: Iterable[Lesson]) -> dict[str, Instruction]:
    texts = _files(base) | {lesson.path: lesson.body for lesson in lessons if says_several_things(lesson)}
    found = (Instruction(path, piece) for path, text in texts.items() for piece in _pieces(text))
    return {instruction.key: instruction for instruction in found}


def says_several_things(lesson: Lesson) -> bool:
    """A drafted standard has one concern. An adopted or hand-written one may be a whole list of rules."""
    if lesson.destination == "standard" and not lesson.meta.evidence:
        return len(list(_pieces(lesson.body))) > 1
    return lesson.destination == "skill"


def _is_rule_or_skill(path: str) -> bool:
    return bool(re.fullmatch(r"\.claude/(rules/.+|skills/[^/]+/skill)\.md", path, re.IGNORECASE))


def _pieces(text: str) -> Iterator[str]:
    for passage in map(one_line, _PASSAGE_START.split(text)):
        if not re.fullmatch(r"#+( \S+){0,3}|\W*", passage):
            yield from _PIECE.findall(passage.lstrip("-*+# "))
