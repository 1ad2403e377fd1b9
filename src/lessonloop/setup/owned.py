"""Tells the files that are as `init` left them, or only reformatted, from those that the team has edited."""

import hashlib
from pathlib import Path

from lessonloop.core.files import Files, unix_lines
from lessonloop.core.manifest import Manifest
from lessonloop.core.meaning import meaning
from lessonloop.setup.package import Package
from lessonloop.setup.workflows import with_package

_RELEASED = Path(__file__).with_name("released.txt")


def checksum(path: str, content: bytes) -> str:
    return _digest(meaning(path, content).encode())


def unedited(manifest: Manifest, files: Files) -> set[str]:
    listed = {path: files[path] for path in manifest.files if path in files}
    if manifest.format > 1:
        return {path for path, content in listed.items() if checksum(path, content) == manifest.files[path]}
    # Format 1 knows only the bytes. So the meanings of what was released with it are in a list.
    released = set(_RELEASED.read_text(encoding="utf-8").split())
    return {
        path
        for path, content in listed.items()
        if _digest(unix_lines(content)) == manifest.files[path]
        or released_checksum(path, content) in released
    }


def released_checksum(path: str, content: bytes) -> str:
    """The checksum of a file, from wherever it installs lessonloop."""
    return checksum(path, with_package(content, Package("any")))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
