"""What a change is refused for outright, and which cases it has to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lessonloop.gate.adoption import correction, unearned_tokens
from lessonloop.gate.checks import check_change, find_leaks, over_budget
from lessonloop.gate.edits import DirectEdit, direct_edits
from lessonloop.gate.related import changed_words, most_related
from lessonloop.gate.report import GateReport, any_refuses, no_case, refused_unrun
from lessonloop.gate.revision import Revision, adopted, revisions
from lessonloop.gate.shards import Shard, Workload
from lessonloop.lessons.change import Change
from lessonloop.lessons.lesson import Lesson, advice_text
from lessonloop.lessons.screening import Finding, screen
from lessonloop.reading import Wording, reaches_further
from lessonloop.trial import Task, must_pass, prove_by_agent, prove_once, still_passes


@dataclass
class Plan:
    """The gate's work for one change: what is decided already, and the tasks to run."""

    report: GateReport = field(default_factory=GateReport)
    """All that is known before any run."""
    lessons: list[Lesson] = field(default_factory=list)
    """The lessons that are fit to be loaded in an arm."""
    changed: list[Task] = field(default_factory=list)
    """The cases of lessons that need a proof, and all new cases."""
    model_free: list[Task] = field(default_factory=list)
    """The other cases that need no model."""
    related: list[Task] = field(default_factory=list)
    """The agent cases of other lessons that the change is most likely to break."""
    to_read: list[Wording] = field(default_factory=list)
    """The new and changed texts of the lessons that are to be proven."""

    def part_for(self, shard: Shard) -> "Plan":
        """Return one shard's part. A lesson's verdict and attempts are one shard's business alone."""
        verdicts = [each for each in self.report.lessons if shard.has_lesson(each.id)]
        related = [] if self.report.exit_code == 1 else self.related
        return Plan(
            replace(self.report if shard.index == 1 else GateReport(), lessons=verdicts),
            self.lessons,
            [task for task in self.changed if shard.has_lesson(task.lesson.id)],
            self.model_free[shard.index - 1 :: shard.total],
            [task for place, task in enumerate(related) if shard.has_related(place)],
            [wording for wording in self.to_read if shard.has_lesson(wording.lesson.id)],
        )


def plan_for(change: Change) -> Plan:
    every, edits = revisions(change.old, change.new), direct_edits(change)
    moved_in = adopted(change, (each.lesson for each in every if each.old is None))
    plan = Plan(GateReport(findings=[*check_change(change, edits), *over_budget(change, moved_in)]))
    problems = _problems_by_lesson(change, every)
    for revision in every:
        found = problems.pop(revision.lesson.id, [])
        if any_refuses(found):
            problems[revision.lesson.id] = found
        elif corrected := correction(change, revision):
            plan.report.findings += [*found, corrected, *unearned_tokens(revision, moved_in)]
            plan.lessons.append(revision.lesson)
        else:
            plan.report.findings += [*found, *revision.remarks(), *unearned_tokens(revision, moved_in)]
            _add_tasks(plan, revision, is_adopted=revision.lesson in moved_in)
    for lesson_id, found in problems.items():
        _refuse(plan.report, change, lesson_id, found)
    kept = {each.old.id for each in every if each.old} | change.new.broken.keys()
    plan.report.removed = sorted(change.old.lessons.keys() - kept)
    if Workload(change).skips_replays:
        message = "The change is to code alone, which no replay case reads, so they did not run."
        plan.report.findings.append(
            Finding("replays-not-run", change.after.layout.evals, message, refuses=False)
        )
        plan.model_free = [task for task in plan.model_free if task.case.basis != "replay"]
    plan.related = _related_tasks(change, plan, every, edits)
    return plan


def _problems_by_lesson(change: Change, every: Sequence[Revision]) -> dict[str, list[Finding]]:
    """Return each lesson's leaks, unreadable files and screening findings.

    A file that could not be read before either holds up only its own lesson's changes.
    """
    found = find_leaks(change)
    changed = {each.lesson.id: each for each in every if each.is_changed}
    for lesson_id, broken in change.new.broken.items():
        known = [] if lesson_id in changed else [*map(str, change.old.broken.get(lesson_id, []))]
        found.setdefault(lesson_id, []).extend(Finding.of(bad) for bad in broken if str(bad) not in known)
    for lesson_id, revision in changed.items():
        found.setdefault(lesson_id, []).extend(screen(revision.lesson, revision.cases, change.codebase))
    return found


def _refuse(report: GateReport, change: Change, lesson_id: str, found: list[Finding]) -> None:
    """Make a lesson's first refusal its verdict. If it holds a secret, nothing else of it is quoted."""
    if secrets := [finding for finding in found if finding.code == "secret"]:
        found = secrets
    if first := next((finding for finding in found if finding.refuses), None):
        report.lessons.append(refused_unrun(change, lesson_id, first))
    report.findings += [finding for finding in found if finding is not first]


def _add_tasks(plan: Plan, revision: Revision, is_adopted: bool) -> None:
    plan.lessons.append(revision.lesson)
    proving = revision.proving_case if revision.needs_proof else None
    if revision.needs_proof and not proving:
        if not is_adopted:
            plan.report.lessons.append(no_case(revision))
            return
        plan.report.unproven.append(revision.lesson.id)
    if proving:
        proof = prove_by_agent if proving.basis == "agent" else prove_once
        baseline = revision.wording.baseline(proving, None)
        plan.changed.append(Task(revision.lesson, proving, proof, revision.cases, baseline))
        if revision.wording.is_changed and not is_adopted:
            plan.to_read.append(revision.wording)
    for case in (case for case in revision.cases if case is not proving):
        if case in revision.new_cases:
            plan.changed.append(Task(revision.lesson, case, must_pass, revision.cases))
        elif proving:
            plan.changed.append(Task(revision.lesson, case, still_passes, revision.cases))
        elif case.basis != "agent":
            plan.model_free.append(Task(revision.lesson, case))


def _related_tasks(
    change: Change, plan: Plan, every: Sequence[Revision], edits: Sequence[DirectEdit]
) -> list[Task]:
    texts = [(edit.before, edit.after) for edit in edits]
    texts += [(advice_text(change.old.lessons[removed]), "") for removed in plan.report.removed]
    for each in (each for each in every if each.advice_changed):
        is_as_new = not each.old or reaches_further(each.old, each.lesson)
        texts.append((advice_text(each.old) if each.old and not is_as_new else "", advice_text(each.lesson)))
    words = {word for before, after in texts for word in changed_words(before, after)}
    if not words:
        return []
    taken = {task.case.path for task in plan.changed} | {lesson.id for lesson in plan.report.lessons}
    candidates = [
        Task(lesson, case)
        for lesson in plan.lessons
        for case in change.new.cases.get(lesson.id, [])
        if case.basis == "agent" and taken.isdisjoint((case.path, lesson.id))
    ]
    return most_related(words, candidates, change.rules.config.gate.related_cases)
