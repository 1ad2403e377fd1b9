"""Whether shared proposals become pull requests, and those become proven lessons."""

import sys
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.layout import POINTER
from lessonloop.doctor.finding import Finding, NotNeeded, listed
from lessonloop.doctor.loop import Loop, days_since
from lessonloop.github.client import GitHub
from lessonloop.github.lesson_requests import for_remote
from lessonloop.github.settings import check_settings
from lessonloop.inbox.reading import read_inbox
from lessonloop.propose.ledger import today, week_of
from lessonloop.propose.support import member_key
from lessonloop.runner.sandbox import check_sandbox

UNREAD_DAYS = 7
FIRST_RUN_DAYS = 8
WEEKLY_WORKFLOW = "lessonloop-weekly.yml"


class _Run(msgspec.Struct):
    id: int
    conclusion: str | None


class _Runs(msgspec.Struct):
    workflow_runs: list[_Run]


def weekly_job(loop: Loop) -> Iterator[Finding]:
    added = loop.repo.git.run("log", "--first-parent", "-1", "--format=%cI", loop.base, "--", POINTER)
    if not added:
        problem = f"lessonloop's files are not on {loop.remote.default_branch}."
        yield Finding(problem, "Run `lessonloop init`, and commit and merge what it writes.")
        return
    last = max((name for name, week in loop.ledger.weeks.items() if "propose" in week.dollars), default="")
    is_late = (
        last < week_of(today() - timedelta(7)) and days_since(datetime.fromisoformat(added)) >= FIRST_RUN_DAYS
    )
    problem = f"The weekly job last ran in {last}." if last else "The weekly job has never run."
    if loop.github:
        if is_late:
            yield Finding(problem, f"Run `gh workflow run {WEEKLY_WORKFLOW} --repo {loop.github.name}`.")
        yield from failed_run(loop.github)
    elif is_late and _has_unseen_proposals(loop):
        yield Finding(f"{problem} Shared proposals wait for it.", "Run `lessonloop propose`, once a week.")


def failed_run(github: GitHub) -> Iterator[Finding]:
    path = f"actions/workflows/{WEEKLY_WORKFLOW}/runs"
    for run in github.get(path, _Runs, status="completed", per_page=1).workflow_runs:
        if run.conclusion != "success":
            remedy = f"Run `gh run view {run.id} --log-failed --repo {github.name}` to see why."
            yield Finding(f"The weekly workflow's last run ended as {run.conclusion}.", remedy)


def _has_unseen_proposals(loop: Loop) -> bool:
    seen = {key for theme in loop.ledger.themes.values() for key in theme.members}
    return any(member_key(shared) not in seen for shared in read_inbox(loop.remote).proposals)


def reviewing(loop: Loop) -> Iterator[Finding]:
    waiting = for_remote(loop.remote).waiting()
    if unread := [request.id for request in waiting if days_since(request.opened) > UNREAD_DAYS]:
        full = " No further lesson is proposed until one closes." * (
            len(waiting) >= loop.config.propose.max_open
        )
        yield Finding(
            f"Open for over {UNREAD_DAYS} days: {listed(unread)}.{full}", "Run `lessonloop review`."
        )


def audit_flags(loop: Loop) -> Iterator[Finding]:
    for name, audited in loop.ledger.audits.items():
        if audited.flags and (lesson := loop.catalog.lessons.get(name)):
            yield Finding(
                f"The audit of {audited.day} flagged {name}: {' '.join(audited.flags)}",
                f"Edit {lesson.path}, or take it out as `lessonloop report --lesson {name}` shows.",
            )


def sandbox(loop: Loop) -> Iterator[Finding]:
    if sys.platform != "linux" and loop.github:
        raise NotNeeded("cases run in CI, since the sandbox needs Linux")
    try:
        check_sandbox(loop.repo)
    except CouldNotRun as failure:
        remedy = f"On Debian or Ubuntu, run `sudo apt-get install bubblewrap`. {failure.remedy}"
        yield Finding(failure.cause, remedy)


def repository_settings(loop: Loop) -> Iterator[Finding]:
    if not loop.github:
        raise NotNeeded("the repository is not on GitHub")
    for found in check_settings(loop.github, loop.config):
        yield Finding(found.problem, found.fix, found.certain)
