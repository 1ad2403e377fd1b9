"""The laptop's commands as whole processes, on a small and a large history."""

import os
import random
import shutil
import sys
from datetime import UTC, datetime, timedelta

from benchmarks._measure import LESSONLOOP, Row, median_seconds, process
from lessonloop.core.state import Enrolment
from tests.support.project import Project
from tests.support.transcript import Transcript

SMALL, LARGE = 1000, 10_000
WORDS = ["add", "fix", "rename", "the", "order", "cart", "price", "test", "user", "page", "query", "cache"]
COMMANDS = [
    "pytest -q",
    "git status",
    "ruff check .",
    "make build",
    "npm run lint",
    "git add -A",
    "mypy",
    "ls src",
]


def laptop(folder, sessions):
    """A session has three turns and six commands; every fifth has a failure."""
    project, rng = Project.create(folder / "shop"), random.Random(sessions)
    os.environ["CLAUDE_CONFIG_DIR"] = str(folder / "claude")
    for number in range(sessions):
        session = Transcript(project.root, start=datetime.now(UTC) - timedelta(minutes=number))
        for _ in range(3):
            session.user(" ".join(rng.choices(WORDS, k=12))).runs(rng.choice(COMMANDS)).runs(
                rng.choice(COMMANDS)
            )
        if number % 5 == 0:
            session.fails("make build", f"error: cannot find the {rng.choice(WORDS)} module")
        session.save()
    return Enrolment.create(project.repo)


def rows(scratch):
    first_runs = []
    for sessions in (SMALL, LARGE):
        folder = scratch / str(sessions)
        root = laptop(folder, sessions).repo.root
        extract, status = (process(LESSONLOOP, name, cwd=root) for name in ("extract", "status"))
        first_runs += median_seconds(extract, repeats=1)
        [idle] = median_seconds(extract)
        shown, bare = median_seconds(status, process(sys.executable, "-c", "pass"), repeats=15)
        yield Row(f"`extract` with nothing new, {sessions:,} old sessions", idle, under=1)
        yield Row(f"`status`, {sessions:,} sessions", shown, "s", bare, "the bare interpreter", max_ratio=10)
        shutil.rmtree(folder)
    small, large = first_runs
    yield Row(
        f"first `extract` of {LARGE:,} sessions, no model",
        large,
        "s",
        small,
        f"{SMALL:,} sessions",
        max_ratio=10,
    )
