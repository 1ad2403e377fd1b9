"""A proposal's id: made by code from its redacted text, and safe as a path, a ref and a shell word."""

import itertools

import msgspec

from lessonloop.core.text import slug
from lessonloop.records.proposal import Proposal
from lessonloop.store.database import Store


def id_of(proposal: Proposal) -> str:
    return slug(proposal.summary) or proposal.destination


def with_free_id(store: Store, proposal: Proposal) -> Proposal:
    """With a number after its id, if that is taken."""
    taken = set(store.column("SELECT name FROM ideas"))
    names = itertools.chain([proposal.id], (f"{proposal.id}-{number}" for number in itertools.count(2)))
    return msgspec.structs.replace(proposal, id=next(name for name in names if name not in taken))
