"""A change's edits of files that the agent loads and that `sync` does not write."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from lessonloop.core.files import is_within
from lessonloop.core.meaning import is_same
from lessonloop.core.trees import LINK
from lessonloop.lessons.blocks import without_blocks
from lessonloop.lessons.change import Change
from lessonloop.lessons.instructions import is_bundled
from lessonloop.lessons.sync import generated_in_git

_ADVICE_FILE = re.compile(
    r"(.*/)?((CLAUDE(\.local)?|AGENTS)\.md|\.claude(/(rules|skills|agents|commands|output-styles)(/.+)?)?)",
    re.IGNORECASE,
)
_SETTINGS_FILES = (".claude/settings.json", ".mcp.json")
_IMPORT = re.compile(r"(?<!\S)@(\S*[\w/])")


@dataclass(frozen=True)
class DirectEdit:
    """A change to a file that the agent loads and that `sync` does not write, such as CLAUDE.md."""

    path: str
    before: str
    after: str

    @property
    def is_advice(self) -> bool:
        return self.path not in _SETTINGS_FILES

    @property
    def added(self) -> dict[int, str]:
        """The new lines, by line number."""
        return _lines_only_in(self.after, self.before)

    @property
    def removed(self) -> dict[int, str]:
        return _lines_only_in(self.before, self.after)

    @property
    def only_reformats(self) -> bool:
        return is_same(self.path, self.before.encode(), self.after.encode())


def direct_edits(change: Change) -> list[DirectEdit]:
    """Return the change's edits of loaded files that `sync` does not write."""
    sources, loaded = _imported_or_linked(change), change.after.links.loaded
    paths = [
        path
        for path in change.touched
        if loaded(path) in _SETTINGS_FILES or _is_advice(change, path) or is_within(path, *sources)
    ]
    before, after = (_hand_written(change, commit, paths) for commit in (change.base, change.head))
    after |= {
        path: f"(a link to {_link_target(change, path)})" for path in paths if change.modes.get(path) == LINK
    }
    # Macs load `claude.md` already, so mending its letter case adds nothing.
    gone = {path.lower(): path for path in before.keys() - after.keys()}
    for path in sorted(after.keys() - before.keys()):
        if old := gone.pop(path.lower(), None):
            before[path] = before.pop(old)
    names = {path: loaded(path) if loaded(path) in _SETTINGS_FILES else path for path in paths}
    edits = (DirectEdit(names[path], before.get(path, ""), after.get(path, "")) for path in paths)
    return [edit for edit in edits if (edit.added or edit.removed) and not edit.only_reformats]


def _is_advice(change: Change, path: str) -> bool:
    names = path, change.after.links.loaded(path)
    return any(map(_ADVICE_FILE.fullmatch, names)) and not is_within(path, change.after.layout.evals)


def _imported_or_linked(change: Change) -> set[str]:
    """Return the files and folders that loaded files import or link to, however indirectly."""
    found: set[str] = set()
    paths = {path for path in change.modes if _is_advice(change, path)}
    # Behind a followed `.claude`, each file is judged by its own name.
    paths -= {".claude"} if change.after.links.targets.get(".claude") else set()
    while paths:
        linked = {_link_target(change, path) for path in paths if change.modes.get(path) == LINK}
        texts = _hand_written(change, change.head, paths & change.modes.keys())
        imported = {
            _relative_to(path, name) for path, text in texts.items() for name in _IMPORT.findall(text)
        }
        paths = (linked | (imported & change.modes.keys())) - found
        found |= paths
    return found


def _link_target(change: Change, link: str) -> str:
    return _relative_to(link, change.repo.git.run("cat-file", "blob", f"{change.head}:{link}"))


def _relative_to(path: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))


def _hand_written(change: Change, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """Read those of `paths` at `commit` that lessonloop neither generated nor shipped."""
    git, snapshot = change.repo.git, change.after if commit == change.head else change.before
    wanted = set(paths) - generated_in_git(snapshot)
    # By top folder, since thousands of paths would not fit on a command line.
    blobs = git.blobs(commit, {path.partition("/")[0] for path in wanted}) if wanted else {}
    files = git.read({path: blob for path, blob in blobs.items() if path in wanted})
    return {
        path: without_blocks(snapshot.links.loaded(path), content).decode("utf-8-sig", errors="replace")
        for path, content in files.items()
        if not is_bundled(snapshot.links.loaded(path), content)
    }


def _lines_only_in(text: str, other: str) -> dict[int, str]:
    known = {"", *map(str.strip, other.splitlines())}
    return {number: line for number, line in enumerate(text.splitlines(), 1) if line.strip() not in known}
