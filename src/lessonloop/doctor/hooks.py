"""Checks that the hooks are registered, work and fire, so that this laptop's sessions reach the loop."""

import heapq
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from lessonloop.core import state
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, apply_changes, changed_at, read_or_empty
from lessonloop.core.manifest import MANIFEST
from lessonloop.core.meaning import is_same
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.text import clip
from lessonloop.core.tools import BASH
from lessonloop.doctor.check import Installation, Problem, listed
from lessonloop.doctor.managed import blocked_hooks
from lessonloop.evidence import claude_code, read_transcript, spool
from lessonloop.evidence.source import SourceFile
from lessonloop.evidence.spool import SessionEnd
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.registration import (
    EVENTS,
    LOCAL_SETTINGS,
    SETTINGS,
    TIMEOUT_SECONDS,
    hides_hooks_from_worktrees,
    hook_command,
    hook_files,
    missing_hooks,
    setting,
)
from lessonloop.lessons.sync import generated_files
from lessonloop.models.client import find_claude
from lessonloop.store.health import last_fired, set_notice

_SLACK = timedelta(minutes=1)
_NEWEST_TRANSCRIPTS = 20

_CLAUDE_DOCTOR_SECONDS = 30
_INVALID_SETTINGS = re.compile(
    r"^- .*?(\.claude|canary)[/\\](settings(?:\.local)?\.json)\W*(.*)", re.MULTILINE
)
# A file that the client is known to refuse. If it says nothing of this one, its silence proves nothing.
_CANARY = {"canary/settings.json": b'{"cleanupPeriodDays": "x"}'}

PROBE_WORD = "lessonloop-probe"

_PROBE_LESSONS = (
    Lesson("probe", "guard", "", "", Guard(BASH, {"command": PROBE_WORD}), PROBE_WORD),
    Lesson("probe", "known-case", "", "", KnownCase(PROBE_WORD), PROBE_WORD),
)
PROBE_CALL = {"tool_name": BASH, "tool_input": {"command": PROBE_WORD}}
_PAYLOADS: dict[str, dict[str, object]] = {
    "guard": {"hook_event_name": "PreToolUse", **PROBE_CALL},
    "recall": {"hook_event_name": "PostToolUseFailure", **PROBE_CALL, "error": PROBE_WORD},
    "capture": {"hook_event_name": "SessionEnd"},
    "notice": {"hook_event_name": "SessionStart"},
}


def enrolment(installation: Installation) -> Iterator[Problem]:
    """Check that this clone is enrolled."""
    if not Enrolment.find(installation.repo):
        yield Problem(
            "This clone is not enrolled, so its sessions teach nothing.", "Run `lessonloop install`."
        )


def registration(installation: Installation) -> Iterator[Problem]:
    """Check that the settings files register the hooks, and do not switch them off."""
    files, hooks = _project_settings(installation), installation.layout.path("hooks")
    if installation.repo.checkout().left_out.keys() & {SETTINGS, MANIFEST, f"{hooks}/hook_base.py"}:
        problem = "This sparse checkout leaves out the hooks or their settings, so no guard runs here."
        yield Problem(problem, f"Run `git sparse-checkout add .claude {hooks}`.")
    elif missing := missing_hooks(files[SETTINGS], installation.layout):
        problem = f"{SETTINGS} lacks these hooks, or has an older form of them: {listed(missing)}."
        yield Problem(problem, "Run `lessonloop init`, and commit what it writes.")
    if Enrolment.find(installation.repo) and missing_hooks(
        files[LOCAL_SETTINGS], installation.layout, LOCAL_SETTINGS
    ):
        problem = (
            f"{LOCAL_SETTINGS} lacks the hooks, so they do not fire in a session started in a subfolder."
        )
        yield Problem(problem, f"Run {installation.install_again}.")
    for path, content in files.items():
        if hides_hooks_from_worktrees(content, path):
            problem = f"`worktree.sparsePaths` in {path} lacks `.claude`, so `claude -w` loads no lesson."
            yield Problem(problem, 'Add ".claude" to that list.')
    yield from _switched_off(files)
    yield from blocked_hooks()


def acceptance(installation: Installation) -> Iterator[Problem]:
    """Ask Claude Code whether it accepts the settings files.

    One wrongly typed key makes the client drop a whole file, and only it knows its keys.
    """
    complaints = _INVALID_SETTINGS.findall(_claude_doctor({**_project_settings(installation), **_CANARY}))
    if not any(folder == "canary" for folder, _, _ in complaints):
        raise CouldNotRun("This `claude` does not list invalid settings.", "Run `claude update`.")
    for folder, name, said in complaints:
        if folder != "canary" and "skipped" not in said:
            problem = f"Claude Code drops {folder}/{name}, hooks and all: {said.strip().rstrip('.')}."
            yield Problem(problem, "Correct that, until `claude doctor` lists no invalid settings.")


def hooks_work(installation: Installation) -> Iterator[Problem]:
    """Run each hook script in a scratch clone, and check that it has its effect."""
    folder = installation.layout.path("hooks")
    scripts = _scripts(installation)
    if f"{folder}/hook_base.py" not in scripts:  # any others there are the team's own, and not ours to run
        yield Problem(f"lessonloop's hook scripts are not in {folder}/.", "Run `lessonloop init`.")
        return
    failed = defaultdict(list)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        clone = lay_out_probe(installation, Path(scratch))
        for name in _PAYLOADS:
            if fault := _probe_hook(installation, clone, name):
                failed[fault].append(name)
    if failed:
        faults = "; ".join(f"{listed(names)} ({fault})" for fault, names in failed.items())
        yield Problem(f"These hooks fail in silence: {faults}.", _remedy(installation, scripts))


def firing(installation: Installation) -> Iterator[Problem]:
    """Check that hooks have fired in the latest sessions that used tools."""
    enrolled = changed_at(installation.enrolment.folder / "format")
    fired = (when for name, when in last_fired(installation.enrolment).items() if name in EVENTS)
    since = max([enrolled, *fired]) + _SLACK
    changed = ((changed_at(file.path), file) for file in claude_code.find(installation.repo, ()))
    newest = heapq.nlargest(_NEWEST_TRANSCRIPTS, changed, key=lambda pair: pair[0])
    if any(when > since and _worked_after(file, since) for when, file in newest):
        yield Problem(
            f"No hook has fired since {since:%Y-%m-%d %H:%M} UTC, though a later session here used tools.",
            "Mend any finding above. Then start `claude` here, and type `/hooks` to see what it has loaded.",
        )


def _project_settings(installation: Installation) -> Files:
    return {path: read_or_empty(installation.repo.root / path) for path in (SETTINGS, LOCAL_SETTINGS)}


def _switched_off(files: Files) -> Iterator[Problem]:
    """Report `disableAllHooks`. The most local file that sets it decides."""
    own = claude_code.home().with_name("settings.json")
    for path, content in (*reversed(list(files.items())), (str(own), read_or_empty(own))):
        disabled = setting(path, content, "disableAllHooks", bool)
        if disabled:
            yield Problem(f"`disableAllHooks` is on in {path}.", "Delete that key there.")
        if disabled is not None:
            return


def _claude_doctor(files: Files) -> str:
    """Run `claude doctor` on copies of these files, and return its output.

    They lie in a folder that the client does not trust, so that it starts nothing which they name.
    """
    if not (program := find_claude()):
        raise CouldNotRun("`claude` was not found.", "Put it on PATH, or name it in LESSONLOOP_CLAUDE.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        apply_changes(Path(scratch), {path: content for path, content in files.items() if content})
        apart = {"CLAUDE_CONFIG_DIR": f"{scratch}/canary", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        command, environment = [os.path.abspath(program), "doctor"], os.environ | apart
        try:
            done = subprocess.run(
                command,
                input=b"",
                capture_output=True,
                cwd=scratch,
                env=environment,
                timeout=_CLAUDE_DOCTOR_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return ""
    return done.stdout.decode(errors="replace")


def _scripts(installation: Installation) -> Files:
    own = re.compile(rf"{re.escape(installation.layout.path('hooks'))}/[^/]+\.py")
    return {path: content for path, content in installation.snapshot.files.items() if own.fullmatch(path)}


def lay_out_probe(installation: Installation, root: Path) -> Enrolment:
    """A scratch clone with this one's hook scripts, and lessons that answer to `PROBE_WORD`."""
    files = {**_scripts(installation), **generated_files(_PROBE_LESSONS, installation.layout)}
    clone = Enrolment(Repo(root, root / ".git"), root / "state")
    marks = {f".git/{state.MARKER}": os.fsencode(clone.folder), "state/format": b"%d" % state.FORMAT}
    apply_changes(root, {**files, **marks})
    set_notice(clone, "waiting", PROBE_WORD)
    return clone


def _probe_hook(installation: Installation, clone: Enrolment, name: str) -> str:
    """Run one hook on a made-up event, and return what went wrong, or ""."""
    if not (shell := shutil.which("sh")):
        raise CouldNotRun("The hooks need a POSIX shell.", "Put `sh` on PATH; Git for Windows has one.")
    session = {"CLAUDE_PROJECT_DIR": str(clone.repo.root), "CLAUDE_CODE_SESSION_ATTENDED": "1"}
    try:
        done = subprocess.run(
            [shell, "-c", hook_command(name, installation.layout)],
            input=json.dumps({"session_id": "probe", **_PAYLOADS[name]}).encode(),
            capture_output=True,
            cwd=installation.repo.root,  # where a version manager chooses the interpreter
            env=os.environ | session,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {TIMEOUT_SECONDS} s"
    if name == "capture":
        worked = any(isinstance(event, SessionEnd) for event in spool.waiting(clone))
    else:
        worked = PROBE_WORD.encode() in done.stdout
    return "" if worked else _first_error(done.stderr.decode(errors="replace"))


def _first_error(errors: str) -> str:
    """Pick the first interpreter's error out of stderr, since the command goes on to try another."""
    found = re.search(r"^\w*Error\b.*", errors, re.MULTILINE)
    return clip(found[0] if found else errors.strip().partition("\n")[0], 200).strip() or "no effect"


def _remedy(installation: Installation, scripts: Files) -> str:
    shipped = hook_files(installation.layout)
    altered = [
        path for path in shipped if path in scripts and not is_same(path, scripts[path], shipped[path])
    ]
    if altered:
        return f"Delete {listed(altered)}, and run `lessonloop init`."
    if shipped.keys() - scripts.keys():
        return "Run `lessonloop init`."
    return "Put Python 3.9 or later on PATH, and check it with `python3 --version`."


def _worked_after(file: SourceFile, since: datetime) -> bool:
    """Whether a person's session began after `since` and used tools. Headless ones often have hooks off."""
    reading = read_transcript(file.path)
    starts = [session.started for session in reading.sessions if session.attended and session.started]
    return bool(reading.successes) and any(datetime.fromisoformat(start) > since for start in starts)
