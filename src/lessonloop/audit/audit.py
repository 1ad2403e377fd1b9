"""The audit: lessons in the order in which they are due, until the budget is spent."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

from msgspec.structs import replace

from lessonloop.audit.auditor import Auditor, has_expired, question_about
from lessonloop.audit.clashes import contradictions
from lessonloop.audit.stale import gone_files
from lessonloop.audit.summary import show_audit
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.lessons.lesson import Lesson
from lessonloop.models.model import Model, open_model
from lessonloop.propose.job import Job
from lessonloop.propose.ledger import today
from lessonloop.propose.team import Team
from lessonloop.runner.runner import open_runner

INTERVAL = timedelta(days=28)


def audit(job: Job, only_due: bool, sandbox: bool) -> None:
    """A lesson that cannot be tried holds up no other, and is raised at the end."""
    team, audits = job.team, job.team.ledger.audits
    for gone in audits.keys() - team.catalog.lessons.keys():
        del audits[gone]
    lessons = _in_turn(team, only_due)
    model = open_model(team.base.config.models, job.budget)
    flags, stops = _flags(team, model, lessons)
    done = []
    with open_runner(
        team.remote.repo, team.commit, team.base, team.base.config, job.budget, sandbox
    ) as runner:
        auditor = Auditor(job, runner, model)
        for number, lesson in enumerate(lessons, 1):
            progress(f"[{number}/{len(lessons)}] {lesson.id}")
            spent = job.budget.dollars
            try:
                found = auditor.audit(lesson)
                audits[lesson.id] = replace(found, flags=_lines(team, [*found.flags, *flags[lesson.id]]))
                done.append(lesson.id)
            except CouldNotRun as stop:
                stops.append(stop)
            if job.budget.dollars > spent:
                job.save()
    put_off = {lesson.id: _lines(team, flags[lesson.id]) for lesson in lessons if lesson.id not in done}
    show_audit(job, done, put_off, has_model=model is not None)
    # Running out of money is how a large suite's audit ends each time; the rest goes first next time.
    if faults := [stop for stop in stops if job.budget.setting not in str(stop)]:
        raise CouldNotRun(faults[0].cause, team.redactor.for_model(faults[0].remedy))


def _in_turn(team: Team, only_due: bool) -> list[Lesson]:
    lessons = team.catalog.lessons
    due = {name: _due_on(team, lesson) for name, lesson in lessons.items()}
    return [
        lessons[name] for name in sorted(due, key=due.__getitem__) if not only_due or due[name] <= today()
    ]


def _due_on(team: Team, lesson: Lesson) -> date:
    earlier = team.ledger.audits.get(lesson.id)
    if earlier is None or earlier.asked != question_about(team, lesson):
        return date.min + INTERVAL
    if earlier.outcome == "unfinished" or (has_expired(lesson) and earlier.outcome != "not-needed"):
        return date.min
    return earlier.day + INTERVAL


def _flags(
    team: Team, model: Model | None, lessons: Sequence[Lesson]
) -> tuple[dict[str, list[str]], list[CouldNotRun]]:
    """What can be seen without running a case."""
    flags: dict[str, list[str]] = defaultdict(list)
    for name, paths in gone_files(team.remote.git, team.commit, lessons).items():
        flags[name] += [f"It names {path}, which is gone." for path in paths]
    try:
        for pair in contradictions(team, model, lessons) if model else []:
            for one, other in (pair, pair[::-1]):
                flags[one].append(f"It contradicts {other}.")
    except CouldNotRun as stop:
        return flags, [stop]
    return flags, []


def _lines(team: Team, flags: Sequence[str]) -> tuple[str, ...]:
    return tuple(clip(one_line(team.redactor.for_model(flag)), 400) for flag in flags)
