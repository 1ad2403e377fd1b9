"""Searches the laptop's history for earlier cases of a new lesson, which were read before it was known."""

from collections.abc import Sequence

from lessonloop.evidence.moment import Moment
from lessonloop.extract.digest import Entry, render_digest
from lessonloop.extract.extraction import Asker, Extraction, work_through
from lessonloop.extract.extractor import Findings, KnownLessons
from lessonloop.extract.grounding import held_citations
from lessonloop.extract.proposing import cited_entries
from lessonloop.extract.triage import redact_in_context
from lessonloop.store.moments import StoredMoment
from lessonloop.store.proposals import UnplacedProposal

_LESSONS_PER_QUESTION, _MOMENTS_PER_LESSON = 16, 5
_ONLY_REPEATS = "These entries were read before. Give only `repeats`, and leave the other lists empty."


def look_back(extraction: Extraction, asker: Asker) -> None:
    """Show the extractor the moments most like each new proposal, and count those that it says repeat one."""

    def ask(batch: list[UnplacedProposal]) -> None:
        entries, known = _most_like(extraction, batch), KnownLessons(extraction)
        repeats = []
        if entries:
            question = f"{_ONLY_REPEATS}\n\n{known.render()}\n\nDigest:\n{render_digest(entries)}"
            repeats = asker.ask("extractor", "extract", question, Findings).repeats
        with extraction.store.transaction():
            for repeat in (one for one in repeats if one.lesson in known.numbers):
                known.add_repeat(repeat.lesson, cited_entries(held_citations(repeat.evidence, entries)))
            for unplaced in batch:
                extraction.proposals.mark_looked_back(unplaced.number)

    new = [one for one in extraction.proposals.unplaced() if not (one.looked_back or one.proposal.flow)]
    batches = (new[at : at + _LESSONS_PER_QUESTION] for at in range(0, len(new), _LESSONS_PER_QUESTION))
    work_through(batches, ask, lambda unplaced, _: extraction.proposals.mark_looked_back(unplaced.number))


def _most_like(extraction: Extraction, batch: Sequence[UnplacedProposal]) -> list[Entry]:
    found: dict[str, Moment] = {}
    for unplaced in batch:
        proposal, counted = unplaced.proposal, set(extraction.proposals.sessions_of(unplaced.number))
        counted |= {session for session, newest in extraction.read_with.items() if newest >= unplaced.number}
        about = f"{proposal.summary} {proposal.quote} {proposal.wrong}"
        found |= {
            one.keys[0]: one for one in extraction.history.most_like(about, _MOMENTS_PER_LESSON, counted)
        }
    moments = sorted(found.values(), key=lambda moment: (moment.session, moment.time))
    redacted = redact_in_context(extraction, [StoredMoment(0, moment.kind, moment) for moment in moments])
    return [Entry(stored, [], [stored.moment.sighting]) for stored in redacted]
