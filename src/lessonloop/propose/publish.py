"""The half of a job that writes. It runs no case, asks no model, and trusts no draft."""

from collections.abc import Callable

from msgspec.structs import replace

from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress, warn
from lessonloop.core.text import clip
from lessonloop.github.request import LessonRequest
from lessonloop.lessons.sync import sync_changes
from lessonloop.propose.body import body_of, title_of
from lessonloop.propose.checks import problem_with, unsafe
from lessonloop.propose.draft import Draft, note
from lessonloop.propose.fates import catch_up
from lessonloop.propose.ledger import Ledger, Theme, today, week_of, write_ledger
from lessonloop.propose.team import Team


def publish(repo: Repo, ledger: Ledger, show: Callable[[Team], None]) -> None:
    """The ledger is written first, so that a run which dies later has lost no draft."""
    team = Team.find(repo)  # afresh, since drafting takes long enough for people to act meanwhile
    stored, team.ledger = team.ledger, ledger
    catch_up(team)
    for theme in ledger.themes.values():
        if theme.draft or theme != stored.themes.get(theme.id):
            _vet(team, theme)
    write_ledger(team.remote, ledger)
    try:
        _open_requests(team)
        write_ledger(team.remote, ledger)
    finally:
        show(team)


def _open_requests(team: Team) -> None:
    team.withdraw_refused()
    for theme in team.ledger.heaviest("ready"):
        if theme.draft:
            _open(team, theme, theme.draft)
    for request in team.open_requests:
        _ask_review(team, team.ledger.themes[request.id], request)


def _vet(team: Team, theme: Theme) -> None:
    redact = team.redactor.for_model
    theme.summary = clip(redact(theme.summary), 400)
    theme.mark(theme.state, redact(theme.reason))
    if not theme.draft or theme.state == "open":
        return
    notes = (redacted for one in theme.draft.notes for redacted in note(one.heading, redact(one.text)))
    theme.draft = replace(theme.draft, notes=tuple(notes))
    if not theme.draft.fits(team.base):
        theme.drop_draft()
    elif problem := (problem_with if theme.state == "ready" else unsafe)(team, theme.draft):
        theme.fail(redact(problem))


def _open(team: Team, theme: Theme, draft: Draft) -> None:
    if team.free_places <= 0:
        theme.mark("ready", "It waits for a free place among the open requests.")
    elif branch := team.open_on(draft.lessons):
        theme.mark("ready", f"{branch} changes the same lesson, and is still open.")
    else:
        progress(f"Opening {draft.id}")
        changes = {**draft.changes, **sync_changes(team.base.changed(draft.changes))}
        commit = team.remote.git.commit([team.commit], changes, f"{title_of(draft)}\n")
        team.latest[draft.id] = team.requests.open(
            draft.id, commit, title_of(draft), body_of(draft, team.base)
        )
        theme.mark("open")
        theme.compared, theme.asked = True, ""


def _ask_review(team: Team, theme: Theme, request: LessonRequest) -> None:
    """What is left over from last week goes to this week's person too."""
    rota, week = team.base.config.propose.rota, week_of(today())
    if rota and request.number and theme.asked != week:
        login = rota[(today().toordinal() - 1) // 7 % len(rota)]
        if refusal := team.requests.ask_review(request, login):
            warn(f"{login} could not be asked to review {request.id}: {refusal}")
        else:
            theme.asked = week
