"""A draft's checks and short trial, so that no reviewer sees one that plainly fails. It proves nothing."""

import re
from dataclasses import dataclass

from lessonloop.core.causes import Cause
from lessonloop.core.errors import Refused
from lessonloop.core.formats import fingerprint
from lessonloop.core.repo import Snapshot
from lessonloop.core.text import clip, head, one_line
from lessonloop.drafting.team import Team
from lessonloop.lessons.case import Case
from lessonloop.lessons.catalog import catalog_of, read_catalog
from lessonloop.lessons.draft import Draft, Note, note
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.paths import owner_of, place_of
from lessonloop.lessons.screening import Finding, screen
from lessonloop.lessons.sync import sync_changes
from lessonloop.lessons.tokens import TokenCount
from lessonloop.reading import PROMPT, UNREAD, Kind, Wording, open_judge
from lessonloop.runner.run import FAULT_OF_THE_CASE
from lessonloop.runner.runner import Runner
from lessonloop.trial import (
    ArmResult,
    Rule,
    Task,
    Trial,
    Trials,
    Verdict,
    must_pass,
    prove_once,
    rehearse_by_agent,
)

_ACTIONS_SHOWN, _REPLY_SHOWN = 8, 800
_LEAVE_IT_OUT = "Leave that out, or have the case check it."

_CASE_FILE = re.compile(r"([\w-]+/)?(case\.yaml|scaffold\.sh)", re.IGNORECASE)

_WHAT_IT_SHOWS = {
    "agent": "An agent case: it shows that the agent's behaviour changes.",
    "repro": "A repro case: it shows that the fix works, not that the agent follows it.",
    "replay": "A replay case: it shows that the rule blocks these calls and no others of the case.",
}


@dataclass(frozen=True)
class Rehearsed:
    """A draft, and how it fared."""

    draft: Draft | None
    """The draft; None where the drafter gave nothing that can be kept."""
    problem: str = ""
    """Why it failed; empty where it passed."""
    verdict: Verdict | None = None
    """The verdict of the trial that it failed, if it got as far as one."""
    provoked: bool | None = None
    """Whether an agent made the mistake without the lesson; None where no agent was tried so."""
    causes: tuple[Cause, ...] = ()
    """What it failed on; if it passed, what the gate could still refuse it for."""
    other_causes: tuple[Cause, ...] = ()
    """What the drafter's other attempts failed on."""


class Rehearsal:
    """The short trial of a draft's new cases, with its lesson loaded among the merged ones."""

    def __init__(self, team: Team, runner: Runner, draft: Draft) -> None:
        self.team, self.draft = team, draft
        catalog = catalog_of(team.base.changed(draft.changes), draft.lesson)
        self.lesson = catalog.lessons[draft.lesson]
        self.cases = [case for case in catalog.cases[draft.lesson] if case.path in draft.files]
        others = [lesson for lesson in team.catalog.lessons.values() if lesson.id not in draft.lessons]
        self.trials = Trials(runner, [*others, self.lesson])
        self.wording = Wording(
            self.lesson, catalog.cases[draft.lesson], team.catalog.lessons.get(draft.lesson)
        )
        self.baseline: Lesson | None = None

    def run(self) -> Rehearsed:
        case = next(case for case in self.cases if not case.is_quiet)
        kinds = self._reading()
        if kinds and (refusal := self.wording.refusal(kinds)):
            return Rehearsed(self.draft, f"{refusal} {_LEAVE_IT_OUT}", "unexercised", causes=("reading",))
        self.baseline = self.wording.baseline(case, kinds)
        trial = self._trial(case, rehearse_by_agent if case.basis == "agent" else prove_once)
        has_verdict = case.basis == "agent" and trial.verdict != "could-not-run"
        provoked = trial.verdict != "not-reproduced" if has_verdict else None
        if trial.verdict != "proven":
            return self._failed("The case", trial, provoked)
        for quiet in (case for case in self.cases if case.is_quiet):
            if (other := self._trial(quiet, must_pass)).verdict != "proven":
                return self._failed("The quiet case", other, provoked)
        task, commit = case.spec.execution.prompt if case.spec.execution else "", case.spec.context.commit
        notes = (
            *note(
                "The case",
                _WHAT_IT_SHOWS[case.basis],
                commit and f"Commit: {commit[:12]}",
                task and f"Task: {task}",
            ),
            *note("Trial without it, failed", self._account(trial.without)),
            *note("Trial with it, passed", self._account(trial.with_lesson)),
            *(self._changes_note(trial.with_lesson) if case.basis == "repro" else ()),
            *note("Mind", *(one.message for one in _screen_draft(self.team, self.draft))),
            *note("Not read", UNREAD if self.wording.is_changed and not kinds else ""),
        )
        return Rehearsed(self.draft.with_notes(notes), causes=("reading", *_causes_of(trial)))

    def _failed(self, which: str, trial: Trial, provoked: bool | None) -> Rehearsed:
        return Rehearsed(self.draft, self._failure(which, trial), trial.verdict, provoked, _causes_of(trial))

    def _reading(self) -> tuple[Kind, ...] | None:
        """Have the judge read new text as the gate will, before any run is paid for."""
        runner = self.trials.runner
        judge = open_judge(runner.settings.models, runner.budget) if self.wording.is_changed else None
        if not judge:
            return None
        prompt, ledger = self.team.base.prompt(PROMPT), self.team.ledger
        key = fingerprint((prompt, judge.settings.judge, list(self.wording.questions.values())))
        if key not in ledger.readings:  # a draft that could not be tried comes back each week
            ledger.keep_reading(key, self.wording.read(judge, prompt))
        return ledger.readings[key]

    def _trial(self, case: Case, rule: Rule) -> Trial:
        trial = self.trials.run(Task(self.lesson, case, rule, baseline=self.baseline))
        if trial.stop and trial.stop not in FAULT_OF_THE_CASE:
            detail = self.team.redactor.for_model(trial.detail)
            raise trial.failure("A draft could not be tried, and is kept.", detail)
        return trial

    def _failure(self, which: str, trial: Trial) -> str:
        """Say how a case failed, with all that the agent did and its last words, for the next draft."""
        how, arm = {
            "not-reproduced": ("passes without the lesson", trial.without),
            "does-not-help": ("fails with the lesson", trial.with_lesson),
            "could-not-run": ("cannot run", ArmResult(detail=trial.detail)),
        }[trial.verdict]
        lines = [f"{which} {how}.", arm.detail, "The lesson never reached the agent." * arm.never_loaded]
        lines += (f"- {action}" for action in arm.actions)
        if trial.basis == "agent" and arm.reply:
            lines.append(f"- Its last words: {head(one_line(arm.reply), _REPLY_SHOWN)}")
        return self.team.redactor.for_model("\n".join(filter(None, lines)))

    def _changes_note(self, arm: ArmResult) -> tuple[Note, ...]:
        changes = self.team.redactor.for_model("\n".join(arm.changes))
        return note("What its command changed on disk", changes or "Nothing.")

    def _account(self, arm: ArmResult) -> str:
        """Describe what happened in one arm, redacted and cut short."""
        lines = [arm.detail, *(f"- {action}" for action in arm.actions[-_ACTIONS_SHOWN:])]
        return clip(self.team.redactor.for_model("\n".join(lines).strip()), 1400)


def rehearse(team: Team, runner: Runner, draft: Draft) -> Rehearsed:
    """Check a draft and try its cases. Raises `CouldNotRun` where that is no fault of the draft."""
    return refused_unrun(team, draft) or Rehearsal(team, runner, draft).run()


def refused_unrun(team: Team, draft: Draft) -> Rehearsed | None:
    """Check a draft without running it. Return it with its first problem, or None if it has none."""
    if problem := why_unsafe(team, draft):
        return Rehearsed(draft, problem, causes=("private-text",) if _private_text(team, draft) else ())
    if problem := _flaw(team, draft):
        return Rehearsed(draft, problem)
    if draft.action != "retire" and (problem := _over_budget(team, draft)):
        return Rehearsed(draft, problem, causes=("over-tokens",))
    return None


def _causes_of(trial: Trial) -> tuple[Cause, ...]:
    if trial.stop == "case-too-dear":
        return ("case-too-dear",)
    return ("case", "agent") if trial.basis == "agent" and not trial.stop else ("case",)


def _flaw(team: Team, draft: Draft) -> str:
    """Return what is wrong with a draft under any settings, or ""."""
    head = team.base.changed(draft.changes)
    try:
        sync_changes(head)
    except Refused as clash:
        return str(clash)
    if draft.action == "retire":
        return (
            "A retirement may only delete." if any(text is not None for text in draft.files.values()) else ""
        )
    catalog = catalog_of(head, draft.lesson)
    if broken := catalog.broken.get(draft.lesson):
        return str(broken[0])
    if draft.lesson not in catalog.lessons or all(
        case.is_quiet for case in catalog.cases.get(draft.lesson, [])
    ):
        return "It needs both a lesson and a case."
    refusals = [f"{one.message} {one.remedy}".strip() for one in _screen_draft(team, draft) if one.refuses]
    return " ".join(refusals)


def why_unsafe(team: Team, draft: Draft) -> str:
    """Return why a draft may not even be kept for a person to finish, or "" if it may."""
    if not all(_may_change(team.base, draft, path) for path in draft.files):
        return "It changes a file that is neither its lesson nor one of its cases."
    return _private_text(team, draft)


def _private_text(team: Team, draft: Draft) -> str:
    for path, text in draft.files.items():
        for leak in team.redactor.leaks(text or "", team.base.published):
            if not leak.is_old:
                return f"Line {leak.line} of {path} holds private text ({leak.kind}). Write it without."
    return ""


def _screen_draft(team: Team, draft: Draft) -> list[Finding]:
    catalog = catalog_of(team.base.changed(draft.changes), draft.lesson)
    return screen(catalog.lessons[draft.lesson], catalog.cases[draft.lesson], team.codebase)


def _may_change(base: Snapshot, draft: Draft, path: str) -> bool:
    if draft.files[path] is None:
        return path in base.files and owner_of(base.layout, path) in draft.lessons
    place = place_of(base.layout, path)
    if not place or place.lesson != draft.lesson:
        return False
    return place.role == "lesson" or (place.role == "case" and bool(_CASE_FILE.fullmatch(place.name)))


def _over_budget(team: Team, draft: Draft) -> str:
    """Return why a draft overruns the always-loaded tokens, or "" if it does not.

    Other ready and open drafts count too, or whichever merged last would be refused.
    """
    siblings = [
        one.draft for one in team.ledger.heaviest("ready", "open") if one.draft and one.id != draft.id
    ]
    before = team.base.changed({path: text for one in siblings for path, text in one.changes.items() if text})
    old, new = _loaded_lessons(before), _loaded_lessons(before.changed(draft.changes))
    over = TokenCount(team.codebase).over_budget(old, new, team.base.config.gate.always_loaded_tokens)
    return next((f"{one.message} Shorten it, or give it narrow `paths`." for one in over), "")


def _loaded_lessons(snapshot: Snapshot) -> list[Lesson]:
    folders = snapshot.layout.path("standards/"), snapshot.layout.path("skills/")
    files = {path: content for path, content in snapshot.files.items() if path.startswith(folders)}
    return list(read_catalog(Snapshot(snapshot.layout, files)).lessons.values())
