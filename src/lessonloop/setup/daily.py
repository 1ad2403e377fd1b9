"""The daily run. The scheduler starts `python -m lessonloop.setup.daily STATE_FOLDER` each hour.

Most starts find the day's work done. Asking hourly is what catches up after sleep, under cron too.
Installed schedules name this module, so it cannot move.
"""

import contextlib
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import write_atomically
from lessonloop.core.formats import decode
from lessonloop.setup.first_start import (
    FirstStart,
    forget_first_start,
    note_stage,
    reading_error,
    to_get_access,
)
from lessonloop.setup.saved_secrets import TO_GET_SECRETS, read_secrets, save_secrets
from lessonloop.setup.system_keyring import KEYRING_VARIABLES, KeyringUnusable
from lessonloop.setup.variables import split_secrets

FORMAT = 2
"""In format 1 the secrets stood in `environment`. Its readers would run without them, so they must refuse."""

ONLY_FIRST_START = "--only-first-start"

_RETRY_AFTER = timedelta(hours=4)


class DailyRun(msgspec.Struct, frozen=True):
    """What `install` saves for the daily run: its scheduler, its clone and its environment variables."""

    format: int
    scheduler: str
    root: str
    environment: dict[str, str]
    keyring_stamp: str = ""
    """Names the secrets that the keyring holds for it, if any."""
    secrets_in_file: bool = False
    """Whether the person asked for them to stand in `environment`."""
    withheld: tuple[str, ...] = ()
    """The secret variables that it does without, for lack of a keyring."""

    @classmethod
    def load(cls, folder: Path) -> "DailyRun | None":
        file = job_file(folder)
        damaged = CouldNotRun(f"{file} is damaged.", "Run `lessonloop install`, which writes it anew.")
        return decode(str(file), file.read_bytes(), cls, FORMAT, damaged) if file.exists() else None

    def save(self, folder: Path) -> None:
        file = job_file(folder)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, msgspec.json.encode(self))
        file.chmod(0o600)

    @property
    def secrets_in_environment(self) -> dict[str, str]:
        return split_secrets(self.environment)[1]

    def secrets_in_keyring(self, folder: Path, attended: bool = False) -> dict[str, str]:
        """Raises `KeyringUnusable`. The run must then not start, since it might find another provider."""
        stamp = self.keyring_stamp
        return read_secrets(folder, stamp, self.environment, attended) if stamp else {}


def job_file(folder: Path) -> Path:
    """Return the file in which the `DailyRun` is saved."""
    return folder / "daily" / "job.json"


def log_file(folder: Path) -> Path:
    """Return the file that holds the output of the latest run."""
    return folder / "daily" / "log.txt"


def last_started(folder: Path) -> datetime | None:
    return _read_stamp(folder / "daily" / "started")


def last_succeeded(folder: Path) -> datetime | None:
    return _read_stamp(folder / "daily" / "succeeded")


def _write_stamp(folder: Path, name: str) -> None:
    write_atomically(folder / "daily" / name, datetime.now(UTC).isoformat().encode())


def _read_stamp(file: Path) -> datetime | None:
    """None for a damaged one too: the next run writes it anew."""
    try:
        return datetime.fromisoformat(file.read_text(encoding="utf-8-sig").strip()).astimezone(UTC)
    except (FileNotFoundError, ValueError):
        return None


def is_running(folder: Path) -> bool:
    with contextlib.suppress(Timeout), _lock(folder):
        return False
    return True


def run_if_due(folder: Path, only_first_start: bool = False) -> int:
    """Run `extract --daily` if it is due and not running already, and return the exit code.

    The start that `install` asked for only tries to read the clone and the secrets.
    """
    try:
        daily_run = DailyRun.load(folder)
    except CouldNotRun as failure:
        log_file(folder).write_bytes(os.fsencode(f"{failure}\n"))
        return failure.exit_code
    if not daily_run:
        return 0
    if (first_start := FirstStart.load(folder)) and first_start.is_awaited:
        _make_first_start(folder, daily_run)
    elif not only_first_start:
        with contextlib.suppress(Timeout), _lock(folder):
            return _run(folder, daily_run) if _is_due(folder) else 0
    return 0


def _make_first_start(folder: Path, daily_run: DailyRun) -> None:
    note_stage(folder, "started")  # macOS may hold the next step until a person answers its question
    if error := reading_error(daily_run.root, os.environ | daily_run.environment):
        note_stage(folder, "denied", error)
        return
    note_stage(folder, "asked keyring")
    try:
        daily_run.secrets_in_keyring(folder)
    except KeyringUnusable as reason:
        note_stage(folder, "no secrets", str(reason))
    else:
        note_stage(folder, "read")


def _move_secrets_to_keyring(folder: Path, daily_run: DailyRun) -> None:
    """Take over what format 1 left in the file. Done here, it shows that a scheduled run can read them."""
    plain, secrets = split_secrets(daily_run.environment)
    if not secrets or daily_run.format > 1:
        return
    with contextlib.suppress(KeyringUnusable):
        stamp = save_secrets(folder, secrets, plain, attended=False)
        plain |= {name: os.environ[name] for name in KEYRING_VARIABLES if name in os.environ}
        if DailyRun.load(folder) == daily_run:  # or else `install` or `uninstall` came in between
            DailyRun(FORMAT, daily_run.scheduler, daily_run.root, plain, stamp).save(folder)


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(folder / "daily" / "lock", blocking=False)


def _is_due(folder: Path) -> bool:
    now, succeeded, started = datetime.now(UTC), last_succeeded(folder), last_started(folder)
    if succeeded and succeeded.astimezone().date() == now.astimezone().date():
        return False
    return started is None or abs(now - started) >= _RETRY_AFTER


def _run(folder: Path, daily_run: DailyRun) -> int:
    _write_stamp(folder, "started")
    environment = os.environ | daily_run.environment
    with log_file(folder).open("wb") as log:
        if error := reading_error(daily_run.root, environment):
            remedy = f"If it moved, run `lessonloop install` there. {to_get_access(daily_run.scheduler)}"
            log.write(os.fsencode(f"{daily_run.root} cannot be read: {error}. {remedy}\n"))
            return 3
        try:
            environment |= daily_run.secrets_in_keyring(folder)
        except KeyringUnusable as reason:
            log.write(f"The run cannot read its secrets: {reason}. {TO_GET_SECRETS}\n".encode())
            return 3
        forget_first_start(folder)  # whatever it met is over
        _move_secrets_to_keyring(folder, daily_run)
        code = subprocess.call(
            [sys.executable, "-P", "-m", "lessonloop", "extract", "--daily"],
            cwd=daily_run.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    if code == 0:
        _write_stamp(folder, "succeeded")
    return code


if __name__ == "__main__":
    sys.exit(run_if_due(Path(sys.argv[1]), ONLY_FIRST_START in sys.argv[2:]))
