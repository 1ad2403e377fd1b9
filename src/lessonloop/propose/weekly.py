"""`lessonloop propose`: sorts the inbox into themes, then drafts the heaviest for the free places."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property

from lessonloop.core.causes import settings_behind
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.terminal import progress
from lessonloop.drafting.drafter import Drafter, Untried
from lessonloop.drafting.job import WeeklyJob
from lessonloop.drafting.known_case import runnable_proposal
from lessonloop.drafting.rehearsal import Rehearsed
from lessonloop.inbox import Shared, read_inbox
from lessonloop.ledger import Theme
from lessonloop.lessons.draft import Draft
from lessonloop.models.backend import BadAnswer, Unavailable
from lessonloop.models.model import Model, open_model
from lessonloop.propose.dedupe import Deduplicator
from lessonloop.propose.intake import Support, count_repeats, take_in
from lessonloop.propose.selection import Assignments, Waits, check_due, weigh, with_enough_evidence
from lessonloop.runner.runner import open_runner

_TRIES_PER_PLACE = 4

ReadReview = Callable[[WeeklyJob, Model | None], None]
"""Puts what code review has taught in the ledger. It needs the extractor, so the command passes it in."""


class Proposer:
    """One run of `propose`. A place is room for one more open request."""

    def __init__(
        self, job: WeeklyJob, sandbox: bool, places: int | None = None, read_review: ReadReview | None = None
    ) -> None:
        self.read_review = read_review
        self.job, self.team, self.sandbox = job, job.team, sandbox
        self.model = open_model(self.team.base.config.models, job.budget)
        self.has_model = self.model is not None
        self.stops: list[CouldNotRun] = []
        self.resources = ExitStack()
        self.places = self.team.free_places if places is None else places
        self.tries = self.places * _TRIES_PER_PLACE

    def run(self) -> None:
        """Sort, then draft. Whatever cannot run holds up nothing else, and is raised at the end."""
        if self.read_review:
            with self._noting_a_stop():
                self.read_review(self.job, self.model)
        inbox = self._sort_inbox()
        with self.resources:
            self._fill_places(inbox)
        if self.stops:
            raise self.stops[0]

    def _sort_inbox(self) -> dict[str, Shared]:
        """Sort the inbox into themes and weigh them. Return the usable proposals, by member key."""
        progress("Reading the inbox")
        inbox = read_inbox(self.team.remote)
        usable = take_in(self.team, inbox)
        if self.model:
            self._deduplicate(Deduplicator(self.team, self.model), usable)
        weigh(self.team, usable)
        count_repeats(self.team, inbox.counts_by_person())
        return usable

    def _deduplicate(self, deduplicator: Deduplicator, inbox: Mapping[str, Shared]) -> None:
        with self._noting_a_stop():
            deduplicator.run(self.job.save)
        weigh(self.team, inbox)
        if self.model and self.places > 0:
            with self._noting_a_stop():
                deduplicator.look_again(with_enough_evidence(self.team, inbox))

    @contextmanager
    def _noting_a_stop(self) -> Iterator[None]:
        """Keep a `CouldNotRun` for the end of the run, and go on without a model that is unavailable."""
        try:
            yield
        except CouldNotRun as stop:
            self.stops.append(stop)
            if isinstance(stop, Unavailable):
                self.model = None

    def _fill_places(self, inbox: Mapping[str, Shared]) -> None:
        assignments = Assignments(self.team, inbox)
        assignments.contradictions.settle()
        for theme in self.team.ledger.heaviest(
            "waiting", "ready", "rejected", "failed", "not-needed", "covered"
        ):
            if theme.draft and not theme.draft.fits(self.team.base):
                theme.drop_draft()
            if theme.state != "ready" and theme.made_by != "audit":
                self._consider(theme, assignments, inbox)
            self.places -= self.holds_a_place(theme)

    def holds_a_place(self, theme: Theme) -> bool:
        return theme.state == "ready"

    def _consider(self, theme: Theme, assignments: Assignments, inbox: Mapping[str, Shared]) -> None:
        covering = self.team.instructions.get(theme.covered_by)
        theme.reconsider(covering.path if covering else "")
        if theme.state == "waiting":
            try:
                check_due(self.team, theme, Support.of(theme, inbox), self.has_model)
                self._draft(theme, assignments)
            except Waits as reason:
                theme.wait(str(reason))

    def _draft(self, theme: Theme, assignments: Assignments) -> None:
        if self.places <= 0 or self.tries <= 0:
            raise Waits("Heavier lessons come first.")
        assignment = assignments.assign(theme)
        if not (self.model or theme.draft or runnable_proposal(assignment)):
            raise self._no_model()
        progress(f"Drafting and trying {theme.id}")
        self.tries -= 1
        try:
            self._record_result(theme, self._drafter.make(assignment, self.model, theme.draft))
        except CouldNotRun as stop:
            self._put_off(theme, stop)
        if theme.state == "ready":
            assignments.contradictions.mark_shown(theme)
        self.job.save()

    def _record_result(self, theme: Theme, rehearsed: Rehearsed) -> None:
        if rehearsed.problem and self.has_model and not self.model:
            raise self._no_model()  # once it is back, it may do better
        self._follow(theme, rehearsed.draft)
        config = self.team.base.config
        own, others = (settings_behind(config, one) for one in (rehearsed.causes, rehearsed.other_causes))
        if rehearsed.provoked is False:
            theme.mark_not_needed(rehearsed.problem, others)
        elif rehearsed.problem:
            theme.fail(rehearsed.problem, rehearsed.draft, own, others)
        else:
            theme.make_ready(rehearsed.draft)
            theme.mark_passed_under(own)
        self.job.week.drafted += 1
        self.job.week.failed += bool(rehearsed.problem)

    def _put_off(self, theme: Theme, stop: CouldNotRun) -> None:
        self.stops.append(stop)
        untried = stop.draft if isinstance(stop, Untried) else None
        self._follow(theme, untried)
        theme.wait(str(stop), untried)
        if isinstance(stop, BadAnswer):
            theme.mark_unanswered()
        elif not isinstance(stop, Untried):
            self.model = None

    def _follow(self, theme: Theme, draft: Draft | None) -> None:
        """Give a theme the id and the destination that its draft ended up with."""
        if draft:
            self.team.ledger.rename(theme, draft.id)
            theme.describe(theme.summary, draft.destination(self.team.base) or theme.destination)

    def _no_model(self) -> Waits:
        return Waits(self.stops[-1].cause if self.has_model else "Drafting it needs a model.")

    @cached_property
    def _drafter(self) -> Drafter:
        """The drafter, opened late, since the team's `setup` may be slow and most runs draft little."""
        team, budget = self.team, self.job.budget
        opening = open_runner(
            team.remote.repo, team.commit, team.base, team.base.config, budget, self.sandbox
        )
        return Drafter(team, self.resources.enter_context(opening))
