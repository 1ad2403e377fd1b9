"""What every area measures with."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LESSONLOOP = str(Path(sys.executable).with_name("lessonloop"))

# A small process in between, since a child's peak memory starts at its parent's.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
unit = 2**20 if sys.platform == "darwin" else 2**10
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / unit)
sys.exit(code)
"""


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


def seconds_and_megabytes(*command, **options):
    """One run's time, and the peak memory of its largest process."""
    return tuple(map(float, process(sys.executable, "-c", _WATCHER, *command, **options)().stdout.split()))
