"""The record of what `init` wrote, and of the lessonloop that wrote it."""

import re

import msgspec

from lessonloop.core.errors import BadFile, NewerFormat
from lessonloop.core.files import Files, as_text
from lessonloop.core.formats import decode

MANIFEST = ".claude/lessonloop/installed.json"
FORMAT = 2


class Manifest(msgspec.Struct, frozen=True):
    format: int = FORMAT
    version: str = ""
    credentials: str = ""
    files: dict[str, str] = {}
    """Each file's checksum as it was offered: of its bytes in format 1, and since then of its meaning."""


def read_manifest(files: Files) -> Manifest:
    """The manifest among `files`, or an empty one. Raises `NewerFormat` if a newer lessonloop wrote it.

    Whatever writes hooks, workflows or generated files calls this first, so that none is downgraded.
    """
    if MANIFEST not in files:
        return Manifest()
    damaged = BadFile(MANIFEST, "this is not what `init` wrote.", "Restore it from git, or delete it.")
    manifest = decode(MANIFEST, as_text(MANIFEST, files[MANIFEST]).encode(), Manifest, FORMAT, damaged)
    if manifest.version and _release(manifest.version) > _release(own_version()):
        raise NewerFormat(
            f"This repository is set up for lessonloop {manifest.version}, and this is {own_version()}.",
            "Upgrade lessonloop; nothing was changed.",
        )
    return manifest


def own_version() -> str:
    from importlib.metadata import version  # imported late: it is slow

    return version("lessonloop")


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
