"""Runs each hook's registered command, which exits 0 whatever happens, and looks at what it did.

That is done in a scratch clone with copies of the scripts, so that the real clone records no event.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lessonloop.capture import spool
from lessonloop.capture.notice import set_notice
from lessonloop.capture.registration import TIMEOUT_SECONDS, hook_command, hook_files
from lessonloop.core import state
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, apply_changes
from lessonloop.core.repo import Repo
from lessonloop.core.text import clip
from lessonloop.doctor.finding import Finding, listed
from lessonloop.doctor.loop import Loop
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.sync import generated_files, unix_lines

WORD = "lessonloop-probe"

_LESSONS = (
    Lesson("probe", "guard", "", "", Guard("Bash", {"command": WORD}), WORD),
    Lesson("probe", "known-case", "", "", KnownCase(WORD), WORD),
)
_CALL = {"tool_name": "Bash", "tool_input": {"command": WORD}}
_PAYLOADS: dict[str, dict[str, object]] = {
    "guard": {"hook_event_name": "PreToolUse", **_CALL},
    "recall": {"hook_event_name": "PostToolUseFailure", **_CALL, "error": WORD},
    "capture": {"hook_event_name": "SessionEnd"},
    "notice": {"hook_event_name": "SessionStart"},
}


def hooks_work(loop: Loop) -> Iterator[Finding]:
    folder = loop.layout.path("hooks")
    own = re.compile(rf"{re.escape(folder)}/[^/]+\.py")
    scripts = {path: content for path, content in loop.snapshot.files.items() if own.fullmatch(path)}
    if f"{folder}/hook_base.py" not in scripts:  # any others there are the team's own, and not ours to run
        yield Finding(f"lessonloop's hook scripts are not in {folder}/.", "Run `lessonloop init`.")
        return
    failed = defaultdict(list)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        clone = _scratch_clone(Path(scratch), {**scripts, **generated_files(_LESSONS, loop.layout)})
        for name in _PAYLOADS:
            if fault := _fault(loop, clone, name):
                failed[fault].append(name)
    if failed:
        faults = "; ".join(f"{listed(names)} ({fault})" for fault, names in failed.items())
        yield Finding(f"These hooks fail in silence: {faults}.", _remedy(loop, scripts))


def _scratch_clone(root: Path, files: Files) -> state.Enrolment:
    clone = state.Enrolment(Repo(root, root / ".git"), root / "state")
    marks = {f".git/{state.MARKER}": os.fsencode(clone.folder), "state/format": b"%d" % state.FORMAT}
    apply_changes(root, {**files, **marks})
    set_notice(clone, "waiting", WORD)
    return clone


def _fault(loop: Loop, clone: state.Enrolment, name: str) -> str:
    if not (shell := shutil.which("sh")):
        raise CouldNotRun("The hooks need a POSIX shell.", "Put `sh` on PATH; Git for Windows has one.")
    session = {"CLAUDE_PROJECT_DIR": str(clone.repo.root), "CLAUDE_CODE_SESSION_ATTENDED": "1"}
    try:
        done = subprocess.run(
            [shell, "-c", hook_command(name, loop.layout)],
            input=json.dumps({"session_id": "probe", **_PAYLOADS[name]}).encode(),
            capture_output=True,
            cwd=loop.repo.root,  # where a version manager chooses the interpreter
            env=os.environ | session,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {TIMEOUT_SECONDS} s"
    if name == "capture":
        worked = any(isinstance(event, spool.SessionEnd) for event in spool.waiting(clone))
    else:
        worked = WORD.encode() in done.stdout
    return "" if worked else _complaint(done.stderr.decode(errors="replace"))


def _complaint(errors: str) -> str:
    """The first interpreter's, since the command goes on to try another."""
    found = re.search(r"^\w*Error\b.*", errors, re.MULTILINE)
    return clip(found[0] if found else errors.strip().partition("\n")[0], 200).strip() or "no effect"


def _remedy(loop: Loop, scripts: Files) -> str:
    shipped = hook_files(loop.layout)
    altered = [
        path for path in shipped if path in scripts and unix_lines(scripts[path]) != unix_lines(shipped[path])
    ]
    if altered:
        return f"Delete {listed(altered)}, and run `lessonloop init`."
    if shipped.keys() - scripts.keys():
        return "Run `lessonloop init`."
    return "Put Python 3.9 or later on PATH, and check it with `python3 --version`."
