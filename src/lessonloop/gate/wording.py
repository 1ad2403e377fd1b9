"""Has the judge read each lesson whose text is new or changed, before any of its cases is run."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import fingerprint
from lessonloop.core.repo import Snapshot
from lessonloop.gate.earlier import EarlierGates
from lessonloop.gate.plan import Plan
from lessonloop.gate.report import Judgement
from lessonloop.lessons.screening import Finding
from lessonloop.models.model import Model
from lessonloop.reading import PROMPT, UNREAD, Kind, Wording
from lessonloop.runner.runner import PARALLEL_AGENTS
from lessonloop.trial import Task, Verdict

_Answer = tuple[Kind, ...] | CouldNotRun | None
"""Each sentence's kind, or why the judge gave none, or None where there is no judge."""

_REMEDY = (
    "Take that out, make it a lesson of its own, or add a case that needs it (`lessonloop new --case`). "
    "Reasons and examples need no case."
)


def read_wordings(
    plan: Plan, rules: Snapshot, judge: Model | None, earlier: EarlierGates | CouldNotRun | None
) -> None:
    """Take the lessons that the judge refuses out of the plan, and give each other proof its baseline."""

    def read(wording: Wording) -> tuple[_Answer, float]:
        if not judge:
            return None, 0
        return _ask(wording, rules, judge, earlier) if isinstance(earlier, EarlierGates) else (earlier, 0)

    with ThreadPoolExecutor(PARALLEL_AGENTS) as pool:
        answers = list(pool.map(read, plan.to_read))
    for wording, (answer, dollars) in zip(plan.to_read, answers, strict=True):
        plan.report.dollars = round(plan.report.dollars + dollars, 6)
        _follow(plan, wording, answer)


def _ask(wording: Wording, rules: Snapshot, judge: Model, earlier: EarlierGates) -> tuple[_Answer, float]:
    """Return the judge's answer, which is asked for only once, and what it cost now."""
    prompt = rules.prompt(PROMPT)
    key = fingerprint((prompt, judge.settings.judge, list(wording.questions.values())))
    if known := earlier.reading(key):
        return known, 0
    own, kinds = judge.budget.part(), tuple[Kind, ...]()
    try:
        kinds = wording.read(replace(judge, budget=own), prompt)
    except CouldNotRun as failure:
        return failure, own.dollars
    finally:
        if kinds or own.dollars:
            earlier.record_reading(wording.lesson, key, kinds, own.dollars)
    return kinds, own.dollars


def _follow(plan: Plan, wording: Wording, answer: _Answer) -> None:
    lesson = wording.lesson
    proof = next(task for task in plan.changed if task.lesson is lesson and task.is_proof)
    if isinstance(answer, CouldNotRun):
        _stop(plan, proof, "could-not-run", f"The judge could not read it. {answer}", "")
    elif answer and (refusal := wording.refusal(answer)):
        _stop(plan, proof, "unexercised", refusal, _REMEDY)
    else:
        baseline = wording.baseline(proof.case, answer)
        plan.changed = [replace(task, baseline=baseline) if task is proof else task for task in plan.changed]
        if answer is None:
            plan.report.findings.append(Finding("unread", lesson.path, UNREAD, "Read it.", refuses=False))
        elif wording.old and not baseline and "exercised" not in answer:
            message = "The judge finds no new instruction, so it is proven against the lesson's absence."
            plan.report.findings.append(Finding("reworded", lesson.path, message, refuses=False))


def _stop(plan: Plan, proof: Task, verdict: Verdict, message: str, remedy: str) -> None:
    lesson = proof.lesson
    plan.changed = [task for task in plan.changed if task.lesson is not lesson]
    plan.report.lessons.append(Judgement(lesson.id, verdict, proof.case.basis, lesson.path, message, remedy))
