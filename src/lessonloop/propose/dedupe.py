"""A model says whether each new theme is the same as a known one, contradicts one, or is different."""

from collections.abc import Callable, Sequence

from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.drafting.comparison import BATCH, MAX_KNOWN, Comparison, Match, Matches
from lessonloop.drafting.team import Team
from lessonloop.ledger import Theme
from lessonloop.models.backend import BadAnswer
from lessonloop.models.model import Model, ask_in_halves

_LINE = 240
_MAX_BAD_ANSWERS = 14  # enough to halve one batch down to a single line, and ask about the rest
_BATCHES_PER_SAVE = 10
_KEPT_FOR_DRAFTING = 0.3  # of the budget, so that a flood of proposals cannot stop all pull requests


class Deduplicator:
    def __init__(self, team: Team, model: Model) -> None:
        self.team, self.model, self.themes = team, model, team.ledger.themes
        self.lines: dict[str, str] = {}
        self.shortlist = Shortlist()
        self.folded: dict[str, str] = {}
        self.bad_answers = 0

    def run(self, save: Callable[[], None]) -> None:
        """Raises `BadAnswer` once the rest is done, if the model left something undecided."""
        new = [one for one in self.themes.values() if not one.compared and not one.is_unanswerable]
        if new:
            self.learn_known()
        for number, start in enumerate(range(0, len(new), BATCH), 1):
            progress(f"Comparing new proposals: {start:,} of {len(new):,}")
            self.model.budget.check(self.model.budget.max_dollars * _KEPT_FOR_DRAFTING)
            self.compare(new[start : start + BATCH])
            if number % _BATCHES_PER_SAVE == 0:
                save()
        if undecided := sum(not theme.compared for theme in new):
            raise BadAnswer(f"it left {undecided:,} of {len(new):,} new proposals undecided")

    def look_again(self, due: Sequence[Theme]) -> None:
        """Shortlists miss paraphrases, so what is about to be drafted meets all that people have decided."""
        batch = [one for one in due if one.skimmed and not one.is_unanswerable][:BATCH]
        if not batch:
            return
        self.learn_known()
        decided = [key for key in self.lines if key not in self.themes or self.themes[key].state != "waiting"]
        answered = {theme.id for theme in batch}
        for start in range(0, len(decided), MAX_KNOWN):
            if left := [theme for theme in batch if theme.id in self.themes and not theme.covered_by]:
                answered -= {one.id for one in left} - self.ask(left, decided[start : start + MAX_KNOWN])
        for theme in batch:
            theme.mark_skimmed(theme.id not in answered)
        if len(answered) < len(batch):
            raise BadAnswer("it left proposals undecided")

    def learn_known(self) -> None:
        """In the order that fills a shortlist's spare room: what has most often come back goes first."""
        for theme in sorted(self.themes.values(), key=lambda theme: theme.weight, reverse=True):
            if theme.compared and not theme.made_by:
                self.learn(theme.id, self.line(theme.summary))
        for key, instruction in self.team.instructions.items():
            self.learn(key, self.line(instruction.text))

    def learn(self, key: str, line: str) -> None:
        if key not in self.lines:
            self.lines[key] = line
            self.shortlist.add(key, line)

    def line(self, text: str) -> str:
        return clip(one_line(self.team.redactor.for_model(text)), _LINE)

    def compare(self, batch: list[Theme]) -> None:
        for part, failure in ask_in_halves(batch, self.compare_with_shortlist):
            if failure:
                self.bad_answers += 1
                if len(part) == 1:
                    part[0].mark_unanswered()
                if self.bad_answers > _MAX_BAD_ANSWERS:
                    raise failure

    def compare_with_shortlist(self, batch: Sequence[Theme]) -> None:
        known = self.shortlist.choose([theme.summary for theme in batch], MAX_KNOWN)
        skimmed = len(known) < len(self.lines)
        for name in sorted(self.ask(batch, known) & self.themes.keys()):
            self.themes[name].mark_skimmed(skimmed)
            self.learn(name, self.line(self.themes[name].summary))

    def ask(self, batch: Sequence[Theme], known: Sequence[str]) -> set[str]:
        """The ids of those that were decided."""
        new = {theme.id: self.line(theme.summary) for theme in batch}
        comparison = Comparison({key: self.lines[key] for key in known}, new)
        if not known and len(new) == 1:
            answer = Matches([Match("N1", "different", "")])
        else:
            answer = self.model.ask("drafter", self.team.base.prompt("dedupe"), comparison.text, Matches)
        decisions = comparison.decisions(answer)
        for theme in batch:
            if theme.id in decisions:
                self.decide(theme, *decisions[theme.id])
            else:
                theme.mark_unanswered()
        for theme in batch:
            theme.mark_contradicting(self.survivor(theme.contradicts))
        return set(decisions)

    def decide(self, theme: Theme, relation: str, other: str) -> None:
        other = self.survivor(other)
        theme.mark_compared()
        if relation == "different" or other == theme.id:
            return
        if relation == "contradicts":
            theme.mark_contradicting(other)
        elif other in self.themes:
            self.team.ledger.fold(theme, self.themes[other])
            self.folded[theme.id] = other
        else:
            theme.mark_covered_by(other)

    def survivor(self, key: str) -> str:
        while key in self.folded:
            key = self.folded[key]
        return key
