"""`install` has the scheduler start the daily run once, since it may have fewer rights than a terminal.

That start only tries to read the clone and the saved secrets, so it spends and shares nothing.
"""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from lessonloop.core.files import write_atomically
from lessonloop.core.text import clip, one_line
from lessonloop.setup.saved_secrets import TO_GET_SECRETS

_ASKED_SECONDS = 600
"""A start that comes later is the scheduler's own, and does the day's work."""
_GIT_SECONDS = 120

Stage = Literal["asked", "started", "denied", "asked keyring", "no secrets", "read"]


class FirstStart(msgspec.Struct, frozen=True):
    """How far that start has come."""

    stage: Stage
    at: float
    error: str = ""

    @classmethod
    def load(cls, folder: Path) -> "FirstStart | None":
        try:
            return msgspec.json.decode(_file(folder).read_bytes(), type=cls)
        except (OSError, ValueError):
            return None

    @property
    def is_awaited(self) -> bool:
        return self.stage == "asked" and abs(time.time() - self.at) < _ASKED_SECONDS

    def trouble(self, scheduler: str, root: str) -> tuple[str, str] | None:
        """What went wrong, and its remedy."""
        again = "Then run `lessonloop install` again, or else `lessonloop extract` yourself each day."
        if self.stage == "asked":
            cause = f"{scheduler} did not start the daily run when `install` asked it to."
            return cause, f"{_to_get_started(scheduler)} {again}"
        if self.stage == "started":
            cause = f"Started by {scheduler}, the daily run got no answer when it read {root}."
            return cause, f"If the system asks whether Python may use the folder, allow it. {again}"
        if self.stage == "denied":
            cause = f"Started by {scheduler}, the daily run cannot read {root}: {self.error}."
            return cause, f"{to_get_access(scheduler)} {again}"
        if self.stage in ("asked keyring", "no secrets"):
            reason = self.error or "the keyring has not answered"
            return f"Started by {scheduler}, the daily run cannot read its secrets: {reason}.", TO_GET_SECRETS
        return None


def note_stage(folder: Path, stage: Stage, error: str = "") -> None:
    write_atomically(_file(folder), msgspec.json.encode(FirstStart(stage, time.time(), error)))


def forget_first_start(folder: Path) -> None:
    _file(folder).unlink(missing_ok=True)


def wait_for_first_start(folder: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if (start := FirstStart.load(folder)) and start.stage in ("read", "denied", "no secrets"):
            return
        time.sleep(0.05)


def reading_error(root: str, environment: Mapping[str, str]) -> str:
    """Why this process, or the git that it starts, cannot read the clone. Empty if they can."""
    try:
        os.listdir(root)
        command = ["git", "-C", root, "rev-parse", "--git-dir"]
        done = subprocess.run(command, input=b"", capture_output=True, env=environment, timeout=_GIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = clip(one_line(done.stderr.decode(errors="replace")), 300)
    return f"git failed: {said}" if done.returncode else ""


def to_get_access(scheduler: str) -> str:
    if not _is_a_mac(scheduler):
        return "Let your account read it when no terminal is open, and have git on PATH."
    program = "/usr/sbin/cron" if scheduler == "cron" else os.path.realpath(sys.executable)
    return (
        "macOS keeps scheduled jobs out of Documents, Desktop, Downloads, iCloud and other disks. "
        f"Move the clone to a folder such as ~/src, or give {program} Full Disk Access "
        "in System Settings > Privacy & Security."
    )


def _to_get_started(scheduler: str) -> str:
    remedy = {
        "launchd": "Allow it in System Settings > General > Login Items.",
        "systemd": "See why in `journalctl --user --unit 'lessonloop-*'`.",
        "cron": "See that the cron service is running.",
    }.get(scheduler, f"See why in the history of {scheduler}.")
    if _is_a_mac(scheduler):
        remedy += f" lessonloop itself, at {sys.prefix}, must not lie in Documents, Desktop or Downloads."
    return remedy


def _is_a_mac(scheduler: str) -> bool:
    return scheduler == "launchd" or sys.platform == "darwin"


def _file(folder: Path) -> Path:
    return folder / "daily" / "first-start.json"
