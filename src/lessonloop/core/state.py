"""The laptop's private state: a folder for each enrolled repository."""

import codecs
import hashlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from lessonloop.core.errors import WrongUsage, check_format
from lessonloop.core.files import read_or_empty, write_atomically
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import warn

FORMAT = 1
MARKER = "lessonloop-state"
"""The name of a file in `.git` that holds the state folder's path.

So a hook learns in one read whether and where to write, from any worktree and in any environment, and no
commit can enrol a repository.
"""
_ENROLLED, _TRIED = "repositories", "tried"


def home() -> Path:
    chosen = os.environ.get("LESSONLOOP_HOME")
    return (
        Path(chosen).expanduser().resolve() if chosen else platformdirs.user_state_path("lessonloop", False)
    )


def download_cache() -> Path:
    chosen = os.environ.get("LESSONLOOP_CACHE")
    return (
        Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("lessonloop", False)
    )


def private_folder(*names: str) -> Path:
    """A folder in the state home that only this user can enter."""
    folder = home()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@dataclass(frozen=True)
class Enrolment:
    """A repository for which capture is turned on here, and the folder that holds its state."""

    repo: Repo
    folder: Path

    @classmethod
    def named_in(cls, repo: Repo) -> "Enrolment | None":
        """The enrolment that the marker names, whatever has become of its folder."""
        named = read_or_empty(repo.git_folder / MARKER).rstrip(b"\r\n")
        folder = Path(os.fsdecode(named))
        return cls(repo, folder) if folder.is_absolute() and b"\0" not in named else None

    @classmethod
    def find(cls, repo: Repo) -> "Enrolment | None":
        enrolment = cls.named_in(repo)
        if not (enrolment and enrolment.has_state):
            return None
        enrolment._check_format()
        return enrolment

    @classmethod
    def require(cls, repo: Repo) -> "Enrolment":
        if enrolment := cls.find(repo):
            return enrolment
        raise WrongUsage("This repository is not enrolled on this laptop.", "Run `lessonloop install`.")

    @classmethod
    def create(cls, repo: Repo) -> "Enrolment":
        """Enrol `repo`, taking up the state of an earlier enrolment where there is one."""
        marker = repo.git_folder / MARKER
        if marker.with_suffix(".off").exists():
            marker.with_suffix(".off").replace(marker)
        if enrolment := cls.find(repo):
            return enrolment
        folder = private_folder(_ENROLLED, secrets.token_hex(8))
        write_atomically(folder / "format", b"%d\n" % FORMAT)
        write_atomically(marker, os.fsencode(folder))
        return cls(repo, folder)

    @classmethod
    def for_trying(cls, repo: Repo) -> "Enrolment":
        """The state of `lessonloop try`. Nothing in `.git` names it, so no hook writes there."""
        name = hashlib.sha256(os.fsencode(repo.git_folder)).hexdigest()[:16]
        return cls(repo, home() / _TRIED / name)

    @classmethod
    def all_tried(cls, repo: Repo) -> "list[Enrolment]":
        """The state of `try` for every repository, to be opened from within `repo`."""
        return [cls(repo, folder) for folder in sorted(home().glob(f"{_TRIED}/*/"))]

    @property
    def has_state(self) -> bool:
        """False once the folder is deleted, or where a damaged marker names some other folder."""
        is_ours = self.folder.parent.name == _ENROLLED
        return (self.folder / "format").exists() or (is_ours and self.folder.is_dir())

    def _check_format(self) -> None:
        """Refuse a newer format, and write a damaged file anew: the hooks capture nothing until it is whole.

        That is safe, since the database, the spool and the daily run each state their own format too.
        """
        file = self.folder / "format"
        content = read_or_empty(file)
        if (number := content.removeprefix(codecs.BOM_UTF8).strip()).isdigit() and len(number) < 10:
            check_format(f"The state in {self.folder}", int(number), FORMAT)
        if content.strip() != b"%d" % FORMAT:
            write_atomically(file, b"%d\n" % FORMAT)
            warn(f"{file} was damaged, and is whole again. Nothing else needs doing.")

    def end(self) -> None:
        """Stop capturing. The state stays, so that enrolling again counts no session twice."""
        marker = self.repo.git_folder / MARKER
        marker.replace(marker.with_suffix(".off"))

    @property
    def laptop(self) -> str:
        """A random name for this person's clone; it says nothing about them."""
        return self.folder.name
