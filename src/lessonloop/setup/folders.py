"""Chooses where a repository keeps lessonloop's folders, so that none mixes with the team's own."""

import itertools
import posixpath
from functools import cached_property
from typing import get_args

from lessonloop.core.config import read_config
from lessonloop.core.errors import BadFile, Refused, WrongUsage
from lessonloop.core.files import Files, is_within
from lessonloop.core.layout import POINTER, SAFE_FOLDER, Layout
from lessonloop.core.links import Links
from lessonloop.core.meaning import is_same
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES, Repo, Snapshot
from lessonloop.lessons.blocks import blocks_in
from lessonloop.lessons.lesson import Destination
from lessonloop.lessons.paths import owner_of
from lessonloop.lessons.registration import hook_files
from lessonloop.lessons.sync import sources_of
from lessonloop.setup.copies import available_copies

_FOLDERS = ("hooks", "extractor", "standards", "skills", "known-cases", "evals")
_HARMLESS = {"readme.md", ".gitkeep", ".ds_store"}


def choose_layout(repo: Repo, folder: str | None = None) -> Layout:
    """Return the repository's layout, or else a new one: in `folder`, or wherever the names are free."""
    if pointer := repo.read(POINTER):
        chosen = Layout.read(pointer)
        if folder is not None and _parse_layout(folder) != chosen:
            raise Refused(
                f"This repository already keeps its lessons in `{chosen.folder or '.'}`.",
                f"Leave out --dir; or move the folders with `git mv`, and change `dir` in {POINTER}.",
            )
        return chosen
    layout = _parse_layout(folder or ".")
    if not (cause := why_taken(repo, layout)):
        return layout
    if folder is not None:
        raise Refused(cause, "Leave out --dir, or give it a new folder.")
    names = itertools.chain(["lessons"], (f"lessons-{number}" for number in itertools.count(2)))
    return next(layout for layout in map(Layout, names) if _is_free(repo, layout))


def refuse_before_nesting(repo: Repo) -> None:
    """Lessons that were written before an `init` that has to nest would be left behind."""
    if not repo.read(POINTER) and (cause := why_taken(repo, Layout())):
        raise Refused(cause, "Run `lessonloop init` first, which nests them; `init --dir` chooses where.")


def why_taken(repo: Repo, layout: Layout) -> str:
    """A sentence that names those of the layout's folders that are in other use; empty if none is."""
    copies = available_copies(Snapshot(layout, {})).values()
    ours = hook_files(layout) | {path: content for files in copies for path, content in files.items()}
    folders = _FolderUse(repo, layout, ours)
    taken = [f"`{layout.path(name)}`" for name in _FOLDERS if folders.is_taken(name)]
    return f"This repository already uses {', '.join(taken)} for something else." if taken else ""


def _is_free(repo: Repo, layout: Layout) -> bool:
    """Whether a folder is new, or holds nothing but ours, as after its pointer was deleted."""
    folder = repo.root / layout.folder
    names = {one.name for one in folder.iterdir()} if folder.is_dir() else set()
    names |= {path.split("/")[1] for path in repo.checkout().left_out if path.startswith(f"{layout.folder}/")}
    return names.issubset(_FOLDERS) and not why_taken(repo, layout)


def _parse_layout(folder: str) -> Layout:
    folder = posixpath.normpath(folder.replace("\\", "/"))
    if folder == ".":
        return Layout()
    is_loaded = f"{folder.lower()}/".startswith(tuple(f"{loaded}/" for loaded in GENERATED_FOLDERS))
    if is_loaded or folder.lower() == ".claude" or not SAFE_FOLDER.fullmatch(folder.lower()):
        raise WrongUsage(
            f"`{folder}` cannot hold the lessons.",
            "Give --dir a path from the repository's root, of letters, digits, `.`, `_` and `-`, "
            "outside the folders that git and Claude Code use.",
        )
    return Layout(folder)


class _FolderUse:
    """Finds out who uses a layout's folders, also those that a sparse checkout leaves out."""

    def __init__(self, repo: Repo, layout: Layout, ours: Files) -> None:
        self.root, self.tree, self.layout, self.ours = repo.root, repo.checkout(), layout, ours
        self.links = Links.find(self.tree)

    def is_taken(self, name: str) -> bool:
        path = self.layout.path(name)
        folder = self.root / path
        for place in (place for place in (folder, *folder.parents) if self.root in place.parents):
            # On a teammate's Mac, `Skills` and `skills` are one folder.
            beside = {one.name for one in place.parent.iterdir()} if place.parent.is_dir() else set()
            is_respelt = place.name in {other.lower() for other in beside - {place.name}}
            if place.is_file() or place.is_symlink() or is_respelt:
                return True
        if any(end and is_within(end, path) for end in self.links.targets.values()):
            return True
        files = (file for file in folder.rglob("*") if not file.is_dir() and "__pycache__" not in file.parts)
        absent = (one for one in self.tree.left_out if is_within(one, path))
        paths = itertools.chain((file.relative_to(self.root).as_posix() for file in files), absent)
        return not all(map(self._belongs, paths))

    def _belongs(self, path: str) -> bool:
        """Whether a file that is in one of our folders already is ours, or is harmless there.

        Lessons may have been written before `init`. Other Markdown must not turn into rules by accident.
        """
        if posixpath.basename(path).lower() in _HARMLESS:
            return True
        if path == self.layout.config:
            return _is_config(path, self.tree.files([path]).get(path, b""))
        if path in self.ours:
            return path.endswith(".md") or is_same(path, self.tree.files([path]).get(path), self.ours[path])
        if not (lesson := owner_of(self.layout, path)):
            return False
        places = (self.layout.lesson_path(destination, lesson) for destination in get_args(Destination))
        has_case = self._exists(self.layout.case_path(lesson))
        return (has_case or lesson in self._compiled) and any(map(self._exists, places))

    def _exists(self, path: str) -> bool:
        return (self.root / path).exists() or path in self.tree.left_out

    @cached_property
    def _compiled(self) -> set[str | None]:
        """The lessons that `sync` has generated a file or a block of, as after `adopt`, with no case."""
        files = self.links.read(self.tree, [*GENERATED_FOLDERS, *INSTRUCTION_FILES])
        sources = [*sources_of(files).values(), *(block.source for block in blocks_in(files))]
        return {owner_of(self.layout, source) for source in sources}


def _is_config(path: str, content: bytes) -> bool:
    try:
        read_config(path, content)
    except BadFile:
        return False
    return True
