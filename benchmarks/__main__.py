"""Prints a Markdown table for each area, measured under a scratch home."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import benchmarks
from tests.support.environment import replaced_environment

AREAS = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]


def amount(value, unit):
    if isinstance(value, str):
        return value
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def line(row):
    baseline = f"{amount(row.baseline, row.unit)}, {row.against}" if row.baseline else row.against
    ratio = f"{row.ours / row.baseline:.2f}x" if row.baseline else ""
    return f"| {row.what} | {amount(row.ours, row.unit)} | {baseline} | {ratio} | {row.target} |"


if unknown := set(sys.argv[1:]) - set(AREAS):
    sys.exit(f"No such area: {', '.join(unknown)}. Choose from {', '.join(AREAS)}.")
for area in sys.argv[1:] or AREAS:
    print(f"\n### {area}\n\n| What | Ours | Baseline | Ratio | Target |\n|---|--:|---|--:|---|")
    with tempfile.TemporaryDirectory() as scratch, replaced_environment(Path(scratch, "home")):
        for row in importlib.import_module(f"benchmarks.{area}").rows(Path(scratch)):
            print(line(row), flush=True)
