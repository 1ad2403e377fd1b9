"""What `propose` and `audit` share: a part of the week's budget, the ledger, publishing and the summary."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from lessonloop.claims import Pot
from lessonloop.core.config import Job
from lessonloop.core.errors import CouldNotRun, Refused
from lessonloop.core.files import write_atomically
from lessonloop.core.formats import decode
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import add_to_job_summary, count, say, stop_workflow_commands
from lessonloop.core.text import clip, one_line
from lessonloop.drafting.publish import publish, title_of
from lessonloop.drafting.team import Team, catch_up
from lessonloop.hosts.host import inert
from lessonloop.ledger import FORMAT, Ledger, State, Theme, ledger_store, write_ledger
from lessonloop.lessons.draft import Draft
from lessonloop.models.budget import Budget

_MAX_FILE_BYTES = 64 * 1024 * 1024

_LISTED = 5
_HEADINGS: dict[State, str] = {
    "ready": "Tried, and not open yet",
    "failed": "Failed, for a person to finish with `lessonloop review`",
    "not-needed": "Not needed, and not tried again until its sessions have doubled or the agent changes",
    "waiting": "Waiting",
    "covered": "Already in the team's instructions, and escalated if it keeps happening",
}


class WeeklyJob:
    """One run of `propose` or `audit`: the team's state, the run's budget, and where its ledger goes."""

    def __init__(
        self, team: Team, name: Literal["propose", "audit"], file: Path | None, budget: Budget
    ) -> None:
        self.team, self.name, self.file, self.budget = team, name, file, budget
        self.week = team.ledger.this_week
        self._in_ledger, self._at_start = self.week.dollars.get(name, 0), budget.dollars

    def save(self) -> None:
        """Write the ledger to the job's file, if it has one, and otherwise to the remote."""
        self.week.dollars[self.name] = max(0, self._in_ledger + (self.budget.dollars - self._at_start))
        if self.file:
            write_atomically(self.file, msgspec.json.encode(self.team.ledger))
        else:
            write_ledger(self.team.remote, self.team.ledger)

    def wants(self, draft_id: str, weight: int) -> bool:
        """Whether to offer a change: not if it is queued, open, or turned down at over half this weight."""
        theme = self.team.ledger.themes.get(draft_id)
        if theme is None:
            return True
        return (
            theme.made_by == "audit" and theme.state not in ("ready", "open") and not theme.setback_at(weight)
        )

    def offer(self, draft: Draft) -> None:
        """Queue a change to a merged lesson."""
        if self.wants(draft.id, draft.weight):
            lesson = self.team.catalog.lessons[draft.lesson]
            new = Theme(draft.id, title_of(draft), lesson.destination, "audit")
            theme = self.team.ledger.themes.setdefault(draft.id, new)
            theme.weigh(draft.weight)
            theme.reconsider()
            theme.make_ready(draft)
            self.save()


@contextmanager
def open_job(repo: Repo, name: Literal["propose", "audit"], draft_to: Path | None) -> Iterator[WeeklyJob]:
    """Start a job, and at its end publish what is ready, even if the rest could not run.

    With `draft_to`, the ledger is left in that file, and nothing is published.
    """
    stop_workflow_commands()  # a model wrote much of what is printed
    team = Team.find(repo)
    team.ledger.begin_run()
    if not team.ledger.after:
        _say_that_there_is_no_ledger(team)
    _catch_up_aloud(team)
    spent, stop = team.ledger.this_week.dollars, None
    in_ledger: dict[Job, float] = {"propose": spent.get("propose", 0), "audit": spent.get("audit", 0)}
    pot = Pot(repo, team.commit, team.base.config.budget, name, in_ledger=in_ledger)
    with pot.budget() as budget:
        # The ledger lacks what a killed job spent.
        spent[name] = max(spent.get(name, 0), pot.spent_this_week())
        job = WeeklyJob(team, name, draft_to, budget)
        job.save()  # fails now, before anything is paid for, where it cannot be written
        try:
            yield job
        except CouldNotRun as error:
            stop = error
        finally:
            job.save()
    if not draft_to:
        publish(repo, team.ledger, _show_summary if name == "propose" else _show_requests)
    if stop:
        raise stop


def _catch_up_aloud(team: Team) -> None:
    """A deleted branch counts as a rejection, and `git push --mirror` deletes branches unasked."""
    were_open = team.ledger.heaviest("open")
    catch_up(team)
    for theme in (one for one in were_open if one.state == "rejected"):
        commit = f" at {team.latest[theme.id].head[:12]}" if theme.id in team.latest else ""
        say(f"Rejected since the last run: {theme.id}{commit}. {clip(one_line(theme.reason), 200)}")


def _say_that_there_is_no_ledger(team: Team) -> None:
    ref = ledger_store(team.remote).ref
    remedy = "Run `lessonloop review` in a clone that has a copy, which puts it back."
    if copy := team.remote.copy_from_elsewhere(ref):
        remedy = (
            f"This clone has one from an earlier remote: `git push --force {team.remote.name} {copy}:{ref}`."
        )
    show_page(
        "No ledger",
        f"There is no {ref}, so this run begins one. If the job has run before, the ledger was lost, and a"
        f" rejected lesson can come back unless its request or its review is still on record. {remedy}\n",
    )


def publish_file(repo: Repo, file: Path) -> None:
    """Publish the drafts in a ledger that `--draft-to` left in a file."""
    stop_workflow_commands()
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise Refused(f"{file} is over the limit of {_MAX_FILE_BYTES >> 20} MB.", "Draft again.")
    publish(repo, decode(str(file), file.read_bytes(), Ledger, FORMAT), _show_summary)


def show_page(heading: str, text: str) -> None:
    """Print a text, and in GitHub Actions add it to the job's summary."""
    say(text)
    add_to_job_summary(f"## {heading}\n\n{inert(text)}\n")


def _show_summary(team: Team) -> None:
    show_page("lessonloop this week", "\n".join(_summary_lines(team)))


def _show_requests(team: Team) -> None:
    say("\n".join(_request_lines(team)))


def _summary_lines(team: Team) -> Iterator[str]:
    yield from _funnel_lines(team.ledger, team.base.config.budget.week_for("propose"))
    yield from filter(None, [team.ledger.reviewed.last_run])
    yield from _request_lines(team)
    for state, heading in _HEADINGS.items():
        themes = [theme for theme in team.ledger.heaviest(state) if theme.sessions]
        lines = [
            f"{theme.id} ({count(theme.sessions, 'session')}): {theme.reason}" for theme in themes[:_LISTED]
        ]
        yield from _section_lines(heading, lines, len(themes))
    yield from _section_lines(
        "Set aside from the inbox", team.ledger.set_aside, team.ledger.this_week.set_aside
    )


def _request_lines(team: Team) -> Iterator[str]:
    if requests := team.open_requests:
        yield f"\nOpen for review ({len(requests)} of at most {team.base.config.propose.max_open})"
        yield from (f"  {request.branch}  {request.url}".rstrip() for request in requests)


def _funnel_lines(ledger: Ledger, budget: float) -> Iterator[str]:
    week = ledger.this_week
    states = Counter(theme.state for theme in ledger.themes.values())
    yield (
        f"This week: {count(week.proposals, 'proposal')} ({count(week.new_ideas, 'new idea')},"
        f" {week.additions:,} adding to known ones);"
        f" {week.drafted:,} drafted, of which {week.failed:,} failed;"
        f" ${week.dollars.get('propose', 0):.2f} of ${budget:.2f} spent."
    )
    if states:
        yield "In all: " + ", ".join(f"{number:,} {state}" for state, number in sorted(states.items())) + "."
    if remark := _remark(ledger):
        yield remark


def _remark(ledger: Ledger) -> str:
    week = ledger.this_week
    if not week.proposals:
        return "Nothing has arrived this week. Ask people to run `lessonloop share`, or `lessonloop doctor`."
    unrepeated = sum(not theme.repeated for theme in ledger.new_ideas)
    if 2 * unrepeated > week.proposals:
        return (
            f"The week is mostly new ideas with too few sessions to be repeats: {unrepeated:,} of"
            f" {count(week.proposals, 'proposal')}. A repeat is the better sign of a real lesson."
        )
    return ""


def _section_lines(heading: str, lines: list[str], total: int) -> Iterator[str]:
    if lines:
        yield f"\n{heading} ({total:,})"
        yield from (f"  - {clip(one_line(line), 400)}" for line in lines)
    if total > len(lines):
        yield f"  and {total - len(lines):,} more"
