"""The drafting half of the weekly job: sort the inbox, then fill the free places, heaviest first."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.inbox.reading import Shared, read_inbox
from lessonloop.models.backend import BadAnswer, Unavailable
from lessonloop.models.model import open_model
from lessonloop.propose.assigning import Assigner, Waits
from lessonloop.propose.assignment import Assignment
from lessonloop.propose.checks import unsafe
from lessonloop.propose.dedupe import Deduplicator
from lessonloop.propose.escalation import count_repeats
from lessonloop.propose.intake import take_in
from lessonloop.propose.job import Job
from lessonloop.propose.known_case import usable_report
from lessonloop.propose.ledger import Theme
from lessonloop.propose.support import Support
from lessonloop.propose.triage import is_due, weigh
from lessonloop.propose.workshop import Untried, Workshop
from lessonloop.runner.runner import open_runner

_TRIES_PER_PLACE = 4


class Weekly:
    def __init__(self, job: Job, sandbox: bool) -> None:
        self.job, self.team, self.sandbox = job, job.team, sandbox
        self.model = open_model(self.team.base.config.models, job.budget)
        self.has_model = self.model is not None
        self.stops: list[CouldNotRun] = []
        self.resources = ExitStack()
        self.places = self.team.free_places
        self.tries = self.places * _TRIES_PER_PLACE

    def run(self) -> None:
        """Whatever cannot run holds up nothing else, and is raised at the end."""
        inbox = self.sort()
        with self.resources:
            self.fill_places(inbox)
        if self.stops:
            raise self.stops[0]

    def sort(self) -> dict[str, Shared]:
        progress("Reading the inbox")
        inbox = read_inbox(self.team.remote)
        usable = take_in(self.team, inbox)
        try:
            if self.model:
                Deduplicator(self.team, self.model).run(self.job.save)
        except CouldNotRun as stop:
            self.stops.append(stop)
            self.model = None if isinstance(stop, Unavailable) else self.model
        weigh(self.team, usable)
        count_repeats(self.team, inbox.counts)
        return usable

    def fill_places(self, inbox: Mapping[str, Shared]) -> None:
        assigner = Assigner(self.team, inbox)
        assigner.settle_contradictions()
        for theme in self.team.ledger.heaviest("waiting", "ready", "rejected", "failed", "covered"):
            if theme.state == "ready" and theme.draft and theme.draft.fits(self.team.base):
                self.places -= 1
            elif theme.made_by != "audit" and is_due(
                self.team, theme, Support.of(theme, inbox), self.has_model
            ):
                try:
                    self.draft(theme, assigner)
                except Waits as reason:
                    theme.mark("waiting", str(reason))

    def draft(self, theme: Theme, assigner: Assigner) -> None:
        if self.places <= 0 or self.tries <= 0:
            raise Waits("Heavier lessons come first.")
        assignment = assigner.assign(theme)
        if not (self.model or theme.draft or usable_report(assignment)):
            raise Waits(self.stops[-1].cause if self.has_model else "Drafting it needs a model.")
        progress(f"Drafting and trying {theme.id}")
        self.tries -= 1
        self.make(theme, assignment)
        if theme.state == "ready":
            self.places -= 1
            assigner.mark_heard(theme)
        self.job.save()

    def make(self, theme: Theme, assignment: Assignment) -> None:
        untried = theme.draft if theme.draft and theme.draft.fits(self.team.base) else None
        try:
            attempt = self.workshop.make(assignment, self.model, untried)
        except CouldNotRun as stop:
            self.put_off(theme, stop)
            return
        if attempt.problem and self.has_model and not self.model:
            raise Waits(self.stops[-1].cause)  # the model, once it is back, may do better
        theme.keep(attempt.draft, attempt.problem)
        self.job.week.drafted += 1
        self.job.week.failed += bool(attempt.problem)

    def put_off(self, theme: Theme, stop: CouldNotRun) -> None:
        self.stops.append(stop)
        theme.mark("waiting", str(stop))
        if isinstance(stop, BadAnswer):
            theme.unanswered += 1
            return
        self.model = None  # no more drafts are paid for that might not be tried
        if isinstance(stop, Untried) and not unsafe(self.team, stop.draft):
            theme.draft = stop.draft

    @cached_property
    def workshop(self) -> Workshop:
        """Opened late, since the team's `setup` command may be slow and most runs draft little."""
        team, budget = self.team, self.job.budget
        opening = open_runner(
            team.remote.repo, team.commit, team.base, team.base.config, budget, self.sandbox
        )
        return Workshop(team, self.resources.enter_context(opening))
