"""The team's own code at one commit, which a lesson and its cases are checked against."""

from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.git import Git
from lessonloop.core.layout import Layout


@dataclass(frozen=True)
class Codebase:
    """Reads only what it is asked for, since most changes concern no lesson."""

    git: Git
    commit: str
    layout: Layout
    merged: str
    """The tip of the default branch, whose history a case may take its commit from."""

    @cached_property
    def paths(self) -> list[str]:
        return self.git.entries("ls-tree", "-r", "--name-only", "-z", "--full-tree", self.commit)

    def has_merged(self, commit: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", commit, self.merged) is not None
