"""Turns a theme that is due into an assignment: a new lesson, a step for a skill, or the next rung."""

from collections.abc import Mapping

from lessonloop.core.terminal import count
from lessonloop.inbox.reading import Shared
from lessonloop.lessons.lesson import Evidence, Lesson
from lessonloop.propose.assignment import Assignment
from lessonloop.propose.contradictions import Contradictions
from lessonloop.propose.draft import Note, note
from lessonloop.propose.escalation import next_rung
from lessonloop.propose.ledger import Theme
from lessonloop.propose.support import Support
from lessonloop.propose.team import Team
from lessonloop.propose.triage import Waits
from lessonloop.records.proposal import Proposal


class Assigner:
    def __init__(self, team: Team, inbox: Mapping[str, Shared]) -> None:
        self.team, self.inbox = team, inbox
        self.contradictions = Contradictions(team)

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
        return Assignment(
            id=theme.id,
            action="extend" if skill else "add",
            lesson=skill.id if skill else theme.id,
            destination="skill" if first.flow else first.destination,
            weight=theme.sessions,
            existing=skill,
            replaces=self.contradictions.replaced_by(theme, support.provenance.trust),
            reports=support.reports,
            provenance=support.provenance,
            evidence=support.evidence,
            notes=(*self.contradictions.both_sides(theme), *_why(first), *_earlier(theme)),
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


def _why(report: Proposal) -> tuple[Note, ...]:
    why = note("Why", report.what_happened, report.why, report.quote and f'Quoted: "{report.quote}"')
    if not report.guard:
        return why
    blocked = f"{count(report.guard.would_block, 'call')} that worked, of {report.guard.calls_tried:,}"
    return why + note(
        "False alarms", f"In its author's history, the first form would have blocked {blocked}."
    )


def _earlier(theme: Theme) -> tuple[Note, ...]:
    if not theme.rejection:
        return ()
    then = f"It had {count(theme.rejection.sessions, 'session')} then. The reason was:"
    return note("Rejected before", then, theme.rejection.reason)
