"""Has GitHub sign a commit, which it does for one that a bot makes through the API."""

import os

from msgspec import Struct

from lessonloop.core.git import Git
from lessonloop.hosts.github_api import GitHubClient
from lessonloop.hosts.remote import Remote

SIGNING_TOKEN = "LESSONLOOP_SIGNING_TOKEN"
"""The variable with the workflow's own token. GitHub signs nothing here for a personal one."""


class _Object(Struct):
    sha: str


class _Verification(Struct):
    verified: bool


class _Commit(Struct):
    sha: str
    verification: _Verification


def signed_by_github(github: GitHubClient, remote: Remote, commit: str) -> str:
    """A signed commit with the files and message of `commit`, on no branch; `commit` if there can be none.

    Its parent must be on GitHub already.
    """
    if github.login:
        if not (token := os.environ.get(SIGNING_TOKEN)):
            return commit
        github = GitHubClient(github.address, token)
    git = remote.git
    parent, tree, old_tree = git.run(
        "rev-parse", f"{commit}^", f"{commit}^{{tree}}", f"{commit}^^{{tree}}"
    ).split()
    made = github.send("POST", "git/trees", _Object, base_tree=old_tree, tree=_entries(git, parent, commit))
    if made.sha != tree:
        return commit
    message = git.run("log", "-1", "--no-show-signature", "--format=%B", commit)
    # With an author or a committer, it would not be signed.
    signed = github.send("POST", "git/commits", _Commit, message=message, tree=tree, parents=[parent])
    if not signed.verification.verified:
        return commit
    remote.fetch_commit(signed.sha)
    return signed.sha


def _entries(git: Git, parent: str, commit: str) -> list[dict[str, str | None]]:
    fields = git.entries("diff-tree", "-r", "-z", "--no-renames", parent, commit)
    entries = []
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, mode, _, sha, status = details.removeprefix(":").split()
        entry = {"mode": old_mode, "sha": None} if status == "D" else {"mode": mode, **_content(git, sha)}
        entries.append({"path": path, "type": "blob", **entry})
    return entries


def _content(git: Git, sha: str) -> dict[str, str]:
    try:
        return {"content": git.output("cat-file", "blob", sha).decode()}
    except UnicodeDecodeError:  # only ever a generated copy of a skill's file, which GitHub has
        return {"sha": sha}
