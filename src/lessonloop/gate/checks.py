"""Checks of the change as a whole. None of them runs anything that it holds."""

from collections.abc import Iterator, Sequence

import msgspec

from lessonloop.core import shipped
from lessonloop.core.errors import BadFile, Refused
from lessonloop.core.layout import POINTER
from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.core.terminal import count
from lessonloop.gate.change import LINK, SUBMODULE, Change, is_within
from lessonloop.gate.differences import difference
from lessonloop.gate.loaded import Edit
from lessonloop.gate.report import Finding
from lessonloop.lessons.sync import sync_changes


def check_change(change: Change, edits: Sequence[Edit]) -> Iterator[Finding]:
    for check in (_moved_layout, _links, _strays, _orphans, _out_of_step, _settings, _own_hooks):
        yield from check(change)
    yield from _direct_advice(edits, change.rules.config.gate.strict)


def _moved_layout(change: Change) -> Iterator[Finding]:
    if change.before.layout == change.after.layout:
        return
    if left := [lesson.path for lesson in change.old.lessons.values() if lesson.path in change.modes]:
        message = (
            f"The lesson folders move, and leave {count(len(left), 'lesson')} where the gate no longer looks."
        )
        remedy = "Move each lesson with its cases, or delete it."
        yield Finding("moved-layout", POINTER, message, remedy, detail="\n".join(left))


def _links(change: Change) -> Iterator[Finding]:
    layout = change.after.layout
    watched = [*layout.lesson_folders, layout.evals, layout.config, POINTER, *GENERATED_FOLDERS]
    for path in change.touched if change.before.layout == layout else change.modes:
        if change.modes.get(path) in (LINK, SUBMODULE) and (
            is_within(path, *watched) or any(is_within(inner, path) for inner in watched)
        ):
            message = "A link or submodule stands where the gate reads lessons, and would hide what it holds."
            yield Finding("link", path, message, "Replace it with real files.")


def _strays(change: Change) -> Iterator[Finding]:
    lessons = change.new.lessons.values()
    known = {lesson.path for lesson in lessons} | {
        bad.path for of in change.new.broken.values() for bad in of
    }
    skills = tuple(path[: -len("SKILL.md")] for path in known if path.lower().endswith("/skill.md"))
    for path in change.touched:
        name = path.rpartition("/")[2].lower()
        is_prose = name.endswith((".md", ".markdown", ".txt")) and name != "readme.md"
        is_stray = path in change.after.files and path not in known and not path.startswith(skills)
        if is_prose and is_stray and is_within(path, *change.after.layout.lesson_folders):
            remedy = "Name it <id>.md, straight in its folder; a skill is <id>/SKILL.md."
            yield Finding(
                "never-loaded", path, "The agent never loads this file, so nothing can prove it.", remedy
            )


def _orphans(change: Change) -> Iterator[Finding]:
    """A case that had no lesson before may be the team's own, for another tool."""
    for lesson_id in sorted(change.new.cases.keys() - change.new.lessons.keys() - change.new.broken.keys()):
        path = change.new.cases[lesson_id][0].path
        if lesson_id in change.old.lessons or path not in change.before.files:
            remedy = "Name its folder after its lesson, or delete it together with the lesson."
            yield Finding("orphan-case", path, f"There is no lesson `{lesson_id}` for this case.", remedy)


def _out_of_step(change: Change) -> Iterator[Finding]:
    try:
        stale = sorted(sync_changes(change.after, change.new))
    except Refused as clash:
        yield Finding("out-of-step", ".claude", clash.cause, clash.remedy)
        return
    if stale:
        message = "The generated files are out of step with the lessons."
        remedy = "Run `lessonloop sync` and commit what it writes; .gitignore must not hide it."
        yield Finding("out-of-step", stale[0], message, remedy, detail="\n".join(stale))


def _settings(change: Change) -> Iterator[Finding]:
    try:
        after = change.after.config
    except BadFile as problem:
        yield Finding.of(problem)
        return
    if change.after.layout.config in change.touched and after != change.rules.config:
        message = "The settings change. This change is judged by the base's; these apply once it is merged."
        detail = difference(_spelt_out(change.rules.config), _spelt_out(after))
        yield Finding("settings", change.after.layout.config, message, refuses=False, detail=detail)


def _spelt_out(settings: object) -> object:
    """With defaults too, so that a difference shows both values."""
    if not isinstance(settings, msgspec.Struct):
        return settings
    return {name: _spelt_out(value) for name, value in msgspec.structs.asdict(settings).items()}


def _own_hooks(change: Change) -> Iterator[Finding]:
    for name, content in shipped.matching("hooks/*.py").items():
        path = change.after.layout.path(name)
        if path in change.touched and change.after.files.get(path) != content:
            message = "This hook differs from the gate's own copy, which is the one that cases run through."
            remedy = "Read the change: it will run on every laptop."
            yield Finding("changed-hook", path, message, remedy, refuses=False)


def _direct_advice(edits: Sequence[Edit], strict: bool) -> Iterator[Finding]:
    for edit in edits:
        if edit.is_advice and (added := edit.added):
            message = f"This file gets {count(len(added), 'line')} of advice that no case proves."
            remedy = "Make it a lesson, with `lessonloop new`."
            yield Finding("direct-advice", edit.path, message, remedy, refuses=strict, line=min(added))
