"""Checks of the change as a whole. None of them runs anything that it holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from lessonloop.core import shipped
from lessonloop.core.errors import BadFile, Refused
from lessonloop.core.files import Changes, is_within
from lessonloop.core.layout import POINTER
from lessonloop.core.meaning import is_same
from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.core.terminal import count
from lessonloop.core.trees import LINK, SUBMODULE
from lessonloop.gate.edits import DirectEdit
from lessonloop.gate.revision import difference
from lessonloop.lessons.change import Change
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.paths import place_of
from lessonloop.lessons.screening import Finding
from lessonloop.lessons.sync import sync_changes
from lessonloop.lessons.tokens import TokenCount
from lessonloop.redaction.redactor import Leak, Redactor

_PERSONAL = {"email": "an e-mail address", "user": "a user's name", "name": "a private name"}


def check_change(change: Change, edits: Sequence[DirectEdit]) -> Iterator[Finding]:
    """Yield the findings that are about the change as a whole, and not about one lesson."""
    for check in (
        _moved_layout,
        _hiding_links,
        _never_loaded_files,
        _orphan_cases,
        _out_of_step,
        _changed_settings,
        _changed_hooks,
    ):
        yield from check(change)
    yield from _direct_advice(edits, change.rules.config.gate.strict)


def find_leaks(change: Change) -> dict[str, list[Finding]]:
    """Return the secrets and personal data in the lessons and cases that a change touches, by lesson id."""
    files = change.after.files
    places = {path: place_of(change.after.layout, path) for path in change.touched if path in files}
    found: dict[str, list[Finding]] = defaultdict(list)
    if owners := {path: place.lesson for path, place in places.items() if place and place.role != "loaded"}:
        redactor = Redactor.for_repo(change.repo, change.rules.config)
        for path, lesson_id in owners.items():
            for leak in redactor.leaks(files[path].decode(errors="replace"), change.before.published):
                found[lesson_id].append(_leak_finding(path, leak))
    return found


def over_budget(change: Change, adopted: Iterable[Lesson]) -> Iterator[Finding]:
    """Adopted text was loaded in the base already."""
    old, new = [*change.old.lessons.values(), *adopted], [*change.new.lessons.values()]
    return TokenCount(change.codebase).over_budget(old, new, change.rules.config.gate.always_loaded_tokens)


def _moved_layout(change: Change) -> Iterator[Finding]:
    if change.before.layout == change.after.layout:
        return
    if left := [lesson.path for lesson in change.old.lessons.values() if lesson.path in change.modes]:
        message = (
            f"The lesson folders move, and leave {count(len(left), 'lesson')} where the gate no longer looks."
        )
        remedy = "Move each lesson with its cases, or delete it."
        yield Finding("moved-layout", POINTER, message, remedy, detail="\n".join(left))


def _hiding_links(change: Change) -> Iterator[Finding]:
    layout = change.after.layout
    watched = [*layout.lesson_folders, layout.evals, layout.config, POINTER, *GENERATED_FOLDERS]
    for path in change.touched if change.before.layout == layout else change.modes:
        if change.modes.get(path) not in (LINK, SUBMODULE):
            continue
        place = change.after.links.loaded(path)
        if not change.after.links.targets.get(place) and (
            is_within(place, *watched) or any(is_within(inner, place) for inner in watched)
        ):
            message = "A link or submodule stands where the gate reads lessons, and would hide what it holds."
            yield Finding("link", path, message, "Replace it with real files.")


def _never_loaded_files(change: Change) -> Iterator[Finding]:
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


def _orphan_cases(change: Change) -> Iterator[Finding]:
    """Refuse a case that is new or newly without a lesson. An older one may be for another tool."""
    for lesson_id in sorted(change.new.cases.keys() - change.new.lessons.keys() - change.new.broken.keys()):
        path = change.new.cases[lesson_id][0].path
        if lesson_id in change.old.lessons or path not in change.before.files:
            remedy = "Name its folder after its lesson, or delete it together with the lesson."
            yield Finding("orphan-case", path, f"There is no lesson `{lesson_id}` for this case.", remedy)


def _out_of_step(change: Change) -> Iterator[Finding]:
    try:
        stale = sync_changes(change.after, change.new)
    except Refused as clash:
        yield Finding("out-of-step", ".claude", clash.cause, clash.remedy)
        return
    if stale:
        message = "The generated files are out of step with the lessons."
        remedy = "Run `lessonloop sync` and commit what it writes; .gitignore must not hide it."
        is_new = bool(stale.items() - _stale_before(change).items() or stale.keys() & set(change.touched))
        yield Finding("out-of-step", min(stale), message, remedy, is_new, detail="\n".join(sorted(stale)))


def _stale_before(change: Change) -> Changes:
    """What was out of step in the base already, as when a merged pattern fails a newer check."""
    try:
        return sync_changes(change.before, change.old)
    except Refused:
        return {}


def _changed_settings(change: Change) -> Iterator[Finding]:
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
    """Return settings as a mapping with their defaults too, so that a difference shows both values."""
    if not isinstance(settings, msgspec.Struct):
        return settings
    return {name: _spelt_out(value) for name, value in msgspec.structs.asdict(settings).items()}


def _changed_hooks(change: Change) -> Iterator[Finding]:
    for name, content in shipped.matching("hooks/*.py").items():
        path = change.after.layout.path(name)
        if path in change.touched and not is_same(path, change.after.files.get(path), content):
            message = "This hook differs from the gate's own copy, which is the one that cases run through."
            remedy = "Read the change: it will run on every laptop."
            yield Finding("changed-hook", path, message, remedy, refuses=False)


def _direct_advice(edits: Sequence[DirectEdit], strict: bool) -> Iterator[Finding]:
    for edit in edits:
        if edit.is_advice and (added := edit.added):
            message = f"This file gets {count(len(added), 'line')} of advice that no case proves."
            remedy = "Make it a lesson, with `lessonloop new`."
            yield Finding("direct-advice", edit.path, message, remedy, refuses=strict, line=min(added))


def _leak_finding(path: str, leak: Leak) -> Finding:
    if leak.kind == "secret" and leak.is_old:
        message = "This line seems to hold a secret, which the base has already."
        return Finding("old-secret", path, message, "If it is one, revoke it.", refuses=False, line=leak.line)
    if leak.kind == "secret":
        remedy = "Revoke it, and take it out of the branch's history; have a scaffold build any fake one."
        return Finding("secret", path, "This line holds a secret.", remedy, line=leak.line)
    message = f"This line seems to hold {_PERSONAL[leak.kind]}."
    return Finding("personal", path, message, "Remove it unless it is meant.", refuses=False, line=leak.line)
