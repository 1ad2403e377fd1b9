"""The repository that a command works on, and its team's files at one point in time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lessonloop.core import shipped
from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.files import Changes, Files, as_text, read_files, with_changes
from lessonloop.core.git import Git, how_to_unhide, ignored
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.terminal import warn

if TYPE_CHECKING:
    from lessonloop.core.config import Config
    from lessonloop.core.style import Style

# A Mac finds `claude.md` too, when it looks for `CLAUDE.md`.
INSTRUCTION_FILES = (
    "AGENTS.md",
    *(f"{folder}{name}.md" for folder in ("", ".claude/") for name in ("CLAUDE", "Claude", "claude")),
)
GENERATED_FOLDERS = (".claude/rules", ".claude/skills", ".claude/lessonloop")


@dataclass(frozen=True)
class Snapshot:
    """The team's files at one point in time, held in memory.

    They are the lessons, cases, hooks, prompts, settings and what Claude Code loads; none of the team's own
    code.
    """

    layout: Layout
    files: Files

    @cached_property
    def config(self) -> "Config":
        # Imported late: `status` needs no settings, and must start quickly.
        from lessonloop.core.config import read_config

        return read_config(self.layout.config, self.files.get(self.layout.config, b""))

    @cached_property
    def style(self) -> "Style":
        """How the team formats its files, as those that `init` wrote show it."""
        from lessonloop.core.manifest import MANIFEST
        from lessonloop.core.style import Style

        return Style.shown_by(self.files.get(MANIFEST, b""), self.files.get(self.layout.config, b""))

    def prompt(self, name: str) -> str:
        """The team's `extractor/<name>.md`, or the shipped one where it has none."""
        own = self.layout.path(f"extractor/{name}.md")
        return as_text(own, self.files.get(own) or shipped.read(f"extractor/{name}.md"))

    def changed(self, changes: Changes) -> "Snapshot":
        return Snapshot(self.layout, with_changes(self.files, changes))


@dataclass(frozen=True)
class Repo:
    """A checkout of a git repository."""

    root: Path
    git_folder: Path
    """The `.git` folder that all worktrees of this clone share."""
    _contents: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """A cache of file contents by git object name: sibling branches differ in a few files of thousands."""

    @classmethod
    def find(cls, start: Path | None = None) -> "Repo":
        start = start or Path.cwd()
        found = Git(start).attempt("rev-parse", "--show-toplevel", "--git-common-dir")
        if found.returncode:
            said = found.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise WrongUsage(
                f"No usable git repository at {start} ({said}).", "Run this inside your project."
            )
        root, git_folder = found.stdout.decode(errors="surrogateescape").splitlines()
        return cls(Path(root), (start / git_folder).resolve())

    @property
    def git(self) -> Git:
        return Git(self.root)

    def snapshot(self, commit: str | None = None) -> Snapshot:
        """The team's files in `commit`, or in the work tree."""

        def read(*paths: str) -> Files:
            return self._committed(commit, paths) if commit else read_files(self.root, paths)

        layout = Layout.read(read(POINTER))
        owned = [*layout.lesson_folders, layout.evals, layout.path("hooks"), layout.path("extractor")]
        instructions = INSTRUCTION_FILES if commit else instruction_files(self.root)
        files = read(POINTER, *owned, *instructions, *GENERATED_FOLDERS)
        return Snapshot(layout, files if commit else self._without_ignored_extras(layout, files))

    def _without_ignored_extras(self, layout: Layout, files: Files) -> Files:
        """A file such as `.env` beside a skill is no part of it, or `sync` would copy it into git's sight."""
        folder = f"{layout.path('skills')}/"
        skills = {path: path[len(folder) :].partition("/") for path in files if path.startswith(folder)}
        if all(name in ("", "SKILL.md") for _, _, name in skills.values()):
            return files
        hidden = set(ignored(self.git, skills))
        return with_changes(
            files, {path: None for path in hidden if f"{folder}{skills[path][0]}/SKILL.md" not in hidden}
        )

    def _committed(self, commit: str, paths: Iterable[str]) -> Files:
        blobs = self.git.blobs(commit, paths)
        if unread := {blob.sha: blob for blob in blobs.values() if blob.sha not in self._contents}:
            self._contents.update(self.git.read(unread))
        return {path: self._contents[blob.sha] for path, blob in blobs.items()}


def instruction_files(root: Path) -> list[str]:
    """Those of `INSTRUCTION_FILES` that a work tree has, each once where letter case does not count."""
    there = {file.relative_to(root).as_posix() for one in ("*", ".claude/*") for file in root.glob(one)}
    return [path for path in INSTRUCTION_FILES if path in there]


def refuse_links(repo: Repo, paths: Iterable[str]) -> None:
    """Raise `Refused` if one of `paths` is a symbolic link, or lies below one.

    Through a link such as `.claude/rules -> ../standards`, a write would replace some other file.
    """
    for path in map(PurePosixPath, paths):
        for part in (path, *path.parents[:-1]):
            if (repo.root / part).is_symlink():
                raise Refused(
                    f"{part} is a link, and {path} has to be a real file.",
                    "Replace the link with a real file or folder; nothing was changed.",
                )


def warn_if_ignored(repo: Repo, paths: Iterable[str]) -> None:
    if hidden := ignored(repo.git, paths):
        warn("git ignores these files, so your team would never get them:")
        for path in hidden:
            warn(f"  {path}")
        warn(how_to_unhide(repo.git, hidden))
