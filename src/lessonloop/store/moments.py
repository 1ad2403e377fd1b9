"""This laptop's moments, in the table `items`.

A moment is `new`, then redacted and `pending`, and ends `done` or `set-aside`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from lessonloop.evidence.moment import Cost, Moment, Sighting
from lessonloop.store.database import Store

Kind = Literal["human", "failure", "routine", "detour", "discovery", "review", "memory", "note", "flow"]
LABEL_LENGTH = 200
_FOR_A_MODEL = "state = 'pending' AND session NOT IN withheld"


@dataclass(frozen=True)
class StoredMoment:
    """A moment with its row's id and its kind, which also tells notes, flows and routine failures apart."""

    id: int
    kind: Kind
    moment: Moment


@dataclass(frozen=True)
class Moments:
    """Adds moments to the store, finds them, and moves them from state to state."""

    store: Store

    def add(self, kind: Kind, moment: Moment, label: str = "") -> bool:
        """Store a moment as `new`. Return False if the same incident has been added before."""
        with self.store.transaction():
            if not self.store.is_new(*moment.keys):
                return False
            self.store.run(
                "INSERT INTO items (kind, session, time, stored, moment, label, calls, tokens)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *(
                    kind,
                    moment.session,
                    moment.time,
                    self.store.own_day(),
                    msgspec.json.encode(moment),
                    label,
                ),
                *(moment.cost.calls, moment.cost.tokens),
            )
        return True

    def new(self, limit: int) -> list[StoredMoment]:
        """Return the oldest moments that are not redacted yet."""
        return self._load("state = 'new' ORDER BY id LIMIT ?", limit)

    def pending(self, *kinds: Kind) -> list[StoredMoment]:
        """Return the redacted moments of these kinds that wait for a model, and may go to one."""
        return self._load(f"{_FOR_A_MODEL} AND kind IN ({','.join('?' * len(kinds))}) ORDER BY id", *kinds)

    def unsettled_routine(self) -> list[StoredMoment]:
        """Return the pending routine failures, of withheld sessions too."""
        return self._load("state = 'pending' AND kind = 'routine' ORDER BY id")

    def any_pending(self, *kinds: Kind) -> bool:
        """Whether a moment waits for a model: one of these kinds, if any are given."""
        waiting = self.store.column(f"SELECT DISTINCT kind FROM items WHERE {_FOR_A_MODEL}")
        return any(kind in kinds or not kinds for kind in waiting)

    def has(self, moment: Moment) -> bool:
        """Whether a moment of this time is stored under its session, and not under a fork of that."""
        return bool(
            self.store.value(
                "SELECT 1 FROM items WHERE session = ? AND time = ?", moment.session, moment.time
            )
        )

    def last_turn(self, session: str) -> str:
        """Return when the person last spoke in a session, as far as it has been read."""
        query = "SELECT max(time) FROM items WHERE session = ? AND kind = 'human'"
        return self.store.value(query, session) or ""

    def cut_short(self, moment: Moment) -> tuple[int, int | None, bool] | None:
        """Find this moment, if it was stored at a lower cost than it has come to since.

        Return its id, the proposal that it is evidence for, and whether its calls were lost work.
        """
        rows = self.store.run(
            "SELECT id, idea, kind != 'human' OR is_correction, calls < ? AND state != 'set-aside' FROM items"
            " WHERE session = ? AND time = ? AND iif(kind = 'routine', 'failure', kind) = ?",
            *(moment.cost.calls, moment.session, moment.time, moment.kind),
        ).fetchall()
        return rows[0][:3] if len(rows) == 1 and rows[0][3] else None

    def complete(self, number: int, moment: Moment, *, read_again: bool) -> None:
        """Store a moment's full cost. With `read_again` it is `new` once more, with its whole ending."""
        cost = "UPDATE items SET calls = ?, tokens = ? WHERE id = ?"
        self.store.run(cost, moment.cost.calls, moment.cost.tokens, number)
        if read_again:
            again = "UPDATE items SET state = 'new', reason = '', moment = ?, stored = ? WHERE id = ?"
            self.store.run(again, msgspec.json.encode(moment), self.store.own_day(), number)

    def keep_pending(self, stored: StoredMoment, label: str) -> None:
        """Replace a new moment with its redacted form. `label` is the one line that outlives its text."""
        topic = self.store.key(stored.moment.signature) if stored.moment.signature else None
        change = "UPDATE items SET state = 'pending', moment = ?, label = ?, topic = ? WHERE id = ?"
        self.store.run(change, msgspec.json.encode(stored.moment), label, topic, stored.id)

    def settle(self, moments: Iterable[StoredMoment], reason: str, proposal: int | None = None) -> None:
        """Mark pending moments `done`, and erase their text. One that has ended keeps its first ending."""
        self._end(moments, "done", reason, proposal)

    def set_aside(self, moments: Iterable[StoredMoment], reason: str) -> None:
        self._end(moments, "set-aside", reason, None)

    def is_pending(self, stored: StoredMoment) -> bool:
        return bool(self.store.value("SELECT state = 'pending' FROM items WHERE id = ?", stored.id))

    def mark_correction(self, stored: StoredMoment) -> None:
        self.store.run("UPDATE items SET is_correction = 1 WHERE id = ?", stored.id)

    def sessions_with(self, signature: str) -> list[str]:
        """Return every session in which this failure or flow was seen, on whatever day."""
        query = "SELECT DISTINCT session FROM items WHERE topic = ?"
        return self.store.column(query, self.store.key(signature))

    def sightings(self, signature: str) -> list[Sighting]:
        """Return those sessions, with what it cost in each. A detour's cost is its failure's."""
        rows = self.store.run(
            "SELECT session, min(time), sum(calls * (kind != 'detour')), sum(tokens * (kind != 'detour'))"
            " FROM items WHERE topic = ? GROUP BY session",
            self.store.key(signature),
        )
        return [Sighting(session, time, Cost(calls, tokens)) for session, time, calls, tokens in rows]

    def was_judged(self, signature: str) -> bool:
        """Whether a moment with this signature is `done` already."""
        query = "SELECT 1 FROM items WHERE topic = ? AND state = 'done' LIMIT 1"
        return bool(self.store.value(query, self.store.key(signature)))

    def troubles_near(self, moment: Moment, limit: int) -> list[tuple[Kind, str]]:
        """Return the kind and label of the failures and corrections nearest to `moment` in its session."""
        return self.store.run(
            "SELECT kind, label FROM items WHERE session = ? AND label != ''"
            " AND (is_correction OR kind = 'failure') ORDER BY abs(julianday(time) - julianday(?)) LIMIT ?",
            *(moment.session, moment.time, limit),
        ).fetchall()

    def _end(self, moments: Iterable[StoredMoment], state: str, reason: str, proposal: int | None) -> None:
        for stored in moments:
            self.store.run(
                "UPDATE items SET state = ?1, reason = ?2, idea = ?3, moment = NULL,"
                " label = iif(kind IN ('human', 'discovery', 'review', 'memory') AND NOT is_correction"
                " AND ?1 = 'done', '', label)"
                " WHERE id = ?4 AND state = 'pending'",
                *(state, reason, proposal, stored.id),
            )

    def _load(self, where: str, *values: object) -> list[StoredMoment]:
        rows = self.store.run(f"SELECT id, kind, moment FROM items WHERE {where}", *values)
        return [StoredMoment(number, kind, self.store.decode(body, Moment)) for number, kind, body in rows]
