import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from lessonloop.core import shipped
from lessonloop.core.state import Enrolment
from lessonloop.store.counts import read_counts
from lessonloop.store.database import open_store
from lessonloop.store.health import read_health
from lessonloop.store.proposals import Outbox
from lessonloop.store.pruning import prune
from tests.support.extractor import Extractor
from tests.support.transcript import Transcript


class Laptop:
    """An enrolled clone, and what a test can see of it."""

    def __init__(self, project):
        self.project = project
        self.enrolment = Enrolment.create(project.repo)

    def session(self, **options):
        return Transcript(self.project.root, **options)

    def detour(self, name="gen", **options):
        error = f"ModuleNotFoundError: No module named 'shop.{name}'"
        session = self.session(**options).user("Start the API.").fails("python -m shop", error)
        return session.runs(f"make {name}").runs("python -m shop")

    def hook(self, event, session, **fields):
        """Fire the real capture hook."""
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.project.root), **fields}
        command = [sys.executable, "-B", shipped.ROOT / "hooks" / "capture.py"]
        subprocess.run(command, input=json.dumps(payload).encode(), cwd=self.project.root, check=True)

    def extract(self, *args, exits=0):
        return self.project.run("extract", *args, exits=exits).output

    def live_through(self, clock, weeks):
        """The store does not age by a leap of the clock, so it is pruned each week."""
        for _ in range(weeks):
            clock(7)
            self.read(prune)

    def status(self):
        return self.project.run("status", "--all").output

    def read(self, reader):
        with open_store(self.enrolment) as store:
            return reader(store)

    @property
    def proposals(self):
        return self.read(lambda store: Outbox(store).waiting())

    @property
    def health(self):
        return self.read(read_health)

    @property
    def days(self):
        return list(self.read(read_counts).days.values())

    @property
    def stored(self):
        """Every byte of the laptop's state."""
        return b"".join(file.read_bytes() for file in self.enrolment.folder.rglob("*") if file.is_file())


@pytest.fixture
def clock():
    """Starts at the coming noon, so that no test meets midnight and every file is older."""
    noon = datetime.now(UTC).replace(hour=12, minute=0) + timedelta(1)
    with time_machine.travel(noon) as traveller:
        yield lambda days: traveller.shift(timedelta(days))


@pytest.fixture
def laptop(project, clock):
    return Laptop(project)


@pytest.fixture
def extractor(model_api):
    return Extractor(model_api)
