"""What the scheduler starts each hour: `python -m lessonloop.setup.daily STATE_FOLDER`.

Most starts find the day's work done. Asking hourly is what catches up after sleep, under cron too.
"""

import contextlib
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock, Timeout

from lessonloop.setup.job import Job, last_started, last_succeeded, log_file, stamp

RETRY_AFTER = timedelta(hours=4)


def run_if_due(folder: Path) -> int:
    job = Job.load(folder)
    with contextlib.suppress(Timeout):
        if job:
            with FileLock(folder / "daily" / "lock", blocking=False):
                return _run(folder, job) if _is_due(folder) else 0
    return 0


def _is_due(folder: Path) -> bool:
    now, succeeded, started = datetime.now(UTC), last_succeeded(folder), last_started(folder)
    if succeeded and succeeded.astimezone().date() == now.astimezone().date():
        return False
    return started is None or abs(now - started) >= RETRY_AFTER


def _run(folder: Path, job: Job) -> int:
    stamp(folder, "started")
    with log_file(folder).open("wb") as log:
        if not Path(job.root).is_dir():
            log.write(f"{job.root} is gone. If it moved, run `lessonloop install` there.\n".encode())
            return 3
        code = subprocess.call(
            [sys.executable, "-P", "-m", "lessonloop", "extract", "--daily"],
            cwd=job.root,
            env=os.environ | job.environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    if code == 0:
        stamp(folder, "succeeded")
    return code


if __name__ == "__main__":
    sys.exit(run_if_due(Path(sys.argv[1])))
