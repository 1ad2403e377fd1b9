"""JSON Schemas, through which an editor completes and checks the config and cases."""

import json
import posixpath

import msgspec

from lessonloop.core.config import Config
from lessonloop.core.layout import Layout
from lessonloop.lessons.case import CaseSpec

_CASE = "extractor/case.schema.json"
_CONFIG = "extractor/config.schema.json"
_HEADER = "# yaml-language-server: $schema={}\n"

CONFIG_HEADER = _HEADER.format(posixpath.basename(_CONFIG))


def schema_files(layout: Layout) -> dict[str, bytes]:
    return {
        layout.path(path): json.dumps(msgspec.json.schema(kind), indent=1).encode() + b"\n"
        for path, kind in ((_CASE, CaseSpec), (_CONFIG, Config))
    }


def case_header(layout: Layout, case_path: str) -> str:
    """The first line of a new case file."""
    return _HEADER.format(posixpath.relpath(f"/{layout.path(_CASE)}", f"/{posixpath.dirname(case_path)}"))
