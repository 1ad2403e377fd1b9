"""Each lesson beside what it was in the base: renamed, reworded, adopted or weakened, and what it must prove.

Code decides all of this, so that it cannot vary between runs.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from deepdiff import DeepDiff

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.files import Files, as_text, is_within
from lessonloop.core.formats import fingerprint
from lessonloop.core.repo import Snapshot
from lessonloop.core.text import one_line
from lessonloop.lessons.case import Case, substance
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.change import Change
from lessonloop.lessons.lesson import (
    Guard,
    KnownCase,
    Lesson,
    Standard,
    advice_text,
    parse_lesson,
    split_front_matter,
)
from lessonloop.lessons.loading import loaded_instruction_files
from lessonloop.lessons.screening import Finding
from lessonloop.lessons.sync import generated_paths

# More entries in these lists only make a case harder to pass.
_DEMANDS = ("graders", "blocks", "allows", "quiet")

_FILLER = re.compile(
    "a|all|also|always|an|and|any|are|as|at|be|by|do|each|every|for|from|here|in|instead|is|it|its|must|"
    "never|no|not|of|on|or|our|please|should|so|that|the|them|then|they|this|to|use|we|with|you|your"
)
_STEM_LETTERS = 5
_WORDIER = 1.5  # new words that a rewording may spend on each one that it drops
_STATEMENT_END = re.compile(r"(?<=[.!?;])\s+|[。！？]|\n\s*\n|\n(?=\s*[-*+#|]\s)")
_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)]\s", re.MULTILINE)
_NEGATION = re.compile(r"\b(?:never|no|not|instead of)\b|n['’]t\b", re.IGNORECASE)
# Scripts that put no spaces between words count by the character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")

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
        return self.old is None or self.old.advice != self.lesson.advice

    @cached_property
    def new_cases(self) -> list[Case]:
        known = [substance(case) for case in self.old_cases]
        return [case for case in self.cases if substance(case) not in known]

    @cached_property
    def weakened(self) -> list[Case]:
        """The old cases for which no case is as strict now."""
        return [old for old in self.old_cases if not any(_is_as_strict(new, old) for new in self.cases)]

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
    def baseline(self) -> Lesson | None:
        """What stands in the lesson's place in the arm without it."""
        return self.old if self.old and adds_advice(self.old, self.lesson) else None

    def remarks(self) -> Iterator[Finding]:
        """Yield the findings that refuse nothing, and that a reviewer should see."""
        now = {case.name: case for case in self.cases}
        yield from (_weakening(old, now.get(old.name)) for old in self.weakened)
        if self.old and self.advice_changed and not self.baseline:
            message = "This edit reads as a rewording, so it is proven against the lesson's absence."
            yield Finding(
                "reworded", self.lesson.path, message, "Check that it adds no advice.", refuses=False
            )


class _Statement(NamedTuple):
    """A sentence or list item of a lesson, reduced to its terms and whether it is negated."""

    terms: frozenset[str]
    forbids: bool


class _HandWritten:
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
        """The text of the instructions and rules, by the `paths` that it is loaded for."""
        found: dict[frozenset[str], str] = defaultdict(str)
        for path in loaded_instruction_files(self.files):
            found[frozenset()] += _whole_lines(self.files[path].decode("utf-8-sig", errors="replace"))
        for path in (p for p in self.files if is_within(p, ".claude/rules") and p.endswith(".md")):
            with contextlib.suppress(BadFile):
                paths, body = _read_rule(path, self.files[path])
                found[paths] += _whole_lines(body)
        return found

    @cached_property
    def skills(self) -> list[str]:
        """A hash of each skill's advice."""
        found = []
        for path in (p for p in self.files if re.fullmatch(r"\.claude/skills/[^/]+/SKILL\.md", p)):
            with contextlib.suppress(BadFile):
                skill = parse_lesson("any", "skill", path, self.files[path], _files_beside(self.files, path))
                found.append(fingerprint(skill.advice))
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


def adds_advice(old: Lesson, new: Lesson) -> bool:
    """Whether an edit is more than a rewording, and so must be proven against the old version."""
    return old.destination != new.destination or _reaches_further(old, new) or _says_more(old, new)


def difference(before: object, after: object) -> str:
    return str(DeepDiff(before, after, verbose_level=2, threshold_to_diff_deeper=0).pretty())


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
    yield fingerprint(lesson.advice)
    yield from (fingerprint(substance(c)) for c in catalog.cases.get(lesson.id, []) if not c.is_quiet)


def _is_as_strict(new: Case, old: Case) -> bool:
    after, before = substance(new), substance(old)
    demands = [(before.pop(name, ()), after.pop(name, ())) for name in _DEMANDS]
    return before == after and all(entry in now for was, now in demands for entry in was)


def _says_more(old: Lesson, new: Lesson) -> bool:
    before, after = _statements(old), _statements(new)
    gone, written = before - after, after - before
    # A lesson of one statement has nothing else that could carry its case.
    if len(after) > 1 and not all(_restates(statement, before, gone) for statement in written):
        return True
    fresh, lost = _terms_in(after) - _terms_in(before), _terms_in(before) - _terms_in(after)
    return len(fresh) > (1 if len(written) > len(gone) else _WORDIER) * len(lost) + 1


def _restates(new: _Statement, before: set[_Statement], gone: set[_Statement]) -> bool:
    """Whether it takes up the subject of a statement that went, or repeats a part of any, as a title does."""
    if any(old.terms == new.terms for old in before):
        return False  # the same words, turned into their opposite
    return bool(new.terms & _terms_in(gone)) or any(
        new.terms < old.terms and new.forbids <= old.forbids for old in before
    )


def _statements(lesson: Lesson) -> set[_Statement]:
    texts = _STATEMENT_END.split(_LIST_NUMBER.sub("- ", advice_text(lesson)))
    found = (_Statement(frozenset(_terms_of(text)), bool(_NEGATION.search(text))) for text in texts)
    return {statement for statement in found if statement.terms}


def _terms_of(text: str) -> list[str]:
    """Return the words that carry meaning, cut to their stems."""
    words = _WORD.findall(text.lower())
    return [word.removesuffix("s")[:_STEM_LETTERS] for word in words if not _FILLER.fullmatch(word)]


def _terms_in(statements: set[_Statement]) -> set[str]:
    return {term for statement in statements for term in statement.terms}


def _reaches_further(old: Lesson, new: Lesson) -> bool:
    """Whether it applies more widely. Code cannot compare two patterns, so any other pattern counts."""
    match old.meta, new.meta:
        case Standard(paths=before), Standard(paths=after):
            return bool(before) and not (after and set(after) <= set(before))
        case Guard() as one, Guard() as other:
            return (one.tool, one.match) != (other.tool, other.match)
        case KnownCase() as one, KnownCase() as other:
            return (one.tool, one.error) != (other.tool, other.error)
    return False


def _read_rule(path: str, content: bytes) -> tuple[frozenset[str], str]:
    front_matter, _, body = split_front_matter(path, as_text(path, content))
    scope = yamlfile.decode(path, front_matter, dict[str, tuple[str, ...]])
    return frozenset(scope.get("paths", ())), body


def _files_beside(files: Files, main: str) -> dict[str, bytes]:
    folder = main.removesuffix("SKILL.md")
    return {
        path.removeprefix(folder): files[path] for path in files if path.startswith(folder) and path != main
    }


def _whole_lines(text: str) -> str:
    """Mark each line at both ends, so that a sentence with its "Never" cut off does not match."""
    lines = filter(None, map(one_line, _COMMENT.sub("", text.replace("\r", "")).splitlines()))
    return "".join(f"\n{line}\n" for line in lines)
