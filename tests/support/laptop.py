"""Proposals on a laptop, as `extract` leaves them."""

from lessonloop.store.database import open_store
from lessonloop.store.ideas import Ideas
from lessonloop.store.outbox import Outbox


def add_proposal(enrolment, proposal, sessions=("first",)):
    """Given the id of one that is there already, it adds `sessions` to that one's evidence."""
    with open_store(enrolment) as store:
        ideas = Ideas(store)
        idea = store.value("SELECT id FROM ideas WHERE name = ?", proposal.id)
        if not idea:
            idea = ideas.add(proposal, "", by_model=True)
            ideas.propose(idea, proposal)
        ideas.add_evidence(idea, sessions)
        waiting = (entry.proposal for entry in Outbox(store).waiting())
        return next((found for found in waiting if found.id == proposal.id), None)
