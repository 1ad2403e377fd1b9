"""The team's steps in the scratch clone: `propose` up to its drafts, and the gate on each of the best."""

import dataclasses
from collections.abc import Iterator, Sequence

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import remove_tree
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress
from lessonloop.drafting.drafter import Untried
from lessonloop.drafting.job import WeeklyJob
from lessonloop.drafting.team import Team, catch_up
from lessonloop.gate.gate import gate
from lessonloop.gate.report import GateReport
from lessonloop.ledger import Theme
from lessonloop.lessons.draft import Draft
from lessonloop.lessons.sync import with_generated
from lessonloop.models.budget import Budget
from lessonloop.propose.weekly import Proposer, ReadReview
from lessonloop.tryout.saved import Remembering, Result, Saved, key_of

SHOWN = 3

_PROOFS = {
    "repro": "The failure came back in a copy of the repository, and the lesson's command cured it.",
    "replay": "The guard blocks the wrong calls of its case, and lets the right ones through.",
}


class _ScratchProposer(Proposer):
    def holds_a_place(self, theme: Theme) -> bool:
        """With no model or no sandbox, few drafts can be tried, and each would have another paid for."""
        return is_drafted(theme)


@dataclasses.dataclass
class ScratchTeam:
    """A team of one, whose ledger is the saved one. It opens no request."""

    clone: Repo
    saved: Saved
    budget: Budget
    sandbox: bool

    def __post_init__(self) -> None:
        self.team = dataclasses.replace(Team.find(self.clone), ledger=self.saved.ledger)
        catch_up(self.team)

    @property
    def free_places(self) -> int:
        return max(0, SHOWN - sum(map(is_drafted, self.team.ledger.themes.values())))

    def propose(self, read_review: ReadReview | None = None) -> list[CouldNotRun]:
        """Draft the heaviest themes. Return what stopped it, other than a draft that could not be tried."""
        job = WeeklyJob(self.team, "propose", self.saved.ledger_file, self.budget)
        proposer = _ScratchProposer(job, self.sandbox, SHOWN, read_review)
        answers = self.saved.folder / "answers"
        if model := proposer.model:
            proposer.model = dataclasses.replace(model, backend=Remembering(model.backend, answers))
        self.saved.write()
        try:
            proposer.run()
        except CouldNotRun as stop:
            proposer.stops.append(stop)
        finally:
            self.saved.write()
        remove_tree(answers)  # the ledger holds the good ones now, and a bad one deserves another try
        return [stop for stop in proposer.stops if not isinstance(stop, Untried)]

    def best(self, was_stopped: bool) -> Sequence[Theme]:
        """Return the themes to show: drafts that stand, then refused drafts, then those that a stop held up.

        What the instructions cover, the drafter declined, or has too little evidence is left out.
        """
        themes = self.team.ledger.heaviest("ready", "waiting", "failed")
        shown = [
            one for one in themes if one.members and (one.draft or (was_stopped and one.state == "waiting"))
        ]
        return sorted(shown, key=lambda theme: (not is_drafted(theme), not theme.draft))[:SHOWN]

    def result_of(self, theme: Theme) -> Result:
        if not theme.draft:
            return Result("not tried", theme.reason)
        if theme.state == "failed":
            return Result("not proven", theme.reason.partition("\n- ")[0])  # without the list of actions
        results, key = self.saved.outcome.results, key_of(theme.draft)
        if key not in results or results[key].word == "not tried":
            results[key] = self._gate(theme.draft)
            self.saved.write()
        return results[key]

    def _gate(self, draft: Draft) -> Result:
        progress(f"Gating {draft.lesson}")
        base, changes = self.team.commit, with_generated(self.team.base, draft.changes)
        head = self.clone.git.commit([base], changes, draft.id)
        report = gate(self.clone, base, head, self.sandbox, budget=self.budget)
        return next(_results_in(report, draft.lesson), Result("not tried", "The gate had no case to run."))


def is_drafted(theme: Theme) -> bool:
    """Whether it has a draft that has passed its rehearsal, or could not have one."""
    return theme.draft is not None and theme.state in ("ready", "waiting")


def _results_in(report: GateReport, lesson: str) -> Iterator[Result]:
    """Yield what a report says, worst first."""
    yield from (Result("not proven", each.message) for each in report.lessons if each.refuses)
    yield from (Result("not proven", each.message) for each in report.findings if each.refuses)
    for judgement in (each for each in report.lessons if each.id == lesson):
        yield from (Result("not tried", trial.detail) for trial in judgement.trials if trial.stop)
        if judgement.verdict == "proven":
            without, with_it = judgement.trials[0].without, judgement.trials[0].with_lesson
            runs = (
                f"The agent failed {without.failed} of {without.failed + without.passed} runs without it,"
                f" and passed {with_it.passed} of {with_it.failed + with_it.passed} with it."
            )
            yield Result("proven", runs if judgement.basis == "agent" else _PROOFS[judgement.basis])
