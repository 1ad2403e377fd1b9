"""A model says whether each new theme is the same as a known one, contradicts one, or is different."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.models.backend import BadAnswer
from lessonloop.models.model import Model
from lessonloop.propose.ledger import Theme
from lessonloop.propose.shortlist import Shortlist
from lessonloop.propose.team import Team

MAX_KNOWN = 500
BATCH = 50
MAX_UNANSWERED = 3
"""Runs after which a theme that the model will not answer about is left alone."""

_LINE = 240
_MAX_BAD_ANSWERS = 14  # enough to halve one batch down to a single line, and ask about the rest
_BATCHES_PER_SAVE = 10
_KEPT_FOR_DRAFTING = 0.3  # of the budget, so that a flood of proposals cannot stop all pull requests


class Match(msgspec.Struct):
    item: str
    relation: Literal["same", "contradicts", "different"]
    other: str


class Matches(msgspec.Struct):
    matches: list[Match]


@dataclass(frozen=True)
class Comparison:
    """One question. Both mappings give a line by its key."""

    known: Mapping[str, str]
    new: Mapping[str, str]

    @property
    def keys(self) -> dict[str, str]:
        """By label, in the order shown."""
        lists = (("K", self.known), ("N", self.new))
        return {f"{letter}{number}": key for letter, keys in lists for number, key in enumerate(keys, 1)}

    @property
    def text(self) -> str:
        known = "".join(f"K{number} {line}\n" for number, line in enumerate(self.known.values(), 1))
        new = "".join(f"N{number} {line}\n" for number, line in enumerate(self.new.values(), 1))
        return f"Known:\n{known}\nNew:\n{new}"

    def decisions(self, answer: Matches) -> dict[str, tuple[str, str]]:
        """The relation and the other's key, for each new key. A match that names no line is left out."""
        keys = self.keys
        matches = {keys.get(match.item.strip().upper()): match for match in answer.matches}
        decided: dict[str, tuple[str, str]] = {}
        for key in (key for key in self.new if key in matches):
            relation, other = matches[key].relation, keys.get(matches[key].other.strip().upper(), key)
            if relation == "different" or other != key:
                decided[key] = (relation, other)
        return decided


class Deduplicator:
    def __init__(self, team: Team, model: Model) -> None:
        self.team, self.model, self.themes = team, model, team.ledger.themes
        self.lines: dict[str, str] = {}
        self.shortlist = Shortlist()
        self.folded: dict[str, str] = {}
        self.bad_answers = 0

    def run(self, save: Callable[[], None]) -> None:
        """Raises `BadAnswer` once the rest is done, if the model left something undecided."""
        new = [one for one in self.themes.values() if not one.compared and one.unanswered < MAX_UNANSWERED]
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

    def learn_known(self) -> None:
        """In the order that fills a shortlist's spare room: what has most often come back goes first."""
        for theme in sorted(self.themes.values(), key=lambda theme: theme.weight, reverse=True):
            if theme.compared and not theme.made_by:
                self.learn(theme.id, self.line(theme.summary))
        for key, instruction in self.team.instructions.items():
            self.learn(key, self.line(instruction.text))

    def learn(self, key: str, line: str) -> None:
        self.lines[key] = line
        self.shortlist.add(key, line)

    def line(self, text: str) -> str:
        return clip(one_line(self.team.redactor.for_model(text)), _LINE)

    def compare(self, batch: Sequence[Theme]) -> None:
        """A batch that gets no answer is halved, so that one bad line cannot hold up the others."""
        try:
            self.ask(batch)
        except BadAnswer:
            self.bad_answers += 1
            if len(batch) == 1:
                batch[0].unanswered += 1
            if self.bad_answers > _MAX_BAD_ANSWERS:
                raise
            if len(batch) > 1:
                self.compare(batch[: len(batch) // 2])
                self.compare(batch[len(batch) // 2 :])

    def ask(self, batch: Sequence[Theme]) -> None:
        new = {theme.id: self.line(theme.summary) for theme in batch}
        known = {key: self.lines[key] for key in self.shortlist.choose(list(new.values()), MAX_KNOWN)}
        comparison = Comparison(known, new)
        if not known and len(new) == 1:
            answer = Matches([Match("N1", "different", "")])
        else:
            answer = self.model.ask("drafter", self.team.base.prompt("dedupe"), comparison.text, Matches)
        decisions = comparison.decisions(answer)
        for theme in batch:
            if theme.id in decisions:
                self.decide(theme, *decisions[theme.id])
            else:
                theme.unanswered += 1
        for theme in batch:
            theme.contradicts = self.survivor(theme.contradicts)
            if theme.compared and theme.id in self.themes:
                self.learn(theme.id, new[theme.id])

    def decide(self, theme: Theme, relation: str, other: str) -> None:
        other = self.survivor(other)
        theme.compared, theme.unanswered = True, 0
        theme.failure = theme.draft = None  # what code alone could not draft, a model may
        if relation == "different" or other == theme.id:
            return
        if relation == "contradicts":
            theme.contradicts = other
        elif other in self.themes:
            self.fold(theme, self.themes[other])
        else:
            theme.covered_by = other

    def fold(self, theme: Theme, into: Theme) -> None:
        into.members |= theme.members
        into.signatures += theme.signatures
        self.folded[theme.id] = into.id
        del self.themes[theme.id]

    def survivor(self, key: str) -> str:
        while key in self.folded:
            key = self.folded[key]
        return key
