"""Brings the ledger up to date with what people and the gate have done since the last run."""

from lessonloop.core.hashing import fingerprint
from lessonloop.core.text import clip
from lessonloop.github.request import LessonRequest
from lessonloop.lessons.lesson import Lesson
from lessonloop.propose.draft import catalog_of
from lessonloop.propose.ledger import Theme, today
from lessonloop.propose.team import Team


def catch_up(team: Team) -> None:
    themes = team.ledger.themes
    for lesson in team.catalog.lessons.values():
        themes.setdefault(lesson.id, Theme(lesson.id, "", lesson.destination))
    for request in team.latest.values():
        if request.id not in themes and request.state in ("open", "rejected"):
            themes[request.id] = _made_by_hand(team, request)
    for theme in themes.values():
        if theme.id in team.latest:
            _follow_request(team, theme, team.latest[theme.id])
        elif theme.state == "open":
            theme.reject("Its branch was deleted.")
        _follow_default_branch(team, theme)


def _made_by_hand(team: Team, request: LessonRequest) -> Theme:
    """A request that the ledger has never seen counts all the same, so that nothing repeats it."""
    theme = Theme(request.id, request.id.replace("-", " "), "standard")
    if team.requests.fetch(request):
        lessons = catalog_of(team.remote.repo.snapshot(request.head), request.id).lessons
        if lesson := lessons.get(request.id):
            _describe(team, theme, lesson)
            theme.sessions = lesson.meta.evidence.sessions if lesson.meta.evidence else 0
    return theme


def _follow_request(team: Team, theme: Theme, request: LessonRequest) -> None:
    state = "withdrawn" if request.id in team.refused else request.state
    ending = f"{request.key} {state}"
    if state != "open" and ending == theme.settled:
        return
    theme.settled, theme.compared = ending, True
    reason = team.redactor.for_model(team.refused.get(request.id, request.reason))
    match state:
        case "open":
            theme.mark("open")
        case "merged":
            _merge(theme, theme.draft.lesson if theme.draft else theme.id)
        case "rejected":
            theme.reject(reason)
        case "withdrawn":
            theme.fail(reason or "A program closed its pull request.", theme.draft)


def _follow_default_branch(team: Team, theme: Theme) -> None:
    if lesson := team.catalog.lessons.get(theme.id):
        _merge(theme, lesson.id)
        _describe(team, theme, lesson)
        form = fingerprint(lesson.advice)
        if form != theme.form:
            theme.form, theme.reworded = form, today() if theme.form else None
    elif theme.state == "merged" and theme.lesson == theme.id and theme.id not in team.catalog.broken:
        theme.reject("It was merged, and later removed.")
    for key in (theme.covered_by, theme.contradicts):
        if ":" in key and key not in team.instructions:  # reworded or gone, so the model must look again
            theme.covered_by = theme.contradicts = ""
            theme.compared = theme.state not in ("covered", "waiting")


def _merge(theme: Theme, lesson_id: str) -> None:
    theme.mark("merged")
    theme.lesson, theme.compared = lesson_id, True
    theme.draft = theme.failure = theme.rejection = None


def _describe(team: Team, theme: Theme, lesson: Lesson) -> None:
    theme.summary, theme.destination = clip(team.redactor.for_model(lesson.summary), 400), lesson.destination
    own = lesson.meta.provenance.signatures if lesson.meta.provenance else ()
    theme.signatures = list(dict.fromkeys([*theme.signatures, *(clip(one, 2000) for one in own)]))
