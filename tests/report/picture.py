"""Makes docs/report.png from the simulated quarter: `uv run python -m tests.report.picture`."""

import tempfile
from pathlib import Path

import time_machine

from tests.report.browser import chromium
from tests.support.environment import PROJECT, replaced_environment
from tests.support.quarter import END, build_quarter

with tempfile.TemporaryDirectory() as scratch, replaced_environment(Path(scratch, "home")):
    page = Path(scratch, "report.html")
    quarter = build_quarter(Path(scratch, "A simulated team (not real data)"))
    with time_machine.travel(END):
        quarter.project.run("report", "--html", page)
    chromium(page, f"--screenshot={PROJECT / 'docs' / 'report.png'}", "--window-size=1180,1157")
