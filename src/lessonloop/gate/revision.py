"""Each lesson beside what it was in the base, and what its change has to prove."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.hashing import fingerprint
from lessonloop.gate.differences import difference, is_as_strict, substance
from lessonloop.gate.edits import adds_advice
from lessonloop.gate.report import Finding
from lessonloop.lessons.case import Case
from lessonloop.lessons.catalog import Catalog
from lessonloop.lessons.lesson import Lesson


@dataclass(frozen=True)
class Revision:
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
        return [old for old in self.old_cases if not any(is_as_strict(new, old) for new in self.cases)]

    @property
    def needs_proof(self) -> bool:
        had_none = all(case.is_quiet for case in self.old_cases)
        return self.advice_changed or bool(self.weakened) or (had_none and self.proving_case is not None)

    @property
    def is_changed(self) -> bool:
        return self.needs_proof or bool(self.new_cases)

    @property
    def proving_case(self) -> Case | None:
        """One case, chosen before any run: a try with each would multiply a useless lesson's chances."""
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
        now = {case.name: case for case in self.cases}
        yield from (_weakening(old, now.get(old.name)) for old in self.weakened)
        if self.old and self.advice_changed and not self.baseline:
            message = "This edit reads as a rewording, so it is proven against the lesson's absence."
            yield Finding(
                "reworded", self.lesson.path, message, "Check that it adds no advice.", refuses=False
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


def revisions(old: Catalog, new: Catalog) -> list[Revision]:
    """The first lesson to take the advice or a case of one that is gone is that lesson, renamed."""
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


def _marks(lesson: Lesson, catalog: Catalog) -> Iterator[str]:
    yield fingerprint(lesson.advice)
    yield from (fingerprint(substance(c)) for c in catalog.cases.get(lesson.id, []) if not c.is_quiet)
