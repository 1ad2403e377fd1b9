"""`lessonloop new`: a lesson and a case of the fitting kind, for a person to fill in."""

from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.layout import Layout
from lessonloop.core.repo import Repo
from lessonloop.core.text import slug
from lessonloop.core.tools import BASH
from lessonloop.lessons.case import fitting_basis
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.lesson import ID, Destination, Lesson, parse_lesson
from lessonloop.lessons.schemas import schema_header
from lessonloop.lessons.screening import PLACEHOLDER
from lessonloop.lessons.sync import generated_files, sync_changes
from lessonloop.lessons.writing import write_changes

_LESSON_TEMPLATES = {
    "standard": """\
---
paths: []   # globs, such as ["src/**/*.py"]; with none, every session loads it
---
{todo} one concern, and its reason, in a sentence or two.

Wrong: `{todo}`

Right: `{todo}`
""",
    "skill": """\
---
name: {id}
description: {todo} what this flow does, and when to use it.
---
1. {todo} the first step.
2. {todo} how to tell that it worked.
""",
    "known-case": """\
---
tool: {bash}
error: '{todo} a regex for the words that only this failure prints'
fix: {todo} the command to run before a retry   # or `instead`: one to run in its place
---
{todo} why it fails, and what to do.
""",
    "guard": """\
---
tool: {bash}
match:
  command: '^{todo} a regex for the command to deny'
# requires: '^make lint'   # deny it only until this command has succeeded since the last edit
---
{todo} why not, and what to do instead. The agent is shown this as the reason.
""",
}
_CASE_TEMPLATES = {
    "agent": """\
schema_version: "1.1"
name: {id}
# context: {{scaffold_script: scaffold.sh}}   # a script beside this file that sets the scene
execution:
  prompt: {todo} a task on which the agent makes the mistake, with no hint of the lesson.
  max_turns: 8
graders:
  - name: behaviour
    type: command
    run: "{todo} a command that succeeds only where the work was done right"
""",
    "repro": """\
# context: {{scaffold_script: scaffold.sh}}   # a script beside this file that sets the scene
repro:
  fails: {todo} the command that fails
  quiet:
    - "{todo} an error that must not bring this lesson back"
# graders: [{{type: file_exists, path: out.txt}}]   # an `instead` needs one
""",
    "replay": """\
replay:
  blocks:
    - {{tool: {bash}, input: {{command: "{todo} a command to deny"}}}}
  allows:
    - {{tool: {bash}, input: {{command: "{todo} a similar one that must still run"}}}}
""",
}


def start_lesson(repo: Repo, destination: Destination, lesson_id: str, case_name: str) -> list[str]:
    """Write whichever of the lesson and the case is missing, and return their paths."""
    _check_names(lesson_id, *filter(None, [case_name]))
    snapshot = repo.snapshot()
    layout, catalog = snapshot.layout, read_catalog(snapshot)
    lesson = _existing(catalog, destination, lesson_id) or _blank(layout, destination, lesson_id)
    files = {} if lesson_id in catalog.lessons else {lesson.path: lesson.text.encode()}
    if all(case.name != case_name for case in catalog.cases.get(lesson_id, [])):
        path = layout.case_path(lesson_id, case_name)
        text = _CASE_TEMPLATES[fitting_basis(lesson)].format(
            id=case_name or lesson_id, todo=PLACEHOLDER, bash=BASH
        )
        files[path] = (schema_header(snapshot, path) + text).encode()
    if not files:
        raise Refused(f"{lesson.path} and that case exist.", "Add a further case with `--case NAME`.")
    own = snapshot.links.for_git(generated_files([lesson], layout))
    generated = {path: new for path, new in sync_changes(snapshot.changed(files)).items() if path in own}
    write_changes(repo, snapshot, files | generated)
    return list(files)


def _check_names(*names: str) -> None:
    for name in names:
        if not ID.fullmatch(name) or name.lower() == "readme":
            example = "money-in-cents" if slug(name) in ("", "readme") else slug(name)
            raise WrongUsage(
                f"`{name}` cannot be a name.", f"Use letters, digits and hyphens, as in `{example}`."
            )


def _existing(catalog: Catalog, destination: Destination, lesson_id: str) -> Lesson | None:
    """Return the lesson with this id, if any, and refuse a clash. Case is ignored, as on a teammate's Mac."""
    for name, problems in catalog.broken.items():
        if name.casefold() == lesson_id.casefold():
            raise problems[0]
    for other in catalog.lessons.values():
        if other.id.casefold() == lesson_id.casefold() and (other.id, other.destination) != (
            lesson_id,
            destination,
        ):
            raise Refused(f"{other.path} has that id.", "Choose another; ids are unique across destinations.")
    return catalog.lessons.get(lesson_id)


def _blank(layout: Layout, destination: Destination, lesson_id: str) -> Lesson:
    text = _LESSON_TEMPLATES[destination].format(id=lesson_id, todo=PLACEHOLDER, bash=BASH)
    return parse_lesson(lesson_id, destination, layout.lesson_path(destination, lesson_id), text.encode())
