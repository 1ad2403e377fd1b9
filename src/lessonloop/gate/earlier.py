"""What one gate takes from earlier ones: its budget, proofs that it need only confirm, and refusals."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from lessonloop.attempts import FORMAT, RECHECK, Attempt, AttemptLog, Past, gate_host, spent
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import fingerprint
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.terminal import count, in_workflow
from lessonloop.lessons.case import substance
from lessonloop.models.budget import Budget
from lessonloop.models.credentials import CREDENTIAL_SETTINGS, find_credentials
from lessonloop.trial import Rule, Task, Trial, still_passes

_WEEK = timedelta(days=7)
# Last week's recheck may have started late, and must not use up this week's part.
_SINCE_LAST_RECHECK = timedelta(days=6)
_GET_A_KEY = (
    f"Add the secret {CREDENTIAL_SETTINGS}. "
    "A fork gets no secrets: read its cases, then push its commits to a branch here."
)


@dataclass(frozen=True)
class EarlierGates:
    """The recorded attempts of earlier gates. `scope` is what this gate's spend is counted for."""

    history: AttemptLog
    rules: Snapshot
    scope: str
    attempts: list[Attempt] = field(default_factory=list)

    @classmethod
    def open(cls, repo: Repo, trusted: str, rules: Snapshot, scope: str) -> "EarlierGates":
        if in_workflow() and not find_credentials():
            raise CouldNotRun("This run has no API key.", _GET_A_KEY)
        history = AttemptLog.of(repo)
        if in_workflow():
            try:
                history.fetch(gate_host(repo), trusted)
            except CouldNotRun as error:
                cause = (
                    f"Earlier runs' proofs and spend cannot be read, so no budget would hold. {error.cause}"
                )
                raise CouldNotRun(cause, f"The job needs `actions: read`. {error.remedy}") from None
        return cls(history, rules, scope, history.attempts())

    def budget(self) -> Budget:
        """Return the week's budget or this scope's, whichever has less left."""
        limits, own = self.rules.config.budget, [a for a in self.attempts if a.scope == self.scope]
        if self.scope == RECHECK:
            scoped = "budget.week", limits.week_for("recheck"), spent(own, _SINCE_LAST_RECHECK)
        else:
            scoped = "budget.pull_request", limits.pull_request, spent(own)
        weekly = "budget.week", limits.week, spent(self.attempts, _WEEK)
        setting, limit, used = min(scoped, weekly, key=lambda option: option[1] - option[2])
        return Budget(setting, limit, spent=(used, 0))

    def rule_for(self, task: Task) -> Rule:
        """Return the task's stopping rule, or a shorter one if an earlier gate proved the same thing."""
        key = self._key(task)
        return (
            still_passes if any(a.key == key and a.verdict == "proven" for a in self.attempts) else task.rule
        )

    def earlier_refusals(self, task: Task) -> tuple[str, ...]:
        """Describe the earlier attempts at this lesson or case that were not proven.

        Unfinished ones count too, since cancelling a bad start is another way to roll again.
        """
        marks = _marks(task)
        return tuple(
            f"{a.at:%Y-%m-%d %H:%M} UTC, {a.scope}: `{a.case}` {a.verdict} after {count(a.runs, 'run')}"
            for a in self.attempts
            if a.verdict != "proven" and a.runs and (a.lesson == task.lesson.id or a.marks & marks)
        )

    def last_checked(self) -> dict[str, datetime]:
        """Return when each case last got a verdict."""
        return {a.case: a.at for a in self.attempts if a.verdict != "could-not-run"}

    def recorder(self, task: Task) -> Callable[[Trial], None]:
        """Return a function that records a trial's progress.

        Each call replaces the last, so that a gate that is killed has kept what it spent.
        """
        name, about = (
            uuid4().hex,
            (self.scope, task.lesson.id, task.case.label, _marks(task), self._key(task)),
        )

        def record(trial: Trial) -> None:
            attempt = Attempt(datetime.now(UTC), *about, trial.verdict, trial.runs, trial.dollars)
            self.history.add(Past(FORMAT, {name: attempt}))

        return record

    def _key(self, task: Task) -> str:
        """Hash all that a proof depends on: the advice, the cases, the baseline and the models."""
        models = self.rules.config.models
        cases = sorted(fingerprint(substance(case)) for case in task.all_cases)
        question = task.is_proof, sorted(_marks(task)), cases, task.baseline and task.baseline.advice
        return fingerprint((question, models.agent, models.judge))


def scope_of(repo: Repo, head: str | None, base: str) -> str:
    """Name what `budget.pull_request` is counted for. A merge queue's ref names its pull request too."""
    found = re.search(r"^refs/pull/(\d+)/|/pr-(\d+)-[0-9a-f]+$", os.environ.get("GITHUB_REF", ""))
    if in_workflow() and found:
        return f"pull request {found[1] or found[2]}"
    return f"{head or repo.git.run('branch', '--show-current') or 'HEAD'} on {base[:8]}"


def _marks(task: Task) -> frozenset[str]:
    """Hash the advice and the case, by which either is recognised under another name."""
    return frozenset({fingerprint(task.lesson.advice), fingerprint(substance(task.case))})
