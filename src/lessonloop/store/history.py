"""What has been read: files, sessions, and the calls that worked."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lessonloop.store.database import Store, today
from lessonloop.transcripts.calls import call_key
from lessonloop.transcripts.moment import Call, Session, Success

_ABOUT_A_SECRET = re.compile(rb"pass|pwd|secret|token|key|:\S{1,200}@", re.IGNORECASE)
_MOST_CALLS_ABOUT_SECRETS = 500


@dataclass(frozen=True)
class History:
    store: Store

    def sizes(self) -> dict[str, int]:
        """Each file's size when it was last read, by its identity."""
        return dict(self.store.run("SELECT identity, size FROM files").fetchall())

    def cursor(self, identity: str) -> bytes:
        return self.store.value("SELECT cursor FROM files WHERE identity = ?", identity) or b""

    def remember_file(self, identity: str, path: Path, size: int, cursor: bytes) -> None:
        self.store.run("REPLACE INTO files VALUES (?, ?, ?, ?)", identity, os.fsencode(path), size, cursor)

    def forget_deleted(self, identities: Iterable[str]) -> None:
        """A cursor can hold transcript text, which must not outlive its file."""
        for identity in identities:
            if not os.path.exists(self.store.value("SELECT path FROM files WHERE identity = ?", identity)):
                self.store.run("DELETE FROM files WHERE identity = ?", identity)

    def add_session(self, session: Session, lessons: Collection[str]) -> None:
        """It is seen again as it grows and in its subagents' files. Its lessons are those of its start."""
        listed = json.dumps(sorted(lessons))
        self.store.run("INSERT OR IGNORE INTO lesson_sets (lessons) VALUES (?)", listed)
        self.store.run(
            "INSERT INTO sessions VALUES (?1, ?2, ?3, (SELECT id FROM lesson_sets WHERE lessons = ?4))"
            " ON CONFLICT DO UPDATE SET started = min(started, ?2), attended = max(attended, ?3),"
            " lesson_set = iif(?2 < started, excluded.lesson_set, lesson_set)",
            *(session.id, session.started, session.attended, listed),
        )

    def add_lesson_event(self, lesson: str, session: str, kind: str) -> None:
        self.store.run("INSERT INTO lesson_events VALUES (?, ?, ?, ?)", lesson, session, kind, today())

    def add_success(self, success: Success) -> None:
        if self.store.is_new(f"success:{call_key(success.session, success.call_id)}"):
            self.store.run(
                "INSERT INTO successes VALUES (?, ?, ?, ?)",
                *(success.session, success.time, msgspec.json.encode(success.call), today()),
            )

    def calls_about_secrets(self, sessions: Collection[str]) -> list[str]:
        """What the latest such calls were given. A person may repeat a value from one, with no label."""
        calls = self.store.column(
            "SELECT call FROM successes WHERE session IN (SELECT value FROM json_each(?))"
            " ORDER BY rowid DESC",
            json.dumps(list(sessions)),
        )
        telling = [call for call in calls if _ABOUT_A_SECRET.search(call)][:_MOST_CALLS_ABOUT_SECRETS]
        return ["\n".join(msgspec.json.decode(call, type=Call).input.values()) for call in telling]

    def newest_success(self) -> str | None:
        """Changes whenever one is added."""
        newest: str | None = self.store.value(
            "SELECT rowid || time FROM successes ORDER BY rowid DESC LIMIT 1"
        )
        return newest

    def successes(self) -> Iterator[Success]:
        """By session, in the order in which they were made."""
        for session, time, call in self.store.run(
            "SELECT session, time, call FROM successes ORDER BY 1, 2, rowid"
        ):
            yield Success(session, "", time, msgspec.json.decode(call, type=Call))
