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
    tried = [(rule, one) for one in proposals if (rule := first_rule(one)) and (one.firings or one.guard)]
    if same := [one for rule, one in tried if _patterns(rule) == _patterns(meta)]:
        lines = [f"It would have fired {_sum(same)}."]
    else:
        lines = [
            f"Its first form, {_patterns(rule)}, would have fired {_sum([one])}." for rule, one in tried[:2]
        ]
        lines.append("As it is written here, it has not been tried on them.")
    return note("In the sessions of its authors", *lines)


def _firings(proposal: Proposal) -> Firings:
    """A proposal of format 1 counts only the calls that worked."""
    if proposal.firings:
        return proposal.firings
    assert proposal.guard
    return Firings(proposal.guard.calls_tried, proposal.guard.would_block, proposal.guard.would_block)


def _patterns(rule: Guard | KnownCase) -> str:
    patterns = {**rule.match, "requires": rule.requires} if isinstance(rule, Guard) else {"error": rule.error}
    return ", ".join(f"{name}: {pattern}" for name, pattern in sorted(patterns.items()) if pattern)


def _sum(proposals: Sequence[Proposal]) -> str:
    """Code knows where a rule would have fired. Whether it should have is for the reviewer to say."""
    total = Firings(*map(sum, zip(*(astuple(_firings(one)) for one in proposals), strict=True)))
    said = f"{count(total.fired, 'time')} in {count(total.calls, 'call')}, before or after the first miss"
    which = ["on a call that ran without an error"] * all(one.guard for one in proposals)
    which += ["in a session that is not among its evidence"] * all(one.firings for one in proposals)
    return f"{said}; {total.wrongly:,} of those {', '.join(which)}" if total.wrongly and which else said
