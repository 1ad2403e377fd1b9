"""A lesson's verdict, in words that name the cause and the remedy."""

from collections.abc import Sequence
from dataclasses import dataclass

from lessonloop.gate.change import Change
from lessonloop.gate.report import Finding, Judgement, Trial
from lessonloop.gate.revision import Revision
from lessonloop.gate.task import Task
from lessonloop.lessons.case import Basis
from lessonloop.lessons.lesson import KnownCase, Lesson


@dataclass(frozen=True)
class Result:
    task: Task
    trial: Trial
    earlier_refusals: tuple[str, ...] = ()


def judge(results: Sequence[Result]) -> Judgement:
    """One lesson's results. A refusal counts before could-not-run, and that before a pass."""
    order = {"could-not-run": 1, "proven": 2}
    deciding = min(results, key=lambda result: order.get(result.trial.verdict, 0))
    lesson, trial = deciding.task.lesson, deciding.trial
    outcome, remedy = _explain(deciding.task, trial)
    return Judgement(
        lesson.id,
        trial.verdict,
        trial.basis,
        lesson.path,
        f"The case `{trial.case}` {outcome}",
        remedy,
        runs=sum(result.trial.runs for result in results),
        trials=tuple(result.trial for result in results),
        earlier_refusals=tuple(dict.fromkeys(line for result in results for line in result.earlier_refusals)),
    )


def no_case(revision: Revision) -> Judgement:
    lesson = revision.lesson
    if revision.weakened:
        message = "Its case is gone or `quiet` now, while the lesson stays."
        remedy = "Bring the case back, or remove the lesson too."
    else:
        message = "It has only `quiet` cases, which prove nothing." if revision.cases else "It has no case."
        remedy = f"Start one with `lessonloop new {lesson.destination} {lesson.id}`."
    return Judgement(lesson.id, "no-case", fitting_basis(lesson), lesson.path, message, remedy)


def refused_unrun(change: Change, lesson_id: str, finding: Finding) -> Judgement:
    lesson, cases = change.new.lessons.get(lesson_id), change.new.cases.get(lesson_id)
    basis = cases[0].basis if cases else fitting_basis(lesson) if lesson else "agent"
    return Judgement(lesson_id, "invalid", basis, finding.path, finding.message, finding.remedy, finding.line)


def fitting_basis(lesson: Lesson) -> Basis:
    if isinstance(lesson.meta, KnownCase) and (lesson.meta.fix or lesson.meta.instead):
        return "repro"
    return "replay" if lesson.destination == "guard" else "agent"


def _explain(task: Task, trial: Trial) -> tuple[str, str]:
    """What the case did, and the remedy."""
    match trial.verdict:
        case "proven" if not trial.without.failed:
            return "has proven this lesson before, and still passes.", ""
        case "proven" if task.baseline:
            return "fails with the base's version of the lesson, and passes with this one.", ""
        case "proven":
            return "fails without the lesson, and passes with it.", ""
        case "not-reproduced" if task.baseline:
            remedy = (
                "Add a case that needs the added advice (`lessonloop new --case`), or leave that out. "
                "A mere rewording has to keep closer to the old words."
            )
            return "passes with the base's version of the lesson.", remedy
        case "not-reproduced":
            return "passes without the lesson.", "Make it provoke the real mistake, or drop the lesson."
        case "does-not-help":
            return "fails with the lesson.", "Every run with it must pass: mend the lesson or the case."
        case "regressed":
            remedy = "Undo what broke it, or retire the lesson with its cases."
            return "passed before, and has now failed twice.", remedy
    remedy = "A higher budget counts once it is merged." if "`budget." in trial.detail else ""
    return f"could not run. {trial.detail}", remedy
