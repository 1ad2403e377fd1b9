"""A proposal's id: made by code from its redacted text, and safe as a path, a ref and a shell word."""

import itertools
import re

import msgspec

from lessonloop.core.text import slug
from lessonloop.records.proposal import Proposal
from lessonloop.store.database import Store
from lessonloop.transcripts.failures import telling_line

_FILLER = r"(?:a|an|the|and|or|to|of|in|on|for|with|as|at|by|from|is|are|it|when|before|after|instead)"
_ERROR_CLASS = re.compile(r"\A[\w. ]*(?:error|exception|fatal): ", re.IGNORECASE)
_FOLDER_OR_PLACEHOLDER = re.compile(r"(?<![\w.])~?/\S*/|<[A-Z]+_\d+>")


def id_of(proposal: Proposal) -> str:
    """A known case is named for its error, since their summaries all begin alike."""
    error = proposal.trigger.error if proposal.trigger and proposal.destination == "known-case" else ""
    texts = _ERROR_CLASS.sub("", telling_line(error)), proposal.summary
    name = next(filter(None, (slug(_FOLDER_OR_PLACEHOLDER.sub(" ", text)) for text in texts)), "")
    return re.sub(rf"\A(?:{_FILLER}-)+|(?:-{_FILLER})+\Z", "", name) or proposal.destination


def with_free_id(store: Store, proposal: Proposal) -> Proposal:
    """With a number after its id, if that is taken."""
    taken = set(store.column("SELECT name FROM ideas"))
    names = itertools.chain([proposal.id], (f"{proposal.id}-{number}" for number in itertools.count(2)))
    return msgspec.structs.replace(proposal, id=next(name for name in names if name not in taken))
