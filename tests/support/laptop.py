"""Proposals on a laptop, as `extract` leaves them."""

from lessonloop.evidence.moment import Sighting
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox, Proposals


def add_proposal(enrolment, proposal, sessions=("first",)):
    """Given the id of one that is there already, it adds `sessions` to that one's evidence."""
    with open_store(enrolment) as store:
        proposals = Proposals(store)
        number = store.value("SELECT id FROM ideas WHERE name = ?", proposal.id)
        if not number:
            number = proposals.add(proposal, "", by_model=True)
            proposals.place(number, proposal)
        proposals.add_evidence(number, map(Sighting, sessions))
        waiting = Outbox(store).waiting()
        return next((found for found in waiting if found.id == proposal.id), None)
