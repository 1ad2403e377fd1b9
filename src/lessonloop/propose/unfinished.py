"""Drafts that failed their trial or the gate, for a person to finish."""

from dataclasses import dataclass

from lessonloop.core.files import Changes
from lessonloop.core.repo import Repo
from lessonloop.propose.body import body_of, title_of
from lessonloop.propose.checks import unsafe
from lessonloop.propose.draft import note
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
    """Heaviest first. One that a person has opened or rejected since the last run is left out."""
    team = Team.find(repo)
    catch_up(team)
    found = []
    for theme in team.ledger.heaviest("failed"):
        draft = theme.draft
        if draft and theme.id not in team.refused and draft.fits(team.base) and not unsafe(team, draft):
            body = body_of(draft.with_notes(note("The first draft failed", theme.reason)), team.base)
            found.append(Unfinished(theme.id, title_of(draft), body, theme.reason, draft.changes))
    return found
