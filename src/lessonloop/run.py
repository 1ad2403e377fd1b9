"""`lessonloop run`: one case in one arm, shown in full, for the person who is writing it."""

import difflib
from pathlib import Path

from lessonloop.core.errors import CouldNotRun, Refused, WrongUsage
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.terminal import progress, say, warn
from lessonloop.lessons.case import Case
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.paths import place_of
from lessonloop.lessons.rules import pattern_problems
from lessonloop.models.budget import Budget
from lessonloop.runner.journal import NEVER_LOADED, STAYED_QUIET, Journal
from lessonloop.runner.run import Run
from lessonloop.runner.runner import open_runner


def run_case(repo: Repo, named: str, with_lesson: bool, keep: Path | None, sandbox: bool) -> int:
    """Returns the exit code."""
    snapshot = repo.snapshot()
    catalog = read_catalog(snapshot)
    lesson, case = _find(catalog, _label(repo, snapshot, named))
    for problem in pattern_problems(lesson) if with_lesson else ():
        warn(f"No hook gets the lesson, since {problem}")
    journal = Journal(to_the_end=True, keep=keep and _checked(keep, case))
    lessons = [one for one in catalog.lessons.values() if with_lesson or one is not lesson]
    arm = "with the lesson" if with_lesson else "without the lesson"
    progress(f"Running the {case.basis} case {case.label} {arm}")
    budget = Budget("budget.pull_request", snapshot.config.budget.pull_request)
    with open_runner(repo, None, snapshot, snapshot.config, budget, sandbox) as runner:
        run = runner.run(case, lesson, lessons, journal)
    if run.account:
        say(f"{run.account}\n")
    if journal.keep and journal.workspaces:
        say(f"Kept the workspace in {journal.keep}")
    if run.outcome == "could-not-run":
        warn(f"{case.label} could not run (${run.dollars:.2f}). {run.detail}")
        return CouldNotRun.exit_code
    if with_lesson:
        say(_loading(run, case, lesson))
    say(f"{case.label} {'passes' if run.outcome == 'pass' else 'fails'} {arm}", nl=False, bold=True)
    say(f" ({run.seconds:.0f} s, ${run.dollars:.2f}). {run.detail}".rstrip())
    return 0 if run.outcome == "pass" else Refused.exit_code


def _loading(run: Run, case: Case, lesson: Lesson) -> str:
    if case.basis != "agent":
        return "The lesson was loaded by the hooks. No model takes part in this kind of case."
    if not run.never_loaded:
        return "The lesson was loaded."
    return STAYED_QUIET if case.is_quiet else NEVER_LOADED[lesson.destination]


def _label(repo: Repo, snapshot: Snapshot, named: str) -> str:
    """`id` or `id/name`, from either of them or from the path of a case, its folder or its lesson."""
    path, root = Path(named).resolve(), repo.root.resolve()
    if path.exists() and path.is_relative_to(root):
        inner = (path / "case.yaml" if path.is_dir() else path).relative_to(root).as_posix()
        if place := place_of(snapshot.layout, inner):
            name = place.name.partition("/")[0] if place.role == "case" and "/" in place.name else ""
            return f"{place.lesson}/{name}".rstrip("/")
    return named.rstrip("/")


def _find(catalog: Catalog, label: str) -> tuple[Lesson, Case]:
    lesson_id = label.partition("/")[0]
    lesson, own = catalog.lessons.get(lesson_id), catalog.cases.get(lesson_id, [])
    case = next((one for one in own if one.label == label), None)
    if lesson and case:
        return lesson, case
    if broken := catalog.broken.get(lesson_id):
        raise next((one for one in broken if f"/{label}/case." in one.path), broken[0])
    if case:
        raise WrongUsage(f"The case has no lesson `{lesson_id}`.", "Add one with `lessonloop new`.")
    if lesson and not own:
        remedy = f"Run `lessonloop new {lesson.destination} {lesson_id}`."
        raise WrongUsage(f"The lesson `{lesson_id}` has no case.", remedy)
    labels = [one.label for cases in catalog.cases.values() for one in cases]
    nearest = [one.label for one in own] or difflib.get_close_matches(label, labels)
    hint = f"Did you mean {' or '.join(f'`{one}`' for one in nearest)}?"
    usage = "Give a lesson's id, ID/NAME, or the path of a `case.yaml`."
    raise WrongUsage(f"There is no case `{label}`.", hint if nearest else usage)


def _checked(keep: Path, case: Case) -> Path:
    if case.basis == "replay":
        raise WrongUsage("A replay case executes nothing, so it has no workspace.", "Leave out --keep.")
    if keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise WrongUsage(f"{keep} is there already, and is not an empty folder.", "Give --keep a new one.")
    keep.resolve().mkdir(parents=True, exist_ok=True)  # so that a bad path costs no run
    return keep.resolve()
