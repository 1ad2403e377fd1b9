"""`lessonloop sync`: brings the work tree's generated files in step with its lessons."""

from lessonloop.core.errors import Refused
from lessonloop.core.files import apply_changes
from lessonloop.core.repo import Repo, refuse_links, warn_if_ignored
from lessonloop.core.terminal import count, say, warn
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.rules import pattern_problems
from lessonloop.lessons.sync import sync_changes


def sync(repo: Repo, *, check: bool) -> None:
    snapshot = repo.snapshot()
    catalog = read_catalog(snapshot)
    changes = sync_changes(snapshot, catalog)
    refuse_links(repo, changes)
    if not check:
        apply_changes(repo.root, changes)
        warn_if_ignored(repo, changes)
    for path, content in changes.items():
        say(f"{'out of step' if check else 'removed' if content is None else 'wrote'}: {path}")
    problems = _problems(catalog, snapshot.layout.evals)
    for problem in problems:
        warn(problem)
    if problems:
        raise Refused("Each lesson named above is switched off.", "Correct it, and run `lessonloop sync`.")
    if check and changes:
        raise Refused("Generated files are out of step.", "Run `lessonloop sync`, and commit what it wrote.")
    say(f"{count(len(catalog.lessons), 'lesson')} in step.")


def _problems(catalog: Catalog, evals: str) -> list[str]:
    """List what switches a lesson off. A broken case does not, and is for the gate to report."""
    unread = [
        str(bad) for bads in catalog.broken.values() for bad in bads if not bad.path.startswith(f"{evals}/")
    ]
    return unread + [
        f"{lesson.path}: {problem}"
        for lesson in catalog.lessons.values()
        for problem in pattern_problems(lesson)
    ]
