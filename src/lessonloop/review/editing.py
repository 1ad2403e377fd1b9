"""A reviewer's edits, from the terminal or the browser, as commits. No work tree is touched."""

import tempfile
from pathlib import Path

import click

from lessonloop.core.errors import Failure, Refused, WrongUsage
from lessonloop.core.files import apply_changes, read_files, unix_lines
from lessonloop.core.git import identity
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import choose, count, warn
from lessonloop.hosts.host import BRANCHES, branch_ref
from lessonloop.hosts.remote import Move, Remote
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.rules import pattern_problems
from lessonloop.lessons.sync import sync_changes, with_generated
from lessonloop.redaction.redactor import Redactor
from lessonloop.review.submission import ReviewedChange


def edit(change: ReviewedChange, paths: list[str]) -> str:
    """Open `paths` in the editor, and return a commit with the edit and its generated files.

    Where nothing changed, that is the commit that it started from.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        apply_changes(folder, {path: change.after.files[path] for path in paths})
        while True:
            try:
                if paths:
                    click.edit(filename=[folder / path for path in paths])
                return _commit_edit(change, _changed_files(change, read_files(folder, paths)))
            except (Failure, click.ClickException) as problem:
                warn(str(problem))
            if choose("edit again", "undo the edit") != "edit again":
                return change.head


def resync(repo: Repo, branch: str) -> str:
    """Bring a lesson branch's generated files in step after an edit in the browser, and say what was done."""
    if not branch.startswith(BRANCHES):
        raise WrongUsage(f"Only branches below {BRANCHES} are changed.", "On others, run `lessonloop sync`.")
    remote, ref = Remote.of(repo, repo.snapshot().config.share), branch_ref(branch.removeprefix(BRANCHES))
    head = remote.ref(ref)
    if head is None:
        raise Refused(f"There is no branch {branch}.", "Check its name; it may have been merged.")
    snapshot = repo.snapshot(head)
    catalog = read_catalog(snapshot)
    changes = sync_changes(snapshot, catalog)
    if not changes:
        return "The generated files are in step."
    for problems in catalog.broken.values():  # or a typo would delete what its lesson generates
        raise problems[0]
    remote.push({ref: Move(head, repo.git.commit([head], changes, "Bring the generated files in step\n"))})
    return f"Pushed {count(len(changes), 'generated file')}. Approve the new run in the pull request."


def _changed_files(change: ReviewedChange, saved: dict[str, bytes]) -> dict[str, bytes]:
    before = change.after.files
    return {
        path: unix_lines(content)
        for path, content in saved.items()
        if unix_lines(content) != unix_lines(before[path])
    }


def _commit_edit(change: ReviewedChange, edited: dict[str, bytes]) -> str:
    _check_edit(change, edited)
    changes = with_generated(change.after, edited)
    if not changes:
        return change.head
    git = change.repo.git
    return git.commit([change.head], changes, "Edit the lesson in review\n", identity(git))


def _check_edit(change: ReviewedChange, edited: dict[str, bytes]) -> None:
    """Refuse a leak or a broken lesson before the push, since a secret cannot be taken back."""
    redactor = Redactor.for_repo(change.repo, change.before.config.redaction)
    for path, content in edited.items():
        for leak in redactor.leaks(content.decode(errors="replace")):
            if leak.kind in ("secret", "name"):
                what = "a secret" if leak.kind == "secret" else "a private name"
                raise Refused(f"{path}:{leak.line}: this line holds {what}.", "Take it out.")
    catalog = read_catalog(change.after.changed(edited))
    for problems in catalog.broken.values():
        for problem in problems:
            if problem.path in edited:
                raise problem
    for lesson in catalog.lessons.values():
        if lesson.path in edited and (faults := pattern_problems(lesson)):
            raise Refused(f"{lesson.path}:", faults[0])
