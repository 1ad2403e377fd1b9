"""Files, as a mapping from path to content and on disk.

The mapping lets one reader serve a work tree, a commit or a draft.
"""

import contextlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from lessonloop.core.errors import BadFile, CouldNotRun, Refused

Files = Mapping[str, bytes]
"""Contents by path from the repository's root, written with `/`."""

Changes = Mapping[str, bytes | None]
"""New contents by path; `None` deletes."""

MAX_TEXT_BYTES = 256 * 1024

_SCRATCH = "lessonloop-"
_IN_USE = stat.S_ISVTX | 0o700
"""The mode of a scratch folder once it is locked. No other folder has it, so no other is ever removed."""


def as_text(path: str, content: bytes) -> str:
    """The text of a file that a person wrote, without its BOM and with `\\n` line ends."""
    if len(content) > MAX_TEXT_BYTES:
        raise BadFile(path, f"the file is over the limit of {MAX_TEXT_BYTES // 1024} KB.", "Shorten it.")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(path, "the file is not UTF-8.", "Save it as UTF-8.", line) from None


def is_script(content: bytes) -> bool:
    """Whether `content` starts with `#!`. Such a file is written as executable, so `Files` needs no modes."""
    return content.startswith(b"#!")


def unix_lines(content: bytes) -> bytes:
    """Text as git stores it, whatever `core.autocrlf` made of it. Binary content stays as it is."""
    try:
        content.decode()
    except UnicodeDecodeError:
        return content
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")


def is_within(path: str, *folders: str) -> bool:
    """Whether `path` is one of `folders`, or lies below one."""
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))


def with_changes(files: Files, changes: Changes) -> dict[str, bytes]:
    return {path: content for path, content in {**files, **changes}.items() if content is not None}


def read_files(root: Path, paths: Iterable[str]) -> dict[str, bytes]:
    """The regular files at or below each of `paths`. Links are passed over, as they are in a commit."""
    found = {}
    for start in (root / path for path in paths):
        for file in sorted(start.rglob("*")) if start.is_dir() and not start.is_symlink() else [start]:
            if file.is_file() and not file.is_symlink() and "__pycache__" not in file.parts:
                found[file.relative_to(root).as_posix()] = _read(file)
    return found


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        remedy = "Give yourself the permission to read it, or move it away."
        raise CouldNotRun(f"{file} cannot be read: {error.strerror}.", remedy) from None


def write_files(folder: Path, files: Files) -> None:
    """Write `files` below `folder`. Links are followed, so it must be a folder that no case can write to."""
    for parent in {os.path.dirname(path) for path in files} | {""}:
        os.makedirs(folder / parent, exist_ok=True)
    for path, content in files.items():
        (folder / path).write_bytes(content)
        if is_script(content):
            (folder / path).chmod(0o755)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file so that a reader, or a later run after a kill, sees the old one or the new one."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = path.stat().st_mode if path.exists() else 0o777 if is_script(content) else 0o666
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode & 0o777)) as file:
            file.write(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def apply_changes(root: Path, changes: Changes) -> None:
    for path in changes:
        if not (root / path).resolve().is_relative_to(root.resolve()):
            raise Refused(f"{path} leads outside {root}.", "Replace the link with a real file or folder.")
    for path, content in changes.items():
        if content is None:
            _remove_with_empty_parents(root, root / path)
        else:
            write_atomically(root / path, content)


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that goes when the context ends. After a kill, it goes when the next is made beside it."""
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent)).resolve()
    with _locked(folder) as is_locked:
        try:
            if is_locked:
                _remove_abandoned(folder.parent)
                folder.chmod(_IN_USE)
            yield folder
        finally:
            remove_tree(folder)


def _remove_abandoned(parent: Path) -> None:
    for other in parent.glob(f"{_SCRATCH}*"):
        with contextlib.suppress(OSError):
            found = other.lstat()
            if found.st_mode == stat.S_IFDIR | _IN_USE and found.st_uid == os.getuid():
                with _locked(other) as is_abandoned:
                    if is_abandoned:
                        remove_tree(other)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether this process has got the lock on a folder. The system frees it, however the process ends."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    handle, is_locked = os.open(folder, os.O_RDONLY), False
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = True
        yield is_locked
    finally:
        os.close(handle)


def copy_tree(source: Path, target: Path) -> None:
    def copy_regular(file: str, to: str) -> None:
        if os.path.isfile(file):  # not a socket or a pipe
            shutil.copy2(file, to)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_regular, dirs_exist_ok=True)


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # something in it is read-only, as Go's module cache is
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in (*folders, *(files if os.name == "nt" else ()))):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _remove_with_empty_parents(root: Path, file: Path) -> None:
    file.unlink(missing_ok=True)
    folder = file.parent
    while folder != root and folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent


def read_or_empty(file: Path) -> bytes:
    """Read a file, through a link too. A missing one is empty."""
    return file.read_bytes() if file.exists() else b""


def changed_at(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)


def holds_secrets(path: str) -> bool:
    """Whether a file is of a kind whose content no model is shown, redacted or not."""
    return bool(
        re.search(
            r"(^|/)(\.(env|npmrc|netrc|pypirc|pgpass)|id_\w+$)|\.(env|pem|key|p12|tfvars)$",
            path,
            re.IGNORECASE,
        )
    )
