"""The parts of the loop that checks look at. One that cannot be had leaves its checks unmade."""

from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from lessonloop.core.config import Config
from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.github.client import GitHub
from lessonloop.github.remote import Remote
from lessonloop.lessons.catalog import read_catalog
from lessonloop.propose.ledger import Ledger, read_ledger
from lessonloop.setup.job import Job
from lessonloop.store.database import open_store
from lessonloop.store.health import Health, read_health


class Loop:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.snapshot = repo.snapshot()
        self.layout = self.snapshot.layout
        self.catalog = read_catalog(self.snapshot)

    @property
    def config(self) -> Config:
        try:
            return self.snapshot.config
        except BadFile:
            raise CouldNotRun(f"{self.layout.config} cannot be read.", "Correct it first.") from None

    @property
    def enrolment(self) -> Enrolment:
        if enrolment := Enrolment.find(self.repo):
            return enrolment
        raise CouldNotRun("This clone is not enrolled.", "Run `lessonloop install` first.")

    @cached_property
    def job(self) -> Job | None:
        enrolment = Enrolment.find(self.repo)
        return Job.load(enrolment.folder) if enrolment else None

    @property
    def install_again(self) -> str:
        """The command, as it keeps the person's choice about a schedule."""
        return "`lessonloop install`" if self.job else "`lessonloop install --no-schedule`"

    @cached_property
    def health(self) -> Health:
        with open_store(self.enrolment) as store:
            return read_health(store)

    @cached_property
    def remote(self) -> Remote:
        return Remote.of(self.repo, self.config.share)

    @cached_property
    def github(self) -> GitHub | None:
        return GitHub.for_repo(self.repo, self.remote.name)

    @cached_property
    def base(self) -> str:
        return self.remote.base()

    @cached_property
    def ledger(self) -> Ledger:
        return read_ledger(self.remote)


def days_since(moment: datetime) -> int:
    return (datetime.now(UTC) - moment).days


def changed_at(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)
