"""Blocks: the standards that stand in CLAUDE.md or AGENTS.md, each between two comments, and not in a rule.

Claude Code loads rule files in the file system's order, so text keeps its order only within one file. There
other agents read it too. Claude Code drops the comments.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from lessonloop.core.errors import Refused
from lessonloop.core.files import Files
from lessonloop.core.formats import fingerprint
from lessonloop.core.meaning import meaning_in
from lessonloop.core.repo import INSTRUCTION_FILES
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.lesson import Lesson, Standard

_START = re.compile(r"(?:^|(?<=\A\ufeff))<!-- lessonloop: (?P<source>\S+) -->", re.MULTILINE)
_END = re.compile(r"^<!-- /lessonloop (?P<stamp>\w+) -->", re.MULTILINE)
_BLOCK = re.compile(
    rf"{_START.pattern}(?P<text>(?:(?!{_START.pattern.replace('?P<source>', '')}).)*?){_END.pattern}"
    r"(?P<gap>(?:[ \t]*\r?\n)*)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class StandardBlock:
    file: str
    source: str
    """The path of its standard."""
    text: str
    stamp: str
    """A hash of the text that `sync` last wrote, which tells whether the block or the standard was edited."""
    lines: range
    """Its line numbers, counted from 0, with those of its comments."""

    @property
    def id(self) -> str:
        return PurePosixPath(self.source).stem

    @property
    def is_edited(self) -> bool:
        return self.stamp != _stamp(self.text)


def blocks_in(files: Files) -> list[StandardBlock]:
    texts = {path: _decoded(files[path]) for path in INSTRUCTION_FILES if path in files}
    return [_block(path, found) for path, text in texts.items() for found in _BLOCK.finditer(text)]


def block_of(source: str, text: str) -> str:
    return f"<!-- lessonloop: {source} -->\n\n{text}\n\n<!-- /lessonloop {_stamp(text)} -->"


def without_blocks(path: str, content: bytes) -> bytes:
    """What is hand-written in a file. The lines keep their numbers."""
    return _rewritten(path, content, lambda block: "\n" * (len(block.lines) - 1))


def unwrapped(path: str, content: bytes) -> bytes:
    """A file with the text of its blocks, and without their comments."""
    return _rewritten(path, content, lambda block: block.text)


def standard_of(block: StandardBlock, catalog: Catalog) -> Lesson | None:
    """The standard that belongs in a block, also after a rename. One with `paths` has to be a rule."""
    lesson = catalog.lessons.get(block.id)
    if not lesson and block.id not in catalog.broken:
        lesson = next((one for one in catalog.lessons.values() if _stamp(one.body) == block.stamp), None)
    return lesson if lesson and isinstance(lesson.meta, Standard) and not lesson.meta.paths else None


def edits_in_blocks(files: Files, catalog: Catalog) -> dict[str, bytes]:
    """The standards whose blocks were edited, with those edits, since people go on editing CLAUDE.md."""
    edited: dict[str, bytes] = {}
    for block in (block for block in blocks_in(files) if block.is_edited):
        lesson = standard_of(block, catalog)
        if lesson and _stamp(lesson.body) == _stamp(block.text):
            continue
        if not block.text:
            remedy = f"To retire it, delete {block.source} and the block's two comments."
            raise Refused(f"The block of {block.source} in {block.file} is empty.", remedy)
        if not lesson or _stamp(lesson.body) != block.stamp or lesson.path in edited:
            raise Refused(
                f"{block.source} and its block in {block.file} have both changed.",
                "Make the two the same, or delete the block's two comments to keep it as plain text.",
            )
        edited[lesson.path] = f"{lesson.text.rstrip().removesuffix(lesson.body)}{block.text}\n".encode()
    return edited


def filled_blocks(files: Files, catalog: Catalog) -> dict[str, bytes]:
    """The files whose blocks are out of step with the standards, as they should be."""

    def fill(block: StandardBlock) -> str | None:
        if lesson := standard_of(block, catalog):
            is_same = _stamp(block.text) == _stamp(lesson.body)
            return block_of(lesson.path, block.text if is_same else lesson.body)
        # An unreadable standard keeps its place, which nothing else records.
        is_broken = block.id in catalog.broken and block.id not in catalog.lessons
        return block_of(block.source, block.text) if is_broken else None

    filled = {}
    for path in (path for path in INSTRUCTION_FILES if path in files):
        _refuse_lone_comments(path, files[path])
        new = _rewritten(path, files[path], fill)
        if new.split() != files[path].split():
            filled[path] = new
    return filled


def _refuse_lone_comments(path: str, content: bytes) -> None:
    rest = _decoded(without_blocks(path, content))
    if lone := _START.search(rest) or _END.search(rest):
        line = rest.count("\n", 0, lone.start()) + 1
        raise Refused(f"{path}:{line}: this comment has lost its partner.", "Restore that, or delete this.")


def _rewritten(path: str, content: bytes, new: Callable[[StandardBlock], str | None]) -> bytes:
    """`content` with what `new` gives in the place of each block. None takes the blank lines below it too."""

    def replacement(found: re.Match[str]) -> str:
        text = new(_block(path, found))
        return "" if text is None else text.replace("\n", "\r\n" if "\r" in found[0] else "\n") + found["gap"]

    if path not in INSTRUCTION_FILES:
        return content
    text = _BLOCK.sub(replacement, before := _decoded(content))
    if not before.endswith(("\n\n", "\n\r\n")):
        text = re.sub(r"(\r?\n)[\r\n]+\Z", r"\1", text) if text != before else text
    return text.encode(errors="surrogateescape")


def _block(path: str, found: re.Match[str]) -> StandardBlock:
    first, last = (found.string.count("\n", 0, at) for at in (found.start(), found.end("stamp")))
    text = found["text"].replace("\r\n", "\n").strip()
    return StandardBlock(path, found["source"], text, found["stamp"], range(first, last + 1))


def _stamp(text: str) -> str:
    return fingerprint(meaning_in("md", text))[:8]


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")
