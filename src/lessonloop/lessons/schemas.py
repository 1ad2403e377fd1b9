"""JSON Schemas, through which an editor completes and checks the config and cases."""

import posixpath
import re

import msgspec

from lessonloop.core.config import Config
from lessonloop.core.layout import Layout
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.case import CaseSpec

_CASE = "extractor/case.schema.json"
_CONFIG = "extractor/config.schema.json"
_HEADER = "# yaml-language-server: $schema={}\n"
_OUR_HEADER = re.compile(
    rb"(?m)(?:^|(?<=\A\xef\xbb\xbf))# yaml-language-server: "
    rb"\$schema=([\w./]*\b(?:case|config)\.schema\.json)[ \t]*\r?\n"
)


def schema_files(snapshot: Snapshot) -> dict[str, bytes]:
    return {
        snapshot.layout.path(path): f"{snapshot.style.json(msgspec.json.schema(kind))}\n".encode()
        for path, kind in ((_CASE, CaseSpec), (_CONFIG, Config))
    }


def schema_header(snapshot: Snapshot, path: str) -> str:
    """The first line of the config or of a case; empty unless the team has a copy of its schema."""
    schema = _schema_of(snapshot.layout, path)
    link = posixpath.relpath(f"/{schema}", f"/{posixpath.dirname(path)}")
    return _HEADER.format(link) if schema in snapshot.files else ""


def with_header(snapshot: Snapshot, path: str) -> bytes:
    """The config or a case, linked to its schema unless it names one already."""
    content, header = snapshot.files[path], schema_header(snapshot, path).encode()
    if b"yaml-language-server" in content or content.startswith(b"\xef\xbb\xbf"):
        return content
    return (header.replace(b"\n", b"\r\n") if b"\r\n" in content else header) + content


def without_dangling_header(snapshot: Snapshot, path: str) -> bytes:
    def kept(header: re.Match[bytes]) -> bytes:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), header[1].decode()))
        is_ours = target in (snapshot.layout.path(_CASE), snapshot.layout.path(_CONFIG))
        return b"" if is_ours and target not in snapshot.files else header[0]

    return _OUR_HEADER.sub(kept, snapshot.files[path])


def _schema_of(layout: Layout, path: str) -> str:
    return layout.path(_CONFIG if path == layout.config else _CASE)
