"""The weekly run of merged lessons' agent cases, longest unchecked first, until its budget is spent."""

from datetime import UTC, datetime

from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count
from lessonloop.gate.change import resolve
from lessonloop.gate.examiner import Examiner
from lessonloop.gate.gate import enter
from lessonloop.gate.judging import Result
from lessonloop.gate.memory import RECHECK, Memory
from lessonloop.gate.report import Finding, Report
from lessonloop.gate.task import Task
from lessonloop.lessons.catalog import read_catalog
from lessonloop.runner.runner import open_runner

_NEVER = datetime.min.replace(tzinfo=UTC)


def recheck(repo: Repo, ref: str, sandbox: bool = True) -> Report:
    commit = resolve(repo.git, ref)
    snapshot, report = repo.snapshot(commit), Report()
    catalog = read_catalog(snapshot)
    lessons = list(catalog.lessons.values())
    tasks = [Task(each, c) for each in lessons for c in catalog.cases.get(each.id, []) if c.basis == "agent"]
    if not tasks:
        return report
    memory = Memory.open(repo, commit, snapshot, RECHECK)
    checked, budget = memory.last_checked(), memory.budget()
    tasks.sort(key=lambda task: checked.get(task.case.label, _NEVER))
    with open_runner(repo, commit, snapshot, snapshot.config, budget, sandbox) as runner:
        results = _until_spent(Examiner(runner, lessons, memory), tasks, budget.setting)
    enter(report, results)
    if left := [task.case.label for task in tasks[len(results) :]]:
        message = (
            f"The week's budget for rechecks is spent; {count(len(left), 'case')} will go first next time."
        )
        report.findings.append(
            Finding("postponed", snapshot.layout.config, message, refuses=False, detail="\n".join(left))
        )
    return report


def _until_spent(examiner: Examiner, tasks: list[Task], setting: str) -> list[Result]:
    """One at a time, so that the budget ends between cases. If none fits, that is could-not-run."""
    results: list[Result] = []
    for task in tasks:
        [result] = examiner.examine([task])
        if result.trial.verdict == "could-not-run" and setting in result.trial.detail:
            return results or [result]
        results.append(result)
    return results
