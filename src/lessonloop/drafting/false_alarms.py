"""How often a drafted guard or known case would have fired in its authors' sessions, as their laptops say."""

from collections.abc import Sequence

from msgspec.structs import astuple

from lessonloop.core.terminal import count
from lessonloop.first_rule import first_rule
from lessonloop.lessons.draft import Note, note
from lessonloop.lessons.lesson import Guard, KnownCase, Meta
from lessonloop.proposal import Firings, Proposal


def firings_note(meta: Meta, proposals: Sequence[Proposal]) -> tuple[Note, ...]:
    """Transcripts stay on laptops, so only the rules that the proposals carried have been tried on them."""
    if not isinstance(meta, Guard | KnownCase):
        return ()
    tried = [(rule, firings) for one in proposals if (rule := first_rule(one)) and (firings := _firings(one))]
    if same := [firings for rule, firings in tried if _patterns(rule) == _patterns(meta)]:
        lines = [f"It would have fired {_sum(same)}."]
    else:
        lines = [
            f"Its first form, {_patterns(rule)}, would have fired {_sum([one])}." for rule, one in tried[:2]
        ]
        lines.append("As it is written here, it has not been tried on them.")
    return note("In the sessions of its authors", *lines)


def _firings(proposal: Proposal) -> Firings | None:
    """A proposal of format 1 counts only the calls that worked."""
    guard = proposal.guard
    if guard and not proposal.firings:
        return Firings(guard.calls_tried, guard.would_block, guard.would_block)
    return proposal.firings


def _patterns(rule: Guard | KnownCase) -> str:
    patterns = {**rule.match, "requires": rule.requires} if isinstance(rule, Guard) else {"error": rule.error}
    return ", ".join(f"{name}: {pattern}" for name, pattern in sorted(patterns.items()) if pattern)


def _sum(firings: Sequence[Firings]) -> str:
    total = Firings(*map(sum, zip(*map(astuple, firings), strict=True)))
    return (
        f"{count(total.fired, 'time')} in {count(total.calls, 'call')}; {total.wrongly:,} of those wrongly,"
        " in a session that did not make the mistake"
    )
