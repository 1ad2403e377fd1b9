"""Chooses where the team's folders go, and refuses names that the repository uses for something else."""

import posixpath
from pathlib import Path
from typing import get_args

from lessonloop.core.config import read_config
from lessonloop.core.errors import BadFile, Refused, WrongUsage
from lessonloop.core.files import Files, read_files
from lessonloop.core.layout import POINTER, SAFE_FOLDER, Layout
from lessonloop.core.repo import GENERATED_FOLDERS, Repo
from lessonloop.lessons.lesson import Destination
from lessonloop.lessons.sync import is_generated, unix_lines
from lessonloop.setup.starter import team_files

_FOLDERS = ("hooks", "extractor", "standards", "skills", "known-cases", "evals")
_HARMLESS = {"readme.md", ".gitkeep", ".ds_store"}


def choose_layout(repo: Repo, folder: str | None) -> Layout:
    if (repo.root / POINTER).exists():
        chosen = Layout.read(read_files(repo.root, [POINTER]))
        if folder is not None and _layout(folder) != chosen:
            raise Refused(
                f"This repository already keeps its lessons in `{chosen.folder or '.'}`.",
                f"Leave out --dir; or move the folders with `git mv`, and change `dir` in {POINTER}.",
            )
        return chosen
    layout = _layout(folder or ".")
    ours = team_files(layout)
    if taken := [layout.path(name) for name in _FOLDERS if _is_taken(repo.root, layout, name, ours)]:
        raise Refused(
            f"This repository already uses {', '.join(f'`{name}`' for name in taken)} for something else.",
            "Put lessonloop's folders inside a new one, as in `lessonloop init --dir lessons`.",
        )
    return layout


def _layout(folder: str) -> Layout:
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
    if any(place.is_file() for place in (folder, *folder.parents)):
        return True
    files = (file for file in folder.rglob("*") if not file.is_dir() and "__pycache__" not in file.parts)
    return not all(_belongs(root, layout, file.relative_to(root).as_posix(), ours) for file in files)


def _belongs(root: Path, layout: Layout, path: str, ours: Files) -> bool:
    """Lessons may have been written before `init`. Other Markdown must not turn into rules by accident."""
    if posixpath.basename(path).lower() in _HARMLESS:
        return True
    if path == layout.config:
        return _is_config(path, (root / path).read_bytes())
    if path in ours:
        return path.endswith(".md") or unix_lines((root / path).read_bytes()) == ours[path]
    for folder in (*layout.lesson_folders, layout.evals):
        if path.startswith(f"{folder}/"):
            lesson = path.removeprefix(f"{folder}/").partition("/")[0].removesuffix(".md")
            places = (root / layout.lesson_path(destination, lesson) for destination in get_args(Destination))
            has_case = (root / layout.case_path(lesson)).exists()
            return (has_case or _is_compiled(root, lesson)) and any(place.exists() for place in places)
    return False


def _is_compiled(root: Path, lesson: str) -> bool:
    """What `adopt` moved has no case yet."""
    files = read_files(root, [f".claude/rules/{lesson}.md", f".claude/skills/{lesson}/SKILL.md"])
    return any(is_generated(path, content) for path, content in files.items())


def _is_config(path: str, content: bytes) -> bool:
    try:
        read_config(path, content)
    except BadFile:
        return False
    return True
