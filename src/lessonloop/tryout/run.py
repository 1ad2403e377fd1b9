"""`lessonloop try`: its steps in order, and what it says between them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from lessonloop.code_review.run import CodeReview
from lessonloop.core import sending
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment, private_folder
from lessonloop.core.terminal import count, progress, say, warn
from lessonloop.drafting.job import WeeklyJob
from lessonloop.evidence import READABLE, files_under, find_transcripts, sessions_in
from lessonloop.evidence.moment import Sighting
from lessonloop.evidence.source import SourceFile
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.extractor import digest_tokens, has_digest
from lessonloop.extract.gather import gather
from lessonloop.extract.run import make_proposals
from lessonloop.extract.triage import triage
from lessonloop.inbox import Shared, member_key, send_to_inbox, shared_by_review
from lessonloop.ledger import Theme
from lessonloop.lessons.catalog import catalog_of
from lessonloop.models.backend import BadAnswer, Unavailable
from lessonloop.models.budget import BudgetSpent
from lessonloop.models.credentials import CREDENTIAL_SETTINGS
from lessonloop.models.model import Model, open_model
from lessonloop.proposal import Proposal, for_team
from lessonloop.scan import ScanSummary, Survey, show_failures
from lessonloop.store.database import copy_store, open_store
from lessonloop.store.proposals import Outbox
from lessonloop.store.pruning import prune
from lessonloop.tryout.firings import has_rule, replay
from lessonloop.tryout.review import TOKENS_PER_PULL, github_of, review_to_read
from lessonloop.tryout.saved import Saved
from lessonloop.tryout.scratch import scratch_clone, team_files
from lessonloop.tryout.show import Found, show_lesson
from lessonloop.tryout.spending import Cap, ask_consent, default_cap, estimate
from lessonloop.tryout.team import SHOWN, ScratchTeam, is_drafted

_CANDIDATES, _MOST_ROUNDS = 10, 3
"""How many proposals go to the team's side in one round. Some will turn out covered, alike or declined."""


@dataclass(frozen=True)
class Options:
    paths: Sequence[Path]
    yes: bool
    max_dollars: float | None
    sandbox: bool
    setup: bool = True
    other_agents: bool | None = None


def try_out(repo: Repo, options: Options) -> None:
    files = list(
        {file.identity: file for file in find_transcripts(repo) + files_under(options.paths)}.values()
    )
    has_model = bool(open_model(team_files(repo).config.models, Cap()))
    github = github_of(repo) if has_model else None
    if not (files or github):
        raise _no_session(repo)
    sending.ask_once(options.other_agents, lambda: sessions_in(files), yes=options.yes)
    # Only a run with a model asks for consent, and nothing is installed without that or the sandbox.
    installs = options.setup and options.sandbox and has_model
    with (
        _own_state(repo) as state,
        scratch_clone(repo, state.folder / "clone", with_recipe=installs) as clone,
        open_store(state) as store,
    ):
        prune(store)
        saved, cap = Saved.read(state.folder, clone.snapshot()), Cap()
        extraction = Extraction(repo, store, places=_CANDIDATES, budget=cap)
        extraction.snapshot = clone.snapshot()  # their own `skills/` or `extractor/` may not be ours
        scratch = ScratchTeam(clone, saved, cap, options.sandbox)
        review = review_to_read(repo, github, scratch.team) if github else None
        if not (files or review or saved.ledger.reviewed.read):
            raise _no_session(repo)
        _Tryout(options, files, state, extraction, scratch, review).run()


def _no_session(repo: Repo) -> CouldNotRun:
    return CouldNotRun(
        f"No session of {READABLE} was found for {repo.root}.",
        "Run this where you have worked with one, or name a folder of transcripts. "
        "`lessonloop demo` needs none.",
    )


@contextmanager
def _own_state(repo: Repo) -> Iterator[Enrolment]:
    """Lock `try`'s state folder. It starts from what the daily run has paid for, if there is one."""
    state = Enrolment.for_trying(repo)
    private_folder(state.folder.parent.name, state.folder.name)
    try:
        with filelock.FileLock(state.folder / "lock", blocking=False):
            if enrolment := Enrolment.find(repo):
                copy_store(enrolment, state)
            yield state
    except filelock.Timeout:
        cause = "Another `lessonloop try` is running for this repository."
        raise CouldNotRun(cause, "Wait for it to end.") from None


@dataclass
class _Tryout:
    options: Options
    files: Sequence[SourceFile]
    state: Enrolment
    extraction: Extraction
    scratch: ScratchTeam
    review: CodeReview | None

    def run(self) -> None:
        """Show whatever was found, even if a step was stopped. What stopped it is raised at the end."""
        if self.files:
            self._read()
        has_model = self._agree()
        stops = self._find_lessons()
        found = [self._look_into(theme) for theme in self.scratch.best(bool(stops))]
        saved = self.scratch.saved
        saved.outcome.to_keep = [
            one.theme.id for one in found if is_drafted(one.theme) and one.result.word != "not proven"
        ]
        saved.write()
        if found or not stops:
            self._show(found, has_model)
        if stops:
            raise stops[0]

    def _read(self) -> None:
        progress(f"Reading {count(len(self.files), 'transcript')}")
        gather(self.extraction, self.state, self.options.paths)
        triage(self.extraction)
        sessions = self.extraction.sessions.total()
        if not sessions:
            remedy = f"Check that they are transcripts of {READABLE}; if so, upgrade lessonloop."
            raise CouldNotRun("No session was recognised in these files.", remedy)
        say(f"Read {count(sessions, 'session')} on this machine.", bold=True)
        if others := self.extraction.sessions.other_agents():
            say(sending.describe(others, "try"))

    def _agree(self) -> bool:
        """Have the person agree to what will be sent and spent. Return whether there is a model."""
        models, cap = self.extraction.snapshot.config.models, self.scratch.budget
        if not (model := open_model(models, cap)):
            cap.max_dollars = 0
            say("There is no model, so nothing is sent or spent, and this is what code alone can find.")
            return False
        tokens = digest_tokens(self.extraction)
        pulls = len(self.review.due) if self.review else 0
        proposals = _CANDIDATES if tokens or pulls or self._wants_more() else 0
        dollars = estimate(models, tokens + pulls * TOKENS_PER_PULL, proposals, self.scratch.free_places)
        cap.max_dollars = self.options.max_dollars or default_cap(dollars)
        setup = self.extraction.snapshot.config.gate.setup
        ask_consent(
            model, tokens, dollars, setup, pulls=pulls, sandbox=self.options.sandbox, yes=self.options.yes
        )
        return True

    def _find_lessons(self) -> list[CouldNotRun]:
        """Extract, share and propose, and again while too few lessons stand. Return what stopped a step."""
        stops: list[CouldNotRun] = []
        for _ in range(_MOST_ROUNDS):
            if self.scratch.free_places or has_digest(self.extraction):
                stops += self._extract()
            outgoing = (for_team(one, self.extraction.redactor)[0] for one in self._proposals().values())
            send_to_inbox(self.scratch.team.remote, self.state.laptop, outgoing)
            stops += self.scratch.propose(self._read_review)
            if stops or not self._wants_more():
                break
        return stops

    def _read_review(self, job: WeeklyJob, model: Model | None) -> None:
        """Once in a run. Sessions are the main thing, so a fault of GitHub's is only said."""
        review, self.review = self.review, None
        if review:
            try:
                review.read(job, model)
            except (BadAnswer, BudgetSpent, Unavailable):
                raise
            except CouldNotRun:
                warn(job.team.ledger.reviewed.last_run)
            else:
                say(job.team.ledger.reviewed.last_run)

    def _wants_more(self) -> bool:
        return bool(self.scratch.free_places and self.extraction.proposals.in_line())

    def _extract(self) -> list[CouldNotRun]:
        progress("Looking for lessons")
        try:
            make_proposals(self.extraction)
        except (BadAnswer, BudgetSpent) as stop:
            return [stop]
        return []

    def _proposals(self) -> dict[str, Proposal]:
        """Return every proposal, by member key. None is marked as shared: the real team has seen none."""
        outbox = Outbox(self.extraction.store)
        proposals = [*outbox.shared(), *outbox.waiting()]
        return {member_key(Shared(self.state.laptop, proposal)): proposal for proposal in proposals}

    def _members(self, theme: Theme) -> list[Proposal]:
        return [proposal for key, proposal in self._proposals().items() if key in theme.members]

    def _sightings(self, theme: Theme) -> list[Sighting]:
        found = (one for each in self._members(theme) for one in self.extraction.proposals.sightings(each.id))
        return sorted(found, key=lambda sighting: sighting.time)

    def _look_into(self, theme: Theme) -> Found:
        sightings, covering = self._sightings(theme), self.scratch.team.instructions.get(theme.covered_by)
        lesson = firings = None
        if draft := theme.draft:
            drafted = self.scratch.team.base.changed(draft.changes)
            lesson = catalog_of(drafted, draft.lesson).lessons.get(draft.lesson)
        if lesson and sightings and has_rule(lesson):
            firings = replay(lesson, self.extraction.history, self.state.repo.root)
        from_review = shared_by_review(self.scratch.team.ledger.reviewed)
        members = self._members(theme) + [
            one.proposal for one in from_review if member_key(one) in theme.members
        ]
        return Found(theme, lesson, covering, members, sightings, firings, self.scratch.result_of(theme))

    def _show(self, found: Sequence[Found], has_model: bool) -> None:
        for place, one in enumerate(found, 1):
            show_lesson(place, one)
        if not found:
            say(
                "\nNo lesson was found." if has_model else "\nCode alone is sure of no lesson here.",
                bold=True,
            )
        if len(found) < SHOWN and not has_model:
            show_failures(
                "Failures that keep coming back", ScanSummary.of(Survey(self.files)).recurring, SHOWN
            )
        say()
        refused = any(one.result.word == "not proven" for one in found)
        if refused and not self.extraction.snapshot.config.gate.setup:
            say("A case has none of your project's dependencies, unless `gate.setup` installs them.")
        elif self.extraction.snapshot.config.gate.setup != team_files(
            self.state.repo
        ).config.gate.setup and any(one.result.word == "not tried" for one in found):
            say("If your dependencies could not be installed, --no-setup tries the cases without them.")
        if covered := len(self.scratch.saved.ledger.heaviest("covered")):
            say(f"Left out: {count(covered, 'lesson')} that your instructions already have.")
        if unneeded := len(self.scratch.saved.ledger.heaviest("not-needed")):
            say(f"Left out: {count(unneeded, 'lesson')} that the agent did not need in any trial.")
        spent = f"Spent ${self.scratch.budget.dollars:.2f}. " if has_model else ""
        say(f"{spent}Your repository is unchanged.")
        if kept := len(self.scratch.saved.outcome.to_keep):
            say(f"To keep {count(kept, 'lesson')}, at no further cost: lessonloop try --keep", bold=True)
        if not has_model:
            say(f"Most lessons take a model: put `claude` on PATH, or set {CREDENTIAL_SETTINGS}.")
