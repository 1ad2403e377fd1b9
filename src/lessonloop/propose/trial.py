"""A draft's cheap trial, so that nobody is asked to look at one that plainly fails. It proves nothing."""

from dataclasses import dataclass

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import clip
from lessonloop.lessons.case import Case
from lessonloop.propose.checks import findings, problem_with
from lessonloop.propose.draft import Draft, Note, catalog_of, note
from lessonloop.propose.team import Team
from lessonloop.runner.run import Run
from lessonloop.runner.runner import Runner

PASSES_WITHOUT = "The case passes without the lesson."

_ACTIONS_SHOWN = 8
_BASIS = {
    "agent": "An agent case: it shows that the agent's behaviour changes.",
    "repro": "A repro case: it shows that the fix works, not that the agent follows it.",
    "replay": "A replay case: it shows that the rule blocks these calls and no others of the case.",
}


@dataclass(frozen=True)
class Attempt:
    draft: Draft | None
    """None where the drafter gave nothing that can be kept."""
    problem: str = ""


class _Failed(Exception):
    pass


def try_out(team: Team, runner: Runner, draft: Draft) -> Attempt:
    """Raises `CouldNotRun` where nothing can be run, which is no fault of the draft."""
    if problem := problem_with(team, draft):
        return Attempt(draft, problem)
    try:
        notes = Trial(team, runner, draft).run()
    except _Failed as failed:
        return Attempt(draft, str(failed))
    remarks = note("Mind", *(one.message for one in findings(team.base, draft)))
    return Attempt(draft.with_notes((*notes, *remarks)))


class Trial:
    def __init__(self, team: Team, runner: Runner, draft: Draft) -> None:
        self.team, self.runner = team, runner
        catalog = catalog_of(team.base.changed(draft.changes), draft.lesson)
        self.lesson = catalog.lessons[draft.lesson]
        self.cases = [case for case in catalog.cases[draft.lesson] if case.path in draft.files]
        others = [lesson for lesson in team.catalog.lessons.values() if lesson.id not in draft.lessons]
        older = team.catalog.lessons.get(draft.lesson)
        # As in the gate, an edit is measured against the lesson as it was.
        self.without = [*others, older] if older and older.advice != self.lesson.advice else others
        self.with_lesson = [*others, self.lesson]

    def run(self) -> tuple[Note, ...]:
        case = next(case for case in self.cases if not case.is_quiet)
        without = self.once(case, with_lesson=False)
        if without.outcome == "pass" and case.basis == "agent":  # an agent can be right by luck
            without = self.once(case, with_lesson=False)
        if without.outcome == "pass":
            raise _Failed(f"{PASSES_WITHOUT}\n{self.account(without)}")
        with_lesson = self.must_pass(case, "The case fails with the lesson.")
        for quiet in (case for case in self.cases if case.is_quiet):
            self.must_pass(quiet, "The quiet case fails with the lesson.")
        task = case.spec.execution.prompt if case.spec.execution else ""
        return (
            *note("The case", _BASIS[case.basis], task and f"Task: {task}"),
            *note("Trial without it, failed", self.account(without)),
            *note("Trial with it, passed", self.account(with_lesson)),
        )

    def must_pass(self, case: Case, otherwise: str) -> Run:
        run = self.once(case, with_lesson=True)
        if run.outcome != "pass":
            raise _Failed(f"{otherwise}\n{self.account(run)}")
        return run

    def once(self, case: Case, with_lesson: bool) -> Run:
        run = self.runner.run(case, self.lesson, self.with_lesson if with_lesson else self.without)
        if run.outcome != "could-not-run":
            return run
        if run.broken_case:
            raise _Failed(f"The case cannot run.\n{self.account(run)}")
        raise CouldNotRun(
            "A draft could not be tried, and is kept.", self.team.redactor.for_model(run.detail)
        )

    def account(self, run: Run) -> str:
        lines = [run.detail, *(f"- {action}" for action in run.actions[-_ACTIONS_SHOWN:])]
        return clip(self.team.redactor.for_model("\n".join(lines).strip()), 1400)
