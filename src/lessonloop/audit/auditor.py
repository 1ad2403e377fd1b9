"""What the audit does about one lesson."""

from collections.abc import Sequence
from functools import cached_property

from lessonloop.audit.retrial import PASSES_TO_RETIRE, Retrial
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.hashing import fingerprint
from lessonloop.gate.differences import substance
from lessonloop.lessons.case import Case
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.model import Model
from lessonloop.propose.assignment import Assignment
from lessonloop.propose.draft import Draft, change_id, fingerprint_of_files, note, removal
from lessonloop.propose.job import Job
from lessonloop.propose.ledger import Audited, today
from lessonloop.propose.team import Team
from lessonloop.propose.trial import PASSES_WITHOUT
from lessonloop.propose.workshop import Workshop
from lessonloop.runner.runner import Runner

_WEIGHT = 1  # so that new lessons take the free places first


def question_about(team: Team, lesson: Lesson) -> str:
    """Changes when an earlier audit of the lesson no longer says anything."""
    cases = [substance(case) for case in team.catalog.cases.get(lesson.id, [])]
    return fingerprint((lesson.advice, cases, team.base.config.models.agent))


def has_expired(lesson: Lesson) -> bool:
    expires = lesson.meta.provenance and lesson.meta.provenance.expires
    return bool(expires and expires < today())


class Auditor:
    def __init__(self, job: Job, runner: Runner, model: Model | None) -> None:
        self.job, self.team, self.runner, self.model = job, job.team, runner, model

    def audit(self, lesson: Lesson) -> Audited:
        """Raises `CouldNotRun`, having kept in the ledger how far it got."""
        cases = self.team.catalog.cases.get(lesson.id, [])
        if has_expired(lesson):
            return self._retire(lesson, "The day that it gives as its expiry has passed.")
        if all(case.is_quiet for case in cases):
            return self._find_case(lesson)
        return self._try_again(lesson, cases)

    def _try_again(self, lesson: Lesson, cases: Sequence[Case]) -> Audited:
        audits, asked = self.team.ledger.audits, question_about(self.team, lesson)
        earlier = audits.get(lesson.id)
        passes = earlier.passes if earlier and earlier.asked == asked else 0
        retrial = Retrial(self.runner, lesson, cases, self._staying(lesson), passes)
        try:
            if not retrial.is_needed():
                return self._retire(lesson, _why_not_needed(cases, self.team.base.config.models.agent))
            failing = retrial.failing()
        except CouldNotRun:
            if retrial.passes != passes:
                audits[lesson.id] = Audited(today(), asked, "unfinished", retrial.passes)
            raise
        if failing:
            return Audited(today(), asked, "stopped-working", flags=(failing,))
        return Audited(today(), asked, "needed")

    def _staying(self, lesson: Lesson) -> list[Lesson]:
        """Without those on their way out, or two lessons that cover for each other would both be retired."""
        themes = self.team.ledger.heaviest("ready", "open")
        leaving = {theme.draft.lesson for theme in themes if theme.draft and theme.draft.action == "retire"}
        return [
            other for name, other in self.team.catalog.lessons.items() if name not in {lesson.id, *leaving}
        ]

    def _retire(self, lesson: Lesson, why: str) -> Audited:
        files = removal(self.team.base, lesson.id)
        draft = Draft(
            id=change_id(lesson.id, "retire"),
            action="retire",
            lesson=lesson.id,
            weight=_WEIGHT,
            files=files,
            written_over=fingerprint_of_files(self.team.base, files),
            notes=note("Why", why),
        )
        self.job.offer(draft)
        return Audited(today(), question_about(self.team, lesson), "not-needed")

    def _find_case(self, lesson: Lesson) -> Audited:
        """Text that was adopted has no case yet. One that the model drafts shows whether it does anything."""
        name, asked = change_id(lesson.id, "case"), question_about(self.team, lesson)
        if not (self.model and self.job.wants(name, _WEIGHT)):
            earlier = self.team.ledger.audits.get(lesson.id)
            return Audited(
                today(), asked, earlier.outcome if earlier and earlier.asked == asked else "unproven"
            )
        assignment = Assignment(
            id=name,
            action="prove",
            lesson=lesson.id,
            destination=lesson.destination,
            weight=_WEIGHT,
            existing=lesson,
        )
        attempt = self._workshop.make(assignment, self.model)
        if attempt.draft and not attempt.problem:
            self.job.offer(attempt.draft)
            return Audited(today(), asked, "earns-its-tokens")
        return Audited(today(), asked, "no-effect-shown" if PASSES_WITHOUT in attempt.problem else "unproven")

    @cached_property
    def _workshop(self) -> Workshop:
        return Workshop(self.team, self.runner)


def _why_not_needed(cases: Sequence[Case], model: str) -> str:
    if any(case.basis == "agent" and not case.is_quiet for case in cases):
        return f"Without it, {model} passed each of its cases {PASSES_TO_RETIRE} times in a row."
    return "Its cases pass without it: the failure no longer happens, or another lesson deals with it."
