"""Tries a proposal's first rule on this laptop's own sessions."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from lessonloop.core.marks import mark_of
from lessonloop.evidence.firing import fired_on
from lessonloop.evidence.moment import Moment, Success
from lessonloop.extract.extraction import Extraction
from lessonloop.first_rule import first_rule
from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.rules import pattern_problems
from lessonloop.proposal import Firings, Proposal
from lessonloop.store.proposals import Outbox


def with_firings(extraction: Extraction, proposal: Proposal) -> Proposal:
    """Return the proposal with the firings of its first rule, if it has one.

    A guard whose pattern is broken, matches everything or could hang is dropped: the drafter then writes one.
    """
    rule = first_rule(proposal)
    advice = f"{proposal.summary}\n{proposal.should_have}"  # a guard allows the runner that its text names
    lesson = rule and Lesson(
        "trial", "guard" if isinstance(rule, Guard) else "known-case", "", "", rule, advice
    )
    if not lesson or pattern_problems(lesson):
        return replace(proposal, guard=None)
    calls = list(_calls(extraction, lesson))
    fired = list(fired_on(lesson, calls, extraction.repo.root))
    unfounded = [one for one in fired if mark_of(one.session) not in proposal.sessions]
    if not proposal.guard:
        return replace(proposal, firings=Firings(len(calls), len(fired), len(unfounded)))
    guard = replace(proposal.guard, calls_tried=_worked(calls), would_block=_worked(fired))
    return replace(proposal, guard=guard, firings=Firings(len(calls), len(fired), _worked(unfounded)))


def recount_firings(extraction: Extraction) -> None:
    """Count again for each proposal whose evidence has grown: a new miss is no firing without grounds."""
    outbox = Outbox(extraction.store)
    for proposal in (one for one in outbox.waiting() if one.firings):
        counted_at = f"firings of {proposal.id}"
        if extraction.store.setting(counted_at) != len(proposal.sessions):
            firings = with_firings(extraction, proposal).firings
            with extraction.store.transaction():  # its author may be editing it
                for current in (one for one in outbox.waiting() if one.id == proposal.id):
                    outbox.edit(replace(current, firings=firings or current.firings), None)
                extraction.store.set(counted_at, len(proposal.sessions))


def _calls(extraction: Extraction, lesson: Lesson) -> Iterator[Moment | Success]:
    yield from extraction.history.failures()
    if isinstance(lesson.meta, Guard):
        tools = re.compile(lesson.meta.tool)
        # The store keeps nothing of what was written.
        source = extraction.history if "content" in lesson.meta.match else extraction.sessions
        yield from (one for one in source.successes() if tools.fullmatch(one.call.tool))


def _worked(calls: Sequence[Moment | Success]) -> int:
    return sum(isinstance(one, Success) for one in calls)
