"""Turns a theme that is due into an assignment: a new lesson, a step for a skill, or the next rung."""

from collections import defaultdict
from collections.abc import Mapping

from lessonloop.core.terminal import count
from lessonloop.inbox.reading import Shared
from lessonloop.lessons.lesson import Evidence, Lesson
from lessonloop.propose.assignment import Assignment
from lessonloop.propose.draft import Note, note
from lessonloop.propose.escalation import next_rung
from lessonloop.propose.ledger import Theme
from lessonloop.propose.support import Support
from lessonloop.propose.team import Team

_BOTH_SIDES = "Contradiction, for you to settle"


class Waits(Exception):
    """With the reason why a theme cannot be drafted now."""


class Assigner:
    def __init__(self, team: Team, inbox: Mapping[str, Shared]) -> None:
        self.team, self.inbox = team, inbox
        self.rivals: dict[str, list[Theme]] = defaultdict(list)
        for theme in team.ledger.themes.values():
            if other := team.ledger.themes.get(theme.contradicts):
                self.rivals[theme.id].append(other)
                self.rivals[other.id].append(theme)

    def settle_contradictions(self) -> None:
        """A reviewer who saw both sides and merged one has rejected the other."""
        for theme in self.team.ledger.themes.values():
            chosen = [rival.id for rival in self.rivals.get(theme.id, []) if rival.state == "merged"]
            if theme.heard_at and chosen and theme.state not in ("open", "merged"):
                now, theme.sessions = theme.sessions, theme.heard_at
                theme.reject(f"The reviewer saw both sides, and chose {chosen[0]}.")
                theme.sessions, theme.heard_at = now, 0

    def mark_heard(self, theme: Theme) -> None:
        for rival in self.rivals[theme.id]:
            if rival.state in ("waiting", "failed"):
                rival.heard_at = rival.sessions

    def assign(self, theme: Theme) -> Assignment:
        assignment = self._escalation(theme) if theme.made_by else self._from_proposals(theme)
        touched = {lesson.id for lesson in (assignment.existing, assignment.replaces) if lesson}
        if touched and (branch := self.team.open_on(touched)):
            raise Waits(f"{branch} changes the same lesson, and is still open.")
        return assignment

    def _from_proposals(self, theme: Theme) -> Assignment:
        support = Support.of(theme, self.inbox)
        first = support.reports[0]
        skill = self._skill(first.flow.extends) if first.flow and first.flow.extends else None
        why = note("Why", first.what_happened, first.why, first.quote and f'Quoted: "{first.quote}"')
        trial = first.guard and (
            f"The guard as first proposed would have blocked {count(first.guard.would_block, 'call')}"
            f" that worked, of {first.guard.calls_tried:,} in its author's history."
        )
        return Assignment(
            id=theme.id,
            action="extend" if skill else "add",
            lesson=skill.id if skill else theme.id,
            destination="skill" if first.flow else first.destination,
            weight=theme.sessions,
            existing=skill,
            replaces=self._replaced(theme, support),
            reports=support.reports,
            provenance=support.provenance,
            evidence=support.evidence,
            notes=(*self._both_sides(theme), *why, *note("False alarms", trial or ""), *_earlier(theme)),
        )

    def _escalation(self, theme: Theme) -> Assignment:
        lesson = self.team.catalog.lessons.get(theme.lesson)
        if not lesson or next_rung(lesson) != theme.destination:
            raise Waits(f"{theme.lesson} has changed since.")
        why = f"{count(theme.sessions, 'session')} had {lesson.id} loaded, and made its mistake all the same."
        return Assignment(
            id=theme.id,
            action="escalate",
            # A skill's steps are too long to load always, so it stays, and a standard points to it.
            lesson=theme.id if lesson.destination == "skill" else lesson.id,
            destination=theme.destination,
            weight=theme.sessions,
            existing=lesson,
            reports=Support.of(self.team.ledger.themes[lesson.id], self.inbox).reports,
            provenance=lesson.meta.provenance,
            evidence=Evidence(sessions=theme.sessions, people=theme.people),
            notes=(*note("Why", why), *note("The lesson until now", lesson.body), *_earlier(theme)),
        )

    def _skill(self, name: str) -> Lesson:
        skill = self.team.catalog.lessons.get(name)
        if not skill or skill.destination != "skill":
            raise Waits(
                f"It adds a step to the skill {name}, which is no lesson here: see `lessonloop adopt`."
            )
        return skill

    def _replaced(self, theme: Theme, support: Support) -> Lesson | None:
        for rival in self.rivals[theme.id]:
            if rival.state in ("ready", "open"):
                raise Waits(f"It contradicts {rival.id}, which is with the reviewer.")
        merged = (self.team.catalog.lessons.get(rival.id) for rival in self.rivals[theme.id])
        lesson = next(filter(None, merged), None)
        verified = lesson and lesson.meta.provenance and lesson.meta.provenance.trust == "verified"
        if lesson and verified and support.provenance.trust != "verified":
            raise Waits(f"It contradicts {lesson.id}, which is verified, and is not verified itself.")
        return lesson

    def _both_sides(self, theme: Theme) -> tuple[Note, ...]:
        others = [
            f"{_AGAINST[rival.state]} ({count(rival.sessions, 'session')}): {rival.summary}"
            for rival in self.rivals[theme.id]
            if rival.state in _AGAINST
        ]
        if instruction := self.team.instructions.get(theme.contradicts):
            said = self.team.redactor.for_model(instruction.text)
            others.append(f"Against, in {instruction.path}, which you would have to edit: {said}")
        ours = f"For ({count(theme.sessions, 'session')}): {theme.summary}"
        return note(_BOTH_SIDES, ours, *others) if others else ()


_AGAINST = {"merged": "Against, and merged", "waiting": "Against", "failed": "Against"}


def _earlier(theme: Theme) -> tuple[Note, ...]:
    if not theme.rejection:
        return ()
    then = f"It had {count(theme.rejection.sessions, 'session')} then. The reason was:"
    return note("Rejected before", then, theme.rejection.reason)
