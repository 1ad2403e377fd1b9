"""Checks that shared proposals become pull requests, and that those become proven lessons."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.layout import POINTER
from lessonloop.doctor.check import Detail, Installation, NotNeeded, Problem, days_since, listed
from lessonloop.inbox import member_key, read_inbox
from lessonloop.ledger import ledger_store, today, week_of
from lessonloop.own_inbox import SEND_AGAIN, OwnInbox
from lessonloop.records import lost_records
from lessonloop.reviews import read_reviews
from lessonloop.runner.runner import check_sandbox, platform_sandboxes
from lessonloop.store.database import open_store
from lessonloop.store.sent import has_shared

_UNREAD_DAYS = 7
_FIRST_RUN_DAYS = 8


def inbox(installation: Installation) -> Iterator[Problem]:
    """Check that what this clone has shared is still on the remote."""
    enrolment = installation.enrolment
    with open_store(enrolment) as store:
        if has_shared(store) and (
            problem := OwnInbox(installation.remote, enrolment.laptop, store).problem()
        ):
            yield Problem(problem, SEND_AGAIN)


def weekly_job(installation: Installation) -> Iterator[Problem]:
    """Check that lessonloop is on the default branch, and that `propose` runs each week."""
    added = installation.repo.git.run(
        "log", "--no-show-signature", "--first-parent", "-1", "--format=%cI", installation.base, "--", POINTER
    )
    if not added:
        problem = f"lessonloop's files are not on {installation.remote.default_branch}."
        yield Problem(problem, "Run `lessonloop init`, and commit and merge what it writes.")
        return
    ran = (name for name, week in installation.ledger.weeks.items() if "propose" in week.dollars)
    last = max((name for name in ran if name <= week_of(today() + timedelta(1))), default="")
    is_late = (
        last < week_of(today() - timedelta(7))
        and days_since(datetime.fromisoformat(added)) >= _FIRST_RUN_DAYS
    )
    problem = f"The weekly job last ran in {last}." if last else "The weekly job has never run."
    if installation.host.runs_jobs:
        yield from map(Problem.on_host, installation.host.weekly_job_problems(problem if is_late else ""))
    elif is_late and _has_unseen_proposals(installation):
        yield Problem(f"{problem} Shared proposals wait for it.", "Run `lessonloop propose`, once a week.")


def records(installation: Installation) -> Iterator[Problem]:
    """Check that none of the team's refs has been deleted or rewound."""
    remote = installation.remote
    if lost := [store.ref for store in lost_records(remote)]:
        yield Problem(
            f"Deleted or rewound, as by `git push --mirror`: {', '.join(lost)}.",
            "Run `lessonloop share` or `lessonloop review` here, which puts back this clone's copy.",
        )
    elif not installation.ledger.run and read_reviews(remote):
        yield Problem(
            f"Lessons have been reviewed, but there is no {ledger_store(remote).ref}, nor a copy here.",
            "Run `lessonloop review` in a clone that has used it. Otherwise the next weekly job begins anew.",
        )


def reviewing(installation: Installation) -> Iterator[Problem]:
    """Check that no request has waited long for review."""
    waiting = installation.host.waiting()
    if unread := [request.id for request in waiting if days_since(request.opened) > _UNREAD_DAYS]:
        full = " No further lesson is proposed until one closes." * (
            len(waiting) >= installation.config.propose.max_open
        )
        yield Problem(
            f"Open for over {_UNREAD_DAYS} days: {listed(unread)}.{full}", "Run `lessonloop review`."
        )


def audit_flags(installation: Installation) -> Iterator[Problem]:
    """Report what the last audit flagged."""
    for name, audited in installation.ledger.audits.items():
        if audited.flags and (lesson := installation.catalog.lessons.get(name)):
            yield Problem(
                f"The audit of {audited.day} flagged {name}: {' '.join(audited.flags)}",
                f"Edit {lesson.path}, or take it out as `lessonloop report --lesson {name}` shows.",
            )


def sandbox(installation: Installation) -> Iterator[Problem]:
    """Check that cases can run in the sandbox here."""
    if not platform_sandboxes() and installation.host.runs_jobs:
        raise NotNeeded("cases run in CI, since the sandbox needs Linux or macOS")
    try:
        check_sandbox(installation.repo)
    except CouldNotRun as failure:
        yield Problem(failure.cause, failure.remedy)


def repository_settings(installation: Installation) -> Iterator[Problem | Detail]:
    """Check the repository's settings on GitHub."""
    if not installation.host.runs_jobs:
        raise NotNeeded("the repository is not on GitHub")
    yield from map(Problem.on_host, installation.host.setting_problems(installation.config))
    yield Detail(installation.host.plan_limits())


def titles(installation: Installation) -> Iterator[Problem | Detail]:
    """Show how requests will be titled, and check that the repository would take that."""
    convention = installation.host.convention
    yield Detail(f"like `{convention.title('Add use-cents')}`, from {convention.source}")
    if convention.falls_short:
        yield Problem(
            "Titles here have something that lessonloop cannot make up, such as a ticket.",
            f'Set `propose.title` in {installation.layout.config}, and merge it: "OPS-1: {{Subject}}".',
        )


def _has_unseen_proposals(installation: Installation) -> bool:
    seen = {key for theme in installation.ledger.themes.values() for key in theme.members}
    return any(member_key(shared) not in seen for shared in read_inbox(installation.remote).proposals)
