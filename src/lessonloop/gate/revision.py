"""Each lesson beside what it was in the base: renamed, reworded, adopted or weakened, and what it must prove.

Code decides all of this, so that it cannot vary between runs.
"""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, as_text, is_within
from lessonloop.core.formats import fingerprint
from lessonloop.core.meaning import markdown_meanings
from lessonloop.core.repo import Snapshot
from lessonloop.core.text import one_line
from lessonloop.lessons.blocks import without_blocks
from lessonloop.lessons.case import Case, case_meaning, substance
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.change import Change
from lessonloop.lessons.front_matter import loaded_keys, loaded_paths, split_as_loaded
from lessonloop.lessons.lesson import (
    Lesson,
    Standard,
    as_loaded,
    parse_lesson,
)
from lessonloop.lessons.loading import loaded_instruction_files
from lessonloop.lessons.screening import Finding
from lessonloop.lessons.sync import generated_paths
from lessonloop.reading import Wording

# More entries in these lists only make a case harder to pass.
_DEMANDS = ("graders", "blocks", "allows", "quiet")

_COMMENT = re.compile(r"^[ \t]*<!--.*?-->[ \t]*$", re.DOTALL | re.MULTILINE)  # Claude Code strips these


@dataclass(frozen=True)
class Revision:
    """A lesson and its cases after the change, beside what they were in the base, if anything."""

    lesson: Lesson
    cases: Sequence[Case]
    old: Lesson | None
    old_cases: Sequence[Case]

    @property
    def advice_changed(self) -> bool:
        return self.old is None or (
            self.old.advice != self.lesson.advice and self.old.meaning != self.lesson.meaning
        )

    @cached_property
    def new_cases(self) -> list[Case]:
        edited = [case for case in self.cases if case not in self.old_cases]
        return [case for case in edited if case_meaning(case) not in map(case_meaning, self.old_cases)]

    @cached_property
    def weakened(self) -> list[Case]:
        """The old cases for which no case is as strict now."""
        edited = [old for old in self.old_cases if old not in self.cases]
        return [old for old in edited if not any(_is_as_strict(new, old) for new in self.cases)]

    @property
    def needs_proof(self) -> bool:
        had_none = all(case.is_quiet for case in self.old_cases)
        return self.advice_changed or bool(self.weakened) or (had_none and self.proving_case is not None)

    @property
    def is_changed(self) -> bool:
        return self.needs_proof or bool(self.new_cases)

    @property
    def proving_case(self) -> Case | None:
        """The one case that must prove the lesson, chosen before any run.

        A try with each would multiply a useless lesson's chances.
        """
        old_names = {case.name for case in self.old_cases}
        return min(
            (case for case in self.cases if not case.is_quiet),
            key=lambda case: (case not in self.new_cases, case.name in old_names, case.basis != "agent"),
            default=None,
        )

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.lesson, self.cases, self.old)

    def remarks(self) -> Iterator[Finding]:
        """Yield the findings that refuse nothing, and that a reviewer should see."""
        now = {case.name: case for case in self.cases}
        yield from (_weakening(old, now.get(old.name)) for old in self.weakened)


class _HandWritten:
    """The hand-written instructions, rules and skills of a snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        generated = generated_paths(snapshot.files)
        self.files = {
            path: without_blocks(path, held) for path, held in snapshot.files.items() if path not in generated
        }

    def copies_of(self, lesson: Lesson) -> int:
        if isinstance(lesson.meta, Standard):
            texts = self.passages[frozenset(lesson.meta.paths)]
            # By its blocks too, since a formatter may run as the move is committed.
            return max(
                sum(cut(text).count(part) for text in texts) if (part := cut(lesson.body)).strip() else 0
                for cut in (_whole_lines, _whole_blocks)
            )
        return self.skills.count(fingerprint(lesson.meaning))

    @cached_property
    def passages(self) -> dict[frozenset[str], list[str]]:
        """The text of the instructions and rules, by the `paths` that it is loaded for."""
        found: dict[frozenset[str], list[str]] = defaultdict(list)
        for path in loaded_instruction_files(self.files):
            found[frozenset()].append(self.files[path].decode("utf-8-sig", errors="replace"))
        for path in (p for p in self.files if is_within(p, ".claude/rules") and p.endswith(".md")):
            with contextlib.suppress(BadFile):
                front_matter, body = split_as_loaded(as_text(path, self.files[path]))
                found[frozenset(loaded_paths(loaded_keys(front_matter)))].append(body)
        return found

    @cached_property
    def skills(self) -> list[str]:
        """A hash of each skill's advice."""
        found = []
        for path in (p for p in self.files if re.fullmatch(r"\.claude/skills/[^/]+/SKILL\.md", p)):
            content, extras = self.files[path], _files_beside(self.files, path)
            with contextlib.suppress(BadFile):  # as `adopt` takes it, and as a person moves it
                found.append(
                    fingerprint(as_loaded("any", "skill", path, as_text(path, content), extras).meaning)
                )
                found.append(fingerprint(parse_lesson("any", "skill", path, content, extras).meaning))
        return found


def revisions(old: Catalog, new: Catalog) -> list[Revision]:
    """Pair each lesson with its old version.

    The first lesson to take the advice or a case of one that is gone is that lesson, renamed.
    """
    gone = {
        mark: lesson
        for lesson in old.lessons.values()
        if lesson.id not in new.lessons
        for mark in _marks(lesson, old)
    }
    found = []
    for lesson in new.lessons.values():
        was = old.lessons.get(lesson.id)
        if not was and (taken := [gone.pop(mark) for mark in _marks(lesson, new) if mark in gone]):
            was = taken[0]
        found.append(
            Revision(lesson, new.cases.get(lesson.id, []), was, old.cases.get(was.id, []) if was else [])
        )
    return found


def adopted(change: Change, lessons: Iterable[Lesson]) -> list[Lesson]:
    """Return the lessons whose text the change moves out of hand-written files that were loaded already."""
    before, after = _HandWritten(change.before), _HandWritten(change.after)
    return [lesson for lesson in lessons if before.copies_of(lesson) > after.copies_of(lesson)]


def difference(before: object, after: object) -> str:
    """One line for each value that differs, such as `gate.strict: from false to true`."""
    # Imported late: it loads NumPy and Pydantic, and most changes weaken nothing.
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    def shown(value: object) -> str:
        return "nothing" if value is notpresent else json.dumps(value, ensure_ascii=False, default=str)

    changes = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0)
    return "\n".join(
        f"{'.'.join(map(str, one.path(output_format='list')))}: from {shown(one.t1)} to {shown(one.t2)}"
        for kind in changes.values()
        for one in kind
    )


def _weakening(old: Case, new: Case | None) -> Finding:
    return Finding(
        "weakened",
        (new or old).path,
        f"The case was {'changed' if new else 'deleted'} while its lesson stays, "
        "so what remains must prove the lesson again.",
        refuses=False,
        detail=difference(substance(old), substance(new) if new else {}),
    )


def _marks(lesson: Lesson, catalog: Catalog) -> Iterator[str]:
    """Yield hashes of a lesson's advice and cases, by which it is recognised after a rename."""
    yield fingerprint(lesson.meaning)
    yield from (fingerprint(case_meaning(c)) for c in catalog.cases.get(lesson.id, []) if not c.is_quiet)


def _is_as_strict(new: Case, old: Case) -> bool:
    after, before = case_meaning(new), case_meaning(old)
    demands = [(before.pop(name, ()), after.pop(name, ())) for name in _DEMANDS]
    return before == after and all(entry in now for was, now in demands for entry in was)


def _files_beside(files: Files, main: str) -> dict[str, bytes]:
    folder = main.removesuffix("SKILL.md")
    return {
        path.removeprefix(folder): files[path] for path in files if path.startswith(folder) and path != main
    }


def _whole_blocks(text: str) -> str:
    return "".join(f"\n{block!r}\n" for block in markdown_meanings(_COMMENT.sub("", text.replace("\r", ""))))


def _whole_lines(text: str) -> str:
    """Mark each line at both ends, so that a sentence with its "Never" cut off does not match."""
    lines = filter(None, map(one_line, _COMMENT.sub("", text.replace("\r", "")).splitlines()))
    return "".join(f"\n{line}\n" for line in lines)
