"""`lessonloop doctor`: runs the checks, in the order in which a lesson travels, and shows what they found."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from lessonloop.core.agents import TITLES
from lessonloop.core.errors import CouldNotRun, Failure, Refused
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count, say
from lessonloop.doctor import agents, daily, hooks, lessons, team
from lessonloop.doctor.check import Detail, Installation, NotNeeded, Problem
from lessonloop.setup.agents import REGISTRATIONS

FORMAT = 1

Status = Literal["ok", "problem", "unchecked", "not needed"]
Check = Callable[[Installation], Iterator[Problem | Detail]]

_CHECKS: dict[str, Check] = {
    "enrolment": hooks.enrolment,
    "hook registration": hooks.registration,
    "Claude Code settings": hooks.acceptance,
    "hook scripts": hooks.hooks_work,
    "hooks firing": hooks.firing,
    "schedule": daily.schedule,
    "saved secrets": daily.saved_secrets,
    "last daily run": daily.last_run,
    "model back end": daily.back_end,
    "sharing": daily.sharing,
    "inbox": team.inbox,
    "team's records": team.records,
    "weekly job": team.weekly_job,
    "reviewing": team.reviewing,
    "sandbox": team.sandbox,
    "GitHub settings": team.repository_settings,
    "titles": team.titles,
    "lesson files": lessons.readable,
    "lesson checks": lessons.current_checks,
    "generated files": lessons.generated,
    "unloaded files": lessons.strays,
    "merged lessons": lessons.up_to_date,
    "agents": agents.named,
    **{TITLES[agent]: partial(agents.reach, agent) for agent in REGISTRATIONS},
    "audit": team.audit_flags,
}
_COLOURS = {"ok": "green", "problem": "red", "unchecked": "yellow", "not needed": None}


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Status
    findings: list[Problem]
    reason: str = ""
    """Why it is not needed."""
    note: str = ""


def examine(repo: Repo) -> Iterator[CheckResult]:
    """Run the checks one by one, and yield each result."""
    installation = Installation(repo)
    results = (result_of(installation, name) for name in _CHECKS)
    return (one for one in results if not (one.check in TITLES.values() and one.status == "not needed"))


def result_of(installation: Installation, name: str) -> CheckResult:
    findings: list[Problem] = []
    note = ""
    try:
        for finding in _CHECKS[name](installation):
            if isinstance(finding, Detail):
                note = finding.text
            else:
                findings.append(finding)
    except NotNeeded as reason:
        return CheckResult(name, "not needed", [], str(reason))
    except Failure as failure:
        findings.append(Problem.of(failure, certain=isinstance(failure, Refused)))
    except OSError as error:
        findings.append(Problem(f"{error}.", "Check the path and its permissions.", certain=False))
    is_broken = any(finding.certain for finding in findings)
    status: Status = "problem" if is_broken else "unchecked" if findings else "ok"
    return CheckResult(name, status, findings, note=note)


def show(result: CheckResult) -> None:
    say(f"{result.status:11}", nl=False, fg=_COLOURS[result.status])
    say(": ".join(filter(None, [result.check, result.reason, result.note])))
    for finding in result.findings:
        say(f"{'':13}{finding.problem}")
        say(f"{'':13}{finding.remedy}", bold=True)


def conclude(results: list[CheckResult]) -> None:
    """Raise unless every check passed or was not needed. One that could not be made is no pass."""
    statuses = [result.status for result in results]
    unmade = f"{count(statuses.count('unchecked'), 'check')} could not be made."
    again = "Do what each says, and run `lessonloop doctor` again."
    if "problem" in statuses:
        found = f"{count(statuses.count('problem'), 'check')} found a problem."
        raise Refused(f"{found} {unmade}" if "unchecked" in statuses else found, again)
    if "unchecked" in statuses:
        raise CouldNotRun(f"No problem was found, but {unmade}", again)
