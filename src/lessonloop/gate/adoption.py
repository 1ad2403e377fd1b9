"""Text that the base already loaded, moved word for word into a lesson, which then needs no case."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, as_text
from lessonloop.core.hashing import fingerprint
from lessonloop.core.repo import INSTRUCTION_FILES, Snapshot
from lessonloop.core.text import one_line
from lessonloop.gate.change import Change, is_within
from lessonloop.lessons.lesson import Lesson, Standard, parse_lesson, split_front_matter
from lessonloop.lessons.sync import generated_paths

_COMMENT = re.compile(r"^[ \t]*<!--.*?-->[ \t]*$", re.DOTALL | re.MULTILINE)  # Claude Code strips these


def adopted(change: Change, lessons: Iterable[Lesson]) -> list[Lesson]:
    before, after = _Loaded(change.before), _Loaded(change.after)
    return [lesson for lesson in lessons if before.copies_of(lesson) > after.copies_of(lesson)]


class _Loaded:
    """The hand-written instructions, rules and skills of a snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        generated = generated_paths(snapshot.files)
        self.files = {path: held for path, held in snapshot.files.items() if path not in generated}

    def copies_of(self, lesson: Lesson) -> int:
        if isinstance(lesson.meta, Standard):
            lines = _whole_lines(lesson.body)
            return self.passages[frozenset(lesson.meta.paths)].count(lines) if lines.strip() else 0
        return self.skills.count(fingerprint(lesson.advice))

    @cached_property
    def passages(self) -> dict[frozenset[str], str]:
        """By the `paths` that they are loaded for."""
        found: dict[frozenset[str], str] = defaultdict(str)
        for path in self._instruction_files():
            found[frozenset()] += _whole_lines(self.files[path].decode("utf-8-sig", errors="replace"))
        for path in (p for p in self.files if is_within(p, ".claude/rules") and p.endswith(".md")):
            with contextlib.suppress(BadFile):
                paths, body = _read_rule(path, self.files[path])
                found[paths] += _whole_lines(body)
        return found

    @cached_property
    def skills(self) -> list[str]:
        found = []
        for path in (p for p in self.files if re.fullmatch(r"\.claude/skills/[^/]+/SKILL\.md", p)):
            with contextlib.suppress(BadFile):
                skill = parse_lesson("any", "skill", path, self.files[path], _beside(self.files, path))
                found.append(fingerprint(skill.advice))
        return found

    def _instruction_files(self) -> list[str]:
        """AGENTS.md is loaded only where there is no CLAUDE.md, or where that imports it."""
        present = [path for path in INSTRUCTION_FILES if path in self.files]
        claude = [path for path in present if path != "AGENTS.md"]
        imported = any(re.search(rb"@(\.\.?/)?AGENTS\.md", self.files[path]) for path in claude)
        return present if imported or not claude else claude


def _read_rule(path: str, content: bytes) -> tuple[frozenset[str], str]:
    front_matter, _, body = split_front_matter(path, as_text(path, content))
    scope = yamlfile.decode(path, front_matter, dict[str, tuple[str, ...]])
    return frozenset(scope.get("paths", ())), body


def _beside(files: Files, main: str) -> dict[str, bytes]:
    folder = main.removesuffix("SKILL.md")
    return {
        path.removeprefix(folder): files[path] for path in files if path.startswith(folder) and path != main
    }


def _whole_lines(text: str) -> str:
    """Marked at both ends, so that a sentence with its "Never" cut off does not match."""
    lines = filter(None, map(one_line, _COMMENT.sub("", text.replace("\r", "")).splitlines()))
    return "".join(f"\n{line}\n" for line in lines)
