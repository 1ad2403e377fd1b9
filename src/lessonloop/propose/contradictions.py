"""Lessons that cannot both hold reach the reviewer as one request, with both sides."""

from collections import defaultdict

from lessonloop.core.terminal import count
from lessonloop.lessons.lesson import Lesson, Trust
from lessonloop.propose.draft import Note, note
from lessonloop.propose.instructions import says_several_things
from lessonloop.propose.ledger import Setback, Theme
from lessonloop.propose.team import Team
from lessonloop.propose.triage import Waits

_AGAINST = {"merged": "Against, and merged", "waiting": "Against", "failed": "Against"}


class Contradictions:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.rivals: dict[str, list[Theme]] = defaultdict(list)
        for theme in team.ledger.themes.values():
            if other := team.ledger.themes.get(theme.contradicts):
                self.rivals[theme.id].append(other)
                self.rivals[other.id].append(theme)

    def settle(self) -> None:
        """A reviewer who saw both sides and merged one has rejected the other."""
        for theme in self.team.ledger.heaviest("waiting", "failed"):
            chosen = [rival.id for rival in self.rivals.get(theme.id, []) if rival.state == "merged"]
            if theme.heard_at and chosen:
                theme.rejection = Setback(
                    theme.heard_at, f"The reviewer saw both sides, and chose {chosen[0]}."
                )
                theme.heard_at = 0

    def mark_heard(self, theme: Theme) -> None:
        """`theme` goes to the reviewer, with its rivals in the body."""
        for rival in self.rivals[theme.id]:
            if rival.state in ("waiting", "failed"):
                rival.heard_at = rival.sessions

    def replaced_by(self, theme: Theme, trust: Trust) -> Lesson | None:
        for rival in self.rivals[theme.id]:
            if rival.state in ("ready", "open"):
                raise Waits(f"It contradicts {rival.id}, which is with the reviewer.")
        merged = (self.team.catalog.lessons.get(rival.id) for rival in self.rivals[theme.id])
        lesson = next(filter(None, merged), None)
        if lesson and lesson.meta.provenance and lesson.meta.provenance.trust == "verified" != trust:
            raise Waits(f"It contradicts {lesson.id}, which is verified, and is not verified itself.")
        return None if lesson and says_several_things(lesson) else lesson

    def both_sides(self, theme: Theme) -> tuple[Note, ...]:
        others = [self._against(one) for one in self.rivals[theme.id] if one.state in _AGAINST]
        if instruction := self.team.instructions.get(theme.contradicts):
            said = self.team.redactor.for_model(instruction.text)
            others.append(f"Against, in {instruction.path}, which you would have to edit: {said}")
        return note("Contradiction, for you to settle", _side("For", theme), *others) if others else ()

    def _against(self, rival: Theme) -> str:
        lesson = self.team.catalog.lessons.get(rival.id)
        if lesson and says_several_things(lesson):
            return _side(f"Against, in {lesson.path}, which you would have to edit", rival)
        return _side(_AGAINST[rival.state], rival)


def _side(label: str, theme: Theme) -> str:
    return f"{label} ({count(theme.sessions, 'session')}): {theme.summary}"
