"""`lessonloop gate`: judges a change against its base, or rechecks the merged lessons' agent cases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

from lessonloop.attempts import RECHECK
from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.terminal import count, progress
from lessonloop.gate.earlier import EarlierGates, scope_of
from lessonloop.gate.output import lesson_title, show_report
from lessonloop.gate.plan import Plan, plan_for
from lessonloop.gate.report import GateReport, Judgement, TaskResult, judge
from lessonloop.hosts.host import GateStatus
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.change import Change, resolve
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.screening import Finding
from lessonloop.models.budget import Budget
from lessonloop.runner.runner import open_runner
from lessonloop.trial import Task, Trial, Trials

_JUDGE_PROMPT = "extractor/judge.md"

_NEVER = datetime.min.replace(tzinfo=UTC)


def gate(
    repo: Repo,
    base: str,
    head: str | None = None,
    sandbox: bool = True,
    shard: tuple[int, int] = (1, 1),
    budget: Budget | None = None,
) -> GateReport:
    """Judge `head`, or else the work tree. The settings and the judge's prompt come from `base`.

    `budget` replaces the budgets of those settings for a week and a pull request.
    """
    change = Change.between(repo, base, head)
    try:
        plan = plan_for(change).shard(*shard)
    except BadFile as problem:
        return GateReport(findings=[Finding.of(problem)])
    if not (plan.changed or plan.model_free or plan.related):
        return plan.report
    earlier = _earlier_gates(change, plan, head)
    budget = budget or (earlier.budget() if isinstance(earlier, EarlierGates) else Budget())
    rules = Snapshot(
        change.after.layout, {change.after.layout.path(_JUDGE_PROMPT): change.rules.prompt("judge").encode()}
    )
    with open_runner(repo, change.head, rules, change.rules.config, budget, sandbox) as runner:
        task_runner = _TaskRunner(Trials(runner, plan.lessons), earlier)
        _add_results(plan.report, task_runner.run(plan.changed + plan.model_free))
        if plan.report.exit_code != 1:  # no money is spent on a change that has to come again
            _add_results(plan.report, task_runner.run(plan.related))
    return plan.report


def gate_here(repo: Repo, base: str, head: str, sandbox: bool) -> GateStatus:
    """Judge a commit that is about to be merged, and show the report."""
    report = gate(repo, base, head, sandbox)
    show_report(report)
    if report.exit_code == CouldNotRun.exit_code:
        raise CouldNotRun("The gate could not run.", "Mend what it names, and accept the lesson again.")
    notes = [
        (f"{lesson_title(each)}: {each.message}", str(each.verdict))
        for each in report.lessons
        if each.refuses
    ]
    notes += [(f"{each.path}: {each.message}", each.code) for each in report.findings if each.refuses]
    return GateStatus.finished(not notes, notes)


def recheck(repo: Repo, ref: str, sandbox: bool = True) -> GateReport:
    """Run the merged lessons' agent cases again, least recently checked first, while the budget lasts."""
    commit = resolve(repo.git, ref)
    snapshot, report = repo.snapshot(commit), GateReport()
    catalog = read_catalog(snapshot)
    lessons = list(catalog.lessons.values())
    tasks = [Task(each, c) for each in lessons for c in catalog.cases.get(each.id, []) if c.basis == "agent"]
    if not tasks:
        return report
    earlier = EarlierGates.open(repo, commit, snapshot, RECHECK)
    checked, budget = earlier.last_checked(), earlier.budget()
    tasks.sort(key=lambda task: checked.get(task.case.label, _NEVER))
    with open_runner(repo, commit, snapshot, snapshot.config, budget, sandbox) as runner:
        results = _until_spent(_TaskRunner(Trials(runner, lessons), earlier), tasks)
    _add_results(report, results)
    if left := [task.case.label for task in tasks[len(results) :]]:
        message = (
            f"The week's budget for rechecks is spent; {count(len(left), 'case')} will go first next time."
        )
        report.findings.append(
            Finding("postponed", snapshot.layout.config, message, refuses=False, detail="\n".join(left))
        )
    return report


class _TaskRunner:
    """Runs a gate's tasks: lessons side by side, and each lesson's cases in turn until one refuses it.

    `earlier` is None where no agent case is due, and a failure where none may run.
    """

    def __init__(self, trials: Trials, earlier: EarlierGates | CouldNotRun | None) -> None:
        self.trials, self.earlier = trials, earlier

    def run(self, tasks: Sequence[Task]) -> list[TaskResult]:
        by_lesson = defaultdict(list)
        for task in tasks:
            by_lesson[task.lesson.id].append(task)
        results: list[TaskResult] = []
        with ThreadPoolExecutor(
            max((self.trials.runner.parallel(t.case.basis) for t in tasks), default=1)
        ) as pool:
            for done, found in enumerate(pool.map(self._in_turn, by_lesson.values()), 1):
                results += found
                progress(f"[{done}/{len(by_lesson)}] {found[-1].trial.case}: {_verdict_word(found[-1])}")
        return results

    def _in_turn(self, tasks: Iterable[Task]) -> list[TaskResult]:
        results = []
        for task in tasks:
            results.append(self._result(task))
            if results[-1].trial.verdict not in ("proven", "could-not-run"):
                break
        return results

    def _result(self, task: Task) -> TaskResult:
        if task.case.basis != "agent":
            return TaskResult(task, self.trials.run(task))
        if not isinstance(self.earlier, EarlierGates):
            unrun = Trial(
                task.case.label, "agent", "could-not-run", detail=str(self.earlier), stop="unavailable"
            )
            return TaskResult(task, unrun)
        rule = task.rule if self._is_a_copy(task.lesson) else self.earlier.rule_for(task)
        trial = self.trials.run(replace(task, rule=rule), self.earlier.recorder(task))
        return TaskResult(task, trial, self.earlier.earlier_refusals(task))

    def _is_a_copy(self, lesson: Lesson) -> bool:
        """Whether another lesson has the same advice.

        A kept proof follows the advice through a rename, so it may be the original's.
        """
        return any(other.id != lesson.id and other.advice == lesson.advice for other in self.trials.lessons)


def _add_results(report: GateReport, results: Iterable[TaskResult]) -> None:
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
            report.findings += _retry_findings(judgement)


def _retry_findings(judgement: Judgement) -> list[Finding]:
    if not judgement.earlier_refusals:
        return []
    message = f"`{judgement.id}` passes now, but did not on an earlier try."
    detail = "\n".join(judgement.earlier_refusals)
    return [Finding("retried", judgement.path, message, refuses=False, detail=detail)]


def _earlier_gates(change: Change, plan: Plan, head: str | None) -> EarlierGates | CouldNotRun | None:
    if all(task.case.basis != "agent" for task in plan.changed + plan.related):
        return None
    try:
        return EarlierGates.open(
            change.repo, change.trusted, change.rules, scope_of(change.repo, head, change.base)
        )
    except CouldNotRun as problem:
        return problem


def _until_spent(task_runner: _TaskRunner, tasks: list[Task]) -> list[TaskResult]:
    """Run tasks one at a time, until the budget is spent. If not one fits, that is could-not-run."""
    results: list[TaskResult] = []
    for task in tasks:
        [result] = task_runner.run([task])
        if result.trial.stop == "budget-spent":
            return results or [result]
        results.append(result)
    return results


def _verdict_word(result: TaskResult) -> str:
    return "passes" if result.trial.verdict == "proven" and not result.task.is_proof else result.trial.verdict
