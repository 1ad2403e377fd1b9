"""The links through which Claude Code reaches its files, such as `.claude/skills -> ../.agents/skills`.

Such a file has two paths: the one that it is loaded from, and the one that git stores it under.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from lessonloop.core.errors import Refused
from lessonloop.core.files import is_within
from lessonloop.core.trees import Tree

T = TypeVar("T")

# A Mac finds `claude.md` too, when it looks for `CLAUDE.md`.
INSTRUCTION_FILES = (
    "AGENTS.md",
    *(f"{folder}{name}.md" for folder in ("", ".claude/") for name in ("CLAUDE", "Claude", "claude")),
)
GENERATED_FOLDERS = (".claude/rules", ".claude/skills", ".claude/lessonloop")

AGENTS_SKILLS, CURSOR_RULES = OTHER_AGENTS_FOLDERS = (".agents/skills", ".cursor/rules")
GEMINI_FILES = ("GEMINI.md", ".gemini/settings.json")
CODEX_FILES = ("AGENTS.override.md", ".codex/config.toml")
OTHER_AGENTS_FILES = (*OTHER_AGENTS_FOLDERS, *GEMINI_FILES, *CODEX_FILES)
"""Where `sync` writes for the team's other agents, and what it goes by."""

_CLAUDE = ".claude"
# AGENTS.md is last, so that a file which both names lead to is known by the one that Claude Code loads.
_PLACES = (*GENERATED_FOLDERS, ".claude/settings.json", *INSTRUCTION_FILES[1:], INSTRUCTION_FILES[0])
_NEVER_FOLLOWED = re.compile(r"\.claude/(lessonloop(/.*)?|skills/[^/]+/(?!SKILL\.md\Z).+)", re.DOTALL)
_MAX_HOPS = 8


@dataclass(frozen=True)
class Links:
    targets: Mapping[str, str | None] = field(default_factory=dict)
    """Where each link ends, by the path that Claude Code uses.

    None is a link that is not followed: it leaves the repository, or ends at files that are read anyway.
    """
    of_others: Mapping[str, str | None] = field(default_factory=dict)
    """Where each link that another agent reads through ends. None of these is followed."""

    @classmethod
    def of_claude_folder(cls, tree: Tree, own: Sequence[str] = ()) -> "Links":
        if tree.target(_CLAUDE) is None:
            return cls()
        end = _end_of(tree, _CLAUDE)
        return cls({_CLAUDE: end if end and not _overlaps(end, own) else None})

    @classmethod
    def find(cls, tree: Tree, own: Sequence[str] = ()) -> "Links":
        """`own` are lessonloop's folders. Through a link to one, `sync` would overwrite its own sources."""
        targets = dict(cls.of_claude_folder(tree, own).targets)
        if not (home := targets.get(_CLAUDE, _CLAUDE)):
            places = {place: place for place in _PLACES if not is_within(place, _CLAUDE)}
        else:
            places = {place: Links(targets).stored(place) for place in _PLACES}
        linked = [place for place, path in places.items() if tree.target(path) is not None]
        taken = [*own, *(path for place, path in places.items() if place not in linked)]

        def follow(place: str, path: str) -> Iterator[tuple[str, str]]:
            """Decide on a link, and yield the links within what it leads to."""
            end = None if _NEVER_FOLLOWED.fullmatch(place) else _end_of(tree, path)
            targets[place] = end if end and end != home and not _overlaps(end, taken) else None
            if end and targets[place]:
                taken.append(end)
                yield from within(place, end)

        def within(place: str, path: str) -> Iterator[tuple[str, str]]:
            if is_within(place, *GENERATED_FOLDERS):
                yield from ((place + link.removeprefix(path), link) for link in tree.links_below(path))

        waiting = [(place, places[place]) for place in linked]
        waiting += [link for place in places if place not in linked for link in within(place, places[place])]
        for link in waiting:
            waiting += follow(*link)
        return cls(targets, {link: _end_of(tree, link) for link in _links_of_others(tree)})

    def stored(self, path: str) -> str:
        """The path that git has for what is loaded from `path`."""
        return _rerooted(path, self._followed)

    def loaded(self, path: str) -> str:
        """The path that Claude Code loads git's `path` from."""
        return _rerooted(path, self._reversed)

    def for_git(self, changes: Mapping[str, T]) -> dict[str, T]:
        """`changes` by their stored paths. Raises `Refused` for one behind a link that is not followed."""
        for path in changes if None in self.targets.values() else ():
            if link := self.barrier(path):
                raise Refused(
                    f"{link} is a link or a submodule that lessonloop cannot write {path} through.",
                    "Point it, by a relative path, at a place in this repository that is not one of "
                    "lessonloop's folders, or replace it with real files; nothing was changed.",
                )
        return {self.stored(path): content for path, content in changes.items()}

    def barrier(self, path: str) -> str | None:
        """The link that is not followed, if `path` is one or lies behind one."""
        return next((link for link, end in self.targets.items() if not end and is_within(path, link)), None)

    def is_apart(self, path: str) -> bool:
        """Whether a path for another agent is a place of its own, with no link to it or on the way."""
        return self.loaded(path) == path and not is_within(path, *self.of_others)

    def names_of(self, path: str) -> list[str]:
        """The links through which other agents read a file."""
        return [link for link, end in self.of_others.items() if end == self.stored(path)]

    def leading_to(self, paths: Iterable[str]) -> list[str]:
        """The links without which Claude Code would not find the files at git's `paths`."""
        loaded = [self.loaded(path) for path in paths] if self._followed else []
        return [link for link in self._followed if any(is_within(path, link) for path in loaded)]

    def read(self, tree: Tree, paths: Sequence[str]) -> dict[str, bytes]:
        """The files at or below `paths`, by the paths that they are loaded from."""
        if not self.targets:
            return tree.files(paths)
        below = [end for link, end in self._followed.items() if is_within(link, *paths)]
        wanted = [*(self.stored(path) for path in paths if not self.barrier(path)), *below]
        found = tree.files(wanted) if wanted else {}
        return {
            self.loaded(path): held for path, held in found.items() if not self.barrier(self.loaded(path))
        }

    @property
    def in_claude_folder(self) -> "Links":
        """The followed links, but for those of instruction files, which work as an import does."""
        return Links({link: end for link, end in self._followed.items() if link not in INSTRUCTION_FILES})

    @cached_property
    def _followed(self) -> dict[str, str]:
        return {link: end for link, end in self.targets.items() if end}

    @cached_property
    def _reversed(self) -> dict[str, str]:
        return {end: link for link, end in self._followed.items()}


def _links_of_others(tree: Tree) -> Iterator[str]:
    names = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md")
    yield from (name for name in names if tree.target(name) is not None)
    for folder in OTHER_AGENTS_FOLDERS:
        link = next(
            (one for one in (posixpath.dirname(folder), folder) if tree.target(one) is not None), None
        )
        yield from [link] if link else tree.links_below(folder)


def _rerooted(path: str, roots: Mapping[str, str]) -> str:
    """`path`, with the longest of `roots` that it starts with exchanged."""
    start = path if roots else ""
    while start and start not in roots:
        start = start.rpartition("/")[0]
    return roots[start] + path.removeprefix(start) if start else path


def _end_of(tree: Tree, path: str) -> str | None:
    """Where `path` leads, which need not exist. None unless that is the same place in every clone."""
    done, waiting, hops = "", path.split("/"), 0
    while waiting:
        here = posixpath.normpath(posixpath.join(done, waiting.pop(0)))
        if is_within(here, "..") or re.search(r"(?i)(^|/)\.git\Z|[\\:\0]", here):
            return None
        if here == "." or (target := tree.target(here)) is None:
            done = here
        elif not target or target.startswith("/") or (hops := hops + 1) > _MAX_HOPS:
            return None
        else:
            waiting[:0] = target.split("/")
    return None if done == "." else done


def _overlaps(path: str, others: Sequence[str]) -> bool:
    path = path.lower()
    return any(is_within(path, other) or is_within(other, path) for other in map(str.lower, others))
