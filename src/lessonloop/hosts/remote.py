"""The team's git remote, and files kept in its refs. A clone with no remote serves as its own."""

import os
import random
import re
import secrets
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lessonloop.core.config import Share
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Changes, Files
from lessonloop.core.formats import fingerprint
from lessonloop.core.git import Git, NoAnswer, anonymous_today, remote_seconds
from lessonloop.core.git_locks import clear_stale_locks
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import warn
from lessonloop.core.text import clip, one_line
from lessonloop.hosts.copies import FETCHED_REFS, KEPT, MIRRORED, Recovery, drop_broken_copies

ATTEMPTS = 12
"""How often a `RefStore` tries an update while others get there first."""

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
    patience: float = 0
    """The seconds for which it may be silent, if not the usual limit."""
    _silence: list[NoAnswer] = field(default_factory=list, compare=False)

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
        local = self._local(start)
        self._fetch(f"+{start}*:{local}*", whole=start.startswith(f"{self.prefix}/"))
        listed = self._listed(f"{local}*", f"{local}*/**")
        return {start + name.removeprefix(local): sha for name, sha in listed.items()}

    def records(self, refs: Mapping[str, Recovery]) -> dict[str, Move]:
        """Fetch refs that only grow. Return the move from each one's tip to all that its copies have."""
        before, wanted, copies = self._listed(FETCHED_REFS), [], {}
        for ref in refs:
            tail = ref.removeprefix("refs/")
            wanted += [f"+{ref}*:{self._local(ref)}*", f"+{FETCHED_REFS}*{tail}:{MIRRORED}*{tail}"]
            copies[ref] = before.get(self._kept(ref))
            # An earlier lessonloop kept only this copy, which the fetch is about to prune.
            if not _below(before, KEPT, tail) and self.name and (fetched := before.get(self._local(ref))):
                self.keep(ref, fetched, None)
                copies[ref] = fetched
        self._fetch(*wanted, whole=True)
        after, found = self._listed(MIRRORED, *map(self._local, refs)), {}
        for ref, recovery in refs.items():
            tip, kept = after.get(self._local(ref)), copies[ref]
            others = _below(after, MIRRORED, ref.removeprefix("refs/"))
            fullest = recovery.with_copies(self.git, tip, dict.fromkeys(filter(None, [kept, *others])))
            if fullest and fullest != kept:
                self.keep(ref, fullest, kept)
            found[ref] = Move(tip, fullest)
        return found

    def keep(self, ref: str, commit: str, instead_of: str | None) -> None:
        """Keep a copy of a ref, unless another process has kept a newer one meanwhile."""
        move = ("update-ref", self._kept(ref), commit, instead_of or "")
        with suppress(CouldNotRun):
            if self.git.maybe(*move) is None and self._repair_copies():
                self.git.run(*move)

    def kept_in(self, folder: str) -> list[str]:
        """The refs in one of lessonloop's folders of which this clone keeps a copy, as `folder/name`."""
        start = self._kept(f"{self.prefix}/")
        return [name.removeprefix(start) for name in self._listed(start + folder)]

    def copy_from_elsewhere(self, ref: str) -> str | None:
        """The name of a copy of `ref` from when this clone had another remote, or none."""
        copies = (name for name in self._listed(KEPT, ref) if name.endswith(ref.removeprefix("refs")))
        return next((name for name in copies if self.name and name != self._kept(ref)), None)

    def delete(self, ref: str) -> None:
        """Delete a ref on the remote, with its copies here and there."""
        tail = ref.removeprefix("refs/")
        moves = {ref: Move(tip, None)} if (tip := self.ref(ref)) else {}
        self._fetch(f"+{FETCHED_REFS}*{tail}:{MIRRORED}*{tail}")
        copies = {name: sha for name, sha in self._listed(FETCHED_REFS).items() if name.endswith(f"/{tail}")}
        for name, sha in copies.items():
            if name.startswith(MIRRORED):
                moves[FETCHED_REFS + name.removeprefix(MIRRORED)] = Move(sha, None)
        if moves:
            self.push(moves)
        self.git.run("update-ref", "--stdin", stdin="".join(f"delete {name}\n" for name in copies).encode())

    def fetch_commit(self, commit: str, *options: str) -> None:
        """Fetch a commit that need be on no branch."""
        self._ask_remote("fetch", *_FETCH_OPTIONS, *options, self.name, commit)

    def push(self, moves: Mapping[str, Move]) -> None:
        """Move all of the refs or none; `Moved` where someone else was first."""
        leases = [f"--force-with-lease={ref}:{move.seen or ''}" for ref, move in moves.items()]
        updates = [f"{move.to or ''}:{ref}" for ref, move in moves.items()]
        push = ("push", *_PUSH_OPTIONS, *leases, self.name or ".", *updates)
        if not (done := self._attempt(*push)).returncode:
            return
        for ref, move in moves.items():
            if self.ref(ref) != move.seen:
                raise Moved(ref)
        # The git that writes to a folder is our own child, and is killed with us.
        folders = (self.repo.root / url.removeprefix("file://") for url in self.push_urls or ["."])
        if any(os.path.isdir(folder) and clear_stale_locks(Git(folder), moves) for folder in folders):
            done = self._attempt(*push)
        if done.returncode:
            raise CouldNotRun(
                f"The push to {self.name or 'this clone'} was refused: {_brief(done.stdout + done.stderr)}",
                _BRANCH_REFUSED if any(ref.startswith("refs/heads/") for ref in moves) else _REF_REFUSED,
            )

    @cached_property
    def push_urls(self) -> list[str]:
        return (self.git.maybe("remote", "get-url", "--push", "--all", self.name) or "").splitlines()

    def work_tree_on(self, ref: str) -> Path | None:
        """The folder in which a person with no remote has `ref` checked out; git refuses a push to it."""
        worktrees = {} if self.name else self.git.worktrees()
        return next((folder for folder, branch in worktrees.items() if branch == ref), None)

    def _local(self, ref: str) -> str:
        return FETCHED_REFS + ref.removeprefix("refs/") if self.name else ref

    def _kept(self, ref: str) -> str:
        # A CI job's address may hold a token that changes.
        addresses = [re.sub(r"//[^/]*@", "//", url) for url in self.push_urls]
        return f"{KEPT}{fingerprint(addresses)[:12]}/{ref.removeprefix('refs/')}"

    def _listed(self, *patterns: str) -> dict[str, str]:
        listed = self.git.run("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def _fetch(self, *refspecs: str, whole: bool = False) -> None:
        """`whole` fetches the files in a partial clone too, where each would cost a round trip of its own."""
        if self.name:
            self._ask_remote("fetch", *_FETCH_OPTIONS, *["--no-filter"] * whole, self.name, *refspecs)

    def _repair_copies(self) -> bool:
        was_locked = clear_stale_locks(self.git, [FETCHED_REFS])
        return drop_broken_copies(self.git, self.repo.git_folder) or was_locked

    def _attempt(self, *args: str) -> subprocess.CompletedProcess[bytes]:
        if not self._silence:  # or a command would wait once for each of its questions
            try:
                return self.git.attempt(*args, patience=self.patience)
            except NoAnswer:
                self._silence.append(NoAnswer(f"The remote `{self.name}`", self.patience or remote_seconds()))
        raise self._silence[0]

    def _ask_remote(self, *args: str) -> str:
        done = self._attempt(*args)
        if done.returncode and args[0] == "fetch" and self._repair_copies():
            done = self._attempt(*args)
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
    recovery: Recovery | None = field(default_factory=Recovery)
    """How what the ref loses comes back from copies. None for one whose history is not the team's to keep."""

    @property
    def ref(self) -> str:
        return f"{self.remote.prefix}/{self.name}"

    def read(self) -> Files:
        return self._files(self._look().to)

    def update(
        self, edit: Callable[[Files], Changes], message: str, also: Mapping[str, Move] = {}
    ) -> str | None:
        """Store what `edit` makes of the files, asking it again after a lost race, and return the commit.

        `also` moves with it.
        """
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
    ) -> str | None:
        found = self._look()
        commit, files = found.to, self._files(found.to)
        changes = {path: content for path, content in edit(files).items() if content != files.get(path)}
        moves = dict(also)
        if changes:
            # Two writers who made the same change would otherwise make the same commit, and both win.
            unique = f"{message}\n\n{secrets.token_hex(8)}\n"
            # On a branch, a push with any token but the workflow's own would start the team's CI.
            unique += "[skip ci]\n" * self.ref.startswith("refs/heads/")
            commit = self.remote.git.commit([commit] if commit else [], changes, unique, anonymous_today())
        if commit != found.seen:
            moves[self.ref] = Move(found.seen, commit)
        if moves:
            self.remote.push(moves)
        if self.recovery and commit and changes:
            self.remote.keep(self.ref, commit, found.to)
        if found.to != found.seen:
            warn(f"{self.ref} had been deleted or rewound, and is restored from a copy.")
        return commit

    def _look(self) -> Move:
        if self.recovery:
            return self.remote.records({self.ref: self.recovery})[self.ref]
        tip = self.remote.ref(self.ref)
        return Move(tip, tip)

    def _files(self, commit: str | None) -> Files:
        return self.remote.git.files(commit) if commit else {}


def _brief(output: bytes) -> str:
    return clip(one_line(output.decode(errors="replace")), 500)


def _below(refs: Mapping[str, str], start: str, tail: str) -> list[str]:
    return [sha for name, sha in refs.items() if name.startswith(start) and name.endswith(f"/{tail}")]
