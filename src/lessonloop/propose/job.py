"""The frame of a scheduled job: its part of the week's budget, its ledger, and publishing what it drafted."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from lessonloop.core.errors import CouldNotRun, Refused
from lessonloop.core.files import write_atomically
from lessonloop.core.repo import Repo
from lessonloop.github.refstore import decode
from lessonloop.models.spend import Budget
from lessonloop.propose.body import title_of
from lessonloop.propose.draft import Draft
from lessonloop.propose.fates import catch_up
from lessonloop.propose.ledger import FORMAT, Ledger, Theme, write_ledger
from lessonloop.propose.publish import publish
from lessonloop.propose.summary import show_requests, show_summary
from lessonloop.propose.team import Team
from lessonloop.propose.triage import is_held

MAX_FILE_BYTES = 64 * 1024 * 1024


class Job:
    def __init__(self, team: Team, name: Literal["propose", "audit"], file: Path | None) -> None:
        self.team, self.name, self.file = team, name, file
        self.week = team.ledger.this_week
        self.budget = Budget("budget.week", team.base.config.budget.week_for(name))
        self.budget.charge(self.week.dollars.get(name, 0), 0)

    def save(self) -> None:
        self.week.dollars[self.name] = self.budget.dollars
        if self.file:
            write_atomically(self.file, msgspec.json.encode(self.team.ledger))
        else:
            write_ledger(self.team.remote, self.team.ledger)

    def wants(self, draft_id: str, weight: int) -> bool:
        """False for a change that is queued or open, or that was turned down at over half this weight."""
        theme = self.team.ledger.themes.get(draft_id)
        if theme is None:
            return True
        if theme.made_by != "audit" or theme.state in ("ready", "open"):
            return False
        theme.sessions = weight
        return not is_held(self.team, theme)

    def offer(self, draft: Draft) -> None:
        """Queue a change to a merged lesson."""
        if self.wants(draft.id, draft.weight):
            lesson = self.team.catalog.lessons[draft.lesson]
            new = Theme(draft.id, title_of(draft), lesson.destination, "audit", sessions=draft.weight)
            self.team.ledger.themes.setdefault(draft.id, new).keep(draft)
            self.save()


@contextmanager
def open_job(repo: Repo, name: Literal["propose", "audit"], draft_to: Path | None) -> Iterator[Job]:
    """What is ready at the end is published, even if the rest could not run; or is left in `draft_to`."""
    team = Team.find(repo)
    team.ledger.begin_run()
    catch_up(team)
    job, stop = Job(team, name, draft_to), None
    job.save()  # fails now, before anything is paid for, where it cannot be written
    try:
        yield job
    except CouldNotRun as error:
        stop = error
    finally:
        job.save()
    if not draft_to:
        publish(repo, team.ledger, show_summary if name == "propose" else show_requests)
    if stop:
        raise stop


def publish_file(repo: Repo, file: Path) -> None:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"{file} is over the limit of {MAX_FILE_BYTES >> 20} MB.", "Draft again.")
    publish(repo, decode(str(file), file.read_bytes(), Ledger, FORMAT), show_summary)
