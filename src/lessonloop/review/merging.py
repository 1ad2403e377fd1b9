"""Merging a lesson without harming anybody's uncommitted work."""

import os
import tempfile

from lessonloop.core.errors import Refused
from lessonloop.core.git import ANONYMOUS, Git
from lessonloop.core.text import one_line
from lessonloop.github.remote import Move, Moved, Remote
from lessonloop.github.request import LessonRequest


def merge_commit(git: Git, base: str, request: LessonRequest) -> str:
    """File by file: where both sides changed one, the result would be text that no person has read."""
    fork = git.run("merge-base", base, request.head)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        git.run("read-tree", "-m", "-i", "--aggressive", fork, base, request.head, env=index)
        written = git.attempt("write-tree", env=index)
    if written.returncode:
        remedy = f"Merge the default branch into {request.branch}, or reject it."
        raise Refused("The default branch has changed one of its files.", remedy)
    message = f"Merge {request.branch}"
    tree = written.stdout.decode().strip()
    return git.run("commit-tree", tree, "-p", base, "-p", request.head, "-m", message, env=identity(git))


def identity(git: Git) -> dict[str, str]:
    """The reviewer's own, where git knows one."""
    return {} if git.maybe("var", "GIT_COMMITTER_IDENT") else ANONYMOUS


def land(remote: Remote, ref: str, seen: str, commit: str) -> None:
    """Move a branch forward. One that is checked out here takes its work tree along."""
    folder = remote.work_tree_on(ref)
    if folder is None:
        remote.push({ref: Move(seen, commit)})
        return
    if remote.ref(ref) != seen:
        raise Moved(ref)
    done = Git(folder).attempt("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))
        raise Refused(
            f"Your uncommitted work is in the way, and was left as it is: {said}", "Commit or move it."
        )
