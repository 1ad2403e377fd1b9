"""Drafting one assignment and trying it, with a bounded number of redrafts."""

from collections.abc import Iterator

import msgspec

from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.models.model import Model
from lessonloop.propose.assignment import Assignment
from lessonloop.propose.checks import unsafe
from lessonloop.propose.draft import Draft
from lessonloop.propose.drafted import Drafted, make_draft
from lessonloop.propose.excerpts import Excerpts
from lessonloop.propose.known_case import draft_known_case
from lessonloop.propose.question import question, tagged
from lessonloop.propose.team import Team
from lessonloop.propose.trial import Attempt, try_out
from lessonloop.redaction.download import fetch_name_model
from lessonloop.runner.runner import Runner

_ANSWER_TOKENS = 6000


class Untried(CouldNotRun):
    """A draft has been paid for, and its trial could not run."""

    def __init__(self, stop: CouldNotRun, draft: Draft) -> None:
        super().__init__(stop.cause, stop.remedy)
        self.draft = draft


class Workshop:
    def __init__(self, team: Team, runner: Runner) -> None:
        self.team, self.runner = team, runner
        self.excerpts = Excerpts(team)

    def make(self, assignment: Assignment, model: Model | None, untried: Draft | None = None) -> Attempt:
        """The first attempt that passes; otherwise the last problem, with the last draft worth keeping."""
        kept, problem = None, "Drafting it needs a model."
        for attempt in self._attempts(assignment, model, untried):
            if not attempt.problem:
                return attempt
            problem = self.team.redactor.for_model(attempt.problem)
            if attempt.draft and not unsafe(self.team, attempt.draft):
                kept = attempt.draft
        return Attempt(kept, problem)

    def _attempts(
        self, assignment: Assignment, model: Model | None, untried: Draft | None
    ) -> Iterator[Attempt]:
        earlier = ""
        if draft := untried or draft_known_case(self.team, self.runner, assignment):
            yield (attempt := self._try(draft))
            earlier = self._feedback("\n".join(filter(None, draft.files.values())), attempt.problem)
        if model:
            yield from self._model_attempts(model, assignment, earlier)

    def _model_attempts(self, model: Model, assignment: Assignment, earlier: str) -> Iterator[Attempt]:
        fetch_name_model()  # before anything is paid for, since no answer can be used without it
        prompt, text = self.team.base.prompt("draft"), question(self.team, self.excerpts, assignment)
        for _ in range(1 + self.team.base.config.propose.redrafts):
            answer = model.ask("drafter", prompt, text + earlier, Drafted, _ANSWER_TOKENS)
            if answer.decline.strip():
                yield Attempt(None, f"The drafter declined: {answer.decline}")
                return
            try:
                attempt = self._try(make_draft(self.team.base, assignment, answer, self.team.redactor))
            except BadFile as problem:
                attempt = Attempt(None, str(problem))
            yield attempt
            earlier += self._feedback(msgspec.json.encode(answer).decode(), attempt.problem)

    def _try(self, draft: Draft) -> Attempt:
        try:
            return try_out(self.team, self.runner, draft)
        except CouldNotRun as stop:
            raise Untried(stop, draft) from None

    def _feedback(self, tried: str, problem: str) -> str:
        return "\n\n" + tagged("attempt", self.team.redactor.for_model(f"{tried}\n\nIt failed: {problem}"))
