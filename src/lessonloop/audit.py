"""`lessonloop audit`: tries merged lessons again, and proposes to mend or retire those left behind."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property

from msgspec.structs import replace

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.formats import fingerprint
from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import count, progress
from lessonloop.core.text import clip, one_line
from lessonloop.drafting.assignment import Assignment
from lessonloop.drafting.comparison import BATCH, MAX_KNOWN, Comparison, Matches
from lessonloop.drafting.drafter import Drafter, Untried
from lessonloop.drafting.job import WeeklyJob, show_page
from lessonloop.drafting.mending import PathHistory, files_of, mended
from lessonloop.drafting.rehearsal import rehearse
from lessonloop.drafting.team import Team
from lessonloop.ledger import Audited, today
from lessonloop.lessons.case import Case, substance
from lessonloop.lessons.catalog import removal
from lessonloop.lessons.draft import Draft, change_id, fingerprint_of_files, note
from lessonloop.lessons.lesson import Lesson, Standard, advice_text
from lessonloop.lessons.tokens import TokenCount
from lessonloop.models.backend import BadAnswer
from lessonloop.models.budget import BudgetSpent
from lessonloop.models.model import Model, open_model
from lessonloop.runner.runner import Runner, open_runner
from lessonloop.trial import Task, Trial, Trials, still_needed
from lessonloop.upkeep import faults_of_merged

_INTERVAL = timedelta(days=28)

_WEIGHT = 1  # so that new lessons take the free places first

_PASSES_TO_RETIRE = 15
"""Runs in a row that an agent case must pass without its lesson before that is retired.

A lesson that is still needed one time in five gets this far 3.5% of the time.
"""

_HEADINGS = {
    "stopped-working": "Stopped working, or fails a check; a mend is proposed where a flag says so",
    "not-needed": "No longer needed; retirement is proposed, unless you have turned it down",
    "earns-its-tokens": "Had no case, and a drafted one shows that it helps; that case is proposed",
    "no-effect-shown": "Has no case, and the agent passes the drafted ones without it; consider deleting it",
    "unproven": "Has no case, and none could be drafted",
    "needed": "Still needed, and still working",
}


def audit(job: WeeklyJob, only_due: bool, sandbox: bool) -> None:
    """Audit the merged lessons, and show the results.

    A lesson that cannot be tried holds up no other, and its failure is raised at the end.
    """
    team, audits = job.team, job.team.ledger.audits
    for gone in audits.keys() - team.catalog.lessons.keys():
        del audits[gone]
    lessons = _lessons_by_due_date(team, only_due)
    model = open_model(team.base.config.models, job.budget)
    history = PathHistory(team.codebase)
    flags, stops = _find_flags(team, history, model, lessons)
    done, before = [], dict(audits)
    with open_runner(
        team.remote.repo, team.commit, team.base, team.base.config, job.budget, sandbox
    ) as runner:
        auditor = _Auditor(job, runner, model, history)
        for number, lesson in enumerate(lessons, 1):
            progress(f"[{number}/{len(lessons)}] {lesson.id}")
            spent = job.budget.dollars
            try:
                found = auditor.audit(lesson)
                audits[lesson.id] = replace(
                    found, flags=_redacted_flags(team, [*found.flags, *flags[lesson.id]])
                )
                done.append(lesson.id)
            except CouldNotRun as stop:
                stops.append(stop.stop if isinstance(stop, Untried) else stop)
            if job.budget.dollars > spent:
                job.save()
    put_off = {
        lesson.id: _redacted_flags(team, flags[lesson.id]) for lesson in lessons if lesson.id not in done
    }
    _show_audit(job, done, put_off, has_model=model is not None)
    # Running out of money is how a large suite's audit ends each time, provided that it got somewhere.
    got_somewhere = bool(done) or audits != before
    if faults := [stop for stop in stops if not (isinstance(stop, BudgetSpent) and got_somewhere)]:
        raise CouldNotRun(faults[0].cause, team.redactor.for_model(faults[0].remedy))


class _Broken(CouldNotRun):
    """A case cannot run as it is written."""


class _Auditor:
    """Audits one lesson at a time, and offers the job a retirement, a mend or a new case for it."""

    def __init__(self, job: WeeklyJob, runner: Runner, model: Model | None, history: PathHistory) -> None:
        self.job, self.team, self.runner, self.model = job, job.team, runner, model
        self.history = history

    def audit(self, lesson: Lesson) -> Audited:
        """Return what is found of a lesson, or raise `CouldNotRun` with the progress kept in the ledger."""
        cases = self.team.catalog.cases.get(lesson.id, [])
        if _has_expired(lesson):
            return self._retire(lesson, "The day that it gives as its expiry has passed.")
        if all(case.is_quiet for case in cases):
            return self._find_case(lesson)
        return self._try_again(lesson, cases)

    def _try_again(self, lesson: Lesson, cases: Sequence[Case]) -> Audited:
        trials, asked = (
            Trials(self.runner, [*self._other_lessons(lesson), lesson]),
            _audit_fingerprint(self.team, lesson),
        )
        try:
            if not self._is_needed(trials, lesson, cases, asked):
                return self._retire(lesson, _why_not_needed(cases, self.team.base.config.models.agent))
            tried = (_require_verdict(trials.run(Task(lesson, case))) for case in cases)
            failed = next((trial for trial in tried if trial.verdict != "proven"), None)
        except _Broken as broken:
            # With no path gone, the fault may be this machine's, such as a program that is missing.
            if not self._gone_paths(lesson):
                raise
            return self._mend_or_retire(lesson, f"Its case no longer runs. {broken.remedy}")
        if not failed:
            return Audited(today(), asked, "needed")
        if failed.with_lesson.flaw == "outdated":
            return self._mend_or_retire(lesson, f"`{failed.case}` fails with it. {failed.detail}")
        how = "The gate would refuse it today" if failed.with_lesson.flaw else "It has stopped working"
        flag = f"{how}: `{failed.case}` fails with it. {failed.detail}"
        return Audited(today(), asked, "stopped-working", flags=(flag,))

    def _mend_or_retire(self, lesson: Lesson, fault: str) -> Audited:
        """Offer the lesson with its paths brought up to date, if that passes its trial, or else its end."""
        gone = self._gone_paths(lesson)
        draft = mended(self.team, lesson, {old: new for old, new in gone.items() if new}, _WEIGHT)
        rehearsed = draft and rehearse(self.team, self.runner, draft)
        if rehearsed and rehearsed.draft and not rehearsed.problem:
            self.job.offer(rehearsed.draft)
            flag = f"A path that it needs was renamed; the request {rehearsed.draft.id} mends it."
            return Audited(today(), _audit_fingerprint(self.team, lesson), "stopped-working", flags=(flag,))
        if rehearsed:
            why = f"With the new paths it still does not pass. {rehearsed.problem}"
        else:
            why = f"Gone: {', '.join(gone)}." if gone else "No path that it names was renamed."
        reason = self.team.redactor.for_model(f"It cannot be mended. {why}")
        fault = self.team.redactor.for_model(fault)
        return replace(self._retire(lesson, f"{fault}\n{reason}"), flags=(fault, reason))

    def _gone_paths(self, lesson: Lesson) -> dict[str, str | None]:
        return self.history.gone_from(files_of(self.team, lesson).values())

    def _is_needed(self, trials: Trials, lesson: Lesson, cases: Sequence[Case], asked: str) -> bool:
        """Whether any case fails without the lesson. Model-free ones go first, since they cost nothing.

        The passes in a row are kept in the ledger, so that an audit which runs out of money hands them on.
        """
        audits = self.team.ledger.audits
        passes = audits[lesson.id].passes if lesson.id in audits and audits[lesson.id].asked == asked else 0
        wanted, stored = 0, passes
        for case in sorted((case for case in cases if not case.is_quiet), key=lambda c: c.basis == "agent"):
            wanted += _PASSES_TO_RETIRE if case.basis == "agent" else 1
            trial = trials.run(Task(lesson, case, still_needed(wanted - passes)))
            passes = 0 if trial.without.failed else passes + trial.without.passed
            if passes != stored and trial.verdict in ("proven", "could-not-run"):
                audits[lesson.id] = Audited(today(), asked, "unfinished", passes)
            if _require_verdict(trial).verdict == "proven":
                return True
        return False

    def _other_lessons(self, lesson: Lesson) -> list[Lesson]:
        """Return the lessons to load beside this one.

        Those on their way out are left out, or two lessons that cover for each other would both be retired.
        """
        themes = self.team.ledger.heaviest("ready", "open")
        leaving = {theme.draft.lesson for theme in themes if theme.draft and theme.draft.action == "retire"}
        return [
            other for name, other in self.team.catalog.lessons.items() if name not in {lesson.id, *leaving}
        ]

    def _retire(self, lesson: Lesson, why: str) -> Audited:
        files = removal(self.team.base, lesson.id)
        draft = Draft(
            id=change_id(lesson.id, "retire"),
            action="retire",
            lesson=lesson.id,
            weight=_WEIGHT,
            files=files,
            written_over=fingerprint_of_files(self.team.base, files),
            notes=note("Why", why),
        )
        self.job.offer(draft)
        return Audited(today(), _audit_fingerprint(self.team, lesson), "not-needed")

    def _find_case(self, lesson: Lesson) -> Audited:
        """Have a case drafted for an adopted lesson, which has none, to see whether it does anything."""
        name, asked = change_id(lesson.id, "case"), _audit_fingerprint(self.team, lesson)
        if not (self.model and self.job.wants(name, _WEIGHT)):
            earlier = self.team.ledger.audits.get(lesson.id)
            return Audited(
                today(), asked, earlier.outcome if earlier and earlier.asked == asked else "unproven"
            )
        assignment = Assignment(
            id=name,
            action="prove",
            lesson=lesson.id,
            destination=lesson.destination,
            weight=_WEIGHT,
            existing=lesson,
        )
        rehearsed = self._drafter.make(assignment, self.model)
        if rehearsed.draft and not rehearsed.problem:
            self.job.offer(rehearsed.draft)
            return Audited(today(), asked, "earns-its-tokens")
        return Audited(
            today(), asked, "no-effect-shown" if rehearsed.verdict == "not-reproduced" else "unproven"
        )

    @cached_property
    def _drafter(self) -> Drafter:
        return Drafter(self.team, self.runner)


def _require_verdict(trial: Trial) -> Trial:
    if trial.stop == "broken-case":
        raise _Broken(f"`{trial.case}` could not run.", trial.detail)
    if trial.verdict == "could-not-run":
        raise trial.failure(f"`{trial.case}` could not run.", trial.detail)
    return trial


def _why_not_needed(cases: Sequence[Case], model: str) -> str:
    if any(case.basis == "agent" and not case.is_quiet for case in cases):
        return f"Without it, {model} passed each of its cases {_PASSES_TO_RETIRE} times in a row."
    return "Its cases pass without it: the failure no longer happens, or another lesson deals with it."


def _lessons_by_due_date(team: Team, only_due: bool) -> list[Lesson]:
    lessons = team.catalog.lessons
    due = {name: _due_on(team, lesson) for name, lesson in lessons.items()}
    return [
        lessons[name] for name in sorted(due, key=due.__getitem__) if not only_due or due[name] <= today()
    ]


def _due_on(team: Team, lesson: Lesson) -> date:
    earlier = team.ledger.audits.get(lesson.id)
    if earlier is None or earlier.asked != _audit_fingerprint(team, lesson):
        return date.min + _INTERVAL
    if earlier.outcome == "unfinished" or (_has_expired(lesson) and earlier.outcome != "not-needed"):
        return date.min
    return earlier.day + _INTERVAL


def _audit_fingerprint(team: Team, lesson: Lesson) -> str:
    """Hash what an audit depends on. When it changes, an earlier audit no longer says anything."""
    cases = [substance(case) for case in team.catalog.cases.get(lesson.id, [])]
    return fingerprint((lesson.advice, cases, team.base.config.models.agent))


def _has_expired(lesson: Lesson) -> bool:
    expires = lesson.meta.provenance and lesson.meta.provenance.expires
    return bool(expires and expires < today())


def _find_flags(
    team: Team, history: PathHistory, model: Model | None, lessons: Sequence[Lesson]
) -> tuple[dict[str, list[str]], list[CouldNotRun]]:
    """Return, by lesson, the faults seen without running a case, and whatever stopped the search."""
    limit = team.base.config.gate.always_loaded_tokens
    flags = defaultdict(list, faults_of_merged(team.catalog, team.codebase, limit))
    for lesson in lessons:
        scopes = lesson.meta.paths if isinstance(lesson.meta, Standard) else ()
        for path, new in history.gone_from([advice_text(lesson), *scopes]).items():
            if path not in lesson.extras:
                flags[lesson.id].append(f"It names {path}, which is {f'now {new}' if new else 'gone'}.")
    try:
        for pair in _contradictions(team, model, lessons) if model else []:
            for one, other in (pair, pair[::-1]):
                flags[one].append(f"It contradicts {other}.")
    except CouldNotRun as stop:
        return flags, [stop]
    return flags, []


def _redacted_flags(team: Team, flags: Sequence[str]) -> tuple[str, ...]:
    return tuple(clip(one_line(team.redactor.for_model(flag)), 400) for flag in flags)


def _contradictions(team: Team, model: Model, due: Sequence[Lesson]) -> list[tuple[str, str]]:
    """Ask the model for the pairs of lessons that contradict each other, of which one at least is due."""
    lines = {name: team.redactor.for_model(one.summary) for name, one in team.catalog.lessons.items()}
    shortlist = Shortlist()
    for name in sorted(lines.keys() - {lesson.id for lesson in due}):
        shortlist.add(name, lines[name])
    pairs = []
    for start in range(0, len(due) if len(lines) > 1 else 0, BATCH):
        new = {lesson.id: lines[lesson.id] for lesson in due[start : start + BATCH]}
        known = {name: lines[name] for name in shortlist.choose(list(new.values()), MAX_KNOWN)}
        comparison = Comparison(known, new)
        answer = model.ask("drafter", team.base.prompt("dedupe"), comparison.text, Matches)
        decisions = comparison.decisions(answer)
        if len(decisions) < len(new):
            raise BadAnswer("it did not compare every lesson")
        pairs += [(name, other) for name, (relation, other) in decisions.items() if relation == "contradicts"]
        for name, line in new.items():
            shortlist.add(name, line)
    return pairs


def _show_audit(
    job: WeeklyJob, done: Sequence[str], put_off: Mapping[str, Sequence[str]], has_model: bool
) -> None:
    audits, lessons = job.team.ledger.audits, job.team.catalog.lessons
    spend = f"${job.budget.dollars:.2f} of this week's ${job.budget.max_dollars:.2f} spent"
    lines = [f"Audited {len(done):,} of {count(len(lessons), 'lesson')}; {spend}."]
    if not has_model:
        lines.append("There is no model, so contradictions were not looked for and no case was drafted.")
    for outcome, heading in _HEADINGS.items():
        found = {name: audits[name].flags for name in done if audits[name].outcome == outcome}
        lines += _section(job, heading, found)
    lines += _section(job, "Not tried, or not to the end; these go first next time", put_off)
    show_page("lessonloop audit", "\n".join(lines))


def _section(job: WeeklyJob, heading: str, flags: Mapping[str, Sequence[str]]) -> Iterator[str]:
    if flags:
        yield f"\n{heading} ({len(flags):,})"
    for name, own in flags.items():
        tokens = TokenCount(job.team.codebase).in_every_session(job.team.catalog.lessons[name])
        yield f"  {name}" + (f" ({count(tokens, 'token')} in every session)" if tokens else "")
        yield from (f"    ! {flag}" for flag in own)
