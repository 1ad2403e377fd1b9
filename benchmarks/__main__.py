"""Prints a Markdown table for each area, measured under a scratch home. A missed target exits with 1."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import benchmarks
from benchmarks._measure import show_table
from tests.support.environment import replaced_environment

AREAS = [
    one.name for one in pkgutil.iter_modules(benchmarks.__path__) if one.name[0] != "_" and not one.ispkg
]


def main(arguments):
    if arguments[:1] == ["yield"]:  # It needs a history, so it runs only when it is named.
        from benchmarks.lesson_yield.command import command

        return command(arguments[1:], "python -m benchmarks yield")
    if unknown := set(arguments) - set(AREAS):
        return f"No such area: {', '.join(unknown)}. Choose from {', '.join(AREAS)}; or `yield` by itself."
    misses = 0
    for area in arguments or AREAS:
        with tempfile.TemporaryDirectory() as scratch, replaced_environment(Path(scratch, "home")):
            misses += show_table(area, importlib.import_module(f"benchmarks.{area}").rows(Path(scratch)))
    return f"Targets missed: {misses}." if misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
