"""All the text that a lesson gives the agent, cut into sentences. Nothing but white space is left out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from lessonloop.core.text import one_line
from lessonloop.lessons.lesson import KnownCase, Lesson, Skill

_CODE_BLOCK = re.compile(r"^[ \t]*(`{3,}|~{3,})[^\n]*\n.*?^[ \t]*\1[ \t]*$", re.DOTALL | re.MULTILINE)
_PASSAGE_START = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*+]|\d+[a-z]?[.)]|#+|\|) )")
# A code span, a step's number and an abbreviation are matched only to pass over them.
_SENTENCE_END = re.compile(r"`[^`]*`|^\d+[a-z]?\.|\b(?:e\.g|i\.e|vs)\.|(?P<end>[.!?](?= )|[。！？])")
_PROSE_FILES = (".md", ".markdown", ".txt")
_NOT_ADVICE = ("provenance", "evidence", "name")


class LessonSentence(NamedTuple):
    """A sentence, or something that is read whole: a code block, a script or a command."""

    part: str
    """`body`, a key of the front matter, or the name of one of a skill's other files."""
    text: str


def sentences_of(lesson: Lesson) -> list[LessonSentence]:
    found = [
        LessonSentence(key, text)
        for key, value in front_matter_of(lesson).items()
        if isinstance(lesson.meta, Skill)
        or (isinstance(lesson.meta, KnownCase) and key in ("fix", "instead"))
        for text in (split(str(value)) if key in ("description", "when_to_use") else [str(value)])
    ]
    found += (LessonSentence("body", text) for text in split(lesson.body))
    for name, content in sorted(lesson.extras.items()):
        found += (LessonSentence(name, text) for text in _split_file(name, content))
    return found


def front_matter_of(lesson: Lesson) -> dict[str, object]:
    """The keys that can change what the agent does."""
    written: dict[str, object] = msgspec.to_builtins(lesson.meta)
    return {key: value for key, value in written.items() if key not in _NOT_ADVICE}


def split(markdown: str) -> Iterator[str]:
    start = 0
    for block in _CODE_BLOCK.finditer(markdown):
        yield from _split_prose(markdown[start : block.start()])
        yield block[0].strip()
        start = block.end()
    yield from _split_prose(markdown[start:])


def _split_prose(text: str) -> Iterator[str]:
    for passage in map(one_line, _PASSAGE_START.split(text)):
        ends = [found.end() for found in _SENTENCE_END.finditer(passage) if found["end"]]
        pieces = (passage[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
        yield from filter(None, map(str.strip, pieces))


def _split_file(name: str, content: bytes) -> Iterator[str]:
    # Git's test for a binary file would do too, but a shell runs a script with a NUL below its first line.
    if b"\0" in content.partition(b"\n")[0] or content.startswith((b"\x89PNG", b"%PDF")):
        yield f"(a binary file of {len(content):,} bytes)"
    elif text := content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip():
        yield from split(text) if name.lower().endswith(_PROSE_FILES) else [text]
