"""What the gate concludes, with a cause and a remedy for each lesson. `gate --json` prints it as it is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lessonloop.gate.revision import Revision
from lessonloop.lessons.case import Basis, fitting_basis
from lessonloop.lessons.change import Change
from lessonloop.lessons.screening import Finding
from lessonloop.runner.run import OVER_BUDGET, Flaw
from lessonloop.trial import Task, Trial, Verdict

_FLAWS: dict[Flaw | None, tuple[str, str]] = {
    "harmful": ("shows that the advice does harm.", "Give a command that only cures the failure."),
    "hides-failure": ("shows that the advice hides the failure.", "Give a command that cures it."),
    "staged-failure": ("makes up its own failure.", "Have `fails` run the command that really failed."),
}
"""What is said of each flaw that makes a lesson invalid, and its remedy."""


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
    attempt: int = 1
    """Which attempt at a proof this was. Each has a stricter rule than the last."""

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
    """Cases of untouched lessons that pass."""
    reused: list[str] = field(default_factory=list)
    """Agent cases that did not run, since they have passed with the very same inputs."""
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
    attempt: int = 1
    is_repeat: bool = False
    """Whether the verdict is an earlier gate's, and nothing was run."""


def any_refuses(found: Iterable[Judgement | Finding]) -> bool:
    return any(each.refuses for each in found)


def judge(results: Sequence[TaskResult]) -> Judgement:
    """Judge one lesson by its results. A refusal counts before could-not-run, and that before a pass."""
    order = {"could-not-run": 1, "proven": 2}
    deciding = min(results, key=lambda result: order.get(result.trial.verdict, 0))
    lesson, trial = deciding.task.lesson, deciding.trial
    outcome, remedy = _explain(deciding.task, trial)
    if deciding.is_repeat and trial.verdict == "proven":
        outcome = "has passed with these very inputs, so nothing was run."
    elif deciding.is_repeat:
        remedy = f"That was found earlier, and nothing has changed, so nothing was run. {remedy}"
    return Judgement(
        lesson.id,
        "invalid" if trial.flaw in _FLAWS else trial.verdict,
        trial.basis,
        lesson.path,
        f"The case `{trial.case}` {outcome}",
        remedy,
        runs=sum(result.trial.runs for result in results),
        trials=tuple(result.trial for result in results),
        earlier_refusals=tuple(dict.fromkeys(line for result in results for line in result.earlier_refusals)),
        attempt=max(result.attempt for result in results),
    )


def left_to_the_audit(result: TaskResult, code: str, what: str) -> Finding:
    """Remark on a failing case of a lesson that the change does not touch."""
    trial = result.trial
    return Finding(
        code,
        result.task.case.path,
        f"The case `{trial.case}` {what}. This change does not touch its lesson, so that blocks nothing.",
        "`lessonloop audit` flags the lesson, and offers to retire or mend it where it can.",
        refuses=False,
        detail=trial.detail,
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
        if revision.old:
            remedy += (
                " Without one, only a typo, a stale path, name or version, or a deleted list item passes."
            )
    return Judgement(lesson.id, "no-case", fitting_basis(lesson), lesson.path, message, remedy)


def refused_unrun(change: Change, lesson_id: str, finding: Finding) -> Judgement:
    """Judge a lesson that a finding refuses before any of its cases has run."""
    lesson, cases = change.new.lessons.get(lesson_id), change.new.cases.get(lesson_id)
    basis = cases[0].basis if cases else fitting_basis(lesson) if lesson else "agent"
    return Judgement(lesson_id, "invalid", basis, finding.path, finding.message, finding.remedy, finding.line)


def _explain(task: Task, trial: Trial) -> tuple[str, str]:
    """Return what the case did, in words, and the remedy."""
    if trial.flaw in _FLAWS:
        return _FLAWS[trial.flaw]
    match trial.verdict:
        case "proven" if not trial.without.failed:
            return "has proven this lesson before, and still passes.", ""
        case "proven" if task.baseline:
            return "fails with the base's version of the lesson, and passes with this one.", ""
        case "proven":
            return "fails without the lesson, and passes with it.", ""
        case "not-reproduced" if task.baseline:
            remedy = "Add a case that needs what is new (`lessonloop new --case`), or leave that out."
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
