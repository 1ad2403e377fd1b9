"""Drafts that failed their trial or the gate, for a person to finish."""

from dataclasses import dataclass

from lessonloop.core.files import Changes
from lessonloop.core.repo import Repo
from lessonloop.propose.body import body_of, title_of
from lessonloop.propose.checks import unsafe
from lessonloop.propose.draft import Draft, note
from lessonloop.propose.fates import catch_up
from lessonloop.propose.team import Team


@dataclass(frozen=True)
class Unfinished:
    id: str
    title: str
    body: str
    reason: str
    changes: Changes
    """The lesson and its cases, without the generated files."""


def unfinished_drafts(repo: Repo) -> list[Unfinished]:
    """Heaviest first. Left out: what a person has opened or rejected since, and what would conflict."""
    team = Team.find(repo)
    catch_up(team)
    found: list[Unfinished] = []
    changed: set[str] = set()
    for theme in team.ledger.heaviest("failed"):
        draft = theme.draft
        if draft and theme.id not in team.refused and not draft.lessons & changed and _can_open(team, draft):
            changed |= draft.lessons
            body = body_of(draft.with_notes(note("The first draft failed", theme.reason)), team.base)
            found.append(Unfinished(theme.id, title_of(draft), body, theme.reason, draft.changes))
    return found


def _can_open(team: Team, draft: Draft) -> bool:
    return draft.fits(team.base) and not unsafe(team, draft) and not team.open_on(draft.lessons)
