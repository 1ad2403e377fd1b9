"""Keeps what `gate.setup` made, and gives it to a later base whose inputs are the same."""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock

from lessonloop.core.files import remove_tree
from lessonloop.core.state import home
from lessonloop.core.terminal import warn
from lessonloop.runner.sandbox import PROJECT
from lessonloop.runner.setup_inputs import Export, walk

FORMAT = 1
"""Part of each result's name, so one in another format is never opened."""

KEPT_RESULTS = 8
KEPT_BYTES = 4 * 1024**3
"""The newest result is kept whatever its size."""
KEPT_SECONDS = 7 * 24 * 3600
"""After this the command runs again, since it may install something that no lock file pins."""


class _CachedSetup(msgspec.Struct):
    """The record beside a result's files."""

    inputs: dict[str, str]
    removed: list[str]
    place: str
    naming_place: set[str]
    """The files and links that hold `place`."""
    count: int
    size: int
    made_at: float


@dataclass(frozen=True)
class Platform:
    """Where the command runs."""

    tools: str
    """The system, and the versions of its programs."""
    place: str
    """The base's path in the sandbox. Empty where that is always the same."""


def cache_folder() -> Path:
    return Path(os.environ.get("LESSONLOOP_SETUP_CACHE") or home() / "setup")


class SetupCache:
    """The results of one command on one platform."""

    def __init__(self, command: str, platform: Platform, base: Path) -> None:
        self._command, self._place, self._base = command, platform.place, base
        # A place is exchanged byte for byte, so only its length has to agree.
        key = repr((FORMAT, command, platform.tools, len(os.fsencode(platform.place))))
        self._prefix = f"result-{hashlib.sha256(key.encode()).hexdigest()[:32]}-"
        self._folder = cache_folder()
        self._export = Export(base)

    def restore(self) -> bool:
        """Put a result that fits into the base. Returns whether there was one."""
        if not any(self._folder.glob(f"{self._prefix}*")):
            return False
        with self._lock():
            for folder in self._folder.glob(f"{self._prefix}*"):
                result = _read(folder)
                if result and all(self._export.state(path) == was for path, was in result.inputs.items()):
                    files = list(walk(folder / "files"))
                    if len(files) == result.count:
                        self._put_back(result, folder / "files", files)
                        os.utime(folder)
                        return True
                    remove_tree(folder)
        return False

    def keep(self) -> None:
        """Store what the command has just made. A failure costs only time, so it stops nothing."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._lock():
                partial = self._folder / "partial"
                try:
                    remove_tree(partial)
                    if self._store(partial):
                        partial.replace(tempfile.mkdtemp(prefix=self._prefix, dir=self._folder))
                finally:
                    remove_tree(partial)
                self._make_room()
        except (OSError, UnicodeError) as error:
            warn(f"What `gate.setup` made could not be kept in {self._folder} ({error}).")

    def _store(self, folder: Path) -> bool:
        effects, naming, sizes = self._export.effects(self._command), set(), {}
        (folder / "files").mkdir(parents=True)
        for parent in {os.path.dirname(path) for path in effects.made} - {*effects.made}:
            (folder / "files" / parent).mkdir(parents=True, exist_ok=True)
        for path in effects.made:
            source = f"{self._base}/{path}"
            found = os.lstat(source)
            sizes[found.st_ino] = found.st_size
            if self._place and os.fsencode(self._place) in (content := _content(source, found)):
                if found.st_mode & stat.S_IXUSR and b"\0" in content:
                    return False  # a change would break a program's signature
                naming.add(path)
            _share(path, source, f"{folder}/files/{path}", found)
        count, size = sum(1 for _ in walk(folder / "files")), sum(sizes.values())
        result = _CachedSetup(effects.inputs, effects.removed, self._place, naming, count, size, time.time())
        (folder / "result.json").write_bytes(msgspec.json.encode(result))
        return True

    def _put_back(self, result: _CachedSetup, folder: Path, files: list[tuple[str, os.stat_result]]) -> None:
        for path in reversed(result.removed):
            _remove(f"{self._base}/{path}")
        for path, found in files:
            source, target = f"{folder}/{path}", f"{self._base}/{path}"
            if self._export.has(path) and not (stat.S_ISDIR(found.st_mode) and self._export.has_folder(path)):
                _remove(target)
            if path not in result.naming_place:
                _share(path, source, target, found)
                continue
            moved = _content(source, found).replace(os.fsencode(result.place), os.fsencode(self._place))
            if stat.S_ISLNK(found.st_mode):
                os.symlink(moved, os.fsencode(target))
            else:
                Path(target).write_bytes(moved)
                shutil.copystat(source, target)

    def _make_room(self) -> None:
        newest_first = sorted(self._folder.glob("result-*"), key=os.path.getmtime, reverse=True)
        total = 0
        for number, folder in enumerate(newest_first):
            total += result.size if (result := _read(folder)) else 0
            if not result or (number and (number >= KEPT_RESULTS or total > KEPT_BYTES)):
                remove_tree(folder)

    def _lock(self) -> FileLock:
        return FileLock(self._folder / "lock")


def _read(folder: Path) -> _CachedSetup | None:
    """None for a result that is damaged or too old."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        result = msgspec.json.decode((folder / "result.json").read_bytes(), type=_CachedSetup)
        if time.time() - result.made_at < KEPT_SECONDS and (folder / "files").is_dir():
            return result
    return None


def _content(path: str, found: os.stat_result) -> bytes:
    if stat.S_ISLNK(found.st_mode):
        return os.fsencode(os.readlink(path))
    return Path(path).read_bytes() if stat.S_ISREG(found.st_mode) else b""


def _share(path: str, source: str, target: str, found: os.stat_result) -> None:
    """Make `target` like `source`, by a hard link if possible: only git writes to a base after set-up."""
    if stat.S_ISDIR(found.st_mode):
        with contextlib.suppress(FileExistsError):
            os.mkdir(target, stat.S_IMODE(found.st_mode) | stat.S_IRWXU)
    elif stat.S_ISLNK(found.st_mode):
        os.symlink(os.readlink(source), target)
    elif path.startswith(f"{PROJECT}/.git/"):
        shutil.copy2(source, target)
    else:
        try:
            os.link(source, target)
        except OSError:  # another disk
            shutil.copy2(source, target)


def _remove(path: str) -> None:
    (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)
