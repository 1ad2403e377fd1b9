"""A checksum of each file as `init` offered it, by which a later `init` tells edited files from unedited."""

import hashlib
import json
from pathlib import Path

import msgspec

from lessonloop.core.errors import BadFile, NewerFormat
from lessonloop.core.files import Files, as_text
from lessonloop.lessons.sync import unix_lines

MANIFEST = ".claude/lessonloop/installed.json"
FORMAT = 1


class _Manifest(msgspec.Struct):
    format: int
    files: dict[str, str] = {}


def checksum(content: bytes) -> str:
    return hashlib.sha256(unix_lines(content)).hexdigest()[:16]


def read_manifest(root: Path) -> dict[str, str]:
    if not (root / MANIFEST).exists():
        return {}
    try:
        manifest = msgspec.json.decode(as_text(MANIFEST, (root / MANIFEST).read_bytes()), type=_Manifest)
    except msgspec.DecodeError:
        raise BadFile(
            MANIFEST, "this is not what `init` wrote.", "Restore it from git, or delete it."
        ) from None
    if manifest.format > FORMAT:
        raise NewerFormat(MANIFEST, manifest.format, FORMAT)
    return manifest.files


def manifest_of(files: Files) -> bytes:
    checksums = {path: checksum(files[path]) for path in sorted(files)}
    return json.dumps({"format": FORMAT, "files": checksums}, indent=2).encode() + b"\n"
