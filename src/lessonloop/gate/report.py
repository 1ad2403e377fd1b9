"""What the gate concludes, with a cause and a remedy for each lesson. `gate --json` prints it as it is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lessonloop.gate.revision import Revision
from lessonloop.lessons.case import Basis, fitting_basis
from lessonloop.lessons.change import Change
from lessonloop.lessons.screening import Finding
from lessonloop.runner.run import OVER_BUDGET
from lessonloop.trial import Task, Trial, Verdict


@dataclass(frozen=True)
class Judgement:
    """The gate's verdict on one lesson, with its cause, its remedy and the trials behind it."""

    id: str
    verdict: Verdict
    basis: Basis
    path: str
    message: str
    remedy: str = ""
    line: int = 1
    runs: int = 0
    trials: tuple[Trial, ...] = ()
    earlier_refusals: tuple[str, ...] = ()

    @property
    def refuses(self) -> bool:
        return self.verdict not in ("proven", "could-not-run")


@dataclass
class GateReport:
    """All that one run of the gate concludes."""

    lessons: list[Judgement] = field(default_factory=list)
    """Lessons that needed a proof or got a new case, and any other whose case did not pass."""
    findings: list[Finding] = field(default_factory=list)
    unproven: list[str] = field(default_factory=list)
    """Adopted lessons, which hold text that the base already loaded, and have no case."""
    removed: list[str] = field(default_factory=list)
    still_pass: list[str] = field(default_factory=list)
    """Cases of untouched lessons that were run again."""
    dollars: float = 0

    @property
    def exit_code(self) -> int:
        if any_refuses(self.lessons) or any_refuses(self.findings):
            return 1
        return 3 if any(lesson.verdict == "could-not-run" for lesson in self.lessons) else 0


@dataclass(frozen=True)
class TaskResult:
    task: Task
    trial: Trial
    earlier_refusals: tuple[str, ...] = ()


def any_refuses(found: Iterable[Judgement | Finding]) -> bool:
    return any(each.refuses for each in found)


def judge(results: Sequence[TaskResult]) -> Judgement:
    """Judge one lesson by its results. A refusal counts before could-not-run, and that before a pass."""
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
    """Judge a lesson that needs a proof, and has no case that could give one."""
    lesson = revision.lesson
    if revision.weakened:
        message = "Its case is gone or `quiet` now, while the lesson stays."
        remedy = "Bring the case back, or remove the lesson too."
    else:
        message = "It has only `quiet` cases, which prove nothing." if revision.cases else "It has no case."
        remedy = f"Start one with `lessonloop new {lesson.destination} {lesson.id}`."
    return Judgement(lesson.id, "no-case", fitting_basis(lesson), lesson.path, message, remedy)


def refused_unrun(change: Change, lesson_id: str, finding: Finding) -> Judgement:
    """Judge a lesson that a finding refuses before any of its cases has run."""
    lesson, cases = change.new.lessons.get(lesson_id), change.new.cases.get(lesson_id)
    basis = cases[0].basis if cases else fitting_basis(lesson) if lesson else "agent"
    return Judgement(lesson_id, "invalid", basis, finding.path, finding.message, finding.remedy, finding.line)


def _explain(task: Task, trial: Trial) -> tuple[str, str]:
    """Return what the case did, in words, and the remedy."""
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
    remedy = "A higher budget counts once it is merged." if trial.stop in OVER_BUDGET else ""
    return f"could not run. {trial.detail}", remedy
