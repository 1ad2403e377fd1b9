"""The work tree as a commit that lasts only as long as it is needed, and leaves nothing in the clone."""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lessonloop.core.files import read_or_empty, scratch_folder
from lessonloop.core.git import ANONYMOUS, Git
from lessonloop.core.interrupts import interruptible
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress

_NAMED = 5


@contextlib.contextmanager
def work_tree(repo: Repo) -> Iterator[tuple[Repo, str]]:
    """What `git add --all` and a commit would give, and the repository as it would then be.

    That repository is for reading only: a fetch or a commit made through it could lean on objects that go.
    """
    with interruptible(), scratch_folder() as scratch:
        objects = scratch / "objects"
        write_alternates(objects, [repo.git_folder / "objects"])
        commit = _commit(repo.git, scratch)
        (objects / "info" / "alternates").unlink()  # from here on, the clone borrows from it
        yield _RepoWithWorkTree(repo.root, repo.git_folder, objects=objects), commit


def object_folders(repo: Repo) -> list[Path]:
    """Where the repository's objects lie, for another to borrow them."""
    return [repo.git_folder / "objects", *([repo.objects] if isinstance(repo, _RepoWithWorkTree) else [])]


def write_alternates(objects: Path, others: Sequence[Path]) -> Path:
    """Let the git object folder `objects` read those of `others`. Returns the file that says so."""
    alternates = objects / "info" / "alternates"
    alternates.parent.mkdir(parents=True, exist_ok=True)
    alternates.write_bytes(b"".join(os.fsencode(other) + b"\n" for other in others))
    return alternates


@dataclass(frozen=True)
class _GitWith(Git):
    variables: Mapping[str, str] = field(kw_only=True, compare=False)

    def attempt(
        self, *args: str, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[bytes]:
        return super().attempt(*args, env={**self.variables, **(env or {})}, **options)


@dataclass(frozen=True)
class _RepoWithWorkTree(Repo):
    objects: Path = field(kw_only=True)

    @property
    def git(self) -> Git:
        quoted = json.dumps(str(self.objects), ensure_ascii=False)  # or a colon would end the path
        return _GitWith(self.root, variables={"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted})


def _commit(clone: Git, scratch: Path) -> str:
    index, merging = (
        clone.root / clone.run("rev-parse", "--git-path", one) for one in ("index", "MERGE_HEAD")
    )
    if index.exists():
        shutil.copy2(index, scratch / "index")  # its timestamps spare reading each unchanged file
    git = _GitWith(clone.root, variables=_writing_to(scratch))
    _stage(git)
    tree = git.run("write-tree", "--missing-ok")  # a partial clone need not fetch what is not checked out
    parents = [*filter(None, [clone.commit_of("HEAD")]), *read_or_empty(merging).decode().split()]
    options = [word for parent in parents for word in ("-p", parent)]
    return git.run("commit-tree", "--no-gpg-sign", *options, "-m", "Work tree", tree, env=ANONYMOUS)


def _stage(git: Git) -> None:
    """Like `git add --all`, which stops at a path that it cannot take or that a sparse checkout hides."""
    compare = ("diff-files", "--name-only", "--ignore-submodules=dirty", "-z")
    git.run("update-index", "--force-remove", "-z", "--stdin", stdin=git.output(*compare, "--diff-filter=D"))
    untracked = git.entries("ls-files", "--others", "--exclude-standard", "-z")
    paths = {path: _obstacle(git.root, path) for path in (*git.entries(*compare), *untracked)}
    if left_out := [f"{path} ({why})" for path, why in paths.items() if why]:
        more = f", and {len(left_out) - _NAMED:,} more" if left_out[_NAMED:] else ""
        progress(f"Left out of the work tree: {', '.join(left_out[:_NAMED])}{more}")
    listed = os.fsencode("".join(f"{path}\0" for path, why in paths.items() if not why))
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed)


def _obstacle(root: Path, path: str) -> str:
    """Why git cannot take a changed or untracked path as it is; empty if it can."""
    file = root / path
    if path.endswith("/"):
        return "a repository of its own"
    if os.path.islink(file) or os.path.isdir(file) or not os.path.exists(file):
        return ""
    if not file.is_file():
        return "not a regular file"
    return "" if os.access(file, os.R_OK) else "unreadable"


def _writing_to(scratch: Path) -> dict[str, str]:
    """The variables with which git, and Git LFS, write only below `scratch`."""
    settings = {
        "lfs.storage": str(scratch / "lfs"),
        "core.hooksPath": str(scratch / "hooks"),  # none may run, and Git LFS installs its own when it can
        "core.fsmonitor": "false",
        "core.splitIndex": "false",
        "index.sparse": "false",
        "core.safecrlf": "false",
        "core.compression": "0",
    }
    variables = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_OBJECT_DIRECTORY": str(scratch / "objects")}
    for at, (key, value) in enumerate(settings.items(), int(os.environ.get("GIT_CONFIG_COUNT") or 0)):
        variables |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        variables["GIT_CONFIG_COUNT"] = str(at + 1)
    return variables
