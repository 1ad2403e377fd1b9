"""Which themes are due for a draft, why the others wait, and what each one's assignment is."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from lessonloop.core.terminal import count
from lessonloop.drafting.assignment import Assignment
from lessonloop.drafting.team import Team
from lessonloop.inbox import Shared
from lessonloop.ledger import MAX_UNANSWERED, Theme
from lessonloop.lessons.draft import Note, note
from lessonloop.lessons.instructions import Instruction, says_several_things
from lessonloop.lessons.lesson import Destination, Evidence, Lesson, Trust
from lessonloop.proposal import Proposal, Scene
from lessonloop.propose.intake import Support, stronger_form
from lessonloop.threads import seen_in

_AGAINST = {"merged": "Against, and merged", "waiting": "Against", "failed": "Against"}


class Waits(Exception):
    """Raised when a theme cannot be drafted now. The message is the reason."""


class Contradictions:
    """The themes that contradict each other, here called rivals, and what follows for their drafts."""

    def __init__(self, team: Team) -> None:
        self.team = team

    def rivals(self, theme: Theme) -> list[Theme]:
        themes = self.team.ledger.themes.values()
        return [one for one in themes if one.id == theme.contradicts or one.contradicts == theme.id]

    def settle(self) -> None:
        """Reject each theme whose rival was merged by a reviewer who saw both sides."""
        for theme in self.team.ledger.heaviest("waiting", "failed"):
            rivals = self.rivals(theme) if theme.sessions_when_shown else []
            if chosen := [rival.id for rival in rivals if rival.state == "merged"]:
                theme.lose_to(chosen[0])

    def mark_shown(self, theme: Theme) -> None:
        """Note that the rivals of `theme` go before the reviewer, in the body of its request."""
        for rival in self.rivals(theme):
            if rival.state in ("waiting", "failed"):
                rival.mark_shown()

    def replaced_by(self, theme: Theme, trust: Trust) -> Lesson | None:
        """Return the merged lesson that `theme` would replace, or raise `Waits` if a rival bars it."""
        for rival in self.rivals(theme):
            if rival.state in ("ready", "open"):
                raise Waits(f"It contradicts {rival.id}, which is with the reviewer.")
        merged = (self.team.catalog.lessons.get(rival.id) for rival in self.rivals(theme))
        lesson = next(filter(None, merged), None)
        if lesson and lesson.meta.provenance and lesson.meta.provenance.trust == "verified" != trust:
            raise Waits(f"It contradicts {lesson.id}, which is verified, and is not verified itself.")
        return None if lesson and says_several_things(lesson) else lesson

    def both_sides(self, theme: Theme) -> tuple[Note, ...]:
        """Return a note that lays the contradiction before the reviewer, if there is one."""
        others = [self._against(one) for one in self.rivals(theme) if one.state in _AGAINST]
        if instruction := self.team.instructions.get(theme.contradicts):
            said = self.team.redactor.for_model(instruction.text)
            others.append(f"Against, in {instruction.path}, which you would have to edit: {said}")
        return note("Contradiction, for you to settle", _side("For", theme), *others) if others else ()

    def _against(self, rival: Theme) -> str:
        lesson = self.team.catalog.lessons.get(rival.id)
        if lesson and says_several_things(lesson):
            return _side(f"Against, in {lesson.path}, which you would have to edit", rival)
        return _side(_AGAINST[rival.state], rival)


class Assignments:
    """Makes the assignment for a theme, or raises `Waits`."""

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
        first = support.proposals[0]
        covering = self.team.instructions.get(theme.covered_by)
        extends = first.flow.extends if first.flow and not covering else ""
        skill = self._skill(extends) if extends else None
        return Assignment(
            id=theme.id,
            may_rename=not theme.was_put_forward and theme.id not in self.team.latest,
            action="extend" if skill else "add",
            lesson=skill.id if skill else theme.id,
            destination=_suggested_destination(first, bool(covering)),
            weight=theme.sessions,
            existing=skill,
            replaces=self.contradictions.replaced_by(theme, support.provenance.trust),
            covering=covering,
            proposals=support.proposals,
            scene=self._scene(support.proposals),
            provenance=support.provenance,
            evidence=support.evidence,
            notes=(
                *self.contradictions.both_sides(theme),
                *(self._covering_note(covering) if covering else ()),
                *_why_notes(first),
                *_rejection_notes(theme),
            ),
        )

    def _covering_note(self, covering: Instruction) -> tuple[Note, ...]:
        said = self.team.redactor.for_model(f"{covering.path} says: {covering.text}")
        return note(
            "Already said, and still missed", said, "This is a stronger form. That file stays as it is."
        )

    def _escalation(self, theme: Theme) -> Assignment:
        lesson = self.team.catalog.lessons.get(theme.lesson)
        if not lesson or stronger_form(lesson) != theme.destination:
            raise Waits(f"{theme.lesson} has changed since.")
        where = seen_in(theme.sessions, theme.threads)
        why = f"{where} had {lesson.id} loaded, and made its mistake all the same."
        proposals = Support.of(self.team.ledger.themes[lesson.id], self.inbox).proposals
        return Assignment(
            id=theme.id,
            action="escalate",
            # A skill's steps are too long to load always, so it stays, and a standard points to it.
            lesson=theme.id if lesson.destination == "skill" else lesson.id,
            destination=theme.destination,
            weight=theme.sessions,
            existing=lesson,
            proposals=proposals,
            scene=self._scene(proposals),
            provenance=lesson.meta.provenance and replace(lesson.meta.provenance, adopted_tokens=0),
            evidence=Evidence(sessions=theme.sessions, people=theme.people),
            notes=(*note("Why", why), *note("The lesson until now", lesson.body), *_rejection_notes(theme)),
        )

    def _scene(self, proposals: Sequence[Proposal]) -> Scene:
        """Return the most trusted scene that has a request, less a commit that the default branch lacks."""
        scenes = [one.scene for one in proposals if one.scene]
        scene = max(scenes, key=lambda one: bool(one.request), default=Scene())
        is_merged = scene.commit and self.team.codebase.has_merged(scene.commit)
        return scene if is_merged else replace(scene, commit="")

    def _skill(self, name: str) -> Lesson:
        skill = self.team.catalog.lessons.get(name)
        if not skill or skill.destination != "skill":
            raise Waits(
                f"It adds a step to the skill {name}, which is no lesson here: see `lessonloop adopt`."
            )
        return skill


def weigh(team: Team, inbox: Mapping[str, Shared]) -> None:
    """Set each theme's evidence from the inbox, and count this week's new themes."""
    themes = [theme for theme in team.ledger.themes.values() if theme.members]
    for theme in themes:
        support = Support.of(theme, inbox)
        theme.weigh(support.evidence.sessions, support.evidence.people)
        theme.link(one.link for one in support.threads)
        theme.rank(_is_repeated(team, theme, support), support.cost, support.severity)
    team.ledger.this_week.new_ideas = len(team.ledger.new_ideas)


def with_enough_evidence(team: Team, inbox: Mapping[str, Shared]) -> list[Theme]:
    waiting = (theme for theme in team.ledger.heaviest("waiting") if not theme.covered_by)
    return [theme for theme in waiting if not _lack_of_evidence(team, theme, Support.of(theme, inbox))]


def check_due(team: Team, theme: Theme, support: Support, has_model: bool) -> None:
    """Raise `Waits` unless the theme has enough evidence, and has been compared with the others."""
    if theme.is_unanswerable:
        raise Waits(f"The model gave no usable answer about it in {MAX_UNANSWERED} runs.")
    if lack := _lack_of_evidence(team, theme, support):
        raise Waits(lack)
    # A theme that an instruction covers has found its match, however few it was compared with.
    if has_model and not theme.covered_by and (theme.partly_compared or not theme.compared):
        raise Waits("It has not been compared with all other lessons yet.")


def _lack_of_evidence(team: Team, theme: Theme, support: Support) -> str:
    if support.is_a_bots_word and theme.sessions < 2:
        return "Only a review bot has asked for it, so it needs a second pull request."
    needed = 1 if support.needs_one_session else team.base.config.propose.min_sessions
    if theme.sessions < needed or not (support.shared or theme.made_by):
        return f"It needs {count(needed, 'session')}, and has {theme.sessions}."
    if support.is_a_slip:
        return f"It is not worth a review until its cost adds up: {support.cost} so far."
    return ""


def _is_repeated(team: Team, theme: Theme, support: Support) -> bool:
    """Whether enough sessions made its mistake. Those before an instruction that covers it do not count."""
    needed = team.base.config.propose.min_sessions
    days = sorted(day for proposal in support.proposals for day in proposal.missed_on)[-needed:]
    if theme.sessions < needed or not (theme.covered_by and days):
        return theme.sessions >= needed
    return theme.covered_by in team.instructions_on(days[0])


def _suggested_destination(proposal: Proposal, is_covered: bool) -> Destination:
    """A skill loads less surely than the text that was missed, so it is no stronger form of that."""
    destination = "skill" if proposal.flow else proposal.destination
    return "standard" if is_covered and destination == "skill" else destination


def _side(label: str, theme: Theme) -> str:
    return f"{label} ({count(theme.sessions, 'session')}): {theme.summary}"


def _why_notes(proposal: Proposal) -> tuple[Note, ...]:
    return note("Why", proposal.what_happened, proposal.why, proposal.quote and f'Quoted: "{proposal.quote}"')


def _rejection_notes(theme: Theme) -> tuple[Note, ...]:
    if not theme.rejection:
        return ()
    then = f"It had {count(theme.rejection.sessions, 'session')} then. The reason was:"
    return note("Rejected before", then, theme.rejection.reason)
