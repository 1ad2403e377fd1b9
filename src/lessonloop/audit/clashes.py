"""Merged lessons that contradict each other, which only a model can tell."""

from collections.abc import Sequence

from lessonloop.lessons.lesson import Lesson
from lessonloop.models.backend import BadAnswer
from lessonloop.models.model import Model
from lessonloop.propose.comparison import Comparison, Matches
from lessonloop.propose.dedupe import BATCH, MAX_KNOWN
from lessonloop.propose.shortlist import Shortlist
from lessonloop.propose.team import Team


def contradictions(team: Team, model: Model, due: Sequence[Lesson]) -> list[tuple[str, str]]:
    """Pairs of ids, of which at least one is due."""
    lines = {name: team.redactor.for_model(one.summary) for name, one in team.catalog.lessons.items()}
    shortlist = Shortlist()
    for name in sorted(lines.keys() - {lesson.id for lesson in due}):
        shortlist.add(name, lines[name])
    pairs = []
    for start in range(0, len(due) if len(lines) > 1 else 0, BATCH):
        new = {lesson.id: lines[lesson.id] for lesson in due[start : start + BATCH]}
        known = {name: lines[name] for name in shortlist.choose(list(new.values()), MAX_KNOWN)}
        comparison = Comparison(known, new)
        answer = model.ask("drafter", team.base.prompt("dedupe"), comparison.text, Matches)
        decisions = comparison.decisions(answer)
        if len(decisions) < len(new):
            raise BadAnswer("it did not compare every lesson")
        pairs += [(name, other) for name, (relation, other) in decisions.items() if relation == "contradicts"]
        for name, line in new.items():
            shortlist.add(name, line)
    return pairs
