"""A change under review: two commits, and the lessons and files that differ between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from lessonloop.core.errors import CouldNotRun, WrongUsage
from lessonloop.core.git import Git
from lessonloop.core.layout import POINTER
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.core.work_tree import work_tree
from lessonloop.lessons.catalog import Catalog, read_catalog
from lessonloop.lessons.codebase import Codebase
from lessonloop.lessons.sync import is_generated


@dataclass(frozen=True)
class Change:
    repo: Repo
    trusted: str
    """The base's tip, which gives the settings."""
    base: str
    """The merge base."""
    head: str

    @classmethod
    def between(cls, repo: Repo, base: str, head: str) -> Self:
        trusted, commit = resolve(repo.git, base), resolve(repo.git, head)
        if merge_base := repo.git.maybe("merge-base", trusted, commit):
            return cls(repo, trusted, merge_base, commit)
        raise CouldNotRun(
            f"`{base}` shares no history with this change.",
            "In a shallow clone, run `git fetch --unshallow`.",
        )

    @classmethod
    @contextmanager
    def to_work_tree(cls, repo: Repo, base: str) -> Iterator[Self]:
        """The change from `base` to the work tree. Its `repo` is for reading only."""
        resolve(repo.git, base)  # a misspelt name is told before any file is read
        with work_tree(repo) as (with_work_tree, head):
            yield cls.between(with_work_tree, base, head)

    @cached_property
    def rules(self) -> Snapshot:
        """The snapshot at the base's tip, whose settings and prompts the change is judged by."""
        return self.before if self.trusted == self.base else self.repo.snapshot(self.trusted)

    @cached_property
    def before(self) -> Snapshot:
        # A link to `skills/` is followed only under the nested layout that `init` then chooses.
        return self.repo.snapshot(self.base, self.after.layout if self.after.links.targets else None)

    @cached_property
    def after(self) -> Snapshot:
        return self.repo.snapshot(self.head)

    @cached_property
    def keeps_team_files(self) -> bool:
        """Whether all lessons, cases, hooks, settings and instructions are as they were."""
        return self.before.files == self.after.files

    @cached_property
    def old(self) -> Catalog:
        """The lessons and cases before the change.

        It has no lessons if the change is `init`: a folder such as `skills/` then held none that the gate let
        in.
        """
        catalog = self.new if self.keeps_team_files else read_catalog(self.before)
        if _is_set_up(self.after) and not _is_set_up(self.before):
            catalog.lessons.clear()
        return catalog

    @cached_property
    def new(self) -> Catalog:
        return read_catalog(self.after)

    @cached_property
    def codebase(self) -> Codebase:
        return Codebase(self.repo.git, self.head, self.after.layout, self.trusted)

    @cached_property
    def touched(self) -> list[str]:
        return self.repo.git.changed(self.base, self.head)

    @cached_property
    def modes(self) -> dict[str, str]:
        """The git mode of every path in the head."""
        entries = self.repo.git.entries("ls-tree", "-r", "-z", "--full-tree", self.head)
        return {entry.split("\t", 1)[1]: entry[:6] for entry in entries}


def resolve(git: Git, ref: str) -> str:
    """The commit that `ref` names. Raises `WrongUsage` where there is none."""
    if commit := git.commit_of(ref):
        return commit
    raise WrongUsage(f"`{ref}` is not a commit here.", "Name one that is, such as origin/main, or fetch it.")


def _is_set_up(snapshot: Snapshot) -> bool:
    files = snapshot.files
    return (
        POINTER in files or snapshot.layout.config in files or any(map(is_generated, files, files.values()))
    )
