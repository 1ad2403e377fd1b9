"""Turns drafts into requests. It runs no case, asks no model and trusts no draft.

In a request's body, only ids and numbers stand outside a code block.
"""

import difflib
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from lessonloop.core.causes import settings_behind
from lessonloop.core.files import Changes
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count, progress, warn
from lessonloop.core.text import clip, estimate_tokens
from lessonloop.drafting.rehearsal import refused_unrun, why_unsafe
from lessonloop.drafting.team import Team, catch_up
from lessonloop.evidence.moment import Cost
from lessonloop.hosts.host import Request, inert
from lessonloop.ledger import Ledger, Theme, today, week_of, write_ledger
from lessonloop.lessons.catalog import catalog_of
from lessonloop.lessons.draft import Draft, note
from lessonloop.lessons.lesson import Evidence, Lesson
from lessonloop.lessons.sync import with_generated
from lessonloop.lessons.tokens import TokenCount
from lessonloop.proposal import MAX_PASSAGE, redacted
from lessonloop.records import restore_records
from lessonloop.threads import Reviewed, ReviewProposal, seen_in

_LESSON_CHARACTERS = 4000
_MOST_LINKS = 20
_VERBS = {
    "add": "Add",
    "extend": "Add a step to",
    "escalate": "Strengthen",
    "retire": "Retire",
    "prove": "Add a case for",
    "mend": "Mend",
}
_HOW_TO_DECIDE = """### Your decision

Run `lessonloop review`, or do it here:

- **Accept:** read the case, since it is code. Approve the run if it waits, and merge when it is green.
- **Edit:** change the lesson or its case on this branch. Your edit is never overwritten.
- **Reject:** close this with a comment that says why. It stays away until its evidence has doubled."""
_HOW_TO_RETIRE = """### Your decision

Run `lessonloop review`, or do it here:

- **Accept:** approve the run if it waits, and merge on green. `lessonloop report --lesson` has the way back.
- **Reject:** close this with a comment that says why. The lesson stays, and you are not asked again."""


@dataclass(frozen=True)
class UnfinishedDraft:
    """A draft that failed its rehearsal, which a reviewer may finish by hand."""

    id: str
    title: str
    body: str
    reason: str
    changes: Changes
    """The lesson and its cases, without the generated files."""


def publish(repo: Repo, ledger: Ledger, show: Callable[[Team], None]) -> None:
    """Store a job's ledger, and open a request for each ready draft that has a place.

    The ledger is written first, so that a run which dies later has lost no draft.
    """
    team = Team.find(repo)  # afresh, since drafting takes long enough for people to act meanwhile
    restore_records(team.remote)
    stored, team.ledger = team.ledger, ledger
    catch_up(team)
    for theme in ledger.themes.values():
        if theme.draft or theme != stored.themes.get(theme.id):
            _redact_and_recheck(team, theme)
    _redact_review(team, stored.reviewed)
    write_ledger(team.remote, ledger)
    try:
        _open_requests(team)
        write_ledger(team.remote, ledger)
    finally:
        show(team)


def unfinished_drafts(repo: Repo) -> list[UnfinishedDraft]:
    """Return the failed drafts that a reviewer could finish, heaviest first.

    Left out are those that a person has opened or rejected since, and those that would conflict.
    """
    team = Team.find(repo)
    catch_up(team)
    found: list[UnfinishedDraft] = []
    changed: set[str] = set()
    for theme in team.ledger.heaviest("failed"):
        draft = theme.draft
        if draft and theme.id not in team.refused and not draft.lessons & changed and _can_open(team, draft):
            changed |= draft.lessons
            body = _body_of(draft.with_notes(note("The first draft failed", theme.reason)), theme, team)
            found.append(UnfinishedDraft(theme.id, title_of(draft), body, theme.reason, draft.changes))
    return found


def title_of(draft: Draft) -> str:
    """What a draft does, before it is worded in the repository's convention."""
    return f"{_VERBS[draft.action]} {draft.lesson}" + (
        f", replacing {draft.replaces}" if draft.replaces else ""
    )


def _open_requests(team: Team) -> None:
    team.withdraw_refused()
    for theme in team.ledger.heaviest("ready"):
        if theme.draft:
            _open_request(team, theme, theme.draft)
    for request in team.open_requests:
        _ask_review(team, team.ledger.themes[request.id], request)


def _redact_and_recheck(team: Team, theme: Theme) -> None:
    """Redact a theme and check its draft again, since the job that wrote them ran unreviewed code."""
    theme.redact(team.redactor.for_model)
    if not theme.draft or theme.state == "open":
        return
    if not theme.draft.fits(team.base):
        theme.drop_draft()
    elif (theme.state == "ready" or why_unsafe(team, theme.draft)) and (
        refused := refused_unrun(team, theme.draft)
    ):
        kept = theme.draft if "over-tokens" in refused.causes else None
        settings = settings_behind(team.base.config, refused.causes)
        theme.fail(team.redactor.for_model(refused.problem), kept, settings)


def _redact_review(team: Team, stored: Reviewed) -> None:
    reviewed = team.ledger.reviewed
    reviewed.last_run = clip(team.redactor.for_model(reviewed.last_run), MAX_PASSAGE)
    for name, one in reviewed.proposals.items():
        if one != stored.proposals.get(name):
            hidden = redacted(one.proposal, team.redactor.all_for_model)
            reviewed.proposals[name] = ReviewProposal(hidden, one.threads)


def _open_request(team: Team, theme: Theme, draft: Draft) -> None:
    if team.free_places <= 0:
        theme.make_ready(draft, "It waits for a free place among the open requests.")
    elif branch := team.open_on(draft.lessons):
        theme.make_ready(draft, f"{branch} changes the same lesson, and is still open.")
    else:
        progress(f"Opening {draft.id}")
        changes = with_generated(team.base, draft.changes)
        convention, subject = team.host.convention, title_of(draft)
        commit = team.host.sign(team.remote.git.commit([team.commit], changes, convention.message(subject)))
        body = _body_of(draft, theme, team)
        team.latest[draft.id] = team.host.open(draft.id, commit, convention.title(subject), body)
        theme.open()


def _ask_review(team: Team, theme: Theme, request: Request) -> None:
    """Ask this week's person on the rota for a review, also of what is left over from last week."""
    rota, week = team.base.config.propose.rota, week_of(today())
    if not rota or not request.number or theme.week_asked == week:
        return
    turn, author = (today().toordinal() - 1) // 7 % len(rota), team.host.author_of(request)
    # With a personal token, its owner is every request's author. Their turn goes to the next person.
    login = next((one for one in rota[turn:] + rota[:turn] if one.lstrip("@").lower() != author.lower()), "")
    if not login:
        warn(f"Nobody was asked to review {request.id}: the rota has only {author}, who opened it.")
    elif refusal := team.host.ask_review(request, login):
        warn(f"{login} could not be asked to review {request.id}: {refusal}")
    else:
        theme.mark_asked(week)


def _body_of(draft: Draft, theme: Theme, team: Team) -> str:
    base = team.base
    snapshots = base, base.changed(draft.changes)
    before, after = (catalog_of(one, draft.lesson).lessons.get(draft.lesson) for one in snapshots)
    lesson = after or before
    parts = [
        f"### The {lesson.destination.replace('-', ' ')}" if lesson else "",
        inert(clip(_lesson_as_shown(draft, before, after), _LESSON_CHARACTERS)),
        _evidence_line(draft.evidence, theme) if draft.evidence else "",
        _thread_links(theme, team),
        _cost_line(before, after, team),
        *(f"### {note.heading}\n\n{inert(_wrapped(note.text))}" for note in draft.notes),
        _HOW_TO_RETIRE if draft.action == "retire" else _HOW_TO_DECIDE,
    ]
    return "\n\n".join(filter(None, parts))


def _lesson_as_shown(draft: Draft, before: Lesson | None, after: Lesson | None) -> str:
    """Return the lesson for a request's body: a diff for a new step, else its text without bookkeeping."""
    if draft.action == "extend" and before and after:
        diff = difflib.unified_diff(before.body.split("\n"), after.body.split("\n"), n=2, lineterm="")
        return "\n".join(line for line in list(diff)[2:] if not line.startswith("@@"))
    lesson = after or before
    if not lesson:
        return "(The lesson cannot be read.)"
    bookkeeping = r"(?m)^(provenance|evidence):.*\n(?: .*\n)*"
    front_matter, found, body = lesson.text.partition("\n---\n")
    text = re.sub(bookkeeping, "", front_matter + found, count=2) + body
    return text.removeprefix("---\n---\n")


def _evidence_line(evidence: Evidence, theme: Theme) -> str:
    people = "" if theme.threads else f", {count(evidence.people, 'person', 'people')}"
    seen = f"**Evidence:** {seen_in(evidence.sessions, theme.threads)}{people}."
    seen += f" The misses cost {theme.cost}." * (theme.cost != Cost())
    is_one_laptops = evidence.people == 1 and not theme.threads
    return seen + " All of it is from one laptop, so it may be a personal tool." * is_one_laptops


def _thread_links(theme: Theme, team: Team) -> str:
    urls = [url for link in theme.threads[-_MOST_LINKS:] if (url := team.host.thread_url(*link))]
    return "\n".join(["**Review threads:**", *(f"- {url}" for url in urls)]) if urls else ""


def _cost_line(before: Lesson | None, after: Lesson | None, team: Team) -> str:
    tokens, budget = TokenCount(team.codebase), team.base.config.gate.always_loaded_tokens
    old, new = (tokens.in_every_session(lesson) if lesson else 0 for lesson in (before, after))
    always = f"{new - old:+,} tokens in every session (the budget is {budget:,})"
    if after and after.destination != "standard":
        return f"**Cost:** {always}; about {estimate_tokens(after.body):,} when it comes into play."
    return f"**Cost:** {always}."


def _wrapped(text: str) -> str:
    """Wrap long lines, since a code block does not wrap by itself."""
    lines = text.split("\n")
    return "\n".join(
        textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False) for line in lines
    )


def _can_open(team: Team, draft: Draft) -> bool:
    return draft.fits(team.base) and not why_unsafe(team, draft) and not team.open_on(draft.lessons)
