"""What every area measures with."""

import operator
import statistics
import subprocess
import sys
import time
from dataclasses import KW_ONLY, dataclass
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
    _: KW_ONLY
    # Targets. The first three are for `ours`, in its unit.
    at_least: float | None = None
    at_most: float | None = None
    under: float | None = None
    max_ratio: float | None = None
    """For `ours` divided by `baseline`. It is not checked where the baseline could not be measured."""

    def targets(self):
        """Each target in words, and whether it is met. Text in place of a figure meets none."""
        bounds = (
            ("at least", operator.ge, self.at_least),
            ("at most", operator.le, self.at_most),
            ("under", operator.lt, self.under),
        )
        is_figure = not isinstance(self.ours, str)
        for words, holds, bound in bounds:
            if bound is not None:
                yield f"{words} {_amount(bound, self.unit)}", is_figure and holds(self.ours, bound)
        if self.max_ratio is not None and self.baseline is not None:
            yield f"at most {self.max_ratio:g}x", is_figure and self.ours <= self.max_ratio * self.baseline


def show_table(title, rows):
    """Prints each row as soon as it is measured, and returns the number of missed targets."""
    print(f"\n### {title}\n\n| What | Ours | Baseline | Ratio | Target |\n|---|--:|---|--:|---|")
    misses = 0
    for row in rows:
        baseline = f"{_amount(row.baseline, row.unit)}, {row.against}" if row.baseline else row.against
        ratio = f"{row.ours / row.baseline:.2f}x" if row.baseline else ""
        targets = "; ".join(words if is_met else f"**missed:** {words}" for words, is_met in row.targets())
        print(
            f"| {row.what} | {_amount(row.ours, row.unit)} | {baseline} | {ratio} | {targets} |", flush=True
        )
        misses += sum(not is_met for _, is_met in row.targets())
    return misses


def _amount(value, unit):
    if isinstance(value, str):
        return value
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return (f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}").strip()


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
