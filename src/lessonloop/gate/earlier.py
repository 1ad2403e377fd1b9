"""What one gate takes from earlier ones: passes that still hold, the judge's readings, and attempts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from uuid import uuid4

from msgspec import structs

from lessonloop.attempts import FORMAT, RECHECK, Attempt, AttemptLog, Claim, Past, this_start
from lessonloop.claims import Pot
from lessonloop.core.formats import fingerprint
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.shortlist import stems
from lessonloop.core.terminal import count, in_workflow
from lessonloop.hosts.github_records import Start
from lessonloop.lessons.case import Case, substance
from lessonloop.lessons.lesson import Lesson, advice_text
from lessonloop.reading import Kind
from lessonloop.trial import Tally, Task, Trial, Verdict, prove_by_agent, still_passes

_MOST_MARKS = 300  # so that a claim fits in a receipt


@dataclass(frozen=True)
class Turn:
    """A task as it is to be run now, given the earlier attempts."""

    task: Task
    number: int = 0
    """Which attempt at a proof of this lesson it is; 0 for any other trial."""
    is_reused: bool = False
    """Whether it has passed with these very inputs, so that nothing need run."""


@dataclass(frozen=True)
class EarlierGates:
    """The recorded attempts of earlier gates. `scope` is what this gate's spend is counted for."""

    history: AttemptLog
    rules: Snapshot
    scope: str
    lessons: Sequence[Lesson] = ()
    """The lessons as this gate finds them."""
    is_rehearsal: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    lost_starts: Sequence[Start] = ()
    """The earlier starts of this workflow run that have left no record."""
    unsettled: Sequence[Claim] = ()
    """The earlier claims whose jobs have not told what came of them."""
    claimed_at: Mapping[Start | None, datetime] = field(default_factory=dict)
    """When each start of a workflow run claimed its money."""

    @classmethod
    def of(
        cls, pot: Pot, rules: Snapshot, lessons: Sequence[Lesson] = (), is_rehearsal: bool = False
    ) -> "EarlierGates":
        """What is known once this gate has its budget."""
        # This start's other shards have other lessons, however alike their cases are.
        unsettled = [claim for claim in pot.unsettled if not claim.start or claim.start != this_start()]
        past = pot.log.read()
        claims = sorted(past.claims.values(), key=lambda claim: claim.at)
        claimed_at: dict[Start | None, datetime] = {claim.start: claim.at for claim in claims if claim.start}
        known = past.oldest_first(), pot.lost_starts, unsettled, claimed_at
        return cls(pot.log, rules, pot.scope, lessons, is_rehearsal, *known)

    def standing_refusal(self, task: Task) -> Attempt | None:
        """Return the refusal of this very task, if a change has brought it to the gate before."""
        decided = [a for a in self._repeats(task) if a.verdict != "could-not-run"]
        return decided[-1] if task.is_of_a_change and decided and decided[-1].verdict != "proven" else None

    def turn(self, task: Task, inputs: str = "") -> Turn:
        """Reuse or confirm what is proven, go on with what was interrupted, or begin the next attempt."""
        repeats = self._repeats(task)
        is_proven = any(a.verdict == "proven" for a in repeats)
        if (is_proven or not task.is_proof) and self._has_passed_with(inputs):
            return Turn(task, is_reused=True)
        if is_proven:
            return Turn(replace(task, rule=still_passes))
        if not task.is_proof or self.is_rehearsal:
            return Turn(task)
        marks = claim_marks([(task.lesson, [task.case])])
        rivals = [claim for claim in self.unsettled if claim.proofs & marks]
        # A local claim's gate is still running. It counts by that claim, and not by its open trial too.
        running = [claim.at for claim in rivals if claim.is_local]
        earlier = [
            a
            for a in self._attempts_at(task)
            if a.verdict != "could-not-run" or not any(a.at > since for since in running)
        ]
        # A start that left no record may have been an attempt, unless a later one has counted it already.
        lost = sum(not any(_came_after(a, start) for a in earlier) for start in self.lost_starts)
        lost += sum(
            claim.is_local or not any(self.claimed_at.get(a.start, a.at) >= claim.at for a in earlier)
            for claim in rivals
        )
        if repeats and (last := repeats[-1]).tallies and last.runs and not lost:
            number, task = last.number, replace(task, so_far=last.tallies)
        else:
            number = 1 + lost + max(map(_attempts_used, earlier), default=0)
        return Turn(replace(task, rule=partial(prove_by_agent, attempt=number)), number)

    def earlier_refusals(self, task: Task) -> tuple[str, ...]:
        """Describe the earlier trials of this lesson or case that were not proven."""
        return tuple(describe(a) for a in self._about(task) if a.verdict != "proven" and a.runs)

    def last_checked(self) -> dict[str, datetime]:
        """Return when each case last got a verdict."""
        return {a.case: a.at for a in self.attempts if a.verdict != "could-not-run"}

    def recorder(self, task: Task, number: int = 0, inputs: str = "") -> Callable[[Trial], None]:
        """Return a function that records a trial's progress.

        Each call replaces the last, so that a gate that is killed has kept its runs.
        """
        name, begun = uuid4().hex, self._new_attempt(task.lesson, self._key(task))
        begun = structs.replace(begun, case=task.case.label, marks=_marks(task), number=number, inputs=inputs)

        def record(trial: Trial) -> None:
            tallies = tuple(Tally(arm.passed, arm.failed) for arm in (trial.without, trial.with_lesson))
            done = {
                "verdict": trial.verdict,
                "runs": trial.runs,
                "dollars": trial.dollars,
                "tallies": tallies,
            }
            self.history.add(Past(FORMAT, {name: structs.replace(begun, at=datetime.now(UTC), **done)}))

        return record

    def reading(self, key: str) -> tuple[Kind, ...] | None:
        """Return the judge's first answer to the question with this fingerprint."""
        return next((a.reading for a in self.attempts if a.key == key and a.reading), None)

    def record_reading(self, lesson: Lesson, key: str, kinds: tuple[Kind, ...], dollars: float) -> None:
        """Record what the judge said and cost. There are no `kinds` where it gave no answer."""
        verdict: Verdict = "invalid" if "unexercised" in kinds else "proven" if kinds else "could-not-run"
        done = structs.replace(
            self._new_attempt(lesson, key), verdict=verdict, dollars=dollars, reading=kinds
        )
        self.history.add(Past(FORMAT, {uuid4().hex: done}))

    def _new_attempt(self, lesson: Lesson, key: str) -> Attempt:
        about = datetime.now(UTC), self.scope, lesson.id, "", frozenset[str](), key
        begun = Attempt(*about, "could-not-run", 0, 0, 0)
        return structs.replace(begun, is_rehearsal=self.is_rehearsal, start=this_start(), is_claimed=True)

    def _has_passed_with(self, inputs: str) -> bool:
        """Whether the last trial with these inputs passed. Only a rehearsal believes a rehearsal."""
        known = self.attempts if self.is_rehearsal else self._counted()
        same = [a for a in known if inputs and a.inputs == inputs and a.runs]
        return bool(same) and same[-1].verdict == "proven"

    def _counted(self) -> list[Attempt]:
        """The attempts that bear on this gate. A rehearsal is bound by none, and binds no other gate."""
        return [] if self.is_rehearsal else [a for a in self.attempts if not a.is_rehearsal]

    def _repeats(self, task: Task) -> list[Attempt]:
        key = self._key(task)
        return [a for a in self._counted() if a.key == key]

    def _about(self, task: Task) -> list[Attempt]:
        """The trials of this lesson under any name, and of any that has since left this pull request."""
        marks, present = _marks(task), {lesson.id for lesson in self.lessons}
        return [
            a
            for a in self._counted()
            if a.lesson == task.lesson.id
            or a.marks & marks
            or (a.scope == self.scope != RECHECK and a.lesson not in present)
        ]

    def _attempts_at(self, task: Task) -> list[Attempt]:
        """The last record of each attempt at a proof, since one that was interrupted has several."""
        proofs = (a for a in self._about(task) if a.number and a.scope != RECHECK)
        return list({(a.key, a.number): a for a in proofs}.values())

    def _key(self, task: Task) -> str:
        """Hash all that a trial depends on: the advice, the cases, the baseline and the models."""
        models, lesson = self.rules.config.models, task.lesson
        cases = sorted(fingerprint(substance(case)) for case in task.all_cases)
        own = sorted({fingerprint(lesson.advice), fingerprint(substance(task.case))})
        question = task.is_proof, own, cases, task.baseline and task.baseline.advice
        # A verdict follows the advice through a rename, so a copy would take the original's.
        is_a_copy = any(other.id != lesson.id and other.advice == lesson.advice for other in self.lessons)
        return fingerprint((question, models.agent, models.judge, *([lesson.id] * is_a_copy)))


def describe(attempt: Attempt) -> str:
    what = "interrupted" if attempt.verdict == "could-not-run" else attempt.verdict
    when = f"{attempt.at:%Y-%m-%d %H:%M} UTC"
    return f"{when}, {attempt.scope}: `{attempt.case}` {what} after {count(attempt.runs, 'run')}"


def scope_of(repo: Repo, head: str | None, base: str) -> str:
    """Name what `budget.pull_request` is counted for. A merge queue's ref names its pull request too."""
    found = re.search(r"^refs/pull/(\d+)/|/pr-(\d+)-[0-9a-f]+$", os.environ.get("GITHUB_REF", ""))
    if in_workflow() and found:
        return f"pull request {found[1] or found[2]}"
    return f"{head or repo.git.run('branch', '--show-current') or 'HEAD'} on {base[:8]}"


def _attempts_used(attempt: Attempt) -> int:
    """A proof uses up no attempt, and nor does a trial in which no run ended. An abandoned one does."""
    return attempt.number - (attempt.verdict == "proven" or not attempt.runs)


def _came_after(attempt: Attempt, start: Start) -> bool:
    return attempt.start is not None and attempt.start[0] == start[0] and attempt.start > start


def claim_marks(lessons: Iterable[tuple[Lesson, Sequence[Case]]]) -> frozenset[str]:
    """What a claim says of the lessons that its gate may try to prove."""
    marks = [mark[:8] for one, cases in lessons for mark in (fingerprint(one.id), *_marks_of(one, cases))]
    return frozenset(marks[:_MOST_MARKS])


def _marks(task: Task) -> frozenset[str]:
    return _marks_of(task.lesson, [task.case, *(case for case in task.all_cases if not case.is_quiet)])


def _marks_of(lesson: Lesson, cases: Sequence[Case]) -> frozenset[str]:
    """Hash the parts of a lesson and its cases. Any one of them gives it away under another name."""
    parts: list[object] = [lesson.advice, sorted(stems(advice_text(lesson))) or lesson.id]
    for case in cases:
        plain = substance(case)
        parts += [plain, plain["graders"], case.spec.execution.prompt] if case.spec.execution else []
    return frozenset(map(fingerprint, parts))
