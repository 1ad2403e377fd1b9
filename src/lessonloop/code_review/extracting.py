"""Runs the extractor and the skeptic over threads, as a laptop would over sessions.

A job has no laptop's store. So each batch gets one in memory, which starts from the ledger's proposals.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from msgspec.structs import replace

from lessonloop.code_review.moments import session_of
from lessonloop.core.repo import Repo, Snapshot
from lessonloop.evidence.moment import Cost, Moment, Sighting
from lessonloop.evidence.review_comments import comment_marks
from lessonloop.extract.extraction import Asker, Extraction
from lessonloop.extract.extractor import find_lessons
from lessonloop.extract.proposing import give_places
from lessonloop.extract.skeptic import ask_skeptic
from lessonloop.extract.triage import triage
from lessonloop.models.model import Model
from lessonloop.proposal import Proposal, for_team
from lessonloop.redaction.redactor import Redactor
from lessonloop.store.database import store_in_memory
from lessonloop.store.proposals import Outbox
from lessonloop.threads import Reviewed, ReviewProposal, Thread


@dataclass
class ThreadExtractor:
    repo: Repo
    base: Snapshot
    model: Model
    reviewed: Reviewed
    redactor: Redactor
    set_aside: int = 0
    """The lessons that code or the skeptic has refused."""

    def learn_from(self, moments: Sequence[Moment]) -> None:
        """Add the proposals and repeats in `moments` to `reviewed`. If it raises, nothing is added."""
        threads = {str(one.comment): one for each in self.reviewed.proposals.values() for one in each.threads}
        threads |= {str(one.comment): one for one in map(self._thread_of, moments)}
        with store_in_memory() as store:
            extraction = Extraction(self.repo, store, places=sys.maxsize, budget=self.model.budget)
            extraction.snapshot, extraction.redactor = self.base, self.redactor
            self._recall(extraction)
            for moment in moments:
                extraction.moments.add("review", moment)
            triage(extraction)
            for step in (find_lessons, ask_skeptic):
                step(extraction, Asker(extraction, self.model))
            placed = {one.id for one in give_places(extraction, has_model=True)}
            for proposal in Outbox(store).waiting():
                self._keep(extraction, proposal, threads, is_new=proposal.id in placed)
            for lesson_id, moment in extraction.repeated_in_review:
                self.reviewed.add_repeat(lesson_id, threads[moment.sighting.comments[0]])
            self.set_aside += extraction.proposals.refused()

    def _recall(self, extraction: Extraction) -> None:
        for earlier in self.reviewed.proposals.values():
            number = extraction.proposals.add(earlier.proposal, "", by_model=True)
            extraction.proposals.add_evidence(number, map(_sighting_of, earlier.threads))
            extraction.proposals.place(number, earlier.proposal)
        outbox = Outbox(extraction.store)
        outbox.mark_shared(outbox.waiting())

    def _keep(
        self, extraction: Extraction, proposal: Proposal, threads: Mapping[str, Thread], *, is_new: bool
    ) -> None:
        cited = [
            threads[one] for each in extraction.proposals.sightings(proposal.id) for one in each.comments
        ]
        if is_new:
            proposal = for_team(proposal, self.redactor)[0]
        trust = "inferred" if all(one.by_bot for one in cited) else "reported"
        # There are no sessions here to try a guard on.
        proposal = replace(
            proposal, provenance=replace(proposal.provenance, trust=trust), firings=None, quoted={}
        )
        self.reviewed.proposals[proposal.id] = ReviewProposal(proposal, tuple(cited))

    def _thread_of(self, moment: Moment) -> Thread:
        assert moment.thread
        day, marks = date.fromisoformat(moment.time[:10]), comment_marks(moment.text)
        return Thread(
            moment.thread.pull, moment.thread.comment, day, moment.thread.by_bot, moment.commit, marks
        )


def _sighting_of(thread: Thread) -> Sighting:
    cost = Cost(turns=int(not thread.by_bot))
    return Sighting(session_of(thread.pull), thread.day.isoformat(), cost, (str(thread.comment),))
