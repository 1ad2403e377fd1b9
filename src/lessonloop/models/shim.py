"""Finds the `claude.exe` behind a `claude.cmd` on Windows, since cmd.exe cuts an argument at a line break."""

import functools
import os
import re
import shutil
from pathlib import Path

from lessonloop.core.terminal import warn

_BATCH_FILES = (".cmd", ".bat")
_MAX_SHIMS = 4  # Yarn's calls another

# npm writes "%dp0%\…", and pnpm and Yarn "%~dp0\…", for a path from the shim's own folder.
_CALLED = re.compile(r'"(?:%dp0%|%~dp0)?([^"\r\n]*claude\.(?:exe|cmd|bat))"', re.IGNORECASE)


def without_shim(program: str) -> str | None:
    """`program` itself, unless it is a batch file. Then it is what that calls, or a `claude.exe` on PATH."""
    if not program.lower().endswith(_BATCH_FILES):
        return program
    found = _behind(Path(program), _MAX_SHIMS) or shutil.which("claude.exe")
    if not found:
        _warn_once(program)
    return found


def _behind(file: Path, shims_left: int) -> str | None:
    if not (shims_left and os.path.isfile(file)):
        return None
    if file.suffix.lower() not in _BATCH_FILES:
        return os.path.abspath(file)
    for called in _CALLED.finditer(file.read_bytes().decode(errors="replace")):
        path = os.path.expandvars(called[1]).replace("\\", "/")
        is_from_here = called.start(1) > called.start() + 1
        if found := _behind(file.parent / (path.lstrip("/") if is_from_here else path), shims_left - 1):
            return found
    return None


@functools.cache
def _warn_once(shim: str) -> None:
    warn(f"{shim} would cut prompts short, and there is no claude.exe behind it.")
    warn("Update Claude Code, or name its claude.exe in LESSONLOOP_CLAUDE.")
