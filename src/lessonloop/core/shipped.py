"""The hooks, prompts and workflows that the wheel ships. Their one source is this project's top level."""

import functools
import importlib
import sys
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]


def read(path: str) -> bytes:
    return (ROOT / path).read_bytes()


def matching(pattern: str) -> dict[str, bytes]:
    """The shipped files that match a glob, by path."""
    return {file.relative_to(ROOT).as_posix(): file.read_bytes() for file in sorted(ROOT.glob(pattern))}


@functools.cache
def hook_module(name: str) -> ModuleType:
    """One of the hooks' modules, so that the package matches and parses exactly as the hooks do."""
    if str(ROOT / "hooks") not in sys.path:
        sys.path.append(str(ROOT / "hooks"))
    return importlib.import_module(name)
