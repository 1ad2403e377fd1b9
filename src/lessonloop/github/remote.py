"""The team's remote. For a person with none, the clone is its own remote, so one code path serves both."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lessonloop.core.config import Share
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import Git
from lessonloop.core.repo import Repo
from lessonloop.core.text import clip, one_line

_COPIES = "refs/lessonloop-fetched/"
_FETCH = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--refmap=")
# A pre-push hook is for the team's code: it may run the tests, or stash the person's work.
_PUSH = ("--porcelain", "--atomic", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")


@dataclass(frozen=True)
class Move:
    """A ref's change, made only if it still is where it was seen. `None` is a ref that does not exist."""

    seen: str | None
    to: str | None


class Moved(CouldNotRun):
    def __init__(self, ref: str) -> None:
        super().__init__(f"Someone else changed {ref} meanwhile.", "Run the command again.")


@dataclass(frozen=True)
class Remote:
    repo: Repo
    name: str
    """Empty where the repository has no remote."""
    prefix: str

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
            first = self._reach("ls-remote", "--symref", self.name, "HEAD").partition("\t")[0]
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
        return self.ref(f"refs/heads/{name}")

    def ref(self, name: str) -> str | None:
        return self.refs(name).get(name)

    def refs(self, start: str) -> dict[str, str]:
        """Fetch the refs whose names begin with `start`. No branch, tracking or local, is moved."""
        copies = _COPIES if self.name else "refs/"
        local = copies + start.removeprefix("refs/")
        if self.name:
            self._reach("fetch", *_FETCH, self.name, f"+{start}*:{local}*")
        listed = self.git.run(
            "for-each-ref", "--format=%(refname) %(objectname)", f"{local}*", f"{local}*/**"
        )
        pairs = (line.split(" ") for line in listed.split("\n") if line)
        return {"refs/" + name.removeprefix(copies): sha for name, sha in pairs}

    def push(self, moves: Mapping[str, Move]) -> None:
        """Move all of the refs or none; `Moved` where someone else was first."""
        leases = [f"--force-with-lease={ref}:{move.seen or ''}" for ref, move in moves.items()]
        updates = [f"{move.to or ''}:{ref}" for ref, move in moves.items()]
        done = self.git.attempt("push", *_PUSH, *leases, self.name or ".", *updates)
        if not done.returncode:
            return
        for ref, move in moves.items():
            if self.ref(ref) != move.seen:
                raise Moved(ref)
        raise CouldNotRun(
            f"The push to {self.name or 'this clone'} was refused: {_said(done.stdout + done.stderr)}",
            "Check your write access. If the host refuses custom refs, set `share.ref_prefix`.",
        )

    def work_tree_on(self, ref: str) -> Path | None:
        """Where a person with no remote has this branch checked out; git refuses a push to it."""
        for entry in [] if self.name else self.git.run("worktree", "list", "--porcelain").split("\n\n"):
            first, *rest = entry.split("\n")
            if f"branch {ref}" in rest:
                return Path(first.removeprefix("worktree "))
        return None

    def _reach(self, *args: str) -> str:
        done = self.git.attempt(*args)
        if done.returncode:
            raise CouldNotRun(
                f"The remote `{self.name}` cannot be reached: {_said(done.stderr)}",
                "Run the command again when `git fetch` works.",
            )
        return done.stdout.decode(errors="replace")


def _said(output: bytes) -> str:
    return clip(one_line(output.decode(errors="replace")), 500)
