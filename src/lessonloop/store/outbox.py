"""This laptop's proposals, as `share` sees them."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from lessonloop.records.proposal import Proposal
from lessonloop.store.database import Store, today
from lessonloop.store.naming import id_of, with_free_id

MAX_SESSIONS = 1000


@dataclass(frozen=True)
class Waiting:
    proposal: Proposal
    weight: int
    """Its sessions, times 1, 2 or 4 by severity."""
    shared_before: bool
    """Its author has let this text through already; only the evidence has grown."""


@dataclass(frozen=True)
class Outbox:
    store: Store

    def waiting(self) -> list[Waiting]:
        """Heaviest first."""
        rows = self.store.run(
            "SELECT id, proposal, sessions * worth AS weight, state = 'shared' FROM weighed"
            " WHERE state = 'waiting' OR state = 'shared' AND min(sessions, ?) > sessions_shared"
            " ORDER BY weight DESC, id",
            MAX_SESSIONS,
        ).fetchall()
        return [Waiting(self._load(idea, body), weight, bool(shared)) for idea, body, weight, shared in rows]

    def shared(self) -> list[Proposal]:
        """All that the author has let through, with today's evidence."""
        rows = self.store.run("SELECT id, proposal FROM ideas WHERE state = 'shared' ORDER BY id").fetchall()
        return [self._load(idea, body) for idea, body in rows]

    def edit(self, proposal: Proposal) -> Proposal:
        """Replace the text of the proposal that has this id, and return it as stored.

        An id holds words of the text, so it follows the text until it has been shared.
        """
        with self.store.transaction():
            find = "SELECT id, state, proposal FROM ideas WHERE name = ?"
            idea, state, before = self.store.run(find, proposal.id).fetchone()
            if state == "waiting" and id_of(proposal) != id_of(self._load(idea, before)):
                proposal = with_free_id(self.store, msgspec.structs.replace(proposal, id=id_of(proposal)))
            body = msgspec.json.encode(proposal)
            change = "UPDATE ideas SET name = ?, summary = ?, proposal = ? WHERE id = ?"
            self.store.run(change, proposal.id, proposal.summary, body, idea)
            return self._load(idea, body)

    def drop(self, proposal_id: str) -> None:
        """It is remembered, so that a repeat of it is not proposed again."""
        self.store.run("UPDATE ideas SET state = 'dropped', changed = ? WHERE name = ?", today(), proposal_id)

    def mark_shared(self, proposals: Iterable[Proposal]) -> None:
        """Given the proposals as they were sent, so that evidence which came meanwhile still waits."""
        with self.store.transaction():
            for proposal in proposals:
                first = "UPDATE ideas SET state = 'shared', changed = ? WHERE name = ? AND state = 'waiting'"
                self.store.tally("shared", self.store.run(first, today(), proposal.id).rowcount)
                sent = "UPDATE ideas SET sessions_shared = ? WHERE name = ?"
                self.store.run(sent, len(proposal.sessions), proposal.id)

    @property
    def automatic(self) -> bool:
        """Whether the person has opted in to sharing by the daily run."""
        return bool(self.store.setting("share automatically"))

    def set_automatic(self, on: bool) -> None:
        self.store.set("share automatically", on)

    def _load(self, idea: int, body: bytes) -> Proposal:
        first = "SELECT session FROM evidence WHERE idea = ? ORDER BY rowid LIMIT ?"
        marks = sorted(map(self.store.mark, self.store.column(first, idea, MAX_SESSIONS)))
        return msgspec.structs.replace(msgspec.json.decode(body, type=Proposal), sessions=tuple(marks))
