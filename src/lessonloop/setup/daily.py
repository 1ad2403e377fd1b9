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

from lessonloop.core import state
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import write_atomically
from lessonloop.core.formats import decode
from lessonloop.models.credentials import find_credentials
from lessonloop.models.kinds import SECRETS
from lessonloop.setup.first_start import (
    FirstStart,
    forget_first_start,
    make_first_start,
    reading_error,
    to_get_access,
)

FORMAT = 1

ONLY_FIRST_START = "--only-first-start"

_SAVED_PREFIXES = ("ANTHROPIC_", "LESSONLOOP_", "CLAUDE_CODE_USE_", "SSL_CERT_", "XDG_CONFIG_", "HF_HUB_")
_SAVED_NAMES = {
    *("PATH", "HOME", "LANG", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("HF_ENDPOINT", "GITHUB_API_URL", "AWS_PROFILE", "AWS_REGION", "CLOUD_ML_REGION"),
}

_RETRY_AFTER = timedelta(hours=4)


class DailyRun(msgspec.Struct, frozen=True):
    """What `install` saves for the daily run: its scheduler, its clone and its environment variables."""

    format: int
    scheduler: str
    root: str
    environment: dict[str, str]

    @classmethod
    def here(cls, scheduler: str, root: Path) -> "DailyRun":
        """Describe a daily run with those of this process's environment variables that it needs."""
        credentials = find_credentials()  # only those in use: AWS keys may be for other work
        names = _SAVED_NAMES.union(credentials.variables if credentials else ())
        kept = {
            name: value
            for name, value in os.environ.items()
            if name.upper() in names or (name.startswith(_SAVED_PREFIXES) and name not in SECRETS)
        }
        places = {"LESSONLOOP_HOME": str(state.home()), "LESSONLOOP_CACHE": str(state.download_cache())}
        return cls(FORMAT, scheduler, str(root), kept | places)

    @classmethod
    def load(cls, folder: Path) -> "DailyRun | None":
        file = job_file(folder)
        damaged = CouldNotRun(f"{file} is damaged.", "Delete it, and run `lessonloop install`.")
        return decode(str(file), file.read_bytes(), cls, FORMAT, damaged) if file.exists() else None

    def save(self, folder: Path) -> None:
        file = job_file(folder)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, msgspec.json.encode(self))
        file.chmod(0o600)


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
    return datetime.fromisoformat(file.read_text(encoding="utf-8")) if file.exists() else None


def is_running(folder: Path) -> bool:
    with contextlib.suppress(Timeout), _lock(folder):
        return False
    return True


def run_if_due(folder: Path, only_first_start: bool = False) -> int:
    """Run `extract --daily` if it is due and not running already, and return the exit code.

    The start that `install` asked for only tries to read the clone.
    """
    if not (daily_run := DailyRun.load(folder)):
        return 0
    if (first_start := FirstStart.load(folder)) and first_start.is_awaited:
        make_first_start(folder, daily_run.root, os.environ | daily_run.environment)
    elif not only_first_start:
        with contextlib.suppress(Timeout), _lock(folder):
            return _run(folder, daily_run) if _is_due(folder) else 0
    return 0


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
        forget_first_start(folder)  # whatever it met is over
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
