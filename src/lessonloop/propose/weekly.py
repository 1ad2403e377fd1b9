"""The drafting half of the weekly job: sort the inbox, then fill the free places, heaviest first."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.inbox.reading import Shared, read_inbox
from lessonloop.models.backend import BadAnswer, Unavailable
from lessonloop.models.model import open_model
from lessonloop.propose.assigning import Assigner
from lessonloop.propose.dedupe import Deduplicator
from lessonloop.propose.escalation import count_repeats
from lessonloop.propose.intake import take_in
from lessonloop.propose.job import Job
from lessonloop.propose.known_case import usable_report
from lessonloop.propose.ledger import Theme
from lessonloop.propose.support import Support
from lessonloop.propose.triage import Waits, check_due, is_held, weigh, with_enough_evidence
from lessonloop.propose.trial import Attempt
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
        if self.model:
            self.deduplicate(Deduplicator(self.team, self.model), usable)
        weigh(self.team, usable)
        count_repeats(self.team, inbox.counts)
        return usable

    def deduplicate(self, deduplicator: Deduplicator, inbox: Mapping[str, Shared]) -> None:
        with self.noting_a_stop():
            deduplicator.run(self.job.save)
        weigh(self.team, inbox)
        if self.model and self.places > 0:
            with self.noting_a_stop():
                deduplicator.look_again(with_enough_evidence(self.team, inbox))

    @contextmanager
    def noting_a_stop(self) -> Iterator[None]:
        try:
            yield
        except CouldNotRun as stop:
            self.stops.append(stop)
            if isinstance(stop, Unavailable):
                self.model = None

    def fill_places(self, inbox: Mapping[str, Shared]) -> None:
        assigner = Assigner(self.team, inbox)
        assigner.contradictions.settle()
        for theme in self.team.ledger.heaviest("waiting", "ready", "rejected", "failed", "covered"):
            if theme.draft and not theme.draft.fits(self.team.base):
                theme.drop_draft()
            if theme.state != "ready" and theme.made_by != "audit" and not is_held(self.team, theme):
                try:
                    check_due(self.team, theme, Support.of(theme, inbox), self.has_model)
                    self.draft(theme, assigner)
                except Waits as reason:
                    theme.mark("waiting", str(reason))
            self.places -= theme.state == "ready"

    def draft(self, theme: Theme, assigner: Assigner) -> None:
        if self.places <= 0 or self.tries <= 0:
            raise Waits("Heavier lessons come first.")
        assignment = assigner.assign(theme)
        if not (self.model or theme.draft or usable_report(assignment)):
            raise self.no_model()
        progress(f"Drafting and trying {theme.id}")
        self.tries -= 1
        try:
            self.keep(theme, self.workshop.make(assignment, self.model, theme.draft))
        except CouldNotRun as stop:
            self.put_off(theme, stop)
        if theme.state == "ready":
            assigner.contradictions.mark_heard(theme)
        self.job.save()

    def keep(self, theme: Theme, attempt: Attempt) -> None:
        if attempt.problem and self.has_model and not self.model:
            raise self.no_model()  # once it is back, it may do better
        theme.keep(attempt.draft, attempt.problem)
        self.job.week.drafted += 1
        self.job.week.failed += bool(attempt.problem)

    def put_off(self, theme: Theme, stop: CouldNotRun) -> None:
        self.stops.append(stop)
        theme.mark("waiting", str(stop))
        if isinstance(stop, Untried):
            theme.draft = stop.draft
        elif isinstance(stop, BadAnswer):
            theme.unanswered += 1
        else:
            self.model = None

    def no_model(self) -> Waits:
        return Waits(self.stops[-1].cause if self.has_model else "Drafting it needs a model.")

    @cached_property
    def workshop(self) -> Workshop:
        """Opened late, since the team's `setup` command may be slow and most runs draft little."""
        team, budget = self.team, self.job.budget
        opening = open_runner(
            team.remote.repo, team.commit, team.base, team.base.config, budget, self.sandbox
        )
        return Workshop(team, self.resources.enter_context(opening))
