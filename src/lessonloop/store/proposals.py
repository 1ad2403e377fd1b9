"""This laptop's proposals, in the table `ideas`.

A proposal is `drafted`, then `approved` by the skeptic, then gets one of a day's places and is `waiting` for
its author. It ends `shared`, `dropped` by its author, `merged`, or `set-aside` with a reason.

The places are the few proposals that a day may add (`extract.proposals_per_day`). A topic is a failure's
signature or a summary, by which a repeat of a proposal is recognised.
"""

import itertools
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import msgspec
from msgspec.structs import replace

from lessonloop.core.marks import NO_SESSION, mark_of
from lessonloop.core.text import one_line
from lessonloop.evidence.moment import Cost, Sighting
from lessonloop.proposal import FORMAT, MAX_MISSED_ON, SEVERITY_WEIGHT, Proposal, signature_of
from lessonloop.store.database import Store, iso_day

_MAX_SESSIONS = 1000
_ENOUGH_GROUNDS = 4000  # characters
_WIDENED = "later evidence widened it, as a new proposal"


@dataclass(frozen=True)
class UnplacedProposal:
    """A proposal that waits for the skeptic, or for one of a day's places."""

    number: int
    """Its row's id."""
    proposal: Proposal
    """It has no id of its own yet."""
    grounds: str
    """The part of the digest that it came from."""
    by_model: bool
    approved: bool
    looked_back: bool
    """Whether earlier sessions have been searched for its mistake."""
    widens: str | None
    """The summary of the proposal that it replaces, if the skeptic keeps it."""

    @property
    def is_due(self) -> bool:
        """Whether it is worth the skeptic's time. What the agent found in passing has to come back."""
        proposal = self.proposal
        is_unvouched = proposal.provenance.trust == "inferred" and proposal.provenance.source in (
            "discovery",
            "failure",
        )
        return not is_unvouched or len(proposal.sessions) > 1 or proposal.cost.is_worth_a_review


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
        self.store.run(add, summary, reason, self.store.own_day())

    def refused(self) -> int:
        """Count the proposals that were set aside, but for those that live on in a wider one."""
        query = "SELECT count(*) FROM ideas WHERE state = 'set-aside' AND reason != ?"
        return int(self.store.value(query, _WIDENED))

    def is_reported(self, number: int) -> bool:
        """Whether a person's word stands behind the proposal."""
        body = self.store.value("SELECT proposal FROM ideas WHERE id = ?", number)
        return bool(body) and self.store.decode(body, Proposal).provenance.trust == "reported"

    def about(self, topic: str) -> int | None:
        """Return the number of the proposal that has this topic, if there is one."""
        number: int | None = self.store.value(
            "SELECT idea FROM topics WHERE topic = ?", self.store.key(topic)
        )
        return number

    def add_topics(self, number: int, topics: Iterable[str]) -> None:
        for topic in topics:
            self.store.run("INSERT OR IGNORE INTO topics VALUES (?, ?)", self.store.key(topic), number)

    def add_wider(self, proposal: Proposal, grounds: str, earlier: int) -> int:
        """Store a proposal that says more than an `earlier` one, and return its number.

        One that no skeptic has seen is rewritten, unless it is a note. What was dropped stays dropped.
        """
        unjudged = (
            "SELECT id FROM ideas WHERE ? IN (id, widens) AND state = 'drafted'"
            " AND id NOT IN (SELECT idea FROM items WHERE kind = 'note' AND idea)"
        )
        if number := self.store.value(unjudged, earlier):
            self.store.run(
                "UPDATE ideas SET summary = ?, proposal = ?, grounds = ? || char(10) || grounds, by_model = 1"
                " WHERE id = ?",
                *(proposal.summary, msgspec.json.encode(proposal), grounds, number),
            )
            return int(number)
        if self.store.value("SELECT state = 'dropped' OR proposal IS NULL FROM ideas WHERE id = ?", earlier):
            return earlier
        number = self._insert(proposal, grounds, by_model=True)
        self.store.run("UPDATE ideas SET widens = ? WHERE id = ?", earlier, number)
        self.add_evidence(number, _sightings(self.store, earlier))
        return number

    def add_grounds(self, number: int, grounds: str) -> None:
        """Keep a repeat's part of the digest too, for a skeptic that has yet to judge the proposal."""
        self.store.run(
            "UPDATE ideas SET grounds = grounds || char(10) || ? WHERE id = ? AND state = 'drafted'"
            " AND length(grounds) < ?",
            *(grounds, number, _ENOUGH_GROUNDS),
        )

    def add_evidence(self, number: int, sightings: Iterable[Sighting]) -> None:
        """Count sessions for a proposal. Of one session's sightings, the dearest stands."""
        for one in sightings:
            self.store.run(
                "INSERT INTO evidence VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET"
                " time = coalesce(nullif(min(time, ?3), ''), max(time, ?3)),"
                " calls = max(calls, ?4), tokens = max(tokens, ?5), turns = max(turns, ?6),"
                " comments = trim(comments || ' ' || ?7)",
                *(number, one.session, one.time, one.cost.calls, one.cost.tokens, one.cost.turns),
                " ".join(one.comments),
            )

    def sightings(self, proposal_id: str) -> list[Sighting]:
        """Return the sessions that made the mistake of the proposal with this id, oldest first."""
        number = self.store.value("SELECT id FROM ideas WHERE name = ?", proposal_id)
        return sorted(_sightings(self.store, number), key=lambda one: one.time)

    def sessions_of(self, number: int) -> list[str]:
        return [one.session for one in _sightings(self.store, number)]

    def mark_looked_back(self, number: int) -> None:
        self.store.run("UPDATE ideas SET looked_back = 1 WHERE id = ?", number)

    def summaries(self, limit: int) -> dict[int, str]:
        """Return the summaries of the newest proposals that a repeat can add to, by number."""
        query = "SELECT id, summary FROM ideas WHERE proposal IS NOT NULL ORDER BY id DESC LIMIT ?"
        return dict(self.store.run(query, limit).fetchall())

    def in_line(self) -> list[UnplacedProposal]:
        """Return the proposals that are due for a place, in turn: notes, then the heaviest."""
        notes = set(self.store.column("SELECT idea FROM items WHERE kind = 'note'"))
        due = [one for one in self.unplaced() if one.is_due]
        return sorted(due, key=lambda one: (one.number in notes, _weight(one.proposal)), reverse=True)

    def unplaced(self) -> list[UnplacedProposal]:
        """Return all the proposals with no place yet, oldest first."""
        rows = self.store.run(
            "SELECT id, proposal, grounds, by_model, state = 'approved', looked_back,"
            " (SELECT summary FROM ideas AS earlier WHERE earlier.id = ideas.widens) FROM ideas"
            " WHERE state IN ('drafted', 'approved') ORDER BY id"
        ).fetchall()
        return [
            UnplacedProposal(number, _load(self.store, number, body), *rest) for number, body, *rest in rows
        ]

    def approve(self, number: int) -> None:
        """Record that the skeptic keeps a proposal, which then takes over from one that it widens."""
        with self.store.transaction():
            self.store.run("UPDATE ideas SET state = 'approved' WHERE id = ?", number)
            for earlier, name, shared in self.store.run(
                "SELECT id, name, sessions_shared FROM ideas"
                " WHERE id = (SELECT widens FROM ideas WHERE id = ?)"
                " AND proposal IS NOT NULL AND state != 'dropped'",
                number,
            ).fetchall():
                self.add_evidence(number, _sightings(self.store, earlier))
                for table in ("topics", "items"):
                    self.store.run(f"UPDATE {table} SET idea = ? WHERE idea = ?", number, earlier)
                self._end(earlier, "set-aside", _WIDENED)
                if shared:  # under the same id, it replaces the earlier text in the inbox
                    self.store.run("UPDATE ideas SET name = NULL WHERE id = ?", earlier)
                    self.store.run(
                        "UPDATE ideas SET name = ?, sessions_shared = ? WHERE id = ?", name, shared, number
                    )

    def set_aside(self, number: int, reason: str) -> None:
        """Give a proposal up. Its topics are freed, since more evidence may make a better case for it."""
        self._end(number, "set-aside", reason)

    def place(self, number: int, proposal: Proposal) -> Proposal:
        """Give a proposal one of today's places and an unused id, and return it as stored."""
        with self.store.transaction():
            inherited = self.store.value("SELECT name FROM ideas WHERE id = ?", number)
            proposal = replace(proposal, id=inherited) if inherited else _with_free_id(self.store, proposal)
            self.store.run(
                "UPDATE ideas SET state = 'waiting', name = ?, summary = ?, proposal = ?, grounds = NULL,"
                " changed = ? WHERE id = ?",
                *(proposal.id, proposal.summary, msgspec.json.encode(proposal), self.store.own_day(), number),
            )
            self.store.tally("proposed")
        return proposal

    def placed(self) -> dict[str, tuple[str, int]]:
        """Return the summary and number of sessions of each proposal that waits or is shared, by its id."""
        rows = self.store.run(
            "SELECT name, summary, sessions FROM weighed WHERE state IN ('waiting', 'shared')"
        )
        return {name: (summary, sessions) for name, summary, sessions in rows}

    def proposed_today(self) -> int:
        return int(self.store.total("proposed", iso_day()))

    def merge_into(self, lesson: str, topics: Collection[str]) -> list[str]:
        """End the proposals that have become this merged lesson, and return their sessions."""
        placed = self.store.run("SELECT id, name FROM ideas WHERE name IS NOT NULL AND state != 'merged'")
        named = [number for number, name in placed if name == lesson or signature_of(name) in topics]
        sessions = []
        for number in {*named, *filter(None, map(self.about, topics))}:
            sessions += self.sessions_of(number)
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
                *(state, reason, self.store.own_day(), number),
            )

    def _insert(self, proposal: Proposal, grounds: str, by_model: bool) -> int:
        number = self.store.run(
            "INSERT INTO ideas (state, summary, worth, proposal, grounds, by_model, changed)"
            " VALUES ('drafted', ?, ?, ?, ?, ?, ?)",
            *(proposal.summary, SEVERITY_WEIGHT[proposal.severity], msgspec.json.encode(proposal)),
            *(grounds, by_model, self.store.own_day()),
        ).lastrowid
        assert number
        return number


@dataclass(frozen=True)
class Outbox:
    """The proposals as `share` sees them: their author edits, drops or sends them."""

    store: Store

    def waiting(self) -> list[Proposal]:
        """Return the proposals that are unshared or have new evidence, heaviest first."""
        rows = self.store.run(
            "SELECT id, proposal FROM weighed"
            " WHERE state = 'waiting' OR state = 'shared' AND min(sessions, ?) > sessions_shared ORDER BY id",
            _MAX_SESSIONS,
        ).fetchall()
        return sorted((_load(self.store, number, body) for number, body in rows), key=_weight, reverse=True)

    def shared(self) -> list[Proposal]:
        """Return the proposals that the author has let through, with today's evidence."""
        rows = self.store.run("SELECT id, proposal FROM ideas WHERE state = 'shared' ORDER BY id").fetchall()
        return [_load(self.store, number, body) for number, body in rows]

    def edit(self, proposal: Proposal, new_id: str | None) -> Proposal:
        """Replace the text of the proposal that has this id, and return it as stored.

        An id holds words of the text, so it follows the text until it has been shared.
        """
        with self.store.transaction():
            find = "SELECT id, state = 'waiting' AND NOT sessions_shared FROM ideas WHERE name = ?"
            number, is_unsent = self.store.run(find, proposal.id).fetchone()
            if is_unsent and new_id:
                proposal = _with_free_id(self.store, replace(proposal, id=new_id))
            body = msgspec.json.encode(proposal)
            change = "UPDATE ideas SET name = ?, summary = ?, proposal = ? WHERE id = ?"
            self.store.run(change, proposal.id, proposal.summary, body, number)
            return _load(self.store, number, body)

    def drop(self, proposal_id: str) -> None:
        """Mark a proposal as dropped. It is remembered, so that a repeat of it is not proposed again."""
        self.store.run(
            "UPDATE ideas SET state = 'dropped', changed = ? WHERE name = ?",
            self.store.own_day(),
            proposal_id,
        )

    def mark_shared(self, proposals: Iterable[Proposal]) -> None:
        """Mark proposals as shared. Pass them as sent, so that evidence which came since still waits."""
        with self.store.transaction():
            for proposal in proposals:
                first = "UPDATE ideas SET state = 'shared', changed = ? WHERE name = ? AND state = 'waiting'"
                self.store.tally("shared", self.store.run(first, self.store.own_day(), proposal.id).rowcount)
                sent = "UPDATE ideas SET sessions_shared = ? WHERE name = ?"
                self.store.run(sent, len(proposal.sessions), proposal.id)

    @property
    def automatic(self) -> bool:
        """Whether the person has opted in to sharing by the daily run."""
        return bool(self.store.setting("share automatically"))

    def set_automatic(self, on: bool) -> None:
        self.store.set("share automatically", on)


def _with_free_id(store: Store, proposal: Proposal) -> Proposal:
    """Return the proposal with an unused id: its own, or its own with a number after it."""
    taken = set(store.column("SELECT name FROM ideas"))
    names = itertools.chain([proposal.id], (f"{proposal.id}-{n}" for n in itertools.count(2)))
    return replace(proposal, id=next(name for name in names if name not in taken))


def _sightings(store: Store, number: int) -> list[Sighting]:
    """Return a proposal's evidence. A memory that names no session may be the agent's note of another."""
    first = (
        "SELECT session, time, comments, calls, tokens, turns FROM evidence WHERE idea = ?"
        " ORDER BY rowid LIMIT ?"
    )
    found = [
        Sighting(session, time, Cost(*cost), tuple(dict.fromkeys(comments.split())))
        for session, time, comments, *cost in store.run(first, number, _MAX_SESSIONS)
    ]
    return [one for one in found if one.session != NO_SESSION] or found


def _load(store: Store, number: int, body: bytes) -> Proposal:
    """Decode a stored proposal, with today's evidence."""
    sightings = _sightings(store, number)
    return replace(
        store.decode(body, Proposal),
        format=FORMAT,
        sessions=tuple(sorted(mark_of(one.session) for one in sightings)),
        cost=sum((one.cost for one in sightings), Cost()),
        missed_on=tuple(sorted(filter(None, map(_day_of, sightings)))[-MAX_MISSED_ON:]),
        quoted={mark_of(one.session): one.comments for one in sightings if one.comments},
    )


def _day_of(sighting: Sighting) -> date | None:
    """None where it is not known. A day after tomorrow is that of a wrong clock."""
    with suppress(ValueError):
        return date.fromisoformat(sighting.time[:10]) if sighting.time[:10] <= iso_day(-1) else None
    return None


def _weight(proposal: Proposal) -> tuple[bool, int]:
    """What ranks a proposal: being severe or more than a slip in several sessions, then its cost."""
    sessions = len(proposal.sessions)
    cost = proposal.cost if proposal.cost.effort else Cost(turns=sessions)  # a note has no measured cost
    is_repeated = sessions > 1 and cost.is_worth_a_review
    return is_repeated or proposal.severity == "high", cost.effort * SEVERITY_WEIGHT[proposal.severity]
