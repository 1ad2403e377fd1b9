"""The refs that the whole team writes to. Each clone that reads them keeps a copy to put back."""

from lessonloop.hosts.github import pulls_store
from lessonloop.hosts.plain_git import EDITS, requests_store
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.ledger import ledger_store
from lessonloop.reviews import reviews_store


def lost_records(remote: Remote) -> list[RefStore]:
    """Return those that were deleted or rewound on the remote, and of which a copy is at hand."""
    stores = [make(remote) for make in (ledger_store, requests_store, reviews_store, pulls_store)]
    stores += [RefStore(remote, name) for name in remote.kept_in(EDITS)]
    found = remote.records({store.ref: store.recovery for store in stores if store.recovery})
    return [store for store in stores if found[store.ref].seen != found[store.ref].to]


def restore_records(remote: Remote) -> None:
    for store in lost_records(remote):
        store.update(lambda _: {}, "Restore")
