"""This laptop's proposals, in the table `ideas`.

A proposal is `drafted`, then `approved` by the skeptic, then gets one of a day's places and is `waiting` for
its author. It ends `shared`, `dropped` by its author, `merged`, or `set-aside` with a reason.

The places are the few proposals that a day may add (`extract.proposals_per_day`). A topic is a failure's
signature or a summary, by which a repeat of a proposal is recognised.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from lessonloop.core.text import one_line
from lessonloop.proposal import Proposal, id_of
from lessonloop.store.database import Store, iso_day

_SEVERITY_WEIGHT = {"low": 1, "medium": 2, "high": 4}
_MAX_SESSIONS = 1000


@dataclass(frozen=True)
class UnplacedProposal:
    """A proposal that waits for the skeptic, or for one of a day's places."""

    number: int
    """Its row's id."""
    proposal: Proposal
    """Its text, redacted for a model only. It has no id or sessions of its own yet."""
    grounds: str
    """The part of the digest that it came from."""
    sessions: int
    by_model: bool
    approved: bool


@dataclass(frozen=True)
class WaitingProposal:
    """A proposal that waits to be shared, for the first time or with more evidence."""

    proposal: Proposal
    weight: int
    """Its sessions, times 1, 2 or 4 by severity."""
    shared_before: bool
    """Whether its author has let this text through already, so that only the evidence has grown."""


@dataclass(frozen=True)
class Proposals:
    """The proposals as `extract` sees them: it adds them and their evidence, and gives them places."""

    store: Store

    def add(self, proposal: Proposal, grounds: str, *, by_model: bool) -> int:
        """Store a proposal and return its number, or that of an earlier one with the same topic."""
        topics = [*proposal.provenance.signatures, one_line(proposal.summary).casefold()]
        number = next(filter(None, map(self.about, topics)), None) or self._insert(
            proposal, grounds, by_model
        )
        self.add_topics(number, topics)
        return number

    def add_refused(self, summary: str, reason: str) -> None:
        """Record a proposal that was set aside at once, so that `status` can say why."""
        add = "INSERT INTO ideas (state, summary, reason, changed) VALUES ('set-aside', ?, ?, ?)"
        self.store.run(add, summary, reason, iso_day())

    def about(self, topic: str) -> int | None:
        """Return the number of the proposal that has this topic, if there is one."""
        number: int | None = self.store.value(
            "SELECT idea FROM topics WHERE topic = ?", self.store.key(topic)
        )
        return number

    def add_topics(self, number: int, topics: Iterable[str]) -> None:
        for topic in topics:
            self.store.run("INSERT OR IGNORE INTO topics VALUES (?, ?)", self.store.key(topic), number)

    def add_evidence(self, number: int, sessions: Iterable[str]) -> None:
        for session in sessions:
            self.store.run("INSERT OR IGNORE INTO evidence (idea, session) VALUES (?, ?)", number, session)

    def summaries(self, limit: int) -> dict[int, str]:
        """Return the summaries of the newest proposals that a repeat can add to, by number."""
        query = "SELECT id, summary FROM ideas WHERE proposal IS NOT NULL ORDER BY id DESC LIMIT ?"
        return dict(self.store.run(query, limit).fetchall())

    def unplaced(self) -> list[UnplacedProposal]:
        """Return the proposals with no place yet, in the order of their turn: notes, then the heaviest."""
        rows = self.store.run(
            "SELECT id, proposal, grounds, sessions, by_model, state = 'approved' FROM weighed"
            " WHERE state IN ('drafted', 'approved')"
            " ORDER BY id IN (SELECT idea FROM items WHERE kind = 'note' AND idea) DESC,"
            " sessions * worth DESC, id"
        )
        return [
            UnplacedProposal(number, msgspec.json.decode(body, type=Proposal), *rest)
            for number, body, *rest in rows
        ]

    def any_unplaced(self) -> bool:
        return bool(self.store.value("SELECT 1 FROM ideas WHERE state IN ('drafted', 'approved') LIMIT 1"))

    def approve(self, number: int) -> None:
        self.store.run("UPDATE ideas SET state = 'approved' WHERE id = ?", number)

    def set_aside(self, number: int, reason: str) -> None:
        """Give a proposal up. Its topics are freed, since more evidence may make a better case for it."""
        self._end(number, "set-aside", reason)

    def place(self, number: int, proposal: Proposal) -> Proposal:
        """Give a proposal one of today's places and an unused id, and return it as stored."""
        with self.store.transaction():
            proposal = _with_free_id(self.store, proposal)
            self.store.run(
                "UPDATE ideas SET state = 'waiting', name = ?, summary = ?, proposal = ?, grounds = NULL,"
                " changed = ? WHERE id = ?",
                *(proposal.id, proposal.summary, msgspec.json.encode(proposal), iso_day(), number),
            )
            self.store.tally("proposed")
        return proposal

    def proposed_today(self) -> int:
        return int(self.store.total("proposed", iso_day()))

    def merge_into(self, lesson: str, topics: Iterable[str]) -> list[str]:
        """End the proposals that have become this merged lesson, and return their sessions."""
        named = self.store.column("SELECT id FROM ideas WHERE name = ? AND state != 'merged'", lesson)
        sessions = []
        for number in {*named, *filter(None, map(self.about, topics))}:
            sessions += self.store.column("SELECT session FROM evidence WHERE idea = ?", number)
            self._end(number, "merged", lesson)
        return sessions

    def add_repeats(self, lesson: str, sessions: Iterable[str]) -> None:
        """Record that these sessions made the mistake that a merged lesson is about."""
        for session in sessions:
            add = "INSERT OR IGNORE INTO lesson_events VALUES (?, ?, 'repeat', ?)"
            self.store.run(add, lesson, session, iso_day())

    def _end(self, number: int, state: str, reason: str) -> None:
        with self.store.transaction():
            self.store.run("DELETE FROM topics WHERE idea = ?", number)
            self.store.run(
                "UPDATE ideas SET state = ?, reason = ?, changed = ?, proposal = NULL, grounds = NULL"
                " WHERE id = ?",
                *(state, reason, iso_day(), number),
            )

    def _insert(self, proposal: Proposal, grounds: str, by_model: bool) -> int:
        number = self.store.run(
            "INSERT INTO ideas (state, summary, worth, proposal, grounds, by_model, changed)"
            " VALUES ('drafted', ?, ?, ?, ?, ?, ?)",
            *(proposal.summary, _SEVERITY_WEIGHT[proposal.severity], msgspec.json.encode(proposal)),
            *(grounds, by_model, iso_day()),
        ).lastrowid
        assert number
        return number


@dataclass(frozen=True)
class Outbox:
    """The proposals as `share` sees them: their author edits, drops or sends them."""

    store: Store

    def waiting(self) -> list[WaitingProposal]:
        """Return the proposals that are unshared or have new evidence, heaviest first."""
        rows = self.store.run(
            "SELECT id, proposal, sessions * worth AS weight, state = 'shared' FROM weighed"
            " WHERE state = 'waiting' OR state = 'shared' AND min(sessions, ?) > sessions_shared"
            " ORDER BY weight DESC, id",
            _MAX_SESSIONS,
        ).fetchall()
        return [
            WaitingProposal(self._load(number, body), weight, bool(shared))
            for number, body, weight, shared in rows
        ]

    def shared(self) -> list[Proposal]:
        """Return the proposals that the author has let through, with today's evidence."""
        rows = self.store.run("SELECT id, proposal FROM ideas WHERE state = 'shared' ORDER BY id").fetchall()
        return [self._load(number, body) for number, body in rows]

    def edit(self, proposal: Proposal) -> Proposal:
        """Replace the text of the proposal that has this id, and return it as stored.

        An id holds words of the text, so it follows the text until it has been shared.
        """
        with self.store.transaction():
            find = "SELECT id, state, proposal FROM ideas WHERE name = ?"
            number, state, before = self.store.run(find, proposal.id).fetchone()
            if state == "waiting" and id_of(proposal) != id_of(self._load(number, before)):
                proposal = _with_free_id(self.store, msgspec.structs.replace(proposal, id=id_of(proposal)))
            body = msgspec.json.encode(proposal)
            change = "UPDATE ideas SET name = ?, summary = ?, proposal = ? WHERE id = ?"
            self.store.run(change, proposal.id, proposal.summary, body, number)
            return self._load(number, body)

    def drop(self, proposal_id: str) -> None:
        """Mark a proposal as dropped. It is remembered, so that a repeat of it is not proposed again."""
        self.store.run(
            "UPDATE ideas SET state = 'dropped', changed = ? WHERE name = ?", iso_day(), proposal_id
        )

    def mark_shared(self, proposals: Iterable[Proposal]) -> None:
        """Mark proposals as shared. Pass them as sent, so that evidence which came since still waits."""
        with self.store.transaction():
            for proposal in proposals:
                first = "UPDATE ideas SET state = 'shared', changed = ? WHERE name = ? AND state = 'waiting'"
                self.store.tally("shared", self.store.run(first, iso_day(), proposal.id).rowcount)
                sent = "UPDATE ideas SET sessions_shared = ? WHERE name = ?"
                self.store.run(sent, len(proposal.sessions), proposal.id)

    @property
    def automatic(self) -> bool:
        """Whether the person has opted in to sharing by the daily run."""
        return bool(self.store.setting("share automatically"))

    def set_automatic(self, on: bool) -> None:
        self.store.set("share automatically", on)

    def _load(self, number: int, body: bytes) -> Proposal:
        first = "SELECT session FROM evidence WHERE idea = ? ORDER BY rowid LIMIT ?"
        marks = sorted(map(self.store.mark, self.store.column(first, number, _MAX_SESSIONS)))
        return msgspec.structs.replace(msgspec.json.decode(body, type=Proposal), sessions=tuple(marks))


def _with_free_id(store: Store, proposal: Proposal) -> Proposal:
    """Return the proposal with an unused id: its own, or its own with a number after it."""
    taken = set(store.column("SELECT name FROM ideas"))
    names = itertools.chain([proposal.id], (f"{proposal.id}-{n}" for n in itertools.count(2)))
    return msgspec.structs.replace(proposal, id=next(name for name in names if name not in taken))
