"""Checks of a lesson and its cases that run nothing, and the `Finding` that any such check gives."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lessonloop.core.errors import BadFile
from lessonloop.core.layout import Layout
from lessonloop.core.tools import EDITS, SKILL
from lessonloop.lessons.breadth import objection_to
from lessonloop.lessons.case import CallPattern, Case, Grader, Llm, Regex, ReplayCall, ToolUsed, misfit
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.lesson import Guard, Lesson, advice_text
from lessonloop.lessons.rules import new_pattern_problems, runs_step, would_block
from lessonloop.lessons.searches import searches_for

PLACEHOLDER = "FILL-IN"
"""The word that marks what `lessonloop new` leaves for a person to write."""

_GRADE_BEHAVIOUR = "Grade what the agent does: the commands that it runs and the files that it writes."


@dataclass(frozen=True)
class Finding:
    """A refusal or a remark, other than a lesson's verdict."""

    code: str
    path: str
    message: str
    remedy: str = ""
    refuses: bool = True
    line: int = 1
    detail: str = ""

    @classmethod
    def of(cls, problem: BadFile) -> "Finding":
        return cls("unreadable", problem.path, problem.problem, problem.remedy, line=problem.line)


def screen(lesson: Lesson, cases: Sequence[Case], codebase: Codebase) -> list[Finding]:
    """What can be said against a lesson and its cases without running anything."""
    is_adopted = lesson.meta.provenance and lesson.meta.provenance.adopted_tokens
    texts = {} if is_adopted else {lesson.path: lesson.text + advice_text(lesson)}
    texts |= {case.path: _text_of(case) for case in cases}
    if unwritten := [path for path, text in texts.items() if PLACEHOLDER in text]:
        message = f"`{PLACEHOLDER}` still stands where your own text belongs."
        return [Finding("unwritten", path, message, "Replace each one.") for path in unwritten]
    patterns = [Finding("bad-pattern", lesson.path, problem) for problem in new_pattern_problems(lesson)]
    patterns = patterns or [*_screen_breadth(lesson, cases, codebase), *_screen_sequences(lesson, cases)]
    return patterns + [finding for case in cases for finding in _screen_case(case, lesson, codebase)]


def _screen_breadth(lesson: Lesson, cases: Sequence[Case], codebase: Codebase) -> Iterator[Finding]:
    blocks = [call for case in cases if case.spec.replay for call in case.spec.replay.blocks]
    if found := objection_to(lesson, blocks, codebase):
        code = "too-broad" if found.remedy else "denies-own-command"
        yield Finding(code, lesson.path, found.message, found.remedy, refuses=bool(found.remedy))


def _screen_sequences(lesson: Lesson, cases: Sequence[Case]) -> Iterator[Finding]:
    """A replay must show both that an edit undoes a guard's step, and that the step then lifts the denial."""
    guard = lesson.meta
    replays = {case.path: case.spec.replay for case in cases if case.spec.replay}
    if not (isinstance(guard, Guard) and guard.requires and replays):
        return

    def ends_with(calls: Iterable[ReplayCall], *order: str) -> bool:
        guarded = (call for call in calls if would_block(lesson, call.tool, call.input, Path("/repository")))
        return any(_order(guard, call)[-2:] == list(order) for call in guarded)

    blocks = (call for replay in replays.values() for call in replay.blocks)
    allows = (call for replay in replays.values() for call in replay.allows)
    path = next(iter(replays))
    if not ends_with(blocks, "step", "edit"):
        message = "The case does not show that an edit undoes the step that the guard requires."
        remedy = "Add the guarded call to `blocks`, with an `after` that lists the step and then an Edit."
        yield Finding("no-sequence", path, message, remedy)
    if not ends_with(allows, "edit", "step"):
        message = "The case does not show that the step that the guard requires lifts the denial."
        remedy = "Add the guarded call to `allows`, with an `after` that lists an Edit and then the step."
        yield Finding("no-sequence", path, message, remedy)


def _order(guard: Guard, call: ReplayCall) -> list[str]:
    """The edits and successful steps before a call. Several of a kind in a row count as one."""
    kinds = [
        "edit" if earlier.tool in EDITS else "step"
        for earlier in call.after
        if not earlier.fails and (earlier.tool in EDITS or runs_step(guard, earlier.tool, earlier.input))
    ]
    return [kind for kind, _ in itertools.groupby(kinds)]


def _screen_case(case: Case, lesson: Lesson, codebase: Codebase) -> Iterator[Finding]:
    graders, layout, commit = case.spec.graders, codebase.layout, case.spec.context.commit
    if problem := misfit(case, lesson):
        yield Finding("misfit", case.path, problem)
    elif commit and not codebase.has_merged(commit):
        message = f"The case's commit {commit[:12]} is not in the default branch's history, so it may vanish."
        remedy = "Name one that is; in a shallow clone, run `git fetch --unshallow`."
        yield Finding("unmerged-commit", case.path, message, remedy)
    elif case.basis != "replay" and (named := _lesson_file_pattern(lesson, layout).search(_text_of(case))):
        message = f"The case inspects the lesson file (`{named[0]}`) instead of the behaviour."
        yield Finding("inspects-lesson", case.path, message, _GRADE_BEHAVIOUR)
    elif search := _search_for(lesson, case):
        message = f"The scaffold's `{search}` would find the lesson's own file while the agent works."
        yield Finding("inspects-lesson", case.path, message, "Give the search a folder, or `--include`.")
    elif graders and all(map(_wants_a_skill, graders)):
        message = "The case only checks that a skill was loaded, which a useless skill passes too."
        yield Finding("inspects-lesson", case.path, message, _GRADE_BEHAVIOUR)
    elif (
        case.basis == "agent"
        and not case.is_quiet
        and all(_reads_reply(g) or _wants_a_skill(g) for g in graders)
    ):
        message = (
            "The case grades only the agent's reply, which a lesson can dictate without changing the work."
        )
        yield Finding("reply-only", case.path, message, _GRADE_BEHAVIOUR, refuses=False)


def _search_for(lesson: Lesson, case: Case) -> str:
    """A search that the scaffold may leave running, or put into a script that the agent runs."""
    script = case.files.get(case.scaffold, b"").decode(errors="replace") if case.basis == "agent" else ""
    return next(searches_for(script, lesson.id, advice_text(lesson)), "")


def _text_of(case: Case) -> str:
    spec = msgspec.json.encode(msgspec.structs.replace(case.spec, name="", description=""))
    return b"\n".join([spec, *case.files.values()]).decode(errors="replace")


def _lesson_file_pattern(lesson: Lesson, layout: Layout) -> re.Pattern[str]:
    """A pattern for the path of the lesson's file, its generated copy, or a folder that holds either."""
    own_folder = re.escape(layout.lesson_path(lesson.destination, "\0").partition("/\0")[0])
    folder = rf"(?:\.claude/(?:rules|skills|lessonloop)|(?<![\w-])(?<![\w-]/){own_folder}(?=/))"
    own_file = rf"(?:/[\w-]+)?/{re.escape(lesson.id)}(?:\\*\.(?:md|json)|/SKILL\\*\.md|/?(?![\w./-]))"
    return re.compile(rf"{folder}(?:{own_file}|/?(?![\w./-]))", re.IGNORECASE)


def _wants_a_skill(grader: Grader) -> bool:
    return isinstance(grader, ToolUsed) and CallPattern(grader.tool).covers(SKILL) and grader.min > 0


def _reads_reply(grader: Grader) -> bool:
    if isinstance(grader, Regex):
        return grader.target == "last_message"
    return isinstance(grader, Llm) and grader.focus == "last_message"
