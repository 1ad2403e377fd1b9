"""Scratch folders, whatever a case has left in them."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lessonloop.core.files import Files, is_script


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="lessonloop-", dir=parent)).resolve()
    try:
        yield folder
    finally:
        remove_tree(folder)


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # something in it is read-only, as Go's module cache is
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in (*folders, *files)):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def copy_tree(source: Path, target: Path) -> None:
    def copy_regular(file: str, to: str) -> None:
        if os.path.isfile(file):  # not a socket or a pipe
            shutil.copy2(file, to)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_regular, dirs_exist_ok=True)


def write_files(folder: Path, files: Files) -> None:
    """Into a folder that no case can write to."""
    for parent in {os.path.dirname(path) for path in files} | {""}:
        os.makedirs(folder / parent, exist_ok=True)
    for path, content in files.items():
        (folder / path).write_bytes(content)
        if is_script(content):
            (folder / path).chmod(0o755)
