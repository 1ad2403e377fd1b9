"""Showing an author all that would leave."""

import re

import msgspec

from lessonloop.core.terminal import count, say
from lessonloop.records.counts import Counts
from lessonloop.records.proposal import Proposal
from lessonloop.share.texts import labelled, plain

_INDENT = "\n" + " " * 6


def show_proposal(proposal: Proposal, unfamiliar: list[str]) -> None:
    fields = plain(proposal)
    del fields["sessions"]
    for label, value in labelled(fields):
        say(f"  {label}: ", nl=False, dim=True)
        _highlight(str(value).replace("\n", _INDENT), set(unfamiliar))
    say("  sessions: ", nl=False, dim=True)
    say(f"{len(proposal.sessions):,}, each as a keyed hash such as {proposal.sessions[0]}")
    if unfamiliar:
        say(f"  Neither ordinary words nor in this repository: {', '.join(unfamiliar)}", fg="yellow")


def _highlight(text: str, words: set[str]) -> None:
    """With brackets as well as colour, so that it shows in a pipe and under NO_COLOR."""
    for part in re.split(r"([^\W_]+)", text):
        # After an escape such as `\n`, the vocabulary sees the word without that letter.
        if part in words or part[1:] in words:
            say(f"»{part}«", nl=False, fg="yellow", bold=True, reverse=True)
        else:
            say(part, nl=False)
    say()


def show_counts(counts: Counts, *, in_full: bool) -> None:
    if not counts.days:
        return
    days = counts.days.values()
    totals = [
        count(sum(day.sessions for day in days), "session"),
        count(sum(day.corrections for day in days), "correction"),
        count(sum(day.failures for day in days), "failure"),
        f"${sum(day.dollars for day in days):.2f} of model spend",
    ]
    lessons = count(len({lesson for day in days for lesson in day.lessons}), "lesson")
    say(f"\nCounts for the team's report, by day ({count(len(days), 'day')})", bold=True)
    say(f"  {', '.join(totals)}; proposals made and shared;")
    say(f"  loads, repeats, recalls and blocks of {lessons} that the team already has.")
    if in_full:
        for when, day in counts.days.items():
            say(f"  {when}: {msgspec.json.encode(day).decode()}")
    else:
        say("  They hold no other text. `lessonloop share --dry-run` shows every number.", dim=True)
