"""What every area measures with."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LESSONLOOP = str(Path(sys.executable).with_name("lessonloop"))


@dataclass
class Row:
    what: str
    ours: float | str
    unit: str = "s"
    baseline: float | None = None
    """Measured in the same run, in the same unit."""
    against: str = ""
    target: str = ""


def median_seconds(*jobs, repeats=5):
    """The jobs take turns, so that a busy moment slows all of them alike."""
    taken = [[] for _ in jobs]
    for _ in range(repeats):
        for job, times in zip(jobs, taken, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in taken]


def process(*command, stdin=b"", exits=0, **options):
    """A job that runs a whole process, and fails if that ends in another way than expected."""

    def job():
        done = subprocess.run(command, input=stdin, capture_output=True, **options)
        if done.returncode != exits:
            raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr[-2000:]}")
        return done

    return job
