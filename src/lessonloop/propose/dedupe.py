"""A model says whether each new theme is the same as a known one, contradicts one, or is different."""

from collections.abc import Callable, Sequence

from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.drafting.comparison import BATCH, MAX_KNOWN, Comparison, Match, Matches
from lessonloop.drafting.team import Team
from lessonloop.ledger import Theme
from lessonloop.lessons.loading import folder_of
from lessonloop.models.backend import BadAnswer
from lessonloop.models.model import Model, ask_in_halves

_MAX_LINE = 240
_MAX_BAD_ANSWERS = 14  # enough to halve one batch down to a single line, and ask about the rest
_BATCHES_PER_SAVE = 10
_KEPT_FOR_DRAFTING = 0.3  # of the budget, so that a flood of proposals cannot stop all pull requests


class Deduplicator:
    """Compares new themes with known themes and instructions, and joins those that say the same."""

    def __init__(self, team: Team, model: Model) -> None:
        self.team, self.model, self.themes = team, model, team.ledger.themes
        self.lines: dict[str, str] = {}
        self.shortlist = Shortlist()
        self.folded: dict[str, str] = {}
        self.bad_answers = 0

    def run(self, save: Callable[[], None]) -> None:
        """Compare every new theme. If the model leaves any undecided, raise `BadAnswer` after the rest."""
        new = [one for one in self.themes.values() if not one.compared and not one.is_unanswerable]
        if new:
            self._load_known()
        for number, start in enumerate(range(0, len(new), BATCH), 1):
            progress(f"Comparing new proposals: {start:,} of {len(new):,}")
            self.model.budget.check(self.model.budget.max_dollars * _KEPT_FOR_DRAFTING)
            self._compare(new[start : start + BATCH])
            if number % _BATCHES_PER_SAVE == 0:
                save()
        if undecided := sum(not theme.compared for theme in new):
            raise BadAnswer(f"it left {undecided:,} of {len(new):,} new proposals undecided")

    def look_again(self, due: Sequence[Theme]) -> None:
        """Compare themes that are due for a draft with all that has been drafted, or could be.

        They have met only a shortlist so far, and shortlists miss paraphrases.
        """
        batch = [one for one in due if one.partly_compared and not one.is_unanswerable][:BATCH]
        if not batch:
            return
        self._load_known()
        # One that waits and is not compared here has its own second look to come.
        later = {one.id for one in self.themes.values() if one.state == "waiting" and one.partly_compared}
        decided = [key for key in self.lines if key not in later]
        answered = {theme.id for theme in batch}
        for start in range(0, len(decided), MAX_KNOWN):
            if left := [theme for theme in batch if theme.id in self.themes and not theme.covered_by]:
                answered -= {one.id for one in left} - self._ask(left, decided[start : start + MAX_KNOWN])
        for theme in batch:
            theme.mark_partly_compared(theme.id not in answered)
        if len(answered) < len(batch):
            raise BadAnswer("it left proposals undecided")

    def _load_known(self) -> None:
        """Add the compared themes, heaviest first, then the instructions.

        That is the order in which they fill a shortlist's spare room.
        """
        for theme in sorted(self.themes.values(), key=lambda theme: theme.weight, reverse=True):
            if theme.compared and not theme.made_by:
                self._add_known(theme.id, self._line(theme.summary))
        for key, instruction in self.team.instructions.items():
            folder = folder_of(instruction.path)
            self._add_known(
                key, self._line(f"In {folder}: {instruction.text}" if folder else instruction.text)
            )

    def _add_known(self, key: str, line: str) -> None:
        if key not in self.lines:
            self.lines[key] = line
            self.shortlist.add(key, line)

    def _line(self, text: str) -> str:
        return clip(one_line(self.team.redactor.for_model(text)), _MAX_LINE)

    def _compare(self, batch: list[Theme]) -> None:
        for part, failure in ask_in_halves(batch, self._compare_with_shortlist, depth_first=True):
            if failure:
                self.bad_answers += 1
                if len(part) == 1:
                    part[0].mark_unanswered()
                if self.bad_answers > _MAX_BAD_ANSWERS:
                    raise failure

    def _compare_with_shortlist(self, batch: Sequence[Theme]) -> None:
        known = self.shortlist.choose([theme.summary for theme in batch], MAX_KNOWN)
        partly_compared = len(known) < len(self.lines)
        for name in sorted(self._ask(batch, known) & self.themes.keys()):
            self.themes[name].mark_partly_compared(partly_compared)
            self._add_known(name, self._line(self.themes[name].summary))

    def _ask(self, batch: Sequence[Theme], known: Sequence[str]) -> set[str]:
        """Compare `batch` with the `known` keys, apply the answer, and return the ids of those decided."""
        new = {theme.id: self._line(theme.summary) for theme in batch}
        comparison = Comparison({key: self.lines[key] for key in known}, new)
        if not known and len(new) == 1:
            answer = Matches([Match("N1", "different", "")])
        else:
            answer = self.model.ask("drafter", self.team.base.prompt("dedupe"), comparison.text, Matches)
        decisions = comparison.decisions(answer)
        for theme in batch:
            if theme.id in decisions:
                self._apply_decision(theme, *decisions[theme.id])
            else:
                theme.mark_unanswered()
        for theme in batch:
            theme.mark_contradicting(self._survivor(theme.contradicts))
        return set(decisions)

    def _apply_decision(self, theme: Theme, relation: str, other: str) -> None:
        other = self._survivor(other)
        if relation == "same":
            # All the misses of one instruction are one theme, or they would never add up to a repeat.
            other = next((one.id for one in self.themes.values() if one.covered_by == other), other)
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

    def _survivor(self, key: str) -> str:
        """Return the key of the theme that this one was folded into, or its own."""
        while key in self.folded:
            key = self.folded[key]
        return key
