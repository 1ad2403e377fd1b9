"""Which themes have earned a draft, and why each of the others has not."""

from collections.abc import Mapping

from lessonloop.core.terminal import count
from lessonloop.inbox.reading import Shared
from lessonloop.propose.dedupe import MAX_UNANSWERED
from lessonloop.propose.ledger import Theme, today, week_of
from lessonloop.propose.support import Support
from lessonloop.propose.team import Team


class Waits(Exception):
    """With the reason why a theme cannot be drafted now."""


def weigh(team: Team, inbox: Mapping[str, Shared]) -> None:
    themes = [theme for theme in team.ledger.themes.values() if theme.members]
    for theme in themes:
        evidence = Support.of(theme, inbox).evidence
        theme.sessions, theme.people = evidence.sessions, evidence.people
    week = week_of(today())
    new = (one for one in themes if one.first_seen and week_of(one.first_seen) == week and not one.covered_by)
    team.ledger.this_week.new_ideas = sum(1 for _ in new)


def is_held(team: Team, theme: Theme) -> bool:
    """Whether an earlier decision still stands."""
    if instruction := team.instructions.get(theme.covered_by):
        theme.mark("covered", f"{instruction.path} already says so.")
    elif theme.rejection and theme.sessions < theme.rejection.lifted_at:
        theme.mark("rejected", theme.rejection.reason)
    elif theme.failure and theme.sessions < theme.failure.lifted_at:
        theme.mark("failed", theme.failure.reason)
    else:
        if theme.failure:
            theme.failure = theme.draft = None
        return False
    return True


def sessions_needed(team: Team, support: Support) -> int:
    return 1 if support.needs_one_session else team.base.config.propose.min_sessions


def with_enough_evidence(team: Team, inbox: Mapping[str, Shared]) -> list[Theme]:
    waiting = (theme for theme in team.ledger.heaviest("waiting") if not theme.covered_by)
    return [theme for theme in waiting if theme.sessions >= sessions_needed(team, Support.of(theme, inbox))]


def check_due(team: Team, theme: Theme, support: Support, has_model: bool) -> None:
    needed = sessions_needed(team, support)
    if theme.unanswered >= MAX_UNANSWERED:
        raise Waits(f"The model gave no usable answer about it in {MAX_UNANSWERED} runs.")
    if theme.sessions < needed or not (support.shared or theme.made_by):
        raise Waits(f"It needs {count(needed, 'session')}, and has {theme.sessions}.")
    if has_model and (theme.skimmed or not theme.compared):
        raise Waits("It has not been compared with all other lessons yet.")
