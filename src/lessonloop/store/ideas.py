"""Lessons in the making.

An idea is `drafted`, then `approved` by the skeptic, then `waiting` as a proposal. It ends `shared`,
`dropped` by its author, `merged`, or `set-aside` with a reason.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from lessonloop.core.text import one_line
from lessonloop.records.proposal import Proposal
from lessonloop.store.database import Store, today
from lessonloop.store.naming import with_free_id

_WORTH = {"low": 1, "medium": 2, "high": 4}


@dataclass(frozen=True)
class Draft:
    idea: int
    proposal: Proposal
    """Redacted for a model only, and with no id or sessions of its own yet."""
    grounds: str
    """The part of the digest that it came from."""
    sessions: int
    by_model: bool
    approved: bool


@dataclass(frozen=True)
class Ideas:
    store: Store

    def add(self, proposal: Proposal, grounds: str, *, by_model: bool) -> int:
        """A new idea, or the earlier one that has an equal signature or the very same sentence."""
        topics = [*proposal.provenance.signatures, one_line(proposal.summary).casefold()]
        idea = next(filter(None, map(self.about, topics)), None) or self._insert(proposal, grounds, by_model)
        self.add_topics(idea, topics)
        return idea

    def add_refused(self, summary: str, reason: str) -> None:
        add = "INSERT INTO ideas (state, summary, reason, changed) VALUES ('set-aside', ?, ?, ?)"
        self.store.run(add, summary, reason, today())

    def about(self, topic: str) -> int | None:
        idea: int | None = self.store.value("SELECT idea FROM topics WHERE topic = ?", self.store.key(topic))
        return idea

    def add_topics(self, idea: int, topics: Iterable[str]) -> None:
        for topic in topics:
            self.store.run("INSERT OR IGNORE INTO topics VALUES (?, ?)", self.store.key(topic), idea)

    def add_evidence(self, idea: int, sessions: Iterable[str]) -> None:
        for session in sessions:
            self.store.run("INSERT OR IGNORE INTO evidence VALUES (?, ?)", idea, session)

    def summaries(self, limit: int) -> dict[int, str]:
        """The newest ideas that a repeat can add to."""
        query = "SELECT id, summary FROM ideas WHERE proposal IS NOT NULL ORDER BY id DESC LIMIT ?"
        return dict(self.store.run(query, limit).fetchall())

    def drafts(self) -> list[Draft]:
        """In the order in which they get a day's places: notes, then the heaviest."""
        rows = self.store.run(
            "SELECT id, proposal, grounds, sessions, by_model, state = 'approved' FROM weighed"
            " WHERE state IN ('drafted', 'approved')"
            " ORDER BY id IN (SELECT idea FROM items WHERE kind = 'note' AND idea) DESC,"
            " sessions * worth DESC, id"
        )
        return [Draft(idea, msgspec.json.decode(body, type=Proposal), *rest) for idea, body, *rest in rows]

    def any_drafts(self) -> bool:
        return bool(self.store.value("SELECT 1 FROM ideas WHERE state IN ('drafted', 'approved') LIMIT 1"))

    def approve(self, idea: int) -> None:
        self.store.run("UPDATE ideas SET state = 'approved' WHERE id = ?", idea)

    def set_aside(self, idea: int, reason: str) -> None:
        """Its topics are freed, since more evidence may make a better case for it."""
        self._end(idea, "set-aside", reason)

    def propose(self, idea: int, proposal: Proposal) -> Proposal:
        with self.store.transaction():
            proposal = with_free_id(self.store, proposal)
            self.store.run(
                "UPDATE ideas SET state = 'waiting', name = ?, summary = ?, proposal = ?, grounds = NULL,"
                " changed = ? WHERE id = ?",
                *(proposal.id, proposal.summary, msgspec.json.encode(proposal), today(), idea),
            )
            self.store.tally("proposed")
        return proposal

    def proposed_today(self) -> int:
        return int(self.store.total("proposed", today()))

    def merge_into(self, lesson: str, topics: Iterable[str]) -> list[str]:
        """End the ideas that have become this merged lesson, and return their sessions."""
        named = self.store.column("SELECT id FROM ideas WHERE name = ? AND state != 'merged'", lesson)
        sessions = []
        for idea in {*named, *filter(None, map(self.about, topics))}:
            sessions += self.store.column("SELECT session FROM evidence WHERE idea = ?", idea)
            self._end(idea, "merged", lesson)
        return sessions

    def add_repeats(self, lesson: str, sessions: Iterable[str]) -> None:
        for session in sessions:
            add = "INSERT OR IGNORE INTO lesson_events VALUES (?, ?, 'repeat', ?)"
            self.store.run(add, lesson, session, today())

    def _end(self, idea: int, state: str, reason: str) -> None:
        with self.store.transaction():
            self.store.run("DELETE FROM topics WHERE idea = ?", idea)
            self.store.run(
                "UPDATE ideas SET state = ?, reason = ?, changed = ?, proposal = NULL, grounds = NULL"
                " WHERE id = ?",
                *(state, reason, today(), idea),
            )

    def _insert(self, proposal: Proposal, grounds: str, by_model: bool) -> int:
        idea = self.store.run(
            "INSERT INTO ideas (state, summary, worth, proposal, grounds, by_model, changed)"
            " VALUES ('drafted', ?, ?, ?, ?, ?, ?)",
            *(proposal.summary, _WORTH[proposal.severity], msgspec.json.encode(proposal)),
            *(grounds, by_model, today()),
        ).lastrowid
        assert idea
        return idea
