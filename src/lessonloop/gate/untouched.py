"""Which failures of merged lessons are not held against a change that leaves those lessons alone."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from lessonloop.gate.report import GateReport, TaskResult, left_to_the_audit
from lessonloop.lessons.change import Change
from lessonloop.models.budget import Budget
from lessonloop.runner.runner import open_runner
from lessonloop.trial import Task, Trials, must_pass


def excuse(
    report: GateReport, results: Sequence[TaskResult], change: Change, sandbox: bool
) -> list[TaskResult]:
    """Add a remark for each result that is the audit's business, and return the others."""
    untouched = [each for each in results if not each.task.is_of_a_change]
    remarks = {each.trial.case: remark for each in untouched if (remark := _remark(each))}
    failing = [
        each.task
        for each in untouched
        if each.trial.verdict == "regressed"
        and each.trial.basis != "agent"
        and each.trial.case not in remarks
    ]
    remarks |= dict.fromkeys(
        _failing_in_the_base(failing, change, sandbox), ("failed-before", "fails in the base too")
    )
    report.findings += [
        left_to_the_audit(each, *remarks[each.trial.case]) for each in untouched if each.trial.case in remarks
    ]
    return [each for each in results if each.trial.case not in remarks]


def _remark(result: TaskResult) -> tuple[str, str] | None:
    """The remark's code, and what it says of the case."""
    trial = result.trial
    if trial.flaw == "outdated":
        return trial.flaw, "no longer fails, or is no longer cured, as its lesson says"
    if trial.flaw:
        return trial.flaw, "shows a flaw that a new lesson would be refused for"
    return (trial.stop, "can no longer run as it is written") if trial.stop == "broken-case" else None


def _failing_in_the_base(tasks: Sequence[Task], change: Change, sandbox: bool) -> list[str]:
    """The labels of those model-free cases that fail without the change too."""
    labels, old = {task.case.label for task in tasks}, change.old
    before = [
        Task(lesson, case, must_pass)
        for lesson in old.lessons.values()
        for case in old.cases.get(lesson.id, [])
        if case.label in labels and case.basis != "agent"
    ]
    if not before:
        return []
    with (
        open_runner(
            change.repo, change.base, change.before, change.rules.config, Budget(), sandbox
        ) as runner,
        ThreadPoolExecutor(runner.parallel("repro")) as pool,
    ):
        trials = pool.map(Trials(runner, list(old.lessons.values())).run, before)
        return [trial.case for trial in trials if trial.verdict == "does-not-help"]
