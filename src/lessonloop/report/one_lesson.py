"""`report --lesson`: one lesson's figures, its history, and the commands that take it back."""

import difflib
import posixpath
import shlex
from dataclasses import dataclass
from datetime import date

from lessonloop.attempts import RECHECK
from lessonloop.core.errors import WrongUsage
from lessonloop.core.terminal import say, warn
from lessonloop.core.text import one_line
from lessonloop.report import words
from lessonloop.report.history import LessonEvent, Version
from lessonloop.report.inputs import Inputs
from lessonloop.report.model import FORMAT, LessonRecord, Report


@dataclass(frozen=True)
class StoryLine:
    """One event in a lesson's history."""

    day: date
    what: str
    detail: str


@dataclass(frozen=True)
class Story:
    """All that `report --lesson` shows. `--json` prints it as it is."""

    format: int
    id: str
    lesson: LessonRecord | None
    """The lesson's figures; None where it is not on the default branch."""
    history: list[StoryLine]
    commands: dict[str, str]
    """The shell commands that take it back, by what each does."""
    missing: list[str]


def story_of(inputs: Inputs, report: Report, lesson_id: str) -> Story:
    records = {lesson.id: lesson for lesson in report.lessons}
    known = {*records, *(inputs.history or {}), *(request.id for request in inputs.requests or [])}
    name = lesson_id if lesson_id in known else _id_meant(lesson_id, known)
    events = (inputs.history or {}).get(name, [])
    entries = sorted(_story_lines(inputs, name, events), key=lambda entry: entry.day)
    return Story(FORMAT, name, records.get(name), entries, _revert_commands(inputs, events), report.missing)


def show_story(story: Story) -> None:
    for missing in story.missing:
        warn(f"Missing. {missing}")
    say(story.id, bold=True)
    for line in _facts(story.lesson) if story.lesson else ["It is not on the default branch."]:
        say(f"  {line}")
    say("\nHistory", bold=True)
    for entry in story.history:
        say(f"  {entry.day}  {entry.what:9}  {one_line(entry.detail)}")
    for purpose, command in story.commands.items():
        say(f"\nTo {purpose}, on a new branch from the default one:", bold=True)
        say(f"  {command}")
    if story.commands:
        say(f'\nCommit that with the generated files, as "Revert {story.id}", and open a pull request.')


def _id_meant(typed: str, known: set[str]) -> str:
    """Return the id that differs from `typed` only in letter case, or raise with the nearest one."""
    spellings = {name.casefold(): name for name in sorted(known)}
    if typed.casefold() in spellings:
        return spellings[typed.casefold()]
    near = difflib.get_close_matches(typed, known, 1)
    remedy = f"Did you mean `{near[0]}`?" if near else "`lessonloop report` lists the lessons."
    raise WrongUsage(f"The default branch has never had a lesson `{typed}`.", remedy)


def _story_lines(inputs: Inputs, lesson_id: str, events: list[LessonEvent]) -> list[StoryLine]:
    themes = inputs.ledger.themes.values() if inputs.ledger else []
    branches = {lesson_id, *(theme.id for theme in themes if theme.lesson == lesson_id)}
    entries = []
    for request in (request for request in inputs.requests or [] if request.id in branches):
        entries.append(StoryLine(request.opened.date(), "proposed", f"{request.title} {request.url}".strip()))
        if request.closed and request.state != "merged":
            entries.append(StoryLine(request.closed.date(), request.state, request.reason))
    entries += (StoryLine(event.day, event.kind, f"{event.commit[:10]} {event.subject}") for event in events)
    for one in inputs.attempts or []:
        if (one.scope, one.lesson) == (RECHECK, lesson_id):
            verdict = "still passes" if one.verdict == "proven" else one.verdict
            entries.append(StoryLine(one.at.date(), "rechecked", f"{one.case}: {verdict}"))
    return entries


def _revert_commands(inputs: Inputs, events: list[LessonEvent]) -> dict[str, str]:
    """Return commands that take the lesson out, or undo its last change.

    They go by path, since `git revert` would also undo whatever else came with the commit.
    """
    if not events or not inputs.commit:
        return {}
    last, commands = events[-1], {}
    if last.after:
        paths = _pathspecs(inputs, [inputs.commit], [last.after])
        commands["take it out"] = f"git rm -r -- {paths} && lessonloop sync"
    if last.before:
        parent = inputs.repo.git.run("rev-parse", f"{last.commit}^")
        paths = _pathspecs(inputs, [parent, last.commit], [last.before, last.after])
        restore = f"git restore --source={parent[:12]} --staged --worktree -- {paths} && lessonloop sync"
        commands["undo its last change" if last.after else "bring it back"] = restore
    return commands


def _pathspecs(inputs: Inputs, commits: list[str], versions: list[Version | None]) -> str:
    """Return the lesson's and its cases' paths as shell words: only those that exist, or git refuses."""
    paths = {
        path
        for version in filter(None, versions)
        for path in (_file_or_folder(version), f"{inputs.snapshot.layout.evals}/{version.id}")
        if any(inputs.repo.git.blobs(commit, [path]) for commit in commits)
    }
    return shlex.join(f":/{path}" for path in sorted(paths))


def _file_or_folder(version: Version) -> str:
    return posixpath.dirname(version.path) if version.destination == "skill" else version.path


def _facts(lesson: LessonRecord) -> list[str]:
    repeats = f"{words.repeats(lesson.before)} before, {words.repeats(lesson.after)} after"
    repeats += words.in_review(lesson, ", and ")
    return [
        lesson.summary,
        f"Destination: {lesson.destination}, adding {lesson.tokens:,} tokens to every session",
        f"Evidence: {words.evidence(lesson)}",
        f"Repeats: {repeats} ({words.EFFECTS[lesson.effect]})",
        f"Fired: {words.fired(lesson)}",
        words.audit(lesson.audit) if lesson.audit else "Not audited yet.",
    ]
