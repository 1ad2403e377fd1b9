"""Which files of a base `gate.setup` depended on, and which it made.

A lock file alone is no safe key, since the command may also build the code under test. So the file system's
access times say what it read.
"""

import hashlib
import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.git import Git
from lessonloop.runner.sandbox import PROJECT

PROBE = "cat .git/HEAD >/dev/null; ls .git/hooks"
"""To be run along with the command. It shows whether reads leave a trace on this file system."""
_PROBED = {f"{PROJECT}/.git/HEAD", f"{PROJECT}/.git/hooks"}

_FOLDER, _ABSENT = "folder", "absent"
_LONG_AGO = 1_577_836_800 * 10**9
_LARGEST_SCRIPT = 100_000


@dataclass(frozen=True)
class Effects:
    """What the command did. Paths are from the base."""

    inputs: dict[str, str]
    """The `Export.state` of each path that it depended on."""
    made: list[str]
    """What it wrote, each folder before its content."""
    removed: list[str]


class Export:
    """A base as it is before `gate.setup`."""

    def __init__(self, base: Path) -> None:
        self.base = base
        git = Git(base / PROJECT)
        staged = (entry.split("\t", 1) for entry in git.entries("ls-files", "-z", "--stage"))
        tracked = {f"{PROJECT}/{path}": details for details, path in staged}
        commit = git.run("rev-parse", "HEAD")
        self._hash = "sha1" if len(commit) == 40 else "sha256"
        self._states: dict[str, str] = {}
        self._names: dict[str, list[str]] = defaultdict(list)
        for path, found in walk(base):
            self._names[posixpath.dirname(path)].append(posixpath.basename(path))
            if stat.S_ISDIR(found.st_mode):
                self._states[path] = _FOLDER
            elif path.startswith((f"{PROJECT}/.git/objects/", f"{PROJECT}/.git/index")):
                self._states[path] = commit
            else:
                self._states[path] = tracked.get(path) or self._object_name(path)
        # Older than any result that the cache holds, so that `make` and its like see what they first saw.
        for path in self._states:
            os.utime(base / path, ns=(_LONG_AGO, _LONG_AGO), follow_symlinks=False)
        self._before = {path: os.lstat(base / path) for path in self._states}

    def has(self, path: str) -> bool:
        return path in self._states

    def has_folder(self, path: str) -> bool:
        return self._states.get(path) == _FOLDER

    def state(self, path: str) -> str:
        """A file's mode and content. For `folder/` it is the names within, and for `path?` its presence."""
        if path.endswith("/"):
            return hashlib.sha256(os.fsencode("/".join(sorted(self._names.get(path[:-1], ()))))).hexdigest()
        if path.endswith("?") and path not in self._states:
            return str(path[:-1] in self._states)
        return self._states.get(path, _ABSENT)

    def effects(self, command: str) -> Effects:
        """Look at the base after `command`, once all its processes have ended."""
        after = dict(walk(self.base))
        removed = [path for path in self._before if path not in after]
        made = [path for path, found in after.items() if self._is_written(path, found)]
        read = {path for path in self._before if path in after and after[path].st_atime_ns != _LONG_AGO}
        if not (is_traced := read >= _PROBED):
            read = set(self._before)
        used = read | self._before.keys() & {*made, *removed} | self._cloned(made, after)
        files = {path for path in used if self._states[path] != _FOLDER}
        # To ask whether a file exists leaves no trace. Programs look beside what they read, or where told.
        listed = (used - files) | {posixpath.dirname(path) for path in files if _is_code(path)}
        named = _named(command, PROJECT)
        mentioned = {one for path in files if is_traced for one in self._named_in(path, after.get(path))}
        # Where the result goes, so that no link of a later export can lead it elsewhere.
        parents = {posixpath.dirname(path) for path in (*made, *removed)}
        places = {path for path in made if posixpath.dirname(path) in self._before} | parents & {
            *self._before
        }
        inputs = {*used, *named, *places, *(f"{one}/" for one in listed), *(f"{one}?" for one in mentioned)}
        return Effects({path: self.state(path) for path in sorted(inputs)}, made, removed)

    def _is_written(self, path: str, now: os.stat_result) -> bool:
        if not (before := self._before.get(path)):
            return True
        if stat.S_ISDIR(before.st_mode) and stat.S_ISDIR(now.st_mode):
            return False
        return (before.st_ctime_ns, before.st_mtime_ns) != (now.st_ctime_ns, now.st_mtime_ns)

    def _cloned(self, made: Iterable[str], after: dict[str, os.stat_result]) -> set[str]:
        """The files of which there is now a copy. APFS and Btrfs can make one without a read."""
        sizes = {self._before[path].st_size for path in self._before if _is_code(path)} - {0}
        alike = (path for path in made if stat.S_ISREG(after[path].st_mode) and after[path].st_size in sizes)
        copies = set(map(self._object_name, alike))
        return {path for path, state in self._states.items() if not copies.isdisjoint(state.split())}

    def _named_in(self, path: str, found: os.stat_result | None) -> set[str]:
        if not (found and _is_code(path) and stat.S_ISREG(found.st_mode) and found.st_size < _LARGEST_SCRIPT):
            return set()
        text = (self.base / path).read_text(encoding="utf-8", errors="replace")
        return _named(text, PROJECT) | _named(text, posixpath.dirname(path))

    def _object_name(self, path: str) -> str:
        file = self.base / path
        content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
        return hashlib.new(self._hash, b"blob %d\0%b" % (len(content), content)).hexdigest()


def walk(root: Path, below: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """The files, folders and links below `root`, each folder before its content. No link is followed."""
    for entry in list(os.scandir(os.path.join(root, below))):
        path, found = below + entry.name, entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(found.st_mode):
            yield path, found
            yield from walk(root, f"{path}/")
        elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            yield path, found


def _is_code(path: str) -> bool:
    return path.startswith(f"{PROJECT}/") and not path.startswith(f"{PROJECT}/.git/")


def _named(text: str, folder: str) -> set[str]:
    """Each word of `text` as a path from `folder`."""
    words = {word.lstrip("/") for word in re.findall(r"[\w./-]+", text)}
    return {posixpath.normpath(f"{folder}/{word}") for word in words}
