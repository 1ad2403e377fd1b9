"""Builds proposals, from a model's answer or by code alone, and gives the best of them the day's places."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date

import msgspec

from lessonloop.core.text import one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import plain_error, telling_line
from lessonloop.evidence.moment import Moment
from lessonloop.extract.digest import Entry, calls_that_worked, render_digest
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.firings import with_firings
from lessonloop.extract.grounding import Ground, StatedLesson
from lessonloop.extract.private_words import without_names, without_private_words
from lessonloop.extract.scene import scene_of
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import (
    FORMAT,
    MAX_PASSAGE,
    GuardTrial,
    Proposal,
    Trigger,
    for_team,
    id_of,
)
from lessonloop.store.proposals import UnplacedProposal

BLANK_PROPOSAL = Proposal(
    format=FORMAT,
    id="draft",
    summary="",
    destination="standard",
    provenance=Provenance(),
    sessions=("0" * 12,),
)
"""What every proposal starts from. Its id and sessions are placeholders until it gets a place."""
_MOST_PATHS, _MOST_SIGNATURES = 20, 10
_OUTSIDE_REPOSITORY = re.compile(r"[/~<\\]|\w:|(.*[/\\])?(\.\.|\.git)([/\\]|\Z)", re.IGNORECASE)


def keep_proposal(
    extraction: Extraction,
    proposal: Proposal,
    entries: Sequence[Entry],
    *,
    by_model: bool,
    grounds: str = "",
    widens: int | None = None,
) -> None:
    """Store a proposal, unless an earlier one has its topic, and count `entries` as evidence.

    `widens` is the number of an earlier proposal that it says more than.
    """
    proposal = msgspec.structs.replace(proposal, scene=scene_of(extraction, proposal, entries))
    proposal = without_private_words(
        extraction,
        proposal if widens else _without_taken_signatures(extraction, proposal),
        (entry.moment.session for entry in entries),
    )
    grounds = grounds or render_digest(entries)
    if widens:
        add_evidence(extraction, widens, entries)  # which it keeps if the skeptic rejects the wider one
        number = extraction.proposals.add_wider(proposal, grounds, widens)
    else:
        number = extraction.proposals.add(proposal, grounds, by_model=by_model)
    add_evidence(extraction, number, entries)


def add_evidence(extraction: Extraction, number: int, entries: Iterable[Entry]) -> None:
    """Count `entries` for the stored proposal of this number, and settle their moments."""
    for entry in entries:
        extraction.proposals.add_evidence(number, entry.sightings)
        extraction.proposals.add_topics(number, filter(None, [entry.moment.signature]))
        extraction.moments.settle(entry.alike, "evidence", number)


def cited_entries(grounds: Iterable[Ground]) -> list[Entry]:
    """Return each entry that `grounds` cite once, as the most trusted of them cites it."""
    entries: dict[int, Entry] = {}
    for ground in grounds:
        entries.setdefault(id(ground.entry.stored), ground.entry)
    return list(entries.values())


def from_stated(stated: StatedLesson, grounds: Sequence[Ground]) -> Proposal:
    """Build a proposal from a lesson that the model stated, and its checked grounds."""
    main, entries = grounds[0], cited_entries(grounds)
    source = "note" if any(ground.origin == "note" for ground in grounds) else main.origin
    failed = next((ground for ground in grounds if ground.entry.moment.signature), None)
    signatures = tuple(filter(None, (entry.moment.signature for entry in entries)))[:_MOST_SIGNATURES]
    rule = stated.guard if stated.destination == "guard" else None
    told = {name: getattr(stated, name) for name in stated.__struct_fields__ if hasattr(BLANK_PROPOSAL, name)}
    checked = {
        "summary": one_line(stated.summary),
        "quote": main.quote,
        "provenance": Provenance(
            stated.scope, source, main.trust or "inferred", _parse_date(stated.expires), signatures
        ),
        "task": stated.task or main.entry.moment.task,
        "paths": _confirmed_paths(stated.paths, entries),
        "trigger": failed and trigger_of(failed.entry.moment, with_remedy=failed.trust == "verified"),
        "guard": rule and GuardTrial(rule.tool, {rule.field: rule.regex}, 0, 0),
    }
    return msgspec.structs.replace(BLANK_PROPOSAL, **told | checked)


def from_note(entry: Entry) -> Proposal:
    """Build a proposal, with no model, that says what the note says."""
    moment = entry.moment
    return msgspec.structs.replace(
        BLANK_PROPOSAL,
        summary=one_line(moment.text),
        destination_reason="A note, as it was written.",
        should_have=moment.text,
        correction_kind="convention",
        quote=moment.text,
        provenance=Provenance(scope_of(moment), "note", "reported" if moment.attended else "inferred"),
    )


def places_left(extraction: Extraction) -> int:
    """Return how many more proposals today may add."""
    if extraction.places is not None:
        return extraction.places
    return max(
        0, extraction.snapshot.config.extract.proposals_per_day - extraction.proposals.proposed_today()
    )


def give_places(extraction: Extraction, *, has_model: bool) -> list[Proposal]:
    """Give today's free places to the heaviest proposals. Only these can be shared.

    With no model there is no skeptic, and only what code wrote can go on without one.
    """
    in_line = extraction.proposals.in_line()
    ready = [one for one in in_line if one.approved or not (has_model or one.by_model)]
    return [
        extraction.proposals.place(one.number, _finished(extraction, one))
        for one in ready[: places_left(extraction)]
    ]


def _without_taken_signatures(extraction: Extraction, proposal: Proposal) -> Proposal:
    """Drop the signatures that another proposal has, unless this one is about those failures or that flow.

    A person can draw several lessons from one failure, and an equal signature would make them one.
    """
    if proposal.provenance.source in ("detour", "failure", "flow"):
        return proposal
    free = tuple(each for each in proposal.provenance.signatures if not extraction.proposals.about(each))
    provenance = msgspec.structs.replace(proposal.provenance, signatures=free)
    return msgspec.structs.replace(proposal, provenance=provenance)


def trigger_of(moment: Moment, with_remedy: bool) -> Trigger:
    assert moment.call
    commands = [call.gist for call in calls_that_worked(moment) if with_remedy and call.tool == BASH]
    remedy = " && ".join(commands)
    if len(remedy) >= MAX_PASSAGE - 1 or "…" in remedy:
        remedy = ""  # a command that was cut must never be run
    error = plain_error(moment.text)
    if len(error) >= MAX_PASSAGE:
        error = error[max(0, error.find(telling_line(moment.text))) :]
    fix, instead = ("", remedy) if moment.instead else (remedy, "")
    return Trigger(moment.call.tool, moment.call.gist, error, fix, instead)


def _confirmed_paths(named: Iterable[str], entries: Sequence[Entry]) -> tuple[str, ...]:
    """Keep the paths that are inside the repository, and that the evidence really names."""
    evidence = render_digest(entries)
    inside = (path for path in named if path and path in evidence and not _OUTSIDE_REPOSITORY.match(path))
    return tuple(dict.fromkeys(inside))[:_MOST_PATHS]


def scope_of(moment: Moment) -> str:
    return "repository" if moment.cwd in ("", ".") or _OUTSIDE_REPOSITORY.match(moment.cwd) else moment.cwd


def _parse_date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None


def _finished(extraction: Extraction, unplaced: UnplacedProposal) -> Proposal:
    """Return the proposal with its rule tried, and an id made of those words that may leave the laptop."""
    sessions = extraction.proposals.sessions_of(unplaced.number)
    proposal = with_firings(extraction, without_names(extraction, unplaced.proposal, sessions))
    return msgspec.structs.replace(proposal, id=id_of(for_team(proposal, extraction.redactor)[0]))
