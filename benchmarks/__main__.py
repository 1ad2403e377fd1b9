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
ON_A_HISTORY = {
    "yield": "lesson_yield.command",
    "proofs": "lesson_yield.proofs",
    "history": "_history",
    "guards": "_guard_replay",
}
"""These need a history, so they run only when they are named."""


def main(arguments):
    if arguments and arguments[0] in ON_A_HISTORY:
        module = importlib.import_module(f"benchmarks.{ON_A_HISTORY[arguments[0]]}")
        return module.command(arguments[1:], f"python -m benchmarks {arguments[0]}")
    if unknown := set(arguments) - set(AREAS):
        return f"No such area: {', '.join(unknown)}. Choose {', '.join(AREAS)}; or {', '.join(ON_A_HISTORY)}."
    misses = 0
    for area in arguments or AREAS:
        with tempfile.TemporaryDirectory() as scratch, replaced_environment(Path(scratch, "home")):
            misses += show_table(area, importlib.import_module(f"benchmarks.{area}").rows(Path(scratch)))
    return f"Targets missed: {misses}." if misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
