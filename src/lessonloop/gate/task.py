"""A case that is to be run, and the rule that decides it."""

from collections.abc import Sequence
from dataclasses import dataclass

from lessonloop.gate.rule import Rule, prove_by_agent, prove_once, still_passes
from lessonloop.lessons.case import Case
from lessonloop.lessons.lesson import Lesson


@dataclass(frozen=True)
class Task:
    lesson: Lesson
    case: Case
    rule: Rule = still_passes
    all_cases: Sequence[Case] = ()
    """The lesson's, for a result that is kept only while none of them changes."""
    baseline: Lesson | None = None

    @property
    def is_proof(self) -> bool:
        return self.rule in (prove_by_agent, prove_once)

    def arm(self, lessons: Sequence[Lesson], with_lesson: bool) -> Sequence[Lesson]:
        if with_lesson:
            return lessons
        others = [lesson for lesson in lessons if lesson.id != self.lesson.id]
        return [*others, self.baseline] if self.baseline else others
