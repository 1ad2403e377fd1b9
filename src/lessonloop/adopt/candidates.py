"""The hand-written text that Claude Code loads today, in the pieces that can become lessons."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lessonloop.adopt.sections import Section, sections
from lessonloop.core.files import Files, as_text
from lessonloop.core.repo import INSTRUCTION_FILES, Snapshot
from lessonloop.lessons.bundled import is_bundled
from lessonloop.lessons.lesson import Destination
from lessonloop.lessons.sync import generated_paths


@dataclass(frozen=True)
class Candidate:
    source: str
    """A file, or a skill's folder."""
    id: str
    destination: Destination
    content: bytes
    extras: Files
    section: Section | None = None


def candidates(snapshot: Snapshot) -> Iterator[Candidate]:
    generated = generated_paths(snapshot.files)
    for path, content in sorted(snapshot.files.items()):
        if path in INSTRUCTION_FILES:
            yield from _sections(path, content)
        elif path in generated or is_bundled(path, content):
            continue
        elif rule := re.fullmatch(r"\.claude/rules/(.+)\.md", path):
            yield Candidate(path, _id(rule[1]), "standard", content, {})
        elif skill := re.fullmatch(r"\.claude/skills/([^/]+)/SKILL\.md", path):
            folder = posixpath.dirname(path)
            beside = (other for other in snapshot.files if other.startswith(f"{folder}/") and other != path)
            extras = {posixpath.relpath(other, folder): snapshot.files[other] for other in beside}
            yield Candidate(folder, skill[1], "skill", content, extras)


def _sections(path: str, content: bytes) -> Iterator[Candidate]:
    lines = as_text(path, content).split("\n")
    for section in sections(lines):
        text = "\n".join(lines[section.lines.start : section.lines.stop]).rstrip() + "\n"
        yield Candidate(path, _id(section.title), "standard", text.encode(), {}, section)


def _id(name: str) -> str:
    """Letters of any script are kept, since a person chose them."""
    return "-".join(re.findall(r"[^\W_]+", name.lower()))[:48].rstrip("-") or "section"
