"""What a check is given, and what it can say."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from lessonloop.core.config import Config
from lessonloop.core.errors import BadFile, CouldNotRun, Failure
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.hosts import host_of
from lessonloop.hosts.host import Host, SettingProblem
from lessonloop.hosts.remote import Remote
from lessonloop.ledger import Ledger, read_ledger
from lessonloop.lessons.catalog import read_catalog
from lessonloop.setup.daily import DailyRun
from lessonloop.setup.saved_secrets import IN_FILE
from lessonloop.store.database import open_store
from lessonloop.store.health import Health, read_health

_NAMED = 5


@dataclass(frozen=True)
class Problem:
    """Something that a check found wrong, with the remedy."""

    problem: str
    remedy: str
    certain: bool = True
    """False where the check could not be made."""

    @classmethod
    def of(cls, failure: Failure, certain: bool = True) -> "Problem":
        return cls(failure.cause, failure.remedy, certain)

    @classmethod
    def on_host(cls, found: SettingProblem) -> "Problem":
        return cls(found.problem, found.fix, found.certain)


@dataclass(frozen=True)
class Detail:
    """What a check looked at, where that helps to know even if all is well."""

    text: str


class NotNeeded(Exception):
    """Raised by a check that does not apply here. The message is the reason."""


class Installation:
    """What the checks examine: this clone, its enrolment and its team, each read when first needed."""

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
    def daily_run(self) -> DailyRun | None:
        enrolment = Enrolment.find(self.repo)
        return DailyRun.load(enrolment.folder) if enrolment else None

    @property
    def install_again(self) -> str:
        """The `install` command to recommend, which keeps the person's choice about a schedule."""
        if self.daily_run and self.daily_run.secrets_in_file:
            return f"`lessonloop install {IN_FILE}`"
        return "`lessonloop install`" if self.daily_run else "`lessonloop install --no-schedule`"

    @cached_property
    def health(self) -> Health:
        with open_store(self.enrolment) as store:
            return read_health(store)

    @cached_property
    def remote(self) -> Remote:
        return Remote.of(self.repo, self.config.share)

    @cached_property
    def host(self) -> Host:
        return host_of(self.remote)

    @cached_property
    def base(self) -> str:
        return self.remote.base()

    @cached_property
    def ledger(self) -> Ledger:
        return read_ledger(self.remote)


def listed(names: Collection[str]) -> str:
    """Join the first few names, and count the rest."""
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(list(names)[:_NAMED]) + more


def days_since(time: datetime) -> int:
    return (datetime.now(UTC) - time).days
