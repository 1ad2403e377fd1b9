"""The repository that a command works on, and its team's files at one point in time."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lessonloop.core import shipped
from lessonloop.core.errors import Refused, WrongUsage
from lessonloop.core.files import Changes, Files, apply_changes, as_text, with_changes
from lessonloop.core.git import Git, how_to_unhide, ignored
from lessonloop.core.ignoring import keeping_ignored, unseen
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.links import CODEX_FILES, GEMINI_FILES, OTHER_AGENTS_FILES, Links
from lessonloop.core.links import GENERATED_FOLDERS as GENERATED_FOLDERS
from lessonloop.core.links import INSTRUCTION_FILES as INSTRUCTION_FILES
from lessonloop.core.terminal import count, warn
from lessonloop.core.trees import Checkout, GitTree, Tree

if TYPE_CHECKING:
    from lessonloop.core.config import Config
    from lessonloop.core.style import Style


@dataclass(frozen=True)
class Snapshot:
    """The team's files at one point in time, held in memory.

    They are the lessons, cases, hooks, prompts, settings and what the agents load; none of the team's own
    code.
    """

    layout: Layout
    files: Files
    """By the paths that Claude Code loads them from, which differ from git's behind a link."""
    links: Links = field(default_factory=Links)

    @classmethod
    def of(cls, tree: Tree, new_layout: Layout | None = None) -> "Snapshot":
        """`new_layout` holds where `tree` names none."""
        pointer = Links.of_claude_folder(tree).read(tree, [POINTER])
        layout = new_layout if new_layout and not pointer else Layout.read(pointer)
        links = Links.find(tree, layout.folders)
        of_others = filter(links.is_apart, OTHER_AGENTS_FILES)
        files = links.read(
            tree, [POINTER, *layout.folders, *INSTRUCTION_FILES, *GENERATED_FOLDERS, *of_others]
        )
        return cls(layout, files, links)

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

    @property
    def published(self) -> list[bytes]:
        """The files whose text is no new leak. The settings are not among them: they list private names."""
        return [content for path, content in self.files.items() if path != self.layout.config]

    def prompt(self, name: str) -> str:
        """The team's `extractor/<name>.md`, or the shipped one where it has none."""
        own = self.layout.path(f"extractor/{name}.md")
        return as_text(own, self.files.get(own) or shipped.read(f"extractor/{name}.md"))

    def changed(self, changes: Changes) -> "Snapshot":
        """`changes` may have either kind of path."""
        loaded = {self.links.loaded(path): content for path, content in changes.items()}
        return Snapshot(self.layout, with_changes(self.files, loaded), self.links)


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

    def checkout(self) -> Checkout:
        return Checkout(self.git, self.git_folder)

    def snapshot(self, commit: str | None = None, new_layout: Layout | None = None) -> Snapshot:
        """The team's files in `commit`, or in the work tree."""
        if commit:
            return Snapshot.of(GitTree(self.git, commit, self._contents), new_layout)
        snapshot = Snapshot.of(self.checkout(), new_layout)
        # What `sync` writes must be the same in every clone, whatever one person tells their own agent.
        personal = unseen(self.git, snapshot.files.keys() & {*CODEX_FILES, *GEMINI_FILES})
        return snapshot.changed(
            dict.fromkeys([*personal, *self._ignored_extras(snapshot), *self._respelt(snapshot)])
        )

    def read(self, *paths: str) -> Files:
        """The work tree's files at or below `paths`, through links, and checked out or not."""
        tree = self.checkout()
        return Links.find(tree).read(tree, paths) if paths else {}

    def apply(self, changes: Changes) -> None:
        """Write to the work tree, under git's paths."""
        tree = self.checkout()
        absent = os.fsencode("".join(f"{path}\0" for path in changes if path in tree.left_out))
        with keeping_ignored(self.git, self.git_folder, changes):
            apply_changes(self.root, changes)
        if absent:  # or git would not notice the change
            self.git.run("update-index", "--no-skip-worktree", "-z", "--stdin", stdin=absent)
        if outside := tree.outside(changes):
            warn(
                f"Your sparse checkout leaves out {count(len(outside), 'changed file')}, such as "
                f"{min(outside)}. Stage the change with `git add --sparse`."
            )

    def _ignored_extras(self, snapshot: Snapshot) -> list[str]:
        """A file such as `.env` beside a skill is no part of it, or `sync` would copy it into git's sight."""
        folder = f"{snapshot.layout.path('skills')}/"
        skills = {p: p[len(folder) :].partition("/") for p in snapshot.files if p.startswith(folder)}
        if all(name in ("", "SKILL.md") for _, _, name in skills.values()):
            return []
        hidden = unseen(self.git, skills)
        return [path for path in hidden if f"{folder}{skills[path][0]}/SKILL.md" not in hidden]

    def _respelt(self, snapshot: Snapshot) -> list[str]:
        """The instruction files that were only found because the file system ignores letter case."""
        found = (self.root / path for path in INSTRUCTION_FILES if path in snapshot.files)
        wrong = (file for file in found if file.exists() and file.name not in os.listdir(file.parent))
        return [file.relative_to(self.root).as_posix() for file in wrong]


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
