"""Which files a workspace holds: today's code or an earlier commit's, today's instructions, and no lesson."""

import os
import posixpath
import re
from collections.abc import Iterable

from lessonloop.core.errors import Failure
from lessonloop.core.files import is_within
from lessonloop.core.git import Git
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.links import OTHER_AGENTS_FOLDERS, Links
from lessonloop.core.repo import GENERATED_FOLDERS, INSTRUCTION_FILES, Snapshot
from lessonloop.core.trees import LINK, GitTree
from lessonloop.lessons.blocks import without_blocks
from lessonloop.lessons.loading import is_for_the_agent, loaded_files
from lessonloop.lessons.paths import owner_of, place_of
from lessonloop.lessons.registration import LOCAL_SETTINGS
from lessonloop.lessons.sync import generated_paths

Entries = dict[str, str]
"""A tree's files by path, each as its mode, type and object."""

_PERSONAL = (LOCAL_SETTINGS, "CLAUDE.local.md")
_PROSE = re.compile(r"(?!requirements|constraints|cmakelists).*\.(md|mdx|markdown|rst|txt)", re.IGNORECASE)


def workspace_entries(git: Git, today: str, then: str | None, layout: Layout, store: bool = False) -> Entries:
    """The files of a workspace. `today` and `then` are trees, and `layout` is today's.

    With `store`, those that it rewrites are added to the repository's objects.
    """
    everything = _entries(git, today, layout, store)
    current = _without(everything, _folders_of(layout), _generated(git, today, layout))
    current |= _without_blocks(git, today, layout, current, store)
    if then is None:
        return current
    code = _entries(git, then, layout, store)
    lessons = _lessons_then(git, then, code, layout, {owner_of(layout, path) for path in everything})
    code = _without(code, lessons, _generated(git, then, layout))
    # A document that was imported then, and is still there, is now only a document.
    dropped = {path for path in _imported(git, then, layout) - current.keys() if _is_prose(path)}
    code = _without(code, (), _instructions(git, code) | dropped)
    # An instruction may import code, such as `@package.json`, which has to fit the rest of the code.
    imported = {path for path in _imported(git, today, layout) if _is_prose(path) or path not in code}
    carried = (_instructions(git, current) | imported) & current.keys()
    return code | {path: current[path] for path in carried if not _lies_below_a_file(path, code)}


def _entries(git: Git, tree: str, layout: Layout, store: bool) -> Entries:
    """A link such as `.claude/skills -> ../.agents/skills` is turned round, so that a run can add lessons."""
    listed = (entry.split("\t", 1) for entry in git.entries("ls-tree", "-r", "-z", "--full-tree", tree))
    links = _links(git, tree, layout).in_claude_folder
    entries = {
        links.loaded(path): details
        for details, path in listed
        if not (details.startswith(LINK) and links.loaded(path) in links.targets)
    }
    for link in links.targets:
        folder, name = posixpath.split(links.stored(link))
        way_back = posixpath.relpath(f"/{link}", f"/{links.loaded(folder)}")
        blob = git.run("hash-object", *["-w"] * store, "--stdin", stdin=os.fsencode(way_back))
        entries[posixpath.join(links.loaded(folder), name)] = f"{LINK} blob {blob}"
    return entries


def _links(git: Git, tree: str, layout: Layout) -> Links:
    return Links.find(GitTree(git, tree), layout.folders)


def _without(entries: Entries, places: Iterable[str], paths: set[str]) -> Entries:
    left_out = (*places, *_PERSONAL)
    return {
        path: one for path, one in entries.items() if path not in paths and not is_within(path, *left_out)
    }


def _folders_of(layout: Layout) -> list[str]:
    return [layout.evals, *layout.lesson_folders]


def _generated(git: Git, tree: str, layout: Layout) -> set[str]:
    folders = [*GENERATED_FOLDERS, *OTHER_AGENTS_FOLDERS]
    return generated_paths(_links(git, tree, layout).read(GitTree(git, tree), folders))


def _without_blocks(git: Git, tree: str, layout: Layout, entries: Entries, store: bool) -> Entries:
    """The instruction files that hold standards, without those. An arm brings its own, as rules."""
    found, links = {}, _links(git, tree, layout)
    for path, content in links.read(GitTree(git, tree), INSTRUCTION_FILES).items():
        if (rest := without_blocks(path, content)) != content:
            rest = re.sub(rb"(\r?\n){3,}", rb"\1\1", rest)
            blob = git.run("hash-object", *["-w"] * store, "--stdin", stdin=rest)
            file = links.in_claude_folder.loaded(links.stored(path))
            found[file] = f"{entries[file].rpartition(' ')[0]} {blob}"
    return found


def _lessons_then(git: Git, tree: str, code: Entries, today: Layout, ids: set[str | None]) -> list[str]:
    """Where an earlier commit kept its lessons and cases. `ids` are those of today's lessons."""
    try:
        if pointer := _links(git, tree, today).read(GitTree(git, tree), [POINTER]):
            return _folders_of(Layout.read(pointer))
    except Failure:
        pass
    # Before `init`, a folder such as `skills/` may have held the team's code, or lessons written by hand.
    found = []
    for layout in {Layout(), today}:
        places = (place for path in code if (place := place_of(layout, path)))
        with_case = {
            one.lesson for one in places if one.role == "lesson" and layout.case_path(one.lesson) in code
        }
        compiled = {
            place.lesson for path in _generated(git, tree, today) if (place := place_of(layout, path))
        }
        known = (with_case | compiled | ids) - {None}
        found += [path for path in code if owner_of(layout, path) in known]
    return found


def _instructions(git: Git, entries: Entries) -> set[str]:
    """The files that are there for the agent, with what the links among them lead to."""
    named = set(filter(is_for_the_agent, entries))
    targets = []
    for link in (path for path in named if entries[path].startswith(LINK)):
        target = os.fsdecode(git.output("cat-file", "blob", entries[link].split()[2]))
        targets.append(posixpath.normpath(posixpath.join(posixpath.dirname(link), target)))
    # A link to a file counts as an import.
    return named | {path for path in entries if path not in targets and is_within(path, *targets)}


def _imported(git: Git, tree: str, layout: Layout) -> set[str]:
    return set(loaded_files(git, tree, Snapshot(layout, {})))


def _is_prose(path: str) -> bool:
    return bool(_PROSE.fullmatch(posixpath.basename(path)))


def _lies_below_a_file(path: str, entries: Entries) -> bool:
    folder = posixpath.dirname(path)
    return bool(folder) and (folder in entries or _lies_below_a_file(folder, entries))
