"""A request that conflicts with the default branch, for which GitHub starts no gate run, and its merge."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.files import Changes, Files, apply_changes
from lessonloop.core.git import Git
from lessonloop.lessons.change import Change
from lessonloop.lessons.sync import generated_in_git

MARKER = re.compile(rb"(?m)^(<<<<<<< this request|>>>>>>> the default branch)\r?$")
_SIDES = ("this request", "before both", "the default branch")


@dataclass(frozen=True)
class Merge:
    """A request's changes, laid over the default branch."""

    changes: Changes
    """Without the generated files that clash. Where lines clash, they stand between markers."""
    conflicts: list[str]
    to_read: list[str]
    """The conflicts that are in no generated file, and so need a person."""


def merge_of(change: Change) -> Merge | None:
    """The merge of a change with its base's tip; None where git can make that by itself."""
    git = change.repo.git
    both = set(change.touched) & set(git.changed(change.base, change.trusted))
    if not both:
        return None
    versions = [git.files(commit, change.touched) for commit in (change.head, change.base, change.trusted)]
    changes, conflicts = {path: versions[0].get(path) for path in change.touched}, []
    for path in sorted(both):
        changes[path], is_clean = _merged(git, path, versions)
        conflicts += [] if is_clean else [path]
    generated = generated_in_git(change.after) | generated_in_git(change.rules)
    kept = {path: content for path, content in changes.items() if path not in generated & both}
    to_read = [path for path in conflicts if path not in generated]
    return Merge(kept, conflicts, to_read) if conflicts else None


def _merged(git: Git, path: str, versions: Sequence[Files]) -> tuple[bytes | None, bool]:
    """One file's merge, and whether it is clean. Where one side deleted it, the request has its way."""
    own, before, theirs = (files.get(path) for files in versions)
    if own is None or theirs is None:
        return own, own == theirs
    with tempfile.TemporaryDirectory() as scratch:
        apply_changes(Path(scratch), dict(zip(_SIDES, (own, before or b"", theirs), strict=True)))
        labels = [word for side in _SIDES for word in ("-L", side)]
        done = git.attempt("merge-file", "--stdout", *labels, *(str(Path(scratch, side)) for side in _SIDES))
    return done.stdout or own, not done.returncode
