"""Whether Claude Code is told to run the hooks."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lessonloop.capture import settings_file
from lessonloop.capture.registration import LOCAL_SETTINGS, SETTINGS, missing_hooks
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, apply_changes
from lessonloop.core.state import Enrolment
from lessonloop.doctor.finding import Finding, listed
from lessonloop.doctor.loop import Loop
from lessonloop.models.model import find_claude
from lessonloop.transcripts.discover import projects_folder

_SECONDS = 30
_INVALID = re.compile(r"^- .*?(\.claude|canary)[/\\](settings(?:\.local)?\.json)\W*(.*)", re.MULTILINE)
# A file that the client is known to refuse. If it says nothing of this one, its silence proves nothing.
_CANARY = {"canary/settings.json": b'{"cleanupPeriodDays": "x"}'}


def registration(loop: Loop) -> Iterator[Finding]:
    files = _project_settings(loop)
    if missing := missing_hooks(files[SETTINGS], loop.layout):
        problem = f"{SETTINGS} lacks these hooks, or has an older form of them: {listed(missing)}."
        yield Finding(problem, "Run `lessonloop init`, and commit what it writes.")
    if Enrolment.find(loop.repo) and missing_hooks(files[LOCAL_SETTINGS], loop.layout, LOCAL_SETTINGS):
        problem = (
            f"{LOCAL_SETTINGS} lacks the hooks, so they do not fire in a session started in a subfolder."
        )
        yield Finding(problem, f"Run {loop.install_again}.")
    yield from _switched_off(files)


def _switched_off(files: Files) -> Iterator[Finding]:
    """The most local file that sets it decides."""
    own = projects_folder().with_name("settings.json")
    for path, content in (*reversed(list(files.items())), (str(own), _read(own))):
        disabled = settings_file.value(path, content, "disableAllHooks", bool)
        if disabled:
            yield Finding(f"`disableAllHooks` is on in {path}.", "Delete that key there.")
        if disabled is not None:
            return


def acceptance(loop: Loop) -> Iterator[Finding]:
    """One wrongly typed key makes the client drop a whole file, and only it knows its keys."""
    complaints = _INVALID.findall(_claude_doctor({**_project_settings(loop), **_CANARY}))
    if not any(folder == "canary" for folder, _, _ in complaints):
        raise CouldNotRun("This `claude` does not list invalid settings.", "Run `claude update`.")
    for folder, name, said in complaints:
        if folder != "canary" and "skipped" not in said:
            problem = f"Claude Code drops {folder}/{name}, hooks and all: {said.strip().rstrip('.')}."
            yield Finding(problem, "Correct that, until `claude doctor` lists no invalid settings.")


def _claude_doctor(files: Files) -> str:
    """On copies, in a folder that the client does not trust, so that it starts nothing which they name."""
    if not (program := find_claude()):
        raise CouldNotRun("`claude` was not found.", "Put it on PATH, or name it in LESSONLOOP_CLAUDE.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        apply_changes(Path(scratch), {path: content for path, content in files.items() if content})
        apart = {"CLAUDE_CONFIG_DIR": f"{scratch}/canary", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        command, environment = [os.path.abspath(program), "doctor"], os.environ | apart
        try:
            done = subprocess.run(
                command, input=b"", capture_output=True, cwd=scratch, env=environment, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            return ""
    return done.stdout.decode(errors="replace")


def _project_settings(loop: Loop) -> Files:
    return {path: _read(loop.repo.root / path) for path in (SETTINGS, LOCAL_SETTINGS)}


def _read(file: Path) -> bytes:
    """Through a link, as the client does."""
    return file.read_bytes() if file.exists() else b""
