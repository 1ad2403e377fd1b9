"""Writing one's own inbox. Each laptop has a ref to itself, so people never race one another."""

from collections.abc import Iterable

from lessonloop.github.refstore import RefStore, encode
from lessonloop.github.remote import Remote
from lessonloop.records.counts import Counts
from lessonloop.records.proposal import Proposal

INBOX = "inbox/"
COUNTS = "counts.json"
PROPOSAL = ".proposal.json"


def send(remote: Remote, laptop: str, proposals: Iterable[Proposal], counts: Counts | None = None) -> None:
    """A proposal replaces the earlier one with its id, so sending twice doubles nothing."""
    files = {proposal.id + PROPOSAL: encode(proposal) for proposal in proposals}
    if counts:
        files[COUNTS] = encode(counts)
    RefStore(remote, INBOX + laptop).update(lambda _: files, "Share")
