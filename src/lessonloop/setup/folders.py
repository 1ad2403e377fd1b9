"""Chooses where a repository keeps lessonloop's folders, so that none mixes with the team's own."""

import itertools
import posixpath
from pathlib import Path
from typing import get_args

from lessonloop.core.config import read_config
from lessonloop.core.errors import BadFile, Refused, WrongUsage
from lessonloop.core.files import Files, read_files
from lessonloop.core.layout import POINTER, SAFE_FOLDER, Layout
from lessonloop.core.meaning import is_same
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES, Repo, Snapshot
from lessonloop.lessons.blocks import blocks_in
from lessonloop.lessons.lesson import Destination
from lessonloop.lessons.paths import owner_of
from lessonloop.lessons.registration import hook_files
from lessonloop.lessons.sync import is_generated
from lessonloop.setup.copies import available_copies

_FOLDERS = ("hooks", "extractor", "standards", "skills", "known-cases", "evals")
_HARMLESS = {"readme.md", ".gitkeep", ".ds_store"}


def choose_layout(repo: Repo, folder: str | None = None) -> Layout:
    """Return the repository's layout, or else a new one: in `folder`, or wherever the names are free."""
    if (repo.root / POINTER).exists():
        chosen = Layout.read(read_files(repo.root, [POINTER]))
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
    if not (repo.root / POINTER).exists() and (cause := why_taken(repo, Layout())):
        raise Refused(cause, "Run `lessonloop init` first, which nests them; `init --dir` chooses where.")


def why_taken(repo: Repo, layout: Layout) -> str:
    """A sentence that names those of the layout's folders that are in other use; empty if none is."""
    copies = available_copies(Snapshot(layout, {})).values()
    ours = hook_files(layout) | {path: content for files in copies for path, content in files.items()}
    taken = [f"`{layout.path(name)}`" for name in _FOLDERS if _is_taken(repo.root, layout, name, ours)]
    return f"This repository already uses {', '.join(taken)} for something else." if taken else ""


def _is_free(repo: Repo, layout: Layout) -> bool:
    """Whether a folder is new, or holds nothing but ours, as after its pointer was deleted."""
    folder = repo.root / layout.folder
    others = [one for one in folder.iterdir() if one.name not in _FOLDERS] if folder.is_dir() else []
    return not others and not why_taken(repo, layout)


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


def _is_taken(root: Path, layout: Layout, name: str, ours: Files) -> bool:
    folder = root / layout.path(name)
    for place in (place for place in (folder, *folder.parents) if root in place.parents):
        # On a teammate's Mac, `Skills` and `skills` are one folder.
        beside = {one.name for one in place.parent.iterdir()} if place.parent.is_dir() else set()
        is_respelt = place.name in {other.lower() for other in beside - {place.name}}
        if place.is_file() or place.is_symlink() or is_respelt:
            return True
    files = (file for file in folder.rglob("*") if not file.is_dir() and "__pycache__" not in file.parts)
    return not all(_belongs(root, layout, file.relative_to(root).as_posix(), ours) for file in files)


def _belongs(root: Path, layout: Layout, path: str, ours: Files) -> bool:
    """Whether a file that is in one of our folders already is ours, or is harmless there.

    Lessons may have been written before `init`. Other Markdown must not turn into rules by accident.
    """
    if posixpath.basename(path).lower() in _HARMLESS:
        return True
    if path == layout.config:
        return _is_config(path, (root / path).read_bytes())
    if path in ours:
        return path.endswith(".md") or is_same(path, (root / path).read_bytes(), ours[path])
    if not (lesson := owner_of(layout, path)):
        return False
    places = (root / layout.lesson_path(destination, lesson) for destination in get_args(Destination))
    has_case = (root / layout.case_path(lesson)).exists()
    return (has_case or _is_compiled(root, lesson)) and any(place.exists() for place in places)


def _is_compiled(root: Path, lesson: str) -> bool:
    """Whether `sync` has generated a file or a block of this lesson.

    That shows one which `adopt` moved, with no case.
    """
    files = read_files(root, [f".claude/rules/{lesson}.md", f".claude/skills/{lesson}/SKILL.md"])
    blocks = blocks_in(read_files(root, INSTRUCTION_FILES))
    return any(map(is_generated, files, files.values())) or any(block.id == lesson for block in blocks)


def _is_config(path: str, content: bytes) -> bool:
    try:
        read_config(path, content)
    except BadFile:
        return False
    return True
