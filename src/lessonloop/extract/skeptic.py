"""The skeptic: a second model that tries to reject each proposal before it gets one of the day's places."""

import json
from collections.abc import Iterator
from typing import Literal

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.extract.digest import json_line
from lessonloop.extract.extraction import Asker, Extraction, work_through
from lessonloop.extract.extractor import KnownLessons
from lessonloop.extract.firings import with_firings
from lessonloop.extract.proposing import places_left
from lessonloop.proposal import rewrite_texts
from lessonloop.store.proposals import UnplacedProposal

_MOST_EPISODES = 4
_SHOWN_FIELDS = (
    "summary",
    "destination",
    "what_happened",
    "should_have",
    "quote",
    "wrong",
    "right",
    "guard",
    "flow",
)


class SkepticVerdict(msgspec.Struct):
    reason: str
    verdict: Literal["keep", "ungrounded", "too-specific", "contradicts", "untrusted"]


def ask_skeptic(extraction: Extraction, asker: Asker) -> None:
    """Have the proposals next in line approved or set aside, until today's free places can be filled."""
    in_line = extraction.proposals.in_line()
    approved = {unplaced.number for unplaced in in_line if unplaced.approved}

    def next_in_line() -> Iterator[list[UnplacedProposal]]:
        for unplaced in in_line:
            if not unplaced.approved and len(approved) < places_left(extraction):
                yield [unplaced]

    def ask(batch: list[UnplacedProposal]) -> None:
        [unplaced] = batch
        answer = asker.ask("skeptic", "skeptic", _question(extraction, unplaced), SkepticVerdict)
        if answer.verdict == "keep":
            extraction.proposals.approve(unplaced.number)
            approved.add(unplaced.number)
        else:
            extraction.proposals.set_aside(
                unplaced.number, f"{answer.verdict}, says the skeptic: {clip(one_line(answer.reason), 300)}"
            )

    work_through(
        next_in_line(), ask, lambda unplaced, reason: extraction.proposals.set_aside(unplaced.number, reason)
    )


def _question(extraction: Extraction, unplaced: UnplacedProposal) -> str:
    proposal = with_firings(extraction, unplaced.proposal)
    shown = {name: getattr(proposal, name) for name in _SHOWN_FIELDS}
    shown |= {
        "source": proposal.provenance.source,
        "sessions": len(proposal.sessions),
        "cost": str(proposal.cost),
        "widens": unplaced.widens,
    }
    lines = [
        json.loads(line)
        for line in (msgspec.json.encode(shown).decode(), *unplaced.grounds.split("\n")[:_MOST_EPISODES])
    ]
    rewrite_texts(lines, extraction.redactor.all_for_model)
    proposed, *evidence = map(json_line, lines)
    known = KnownLessons(extraction, with_proposals=False).render()
    return "\n".join([known, "", "Proposal:", proposed, "", "Evidence:", *evidence])
