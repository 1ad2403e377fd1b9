"""This clone's inbox on the remote: whether it is still as it was left, and taking it back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.formats import encode
from lessonloop.core.git import Blob
from lessonloop.hosts.remote import RefStore, Remote
from lessonloop.inbox import file_of, inbox_of
from lessonloop.proposal import Proposal
from lessonloop.store.database import Store
from lessonloop.store.proposals import Outbox
from lessonloop.store.sent import INBOX_COMMIT, has_shared

SEND_AGAIN = "Run `lessonloop share` to send it again, or `lessonloop share --take-back` if that was meant."

_LACKS = "inbox lacks"
"""How many shared proposals were not in it even then."""
_TAKEN_BACK = "taken back"
"""The first commits of the inboxes that were taken back."""


@dataclass
class OwnInbox:
    remote: Remote
    laptop: str
    store: Store

    @cached_property
    def tip(self) -> str:
        return self.remote.ref(self._refs.ref) or ""

    @property
    def was_changed(self) -> bool:
        """Whether someone else has moved or deleted it since this version of lessonloop left it."""
        return self.store.setting(INBOX_COMMIT) not in (None, self.tip)

    def problem(self) -> str:
        """Say what is wrong with it, if anything. The remote is asked only if something was ever sent."""
        if not has_shared(self.store):
            return ""
        is_known = self.store.setting(INBOX_COMMIT) is not None
        whose = f"Your inbox on {self.remote.name}" if self.remote.name else "Your inbox"
        if self.was_changed or not (is_known or self.tip):
            fate = "rewound or overwritten" if self.tip else "deleted"
            return f"{whose} was {fate}, as by `git push --mirror`."
        return f"{whose} lacks some of what you have shared." if self.store.setting(_LACKS) else ""

    def lost(self, as_sent: Callable[[Proposal], Proposal]) -> list[Proposal]:
        """Return the shared proposals that it lacks, or holds in another form."""
        shared = Outbox(self.store).shared()
        if not shared or (self.store.setting(INBOX_COMMIT) == self.tip and not self.store.setting(_LACKS)):
            return []
        blobs = self._blobs
        sent = [(one, file_of(as_sent(one).id), encode(as_sent(one))) for one in shared]
        alike = {
            name: blobs[name] for _, name, body in sent if name in blobs and blobs[name].size == len(body)
        }
        files = self.remote.git.read(alike)
        return [one for one, name, body in sent if files.get(name) != body]

    def holds(self, proposal_id: str) -> bool:
        return file_of(proposal_id) in self._blobs

    def record(self, commit: str | None, lacks: int) -> None:
        with self.store.transaction():
            self.store.set(INBOX_COMMIT, commit or "")
            self.store.set(_LACKS, lacks)

    def take_back(self) -> int:
        """Delete it, and return how many proposals it held. Dropping comes first: no run may resend."""
        outbox = Outbox(self.store)
        with self.store.transaction():
            outbox.set_automatic(False)
            for proposal in (shared := outbox.shared()):
                outbox.drop(proposal.id)
        self.store.set(_TAKEN_BACK, f"{self.store.setting(_TAKEN_BACK) or ''} {self._first_commit()}")
        self._delete()
        return len(shared)

    def clear_the_way(self) -> None:
        """Delete it if it is no commit, or if an old mirror has brought back what was taken back."""
        taken_back = (self.store.setting(_TAKEN_BACK) or "").split()
        if (
            self.tip
            and self.tip != self.store.setting(INBOX_COMMIT)
            and self._first_commit() in ("", *taken_back)
        ):
            self._delete()
            self.store.set(_LACKS, len(Outbox(self.store).shared()))

    def _delete(self) -> None:
        self.remote.delete(self._refs.ref)
        self.tip, self._blobs = "", {}
        self.record(None, 0)

    def _first_commit(self) -> str:
        is_commit = self.tip and self.remote.git.commit_of(self.tip)
        return self.remote.git.run("rev-list", "-1", "--max-parents=0", self.tip) if is_commit else ""

    @cached_property
    def _blobs(self) -> dict[str, Blob]:
        return self.remote.git.blobs(self.tip) if self.tip and self.remote.git.commit_of(self.tip) else {}

    @property
    def _refs(self) -> RefStore:
        return inbox_of(self.remote, self.laptop)
