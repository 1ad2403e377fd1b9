"""Brings a lesson branch's generated files back in step after an edit in a browser.

The workflow that calls this holds a write token. So the branch is read as data, and never checked out.
"""

from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count
from lessonloop.github.remote import Move, Remote
from lessonloop.github.request import BRANCHES, branch_ref
from lessonloop.lessons.catalog import read_catalog
from lessonloop.lessons.sync import sync_changes


def resync(repo: Repo, branch: str) -> str:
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
