"""The team's git remote, and files kept in its refs. A clone with no remote serves as its own."""

import random
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from lessonloop.core.config import Share
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Changes, Files
from lessonloop.core.git import ANONYMOUS, Git
from lessonloop.core.repo import Repo
from lessonloop.core.text import clip, one_line

ATTEMPTS = 12
"""How often a `RefStore` tries an update while others get there first."""

FETCHED_REFS = "refs/lessonloop-fetched/"
_FETCH_OPTIONS = (
    "--quiet",
    "--prune",
    "--no-tags",
    "--no-write-fetch-head",
    "--recurse-submodules=no",
    "--refmap=",
)
# A pre-push hook is for the team's code: it may run the tests, or stash the person's work.
_PUSH_OPTIONS = ("--porcelain", "--atomic", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
_REF_REFUSED = "Check your write access. If the host refuses custom refs, set `share.ref_prefix`."
_BRANCH_REFUSED = (
    f"{_REF_REFUSED} If a rule on branch names, messages or signatures is in the way, exempt lessonloop's"
    " branches from it; `lessonloop doctor` names GitHub's."
)


@dataclass(frozen=True)
class Move:
    """A ref's change, made only if it still is where it was seen. `None` is a ref that does not exist."""

    seen: str | None
    to: str | None


class Moved(CouldNotRun):
    """A ref was not where it had been seen."""

    def __init__(self, ref: str) -> None:
        super().__init__(f"Someone else changed {ref} meanwhile.", "Run the command again.")


@dataclass(frozen=True)
class Remote:
    """The git remote that a team shares, whose refs can be read and moved."""

    repo: Repo
    name: str
    """The remote's name; empty where the repository has none."""
    prefix: str
    """The namespace of lessonloop's own refs: `share.ref_prefix`."""

    @classmethod
    def of(cls, repo: Repo, settings: Share) -> "Remote":
        names = repo.git.run("remote").split()
        if names and settings.remote not in names:
            raise CouldNotRun(
                f"There is no remote named `{settings.remote}`, only {', '.join(names)}.",
                "Set `share.remote` in extractor/config.yaml, or use `git remote rename`.",
            )
        return cls(repo, settings.remote if names else "", settings.ref_prefix)

    @property
    def git(self) -> Git:
        return self.repo.git

    @cached_property
    def default_branch(self) -> str:
        if self.name:
            first = self._ask_remote("ls-remote", "--symref", self.name, "HEAD").partition("\t")[0]
            if first.startswith("ref: refs/heads/"):
                return first.removeprefix("ref: refs/heads/")
        current = self.git.maybe("branch", "--show-current")
        for name in (self.git.maybe("config", "init.defaultBranch"), "main", "master", current):
            if name and self.branch(name):
                return name
        raise CouldNotRun(
            "No default branch was found.", "Make a first commit, and push it if there is a remote."
        )

    def base(self) -> str:
        """The default branch's newest commit."""
        if commit := self.branch(self.default_branch):
            return commit
        raise Moved(self.default_branch)

    def branch(self, name: str) -> str | None:
        """The commit of one of the remote's branches, freshly fetched; None where there is no such branch."""
        return self.ref(f"refs/heads/{name}")

    def ref(self, name: str) -> str | None:
        return self.refs(name).get(name)

    def refs(self, start: str) -> dict[str, str]:
        """Fetch the refs whose names begin with `start`. No branch, tracking or local, is moved."""
        copies = FETCHED_REFS if self.name else "refs/"
        local = copies + start.removeprefix("refs/")
        if self.name:
            self._ask_remote("fetch", *_FETCH_OPTIONS, self.name, f"+{start}*:{local}*")
        listed = self.git.run(
            "for-each-ref", "--format=%(refname) %(objectname)", f"{local}*", f"{local}*/**"
        )
        pairs = (line.split(" ") for line in listed.split("\n") if line)
        return {"refs/" + name.removeprefix(copies): sha for name, sha in pairs}

    def fetch_commit(self, commit: str, *options: str) -> None:
        """Fetch a commit that need be on no branch."""
        self._ask_remote("fetch", *_FETCH_OPTIONS, *options, self.name, commit)

    def push(self, moves: Mapping[str, Move]) -> None:
        """Move all of the refs or none; `Moved` where someone else was first."""
        leases = [f"--force-with-lease={ref}:{move.seen or ''}" for ref, move in moves.items()]
        updates = [f"{move.to or ''}:{ref}" for ref, move in moves.items()]
        done = self.git.attempt("push", *_PUSH_OPTIONS, *leases, self.name or ".", *updates)
        if not done.returncode:
            return
        for ref, move in moves.items():
            if self.ref(ref) != move.seen:
                raise Moved(ref)
        raise CouldNotRun(
            f"The push to {self.name or 'this clone'} was refused: {_brief(done.stdout + done.stderr)}",
            _BRANCH_REFUSED if any(ref.startswith("refs/heads/") for ref in moves) else _REF_REFUSED,
        )

    @property
    def push_urls(self) -> list[str]:
        return (self.git.maybe("remote", "get-url", "--push", "--all", self.name) or "").splitlines()

    def work_tree_on(self, ref: str) -> Path | None:
        """The folder in which a person with no remote has `ref` checked out; git refuses a push to it."""
        worktrees = {} if self.name else self.git.worktrees()
        return next((folder for folder, branch in worktrees.items() if branch == ref), None)

    def _ask_remote(self, *args: str) -> str:
        done = self.git.attempt(*args)
        if done.returncode:
            raise CouldNotRun(
                f"The remote `{self.name}` cannot be reached: {_brief(done.stderr)}",
                "Run the command again when `git fetch` works.",
            )
        return done.stdout.decode(errors="replace")


@dataclass(frozen=True)
class RefStore:
    """Files kept in one ref on the remote, and changed by compare-and-swap."""

    remote: Remote
    name: str

    @property
    def ref(self) -> str:
        return f"{self.remote.prefix}/{self.name}"

    def read(self) -> Files:
        return self._files(self.remote.ref(self.ref))

    def update(self, edit: Callable[[Files], Changes], message: str, also: Mapping[str, Move] = {}) -> None:
        """Store what `edit` makes of the files, asking it again after a lost race. `also` moves with it."""
        for attempt in range(ATTEMPTS):
            try:
                return self._compare_and_swap(edit, message, also)
            except Moved:
                if any(self.remote.ref(ref) != move.seen for ref, move in also.items()):
                    raise
                time.sleep(random.uniform(0, 0.1 * attempt))
        raise Moved(self.ref)

    def _compare_and_swap(
        self, edit: Callable[[Files], Changes], message: str, also: Mapping[str, Move]
    ) -> None:
        seen = self.remote.ref(self.ref)
        files = self._files(seen)
        changes = {path: content for path, content in edit(files).items() if content != files.get(path)}
        moves = dict(also)
        if changes:
            # Two writers who made the same change would otherwise make the same commit, and both win.
            unique = f"{message}\n\n{secrets.token_hex(8)}\n"
            # On a branch, a push with any token but the workflow's own would start the team's CI.
            unique += "[skip ci]\n" * self.ref.startswith("refs/heads/")
            commit = self.remote.git.commit([seen] if seen else [], changes, unique, _anonymous_environment())
            moves[self.ref] = Move(seen, commit)
        if moves:
            self.remote.push(moves)

    def _files(self, commit: str | None) -> Files:
        return self.remote.git.files(commit) if commit else {}


def _brief(output: bytes) -> str:
    return clip(one_line(output.decode(errors="replace")), 500)


def _anonymous_environment() -> dict[str, str]:
    """The environment for a commit that gives away no name, time zone or working hours."""
    day = f"{datetime.now(UTC):%Y-%m-%d}T00:00:00+0000"
    return {**ANONYMOUS, "GIT_AUTHOR_DATE": day, "GIT_COMMITTER_DATE": day}
