"""What has been read from transcripts: files, sessions, the calls that worked, and counts made of them."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lessonloop.core.agents import Agent
from lessonloop.evidence.moment import Call, Session, Success, call_key
from lessonloop.redaction.text import Kind
from lessonloop.store.database import Store, iso_day


@dataclass(frozen=True)
class Sessions:
    """The store's record of transcripts: how far each was read, its sessions, and their successful calls."""

    store: Store

    def sizes(self) -> dict[str, int]:
        """Return each transcript's size when it was last read, by its identity."""
        return dict(self.store.run("SELECT identity, size FROM files").fetchall())

    def cursor(self, identity: str) -> bytes:
        """Return where the last reading of a transcript stopped; empty if there was none."""
        return self.store.value("SELECT cursor FROM files WHERE identity = ?", identity) or b""

    def paths(self) -> dict[str, Path]:
        """Return where each transcript was when it was last read, by its identity; the latest first."""
        rows = self.store.run("SELECT identity, path FROM files ORDER BY rowid DESC")
        return {identity: Path(os.fsdecode(path)) for identity, path in rows}

    def remember_file(self, identity: str, path: Path, size: int, cursor: bytes) -> None:
        self.store.run("REPLACE INTO files VALUES (?, ?, ?, ?)", identity, os.fsencode(path), size, cursor)

    def forget_deleted(self, identities: Iterable[str]) -> None:
        """Forget those of these transcripts that are gone: a cursor can hold their text."""
        for identity in identities:
            if not os.path.exists(self.store.value("SELECT path FROM files WHERE identity = ?", identity)):
                self.store.run("DELETE FROM files WHERE identity = ?", identity)

    def add_session(self, session: Session, lessons: Collection[str]) -> None:
        """Record a session, with the lessons that it had at its start.

        It is seen again as it grows, and in its subagents' files.
        """
        self.set_agent(session.id, session.agent)
        listed = json.dumps(sorted(lessons))
        self.store.run("INSERT OR IGNORE INTO lesson_sets (lessons) VALUES (?)", listed)
        self.store.run(
            "INSERT INTO sessions VALUES (?1, ?2, ?3, (SELECT id FROM lesson_sets WHERE lessons = ?4))"
            " ON CONFLICT DO UPDATE SET started = min(started, ?2), attended = max(attended, ?3),"
            " lesson_set = iif(?2 < started, excluded.lesson_set, lesson_set)",
            *(session.id, session.started, session.attended, listed),
        )

    def set_agent(self, session: str, agent: Agent) -> None:
        if agent != "claude-code":
            self.store.run("INSERT OR IGNORE INTO other_sessions VALUES (?, ?)", session, agent)

    def other_agents(self) -> list[Agent]:
        """Return the agent of each session that is not Claude Code's."""
        return self.store.column("SELECT agent FROM other_sessions")

    def withheld(self) -> set[str]:
        """Return the sessions of which no text may go to a model."""
        return set(self.store.column("SELECT id FROM withheld"))

    def total(self) -> int:
        return int(self.store.value("SELECT count(*) FROM sessions"))

    def add_lesson_event(self, lesson: str, session: str, kind: str) -> None:
        self.store.run("INSERT INTO lesson_events VALUES (?, ?, ?, ?)", lesson, session, kind, iso_day())

    def add_names(self, session: str, names: Iterable[tuple[str, Kind]]) -> None:
        """Record people and customers that a session mentions."""
        for name, kind in names:
            self.store.run(
                "INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?)", session, name, kind, self.store.own_day()
            )

    def names(self, sessions: Iterable[str]) -> list[tuple[str, Kind]]:
        query = "SELECT DISTINCT name, kind FROM names WHERE session IN (SELECT value FROM json_each(?))"
        return self.store.run(query, json.dumps(list(sessions))).fetchall()

    def add_successes(self, successes: Iterable[Success]) -> None:
        today = self.store.own_day()
        for success in successes:
            if self.store.is_new(f"success:{call_key(success.session, success.call_id)}"):
                self._insert_success(success, today)

    def rewrite_old_successes(self, rewrite: Callable[[list[Success]], list[Success]]) -> None:
        """Move the calls that format 2 stored whole among the others, each session's through `rewrite`."""
        for session, stored in self.store.run(
            "SELECT session, min(stored) FROM old_successes GROUP BY 1"
        ).fetchall():
            rows = self.store.run(
                "SELECT time, call FROM old_successes WHERE session = ? ORDER BY rowid", session
            )
            whole = [Success(session, "", time, self.store.decode(call, Call)) for time, call in rows]
            with self.store.transaction():
                if self.store.run("DELETE FROM old_successes WHERE session = ?", session).rowcount:
                    for success in rewrite(whole):
                        self._insert_success(success, stored)

    def _insert_success(self, success: Success, day: str) -> None:
        call = msgspec.json.encode(success.call)
        self.store.run("INSERT INTO successes VALUES (?, ?, ?, ?)", success.session, success.time, call, day)

    def newest_success(self) -> str | None:
        """Return a marker that changes whenever a successful call is added, or is no longer withheld."""
        newest: str | None = self.store.value(
            "SELECT rowid || time || iif(EXISTS (SELECT 1 FROM withheld), ' withheld', '')"
            " FROM successes ORDER BY rowid DESC LIMIT 1"
        )
        return newest

    def successes(self, only: str | None = None) -> Iterator[Success]:
        """Yield the successful calls by session, or those of `only` one, in the order of their making."""
        for session, time, call in self.store.run(
            "SELECT session, time, call FROM successes WHERE ?1 IS NULL OR session = ?1 ORDER BY 1, 2, rowid",
            only,
        ):
            yield Success(session, "", time, self.store.decode(call, Call))
