"""A reviewer's edits, from the terminal or the browser, as commits. No work tree is touched."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from lessonloop.core.errors import Failure, Refused, WrongUsage
from lessonloop.core.files import Changes, apply_changes, read_files, unix_lines
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.terminal import choose, count, warn
from lessonloop.hosts import host_of
from lessonloop.hosts.host import BRANCHES, Host, branch_ref
from lessonloop.hosts.remote import Move, Remote
from lessonloop.hosts.signing import as_reviewer, signed
from lessonloop.hosts.titles import HISTORY
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.rules import pattern_problems
from lessonloop.lessons.sync import sync_changes, with_generated
from lessonloop.redaction.redactor import Redactor
from lessonloop.review.conflicts import MARKER, Merge
from lessonloop.review.submission import ReviewedChange


def edit(host: Host, change: ReviewedChange, paths: list[str]) -> str:
    """Open `paths` in the editor, and return a commit with the edit and its generated files.

    Where nothing changed, that is the commit that it started from.
    """

    def commit(saved: dict[str, bytes]) -> str:
        edited = {path: text for path, text in saved.items() if text != unix_lines(change.after.files[path])}
        _check_edit(change, change.after, edited)
        changes = with_generated(change.after, edited)
        return _commit(host, [change.head], changes, "Edit the lesson in review") if changes else change.head

    return _in_editor({path: change.after.files[path] for path in paths}, commit) or change.head


def settle(host: Host, change: ReviewedChange, merge: Merge) -> str:
    """Merge the default branch in, and return the commit. Lines that clash are opened in the editor."""

    def commit(saved: dict[str, bytes]) -> str:
        for path, content in saved.items():
            if MARKER.search(content):
                raise Refused(f"{path} still has conflict markers.", "Keep the right lines, and delete them.")
        _check_edit(change, change.rules.changed(merge.changes), saved)
        changes = with_generated(change.rules, {**merge.changes, **saved})
        return _commit(host, [change.trusted, change.head], changes, "Merge the default branch")

    clashing = {path: text for path in merge.to_read if MARKER.search(text := merge.changes[path] or b"")}
    return _in_editor(clashing, commit) or change.head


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
    if repo.git.run("rev-parse", "--is-shallow-repository") == "true":  # the history shows the convention
        remote.fetch_commit(remote.base(), f"--deepen={HISTORY}")
    host = host_of(remote)
    commit = repo.git.commit([head], changes, host.convention.message("Bring the generated files in step"))
    remote.push({ref: Move(head, host.sign(commit))})
    return f"Pushed {count(len(changes), 'generated file')}. Approve the new run, if it waits for that."


def _in_editor(files: dict[str, bytes], commit: Callable[[dict[str, bytes]], str]) -> str | None:
    """Have `files` edited until `commit` takes them, and return what it does; None if the edit is undone."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        apply_changes(folder, files)
        while True:
            try:
                if files:
                    click.edit(filename=[folder / path for path in files])
                return commit({path: unix_lines(text) for path, text in read_files(folder, files).items()})
            except (Failure, click.ClickException) as problem:
                warn(str(problem))
            if choose("edit again", "undo the edit") != "edit again":
                return None


def _commit(host: Host, parents: list[str], changes: Changes, subject: str) -> str:
    """The reviewer's own commit, signed if their git signs. None of the repository's hooks runs."""
    git = host.remote.git
    return signed(git, git.commit(parents, changes, host.convention.message(subject), as_reviewer(git)))


def _check_edit(change: ReviewedChange, unedited: Snapshot, edited: dict[str, bytes]) -> None:
    """Refuse a leak or a broken lesson before the push, since a secret cannot be taken back."""
    redactor = Redactor.for_repo(change.repo, change.before.config)
    for path, content in edited.items():
        for leak in redactor.leaks(content.decode(errors="replace"), change.before.published):
            if leak.kind in ("secret", "name") and not leak.is_old:
                what = "a secret" if leak.kind == "secret" else "a private name"
                raise Refused(f"{path}:{leak.line}: this line holds {what}.", "Take it out.")
    catalog = read_catalog(unedited.changed(edited))
    for problems in catalog.broken.values():
        for problem in problems:
            if problem.path in edited:
                raise problem
    for lesson in catalog.lessons.values():
        if lesson.path in edited and (faults := pattern_problems(lesson)):
            raise Refused(f"{lesson.path}:", faults[0])
