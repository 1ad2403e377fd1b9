"""Follows to their ends the episodes that were under way when a transcript was last read."""

from msgspec.structs import replace

from lessonloop.evidence.moment import Moment, Reading
from lessonloop.extract.extraction import Extraction

_KNOWN_BY_THEIR_END = ("review", "discovery")


def with_whole_episodes(new_part: Reading, whole: Reading) -> Reading:
    """Return the new part of a transcript, with the moments that only its earlier part can account for.

    A review that was fetched before the cut is a moment only if an edit follows, which may be after it.
    """
    own = [one for one in new_part.moments if one.kind not in _KNOWN_BY_THEIR_END]
    ended = [one for one in whole.moments if one.kind in _KNOWN_BY_THEIR_END]
    return replace(new_part, moments=sorted([*own, *ended], key=lambda moment: moment.time))


def complete_episodes(extraction: Extraction, whole: Reading, file: str) -> None:
    """Bring the stored moments of a session's last turn up to date. Call it before storing later ones.

    One that is evidence already gets its full cost. Any other goes to the model again, with its ending.
    """
    for session in whole.sessions:
        since = extraction.moments.last_turn(session.id)
        for moment in whole.moments:
            if moment.session == session.id and moment.time >= since and moment.kind != "review":
                _complete(extraction, replace(moment, file=file))


def _complete(extraction: Extraction, moment: Moment) -> None:
    if not (found := extraction.moments.cut_short(moment)):
        return
    number, proposal, is_lost_work = found
    extraction.moments.complete(number, moment, read_again=not proposal)
    if proposal and is_lost_work:
        extraction.proposals.add_evidence(proposal, [moment.sighting])
