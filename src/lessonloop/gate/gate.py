"""`lessonloop gate`: judges a change against its base, or rechecks the merged lessons' agent cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from lessonloop.attempts import RECHECK, this_start
from lessonloop.claims import Pot
from lessonloop.core.config import Job
from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.terminal import count, in_workflow, progress
from lessonloop.gate.earlier import EarlierGates, claim_marks, describe, scope_of
from lessonloop.gate.inputs import RunInputs
from lessonloop.gate.output import lesson_title, show_report
from lessonloop.gate.plan import Plan, plan_for
from lessonloop.gate.report import GateReport, Judgement, TaskResult, judge
from lessonloop.gate.shards import Shard
from lessonloop.gate.shared_attempts import sharing_attempts
from lessonloop.gate.traces import Traces
from lessonloop.gate.untouched import excuse
from lessonloop.gate.wording import read_wordings
from lessonloop.hosts.host import GateStatus
from lessonloop.hosts.remote import Remote
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.change import Change, resolve
from lessonloop.lessons.screening import Finding
from lessonloop.models.budget import Budget
from lessonloop.models.credentials import find_credentials
from lessonloop.reading import open_judge
from lessonloop.runner.runner import open_runner
from lessonloop.trial import Task, Trial, Trials

_JUDGE_PROMPT = "extractor/judge.md"

_GET_A_KEY = (
    "Add the secret ANTHROPIC_API_KEY, or those of your kind of credentials. "
    "A fork gets no secrets: read its cases, then push its commits to a branch here."
)

_KEPT_FOR_LATER = 0.1
"""The part of a pull request's budget that related cases leave, so that a later push can confirm a proof."""

_NEVER = datetime.min.replace(tzinfo=UTC)


def gate(
    repo: Repo,
    base: str,
    head: str | None = None,
    sandbox: bool = True,
    shard: tuple[int, int] = (1, 1),
    budget: Budget | None = None,
    is_rehearsal: bool = True,
    traces: Traces | None = None,
) -> GateReport:
    """Judge `head`, or else the work tree. The settings and the judge's prompts come from `base`.

    `budget` replaces the budgets of those settings for a week and a pull request. A rehearsal runs every
    proof afresh, and is no attempt.
    """
    with nullcontext(Change.between(repo, base, head)) if head else Change.to_work_tree(repo, base) as change:
        try:
            part = Shard.of(change, *shard)
            plan = plan_for(change).part_for(part)
        except BadFile as problem:
            return GateReport(findings=[Finding.of(problem)])
        if not find_credentials():
            _leave_out_what_needs_a_key(plan)
        if plan.changed or plan.model_free or plan.related:
            pot = partial(_pot_of, repo, change, head, part, is_rehearsal)
            _carry_out(plan, change, part, pot, sandbox, budget, is_rehearsal, traces)
        return plan.report


def _carry_out(
    plan: Plan,
    change: Change,
    part: Shard,
    make_pot: Callable[[], Pot],
    sandbox: bool,
    budget: Budget | None,
    is_rehearsal: bool,
    traces: Traces | None,
) -> None:
    """Have the judge read, run the cases, and add all that is found to the plan's report."""
    report, settings, is_own_budget = plan.report, change.rules.config, budget is None
    reader = open_judge(settings.models, Budget()) if plan.to_read else None
    rules = Snapshot(
        change.after.layout, {change.after.layout.path(_JUDGE_PROMPT): change.rules.prompt("judge").encode()}
    )
    with ExitStack() as resources:
        earlier: EarlierGates | CouldNotRun | None = None
        if reader or any(task.case.basis == "agent" for task in plan.changed + plan.related):
            try:
                pot = make_pot()
                budget = budget or resources.enter_context(_claimed_budget(pot))
                earlier = EarlierGates.of(pot, change.rules, list(change.new.lessons.values()), is_rehearsal)
            except CouldNotRun as problem:
                earlier = problem
        budget = budget or Budget()
        read_wordings(plan, change.rules, reader and replace(reader, budget=budget), earlier)
        runner = resources.enter_context(
            open_runner(change.repo, change.head, rules, settings, budget, sandbox)
        )
        trials = Trials(runner, plan.lessons, traces.keep if traces else None)
        task_runner = _TaskRunner(trials, earlier, RunInputs(runner, plan.lessons))
        _add_results(report, excuse(report, task_runner.run(plan.changed + plan.model_free), change, sandbox))
        if report.exit_code != 1:  # no money is spent on a change that has to come again
            if is_own_budget:
                budget.max_dollars -= settings.budget.pull_request * part.share * _KEPT_FOR_LATER
            results = _within_budget(report, task_runner.run(plan.related))
            _add_results(report, excuse(report, results, change, sandbox))


def publish_claim(repo: Repo, job: Job, ref: str, shard: tuple[int, int]) -> None:
    """Claim the money of a job in Actions. `ref` is a gate's base, and what any other job works on."""
    if job != "gate":
        commit = resolve(repo.git, ref)
        Pot(repo, commit, repo.snapshot(commit).config.budget, job).publish_claim()
        return
    with Change.to_work_tree(repo, ref) as change, suppress(BadFile):  # the gate's own step tells of it
        if (part := Shard.of(change, *shard)).share:
            _pot_of(repo, change, None, part, is_rehearsal=False).publish_claim(part.index)


def gate_here(repo: Repo, base: str, head: str, sandbox: bool) -> GateStatus:
    """Judge a commit that is about to be merged, and show the report."""
    with sharing_attempts(Remote.of(repo, repo.snapshot(base).config.share)):
        report = gate(repo, base, head, sandbox, is_rehearsal=False)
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


def recheck(repo: Repo, ref: str, sandbox: bool = True, traces: Traces | None = None) -> GateReport:
    """Run the merged lessons' agent cases again, least recently checked first, while the budget lasts."""
    commit = resolve(repo.git, ref)
    snapshot, report = repo.snapshot(commit), GateReport()
    catalog = read_catalog(snapshot)
    lessons = list(catalog.lessons.values())
    tasks = [Task(each, c) for each in lessons for c in catalog.cases.get(each.id, []) if c.basis == "agent"]
    if not tasks:
        return report
    pot = Pot(repo, commit, snapshot.config.budget, "recheck", RECHECK)
    with (
        _claimed_budget(pot) as budget,
        open_runner(repo, commit, snapshot, snapshot.config, budget, sandbox) as runner,
    ):
        earlier = EarlierGates.of(pot, snapshot)
        checked = earlier.last_checked()
        tasks.sort(key=lambda task: checked.get(task.case.label, _NEVER))
        results = _until_spent(
            _TaskRunner(Trials(runner, lessons, traces.keep if traces else None), earlier), tasks
        )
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
    """Runs a gate's tasks: lessons side by side, and a changed lesson's cases in turn until one refuses it.

    `earlier` is None where no agent case is due, and a failure where none may run. Without `inputs`, no pass
    is reused.
    """

    def __init__(
        self, trials: Trials, earlier: EarlierGates | CouldNotRun | None, inputs: RunInputs | None = None
    ) -> None:
        self.trials, self.earlier, self.inputs = trials, earlier, inputs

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

    def _in_turn(self, tasks: Sequence[Task]) -> list[TaskResult]:
        if repeat := next(filter(None, map(self._standing_refusal, tasks)), None):
            return [repeat]
        results = []
        for task in tasks:
            results.append(self._result(task))
            if task.is_of_a_change and results[-1].trial.verdict not in ("proven", "could-not-run"):
                break
        return results

    def _standing_refusal(self, task: Task) -> TaskResult | None:
        if not isinstance(self.earlier, EarlierGates) or task.case.basis != "agent":
            return None
        if not (refusal := self.earlier.standing_refusal(task)):
            return None
        trial = Trial(task.case.label, "agent", refusal.verdict)
        return TaskResult(task, trial, (describe(refusal),), max(refusal.number, 1), is_repeat=True)

    def _result(self, task: Task) -> TaskResult:
        if task.case.basis != "agent":
            return TaskResult(task, self.trials.run(task))
        if not isinstance(self.earlier, EarlierGates):
            unrun = Trial(
                task.case.label, "agent", "could-not-run", detail=str(self.earlier), stop="unavailable"
            )
            return TaskResult(task, unrun)
        inputs = self.inputs.of(task.case) if self.inputs else ""
        turn = self.earlier.turn(task, inputs)
        if turn.is_reused:
            trial = Trial(task.case.label, "agent", "proven")
        else:
            trial = self.trials.run(turn.task, self.earlier.recorder(task, turn.number, inputs))
        is_untroubled = task.is_proof and turn.number <= 1
        refusals = () if is_untroubled else self.earlier.earlier_refusals(task)
        return TaskResult(task, trial, refusals, max(turn.number, 1), turn.is_reused)


def _leave_out_what_needs_a_key(plan: Plan) -> None:
    """Merely related cases hold nothing up, and the judge is not paid for a lesson that cannot be proven."""
    unprovable = {task.lesson.id for task in plan.changed if task.is_proof and task.case.basis == "agent"}
    plan.to_read = [wording for wording in plan.to_read if wording.lesson.id not in unprovable]
    plan.report.findings += _not_run(plan.related, "There are no credentials")
    plan.related = []


def _within_budget(report: GateReport, results: Sequence[TaskResult]) -> list[TaskResult]:
    """Make a remark of the related cases that the budget did not reach. One that has failed once stays."""
    unrun = [each for each in results if each.trial.stop == "budget-spent" and not each.trial.runs]
    report.findings += _not_run([each.task for each in unrun], "The budget is nearly spent")
    report.dollars = round(report.dollars + sum(each.trial.dollars for each in unrun), 6)
    return [each for each in results if each not in unrun]


def _not_run(related: Sequence[Task], cause: str) -> list[Finding]:
    if not related:
        return []
    message = f"{cause}, so {count(len(related), 'related agent case')} did not run."
    remedy, labels = "The weekly recheck runs merged cases.", "\n".join(task.case.label for task in related)
    return [Finding("related-not-run", related[0].case.path, message, remedy, refuses=False, detail=labels)]


def _add_results(report: GateReport, results: Iterable[TaskResult]) -> None:
    by_lesson = defaultdict(list)
    for result in results:
        by_lesson[result.task.lesson.id].append(result)
        report.dollars = round(report.dollars + result.trial.dollars, 6)
        if result.is_repeat and result.trial.verdict == "proven":
            report.reused.append(result.trial.case)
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


def _pot_of(repo: Repo, change: Change, head: str | None, shard: Shard, is_rehearsal: bool) -> Pot:
    new = change.new
    proofs = [] if is_rehearsal else [(new.lessons[one], new.cases[one]) for one in shard.proofs]
    # A re-run may be of this shard alone. If it is of all, they take turns with what is left.
    share = 1 if (this_start() or (0, 1))[1] > 1 else shard.share
    scope, limits = scope_of(repo, head, change.base), change.rules.config.budget
    return Pot(repo, change.trusted, limits, "gate", scope, share, claim_marks(proofs))


def _claimed_budget(pot: Pot) -> AbstractContextManager[Budget]:
    if in_workflow() and not find_credentials():
        raise CouldNotRun("This run has no credentials for a model.", _GET_A_KEY)
    return pot.budget()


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
