"""Writes lessons and generated files into the work tree, without losing an edit or exposing a file."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.errors import Failure, Refused
from lessonloop.core.files import Changes, is_within, read_or_empty, write_atomically
from lessonloop.core.ignoring import set_excluded, unseen, would_be_ignored
from lessonloop.core.meaning import is_same, meaning
from lessonloop.core.repo import Repo, Snapshot, refuse_links, warn_if_ignored
from lessonloop.core.terminal import warn
from lessonloop.lessons.catalog import catalog_of
from lessonloop.lessons.marks import MARK
from lessonloop.lessons.other_agents import files_for_other_agents
from lessonloop.lessons.paths import place_of
from lessonloop.lessons.rules import RULES
from lessonloop.lessons.sync import generated_files, is_in_step, sources_of

WRITTEN = "lessonloop-written"
"""A file in git's folder with a hash of each generated file that was written or in step here."""

_REMEMBERED = 50_000
_CONFLICT = re.compile(rb"(?ms)^<{7} .*^={7}\r?$.*^>{7} ")


@dataclass(frozen=True)
class Written:
    changes: Changes
    kept: list[str]
    """The generated files that were left as they are, since they hold an uncommitted edit."""


def write_changes(repo: Repo, before: Snapshot, changes: Changes, *, discard_edits: bool = False) -> Written:
    """Apply `changes`, which have git's paths, but for those to a lesson whose generated file was edited."""
    refuse_links(repo, changes)
    links, edits = before.links, HandEdits(repo, before)
    kept = [] if discard_edits else [path for path in edits.among(changes) if not edits.is_committed(path)]
    # A skill's files go together, since its SKILL.md lists the others.
    held = {_lesson_at(before, edits.sources[path]) for path in kept}
    frozen = {path for path, source in edits.sources.items() if _lesson_at(before, source) in held}
    sources = sources_of(before.changed(changes).files)
    frozen |= {path for path, source in sources.items() if _lesson_at(before, source) in held}
    changes = {path: new for path, new in changes.items() if links.loaded(path) not in frozen}
    replaced = [] if discard_edits else edits.among(changes)

    personal = keep_personal(repo, before, sources)
    generated = {path: new for path, new in changes.items() if new and links.loaded(path) in sources}
    # By meaning, since a formatter may run before the next `sync` does.
    _remember(repo, (_hash(path, meaning(path, new).encode()) for path, new in generated.items()))
    repo.apply(changes)
    for path in replaced:
        warn(f"{links.stored(path)} had a committed edit, now undone. It belongs in {edits.sources[path]}.")
    for path in kept:
        warn(
            f"Kept your edit of {links.stored(path)}, a generated file. It belongs in {edits.sources[path]}."
        )
    warn_if_ignored(repo, [*(personal.get(path, path) for path in changes), *links.leading_to(changes)])
    return Written(changes, [links.stored(path) for path in kept])


def remember_in_step(repo: Repo, snapshot: Snapshot, changes: Changes) -> None:
    """Note that the generated files which need none of `changes` hold no edit, however they came here."""
    stored = {snapshot.links.stored(path): snapshot.files[path] for path in sources_of(snapshot.files)}
    _remember(repo, (_hash(path, content) for path, content in stored.items() if path not in changes))


def keep_personal(repo: Repo, snapshot: Snapshot, sources: dict[str, str]) -> dict[str, str]:
    """Have git ignore each file whose source it ignores, as one person's own. Returns those sources."""
    personal = unseen(repo.git, snapshot.files.keys() & set(sources.values()))
    stored = {snapshot.links.stored(path): source for path, source in sources.items()}
    copies = {path for path, source in stored.items() if source in personal}
    bare = copies and copies - would_be_ignored(repo.git, copies)
    set_excluded(repo.git_folder, add=bare, drop=stored.keys() - copies)
    if exposed := bare and bare - would_be_ignored(repo.git, bare):
        path = min(exposed)
        raise Refused(
            f"git ignores {stored[path]}, but a `!` rule in a .gitignore would show its copy {path}.",
            "Ignore the copy there too, or stop ignoring the lesson; nothing was written.",
        )
    return {path: stored[path] for path in copies}


class HandEdits:
    """Tells the generated files that a person has edited from those that are only out of date."""

    def __init__(self, repo: Repo, snapshot: Snapshot) -> None:
        self._repo, self._snapshot = repo, snapshot
        self.sources = sources_of(snapshot.files)
        self._trees: dict[str, Snapshot | None] = {}

    def among(self, changes: Changes) -> list[str]:
        """The edited files that `changes` would replace or delete, by the paths that they are loaded from."""
        paths = {self._snapshot.links.loaded(path): new for path, new in changes.items()}
        return [path for path, new in paths.items() if path in self.sources and self._is_edited(path, new)]

    def is_committed(self, path: str) -> bool:
        head = self._at("HEAD")
        return bool(head and is_same(path, head.files.get(path), self._snapshot.files[path]))

    def _is_edited(self, path: str, new: bytes | None) -> bool:
        content = self._snapshot.files[path]
        if is_same(path, content, new) or _is_damaged(path, content):
            return False
        stored = self._snapshot.links.stored(path)
        hashes = (_hash(stored, one) for one in (content, meaning(path, content).encode()))
        if not self._written.isdisjoint(hashes) or stored in self._unmerged:
            return False
        return not any(is_in_step(path, content, one) for one in self._earlier_versions(path))

    def _earlier_versions(self, path: str) -> Iterator[bytes]:
        """What git may have put there: the file as its lesson was in a commit in play, or in the index."""
        name = _lesson_at(self._snapshot, self.sources[path])
        for tree in self._trees_in_play():
            if name and (then := self._at(tree)):
                catalog = catalog_of(then, name)
                files = generated_files(catalog.lessons.values(), then.layout, then.style)
                if content := files.get(path) or files_for_other_agents(then, catalog, ()).get(path):
                    yield content

    def _trees_in_play(self) -> Iterator[str]:
        yield from ("HEAD", "ORIG_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")
        yield from filter(None, [self._index])

    def _at(self, tree: str) -> Snapshot | None:
        if tree not in self._trees:
            try:
                self._trees[tree] = self._repo.snapshot(tree)
            except Failure:  # there is no such commit
                self._trees[tree] = None
        return self._trees[tree]

    @cached_property
    def _index(self) -> str | None:
        return self._repo.git.maybe("write-tree", "--missing-ok")

    @cached_property
    def _unmerged(self) -> set[str]:
        return {entry.partition("\t")[2] for entry in self._repo.git.entries("ls-files", "-z", "--unmerged")}

    @cached_property
    def _written(self) -> set[bytes]:
        return set(read_or_empty(self._repo.git_folder / WRITTEN).split())


def _lesson_at(snapshot: Snapshot, source: str) -> str:
    place = place_of(snapshot.layout, source)
    return place.lesson if place else source


def _is_damaged(path: str, content: bytes) -> bool:
    """Whether a file is what a crash or a merge left, and so nobody's words."""
    if not content.strip(b"\0 \r\n") or _CONFLICT.search(content):
        return True
    if not is_within(path, RULES):
        return False
    try:
        rule = json.loads(content)
    except (ValueError, RecursionError):
        return not (MARK.encode() in content and content.rstrip().endswith(b"}"))
    return not (isinstance(rule, dict) and "text" in rule)


def _remember(repo: Repo, hashes: Iterable[bytes]) -> None:
    file = repo.git_folder / WRITTEN
    known = read_or_empty(file).split()
    if new := set(hashes).difference(known):
        write_atomically(file, b"\n".join([*known, *new][-_REMEMBERED:]))


def _hash(path: str, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(f"{path}\0") + content).hexdigest()[:16].encode()
