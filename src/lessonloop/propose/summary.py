"""The week's funnel, for the terminal and for the job's summary page."""

from collections import Counter
from collections.abc import Iterator

from lessonloop.core.terminal import add_to_job_summary, count, say
from lessonloop.core.text import clip, one_line
from lessonloop.github.inert import inert
from lessonloop.propose.ledger import Ledger, State, Week
from lessonloop.propose.team import Team

_LISTED = 5
_HEADINGS: dict[State, str] = {
    "ready": "Tried, and not open yet",
    "failed": "Failed, for a person to finish with `lessonloop review`",
    "waiting": "Waiting",
    "covered": "Already in the team's instructions, yet corrected again",
}


def show_summary(team: Team) -> None:
    show_page("lessonloop this week", "\n".join(_lines(team)))


def show_requests(team: Team) -> None:
    say("\n".join(_requests(team)))


def show_page(heading: str, text: str) -> None:
    say(text)
    add_to_job_summary(f"## {heading}\n\n{inert(text)}\n")


def _lines(team: Team) -> Iterator[str]:
    yield from _funnel(team.ledger, team.base.config.budget.week_for("propose"))
    yield from _requests(team)
    for state, heading in _HEADINGS.items():
        themes = [theme for theme in team.ledger.heaviest(state) if theme.sessions]
        lines = [
            f"{theme.id} ({count(theme.sessions, 'session')}): {theme.reason}" for theme in themes[:_LISTED]
        ]
        yield from _section(heading, lines, len(themes))
    yield from _section("Set aside from the inbox", team.ledger.set_aside, team.ledger.this_week.set_aside)


def _requests(team: Team) -> Iterator[str]:
    if requests := team.open_requests:
        yield f"\nOpen for review ({len(requests)} of at most {team.base.config.propose.max_open})"
        yield from (f"  {request.branch}  {request.url}".rstrip() for request in requests)


def _funnel(ledger: Ledger, budget: float) -> Iterator[str]:
    week = ledger.this_week
    states = Counter(theme.state for theme in ledger.themes.values())
    yield (
        f"This week: {count(week.proposals, 'proposal')} ({count(week.repeats, 'repeat')},"
        f" {count(week.new_ideas, 'new idea')}); {week.drafted:,} drafted, of which {week.failed:,} failed;"
        f" ${week.dollars.get('propose', 0):.2f} of ${budget:.2f} spent."
    )
    if states:
        yield "In all: " + ", ".join(f"{number:,} {state}" for state, number in sorted(states.items())) + "."
    if remark := _remark(week):
        yield remark


def _remark(week: Week) -> str:
    if not week.proposals:
        return "Nothing has arrived this week. Ask people to run `lessonloop share`, or `lessonloop doctor`."
    if week.new_ideas > week.repeats:
        return (
            "The week is mostly new ideas rather than repeats. A repeat is the better sign of a real lesson."
        )
    return ""


def _section(heading: str, lines: list[str], total: int) -> Iterator[str]:
    if lines:
        yield f"\n{heading} ({total:,})"
        yield from (f"  - {clip(one_line(line), 400)}" for line in lines)
    if total > len(lines):
        yield f"  and {total - len(lines):,} more"
