"""A lesson as `try` shows it: what it says, its evidence and cost, how often it would fire, its verdict."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from lessonloop.core.terminal import count, say
from lessonloop.core.text import clip, one_line
from lessonloop.evidence.moment import Cost, Moment, Sighting, Success
from lessonloop.ledger import Theme
from lessonloop.lessons.instructions import Instruction
from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.proposal import Proposal
from lessonloop.threads import seen_in
from lessonloop.tryout.saved import Result

_WIDTH, _LONGEST_TEXT, _LONGEST_QUOTE = 100, 300, 170
_COLOURS = {"proven": "green", "not tried": "yellow", "not proven": "red"}


@dataclass(frozen=True)
class Found:
    """One of the top themes, with all that is shown of it."""

    theme: Theme
    lesson: Lesson | None
    """None where it has no draft."""
    covering: Instruction | None
    """The instruction that says so already, and was missed all the same."""
    proposals: Sequence[Proposal]
    sightings: Sequence[Sighting]
    """Oldest first."""
    firings: Sequence[Moment | Success] | None
    """In the whole history. None where it has no rule to replay."""
    result: Result

    @property
    def sessions(self) -> int:
        return len({sighting.session for sighting in self.sightings})


def show_lesson(place: int, found: Found) -> None:
    about = found.lesson or found.theme
    say(f"\n{place}. {about.id} ({about.destination.replace('-', ' ')})", bold=True)
    _show_line("", clip(one_line(about.summary), _LONGEST_TEXT))
    _show_line("Evidence", _evidence(found))
    _show_line("", _quote(found.proposals), indent=True)
    if found.covering:
        _show_line("", f"{found.covering.path} said so already, and it was still missed.", indent=True)
    _show_line("Cost", str(sum((proposal.cost for proposal in found.proposals), Cost())))
    _show_line("Before", _before(found))
    _show_line("Since", _since(found))
    reason = clip(one_line(found.result.reason), _LONGEST_TEXT)
    _show_line("Verdict", f"{found.result.word}. {reason}", fg=_COLOURS[found.result.word])


def _evidence(found: Found) -> str:
    if threads := found.theme.threads:
        pulls = ", ".join(dict.fromkeys(f"#{pull}" for pull, _ in threads))
        return f"{seen_in(found.theme.sessions, threads)} ({clip(pulls, _LONGEST_QUOTE)})"
    if not found.sightings:
        return ""
    first = found.sightings[0]
    return f"{count(found.sessions, 'session')}, first on {first.time[:10]} (session {first.session[:8]})"


def _quote(proposals: Sequence[Proposal]) -> str:
    quote = next((proposal.quote for proposal in proposals if proposal.quote), "")
    return quote and f'"{clip(one_line(quote), _LONGEST_QUOTE)}"'


def _before(found: Found) -> str:
    """Up to the first miss, and with it. A request's description counts these firings too."""
    return _firings(found, [one for one in found.firings or () if one.time <= found.sightings[0].time])


def _since(found: Found) -> str:
    if found.theme.threads and not found.sightings:
        return ""
    if found.firings is None:
        later = found.sessions - 1
        return f"it would have applied in {count(later, 'later session')}" if later > 0 else "not seen again"
    since = [one for one in found.firings if one.time > found.sightings[0].time]
    return _firings(found, since) or "it would not have fired after the first miss"


def _firings(found: Found, firings: Sequence[Moment | Success]) -> str:
    if not firings:
        return ""
    where = count(len({event.session for event in firings}), "session")
    if not (found.lesson and isinstance(found.lesson.meta, Guard)):
        return f"it would have been recalled {count(len(firings), 'time')}, in {where}"
    worked = sum(isinstance(event, Success) for event in firings)
    calls = f"{count(len(firings), 'call')} in {where}"
    if found.lesson.meta.requires:  # a replay of single calls cannot tell which came after the step
        return f"it would have asked for its step before {calls}"
    blocked = f"it would have blocked {calls}"
    return blocked + (f"; {worked:,} of them had run without an error" if worked else "")


def _show_line(label: str, text: str, indent: bool = False, **style: str) -> None:
    start = f"   {label:10}" if label or indent else "   "
    for line in textwrap.wrap(
        text, _WIDTH, initial_indent=start, subsequent_indent=" " * len(start), break_on_hyphens=False
    ):
        say(line, nl=True, err=False, **style)
