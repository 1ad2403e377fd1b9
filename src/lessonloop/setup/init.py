"""`lessonloop init`: lays out a repository, or upgrades what an earlier `init` laid out."""

import hashlib
import json
import posixpath
from pathlib import Path
from typing import get_args

import msgspec

from lessonloop.core import shipped
from lessonloop.core.config import read_config
from lessonloop.core.errors import BadFile, Refused, WrongUsage
from lessonloop.core.files import Changes, Files, apply_changes, as_text, read_files, unix_lines
from lessonloop.core.formats import decode
from lessonloop.core.layout import POINTER, SAFE_FOLDER, Layout
from lessonloop.core.repo import GENERATED_FOLDERS, Repo, refuse_links, warn_if_ignored
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import confirm, count, say, warn
from lessonloop.lessons.instructions import NOTE_SKILL, NOTE_SKILL_PATH
from lessonloop.lessons.lesson import Destination
from lessonloop.lessons.paths import owner_of
from lessonloop.lessons.registration import SETTINGS, hook_files, with_hooks
from lessonloop.lessons.schemas import CONFIG_HEADER, schema_files
from lessonloop.lessons.sync import is_generated
from lessonloop.models.credentials import CREDENTIAL_SETTINGS
from lessonloop.setup.install import register, registered_settings
from lessonloop.setup.package import Package, find_package
from lessonloop.setup.workflows import with_package, workflow_files

_NEXT_STEPS = f"""
Next:
  1. Commit these files, and merge them by pull request.
  2. On GitHub, add the secret {CREDENTIAL_SETTINGS} and require the check `lessonloop gate`.
  3. Each developer runs `lessonloop install`. `lessonloop doctor` says what is still missing."""

_FOLDER_NOTES = {
    "standards": "How code is written here. Each `<id>.md` is one concern, and is loaded as a rule.",
    "skills": "Flows and their steps. Each `<id>/SKILL.md` is loaded as a skill.",
    "known-cases": "Failures that come back. Each `<id>.md` is given to the agent when its `error` occurs.",
    "hooks/guards": "Calls that must not happen. Each `<id>.md` denies the tool calls that it matches.",
    "evals": "The proof of each lesson: `<id>/case.yaml` fails without lesson `<id>`, and passes with it.",
}
_README_FOOTER = (
    "`lessonloop new` starts a lesson with its case. After an edit, run `lessonloop sync` and commit."
)

_FOLDERS = ("hooks", "extractor", "standards", "skills", "known-cases", "evals")
_HARMLESS = {"readme.md", ".gitkeep", ".ds_store"}

MANIFEST = ".claude/lessonloop/installed.json"
_MANIFEST_FORMAT = 1


class _Manifest(msgspec.Struct):
    """The stored list of the files that `init` offered, with their checksums."""

    format: int
    files: dict[str, str] = {}


def init(repo: Repo, folder: str | None, *, yes: bool) -> None:
    layout = choose_layout(repo, folder)
    package = find_package(repo)
    offered = _starter_files(layout, package)
    earlier = _read_manifest(repo.root)
    present = read_files(repo.root, {POINTER, SETTINGS, MANIFEST, *offered, *earlier})
    changes = _plan_changes(layout, package, offered, earlier, present)
    refuse_links(repo, changes)
    if changes:
        _show_changes(changes, present)
        confirm(f"Change {count(len(changes), 'file')} in {repo.root}?", yes=yes)
        apply_changes(repo.root, changes)
    if Enrolment.find(repo):  # both registrations must hold the same text, or each hook fires twice
        register(repo, registered_settings(repo))
    say(_NEXT_STEPS if POINTER not in present else "Commit these files." if changes else "Nothing to change.")
    warn_if_ignored(repo, [POINTER, SETTINGS, MANIFEST, *offered])


def choose_layout(repo: Repo, folder: str | None) -> Layout:
    """Return the repository's layout, or a new one in `folder`. Refuse folders that are in other use."""
    if (repo.root / POINTER).exists():
        chosen = Layout.read(read_files(repo.root, [POINTER]))
        if folder is not None and _parse_layout(folder) != chosen:
            raise Refused(
                f"This repository already keeps its lessons in `{chosen.folder or '.'}`.",
                f"Leave out --dir; or move the folders with `git mv`, and change `dir` in {POINTER}.",
            )
        return chosen
    layout = _parse_layout(folder or ".")
    ours = _team_files(layout)
    if taken := [layout.path(name) for name in _FOLDERS if _is_taken(repo.root, layout, name, ours)]:
        raise Refused(
            f"This repository already uses {', '.join(f'`{name}`' for name in taken)} for something else.",
            "Put lessonloop's folders inside a new one, as in `lessonloop init --dir lessons`.",
        )
    return layout


def checksum(content: bytes) -> str:
    return hashlib.sha256(unix_lines(content)).hexdigest()[:16]


def _plan_changes(
    layout: Layout, package: Package, offered: Files, earlier: dict[str, str], present: Files
) -> Changes:
    """Return the files to write or delete, keeping those that the team has edited.

    The pointer comes first and the manifest last, so that a killed run is finished by the next.
    """
    unedited = {path for path, content in present.items() if checksum(content) == earlier.get(path)}
    wanted: dict[str, bytes | None] = {POINTER: present.get(POINTER, layout.pointer())}
    for path, content in offered.items():
        if path not in present or path in unedited:
            wanted[path] = content
            continue
        if path.endswith(".yml"):
            wanted[path] = with_package(present[path], package)
        if checksum(content) not in (earlier.get(path), checksum(wanted.get(path) or present[path])):
            warn(f"Kept your version of {path}. To get the shipped one, delete it and run this again.")
    wanted[SETTINGS] = with_hooks(present.get(SETTINGS, b""), layout)
    wanted |= dict.fromkeys(sorted(unedited - offered.keys()))
    wanted[MANIFEST] = _manifest_of(offered)
    return {path: new for path, new in wanted.items() if not _is_same(present.get(path), new)}


def _is_same(old: bytes | None, new: bytes | None) -> bool:
    return old is not None and new is not None and unix_lines(old) == unix_lines(new)


def _show_changes(changes: Changes, present: Files) -> None:
    for path, content in sorted(changes.items()):
        say(f"  {'remove' if content is None else 'update' if path in present else 'create'} {path}")


def _team_files(layout: Layout) -> dict[str, bytes]:
    """Return what goes in the folders that the team owns. A README holds each folder's place in git."""
    files = {
        layout.path(f"{name}/README.md"): f"{text}\n\n{_README_FOOTER}\n".encode()
        for name, text in _FOLDER_NOTES.items()
    }
    files |= {layout.path(path): content for path, content in shipped.matching("extractor/*.*").items()}
    files[layout.config] = CONFIG_HEADER.encode() + files[layout.config]
    files |= hook_files(layout) | schema_files(layout)
    return {path: unix_lines(content) for path, content in files.items()}


def _starter_files(layout: Layout, package: Package) -> dict[str, bytes]:
    """Return every file that `init` offers, by path."""
    return {
        **_team_files(layout),
        NOTE_SKILL_PATH: NOTE_SKILL,
        **workflow_files(package, "anthropic"),
    }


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
    if any(place.is_file() for place in (folder, *folder.parents)):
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
        return path.endswith(".md") or unix_lines((root / path).read_bytes()) == ours[path]
    if not (lesson := owner_of(layout, path)):
        return False
    places = (root / layout.lesson_path(destination, lesson) for destination in get_args(Destination))
    has_case = (root / layout.case_path(lesson)).exists()
    return (has_case or _is_compiled(root, lesson)) and any(place.exists() for place in places)


def _is_compiled(root: Path, lesson: str) -> bool:
    """Whether `sync` has generated a file of this lesson.

    That shows one which `adopt` moved, with no case.
    """
    files = read_files(root, [f".claude/rules/{lesson}.md", f".claude/skills/{lesson}/SKILL.md"])
    return any(is_generated(path, content) for path, content in files.items())


def _is_config(path: str, content: bytes) -> bool:
    try:
        read_config(path, content)
    except BadFile:
        return False
    return True


def _read_manifest(root: Path) -> dict[str, str]:
    """Return each file's checksum as the last `init` offered it, which tells edited files from unedited."""
    if not (root / MANIFEST).exists():
        return {}
    content = as_text(MANIFEST, (root / MANIFEST).read_bytes()).encode()
    damaged = BadFile(MANIFEST, "this is not what `init` wrote.", "Restore it from git, or delete it.")
    return decode(MANIFEST, content, _Manifest, _MANIFEST_FORMAT, damaged).files


def _manifest_of(files: Files) -> bytes:
    checksums = {path: checksum(files[path]) for path in sorted(files)}
    return json.dumps({"format": _MANIFEST_FORMAT, "files": checksums}, indent=2).encode() + b"\n"
