"""The team's own code at one commit, which a lesson and its cases are checked against."""

from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.files import is_within
from lessonloop.core.git import Git
from lessonloop.core.layout import Layout
from lessonloop.core.links import OTHER_AGENTS_FOLDERS
from lessonloop.core.repo import GENERATED_FOLDERS
from lessonloop.lessons.own_commands import commands_of, rank

MAX_COMMAND_FILES = 300
MAX_FILE_BYTES = 100_000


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

    @cached_property
    def commands(self) -> dict[str, str]:
        """The shell lines of the scripts, workflows, task files and docs, each with a file that holds it."""
        ours = (*self.layout.lesson_folders, self.layout.evals, *GENERATED_FOLDERS, *OTHER_AGENTS_FOLDERS)
        ranked = sorted(
            (place, path.count("/"), path)
            for path in self.paths
            if (place := rank(path)) is not None and not is_within(path, *ours) and "lessonloop-" not in path
        )
        paths = [path for _, _, path in ranked[:MAX_COMMAND_FILES]]
        blobs = self.git.blobs(self.commit, paths) if paths else {}
        small = {path: blobs[path] for path in paths if path in blobs and blobs[path].size <= MAX_FILE_BYTES}
        found: dict[str, str] = {}
        for path, content in self.git.read(small).items():
            for line in commands_of(path, content):
                found.setdefault(line, path)
        return found

    def has_merged(self, commit: str) -> bool:
        """A commit that a shallow clone lacks is not held against a case, whose run then says what to do."""
        if self.git.maybe("merge-base", "--is-ancestor", commit, self.merged) is not None:
            return True
        return self.git.run("rev-parse", "--is-shallow-repository") == "true" and not self.git.commit_of(
            commit
        )
