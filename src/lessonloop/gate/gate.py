"""Judging a change against its base."""

from collections import defaultdict
from collections.abc import Iterable

from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.gate.change import Change
from lessonloop.gate.examiner import Examiner
from lessonloop.gate.judging import Result, judge
from lessonloop.gate.memory import Memory, scope_of
from lessonloop.gate.plan import Plan, plan_for
from lessonloop.gate.report import Finding, Judgement, Report
from lessonloop.models.spend import Budget
from lessonloop.runner.runner import open_runner

JUDGE = "extractor/judge.md"


def gate(
    repo: Repo, base: str, head: str | None = None, sandbox: bool = True, shard: tuple[int, int] = (1, 1)
) -> Report:
    """With no `head`, the work tree is judged. Settings and the judge's prompt come from `base`."""
    change = Change.between(repo, base, head)
    try:
        plan = plan_for(change).shard(*shard)
    except BadFile as problem:
        return Report(findings=[Finding.of(problem)])
    if not (plan.changed or plan.model_free or plan.related):
        return plan.report
    memory = _memory(change, plan, head)
    budget = memory.budget() if isinstance(memory, Memory) else Budget()
    rules = Snapshot(
        change.after.layout, {change.after.layout.path(JUDGE): change.rules.prompt("judge").encode()}
    )
    with open_runner(repo, change.head, rules, change.rules.config, budget, sandbox) as runner:
        examiner = Examiner(runner, plan.lessons, memory)
        enter(plan.report, examiner.examine(plan.changed + plan.model_free))
        if plan.report.exit_code != 1:  # no money is spent on a change that has to come again
            enter(plan.report, examiner.examine(plan.related))
    return plan.report


def enter(report: Report, results: Iterable[Result]) -> None:
    by_lesson = defaultdict(list)
    for result in results:
        by_lesson[result.task.lesson.id].append(result)
        report.dollars = round(report.dollars + result.trial.dollars, 6)
    for found in by_lesson.values():
        judgement = judge(found)
        if judgement.verdict != "proven" or found[0].task.is_proof:
            report.lessons.append(judgement)
        else:
            report.still_pass += [result.trial.case for result in found]
            report.findings += _retried(judgement)


def _retried(judgement: Judgement) -> list[Finding]:
    if not judgement.earlier_refusals:
        return []
    message = f"`{judgement.id}` passes now, but did not on an earlier try."
    detail = "\n".join(judgement.earlier_refusals)
    return [Finding("retried", judgement.path, message, refuses=False, detail=detail)]


def _memory(change: Change, plan: Plan, head: str | None) -> Memory | CouldNotRun | None:
    if all(task.case.basis != "agent" for task in plan.changed + plan.related):
        return None
    try:
        return Memory.open(
            change.repo, change.trusted, change.rules, scope_of(change.repo, head, change.base)
        )
    except CouldNotRun as problem:
        return problem
