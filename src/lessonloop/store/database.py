"""The connection, its transactions and the format version. `schema.sql` describes the tables."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from lessonloop.core.errors import CouldNotRun, check_format
from lessonloop.core.state import Enrolment

FORMAT = 3
_STEPS = ("schema.sql", "upgrade-2.sql", "upgrade-3.sql")
"""The scripts that lead to each format from the one before."""
_FILE = "store.sqlite"
_WAIT_SECONDS = 60


def iso_day(days_ago: int = 0) -> str:
    """Return today's UTC date, or an earlier one, as YYYY-MM-DD."""
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()


class Store:
    """An open database, with shortcuts for queries, settings, daily sums and keyed hashes."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.run(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        """Return the first value of the first row, or None."""
        return next(iter(self.column(sql, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep all of a block's changes, or none. A nested transaction is part of the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def set(self, name: str, value: object) -> None:
        self.run("REPLACE INTO settings VALUES (?, ?)", name, value)

    def tally(self, name: str, amount: float = 1, day: str = "") -> None:
        """Add `amount` to a day's sum of this name; by default, to today's."""
        if amount:
            add = "INSERT INTO tallies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + ?"
            self.run(add, day or iso_day(), name, amount, amount)

    def total(self, name: str, since: str) -> float:
        """Add up the daily sums of this name, from the day `since` on."""
        return float(self.value("SELECT total(amount) FROM tallies WHERE name = ? AND day >= ?", name, since))

    def mark(self, session: str) -> str:
        """Return the keyed hash that stands for a session in a proposal. Only this laptop can trace it."""
        return self._hash(session, 6).hex()

    def key(self, text: str) -> int:
        """Return a keyed hash of `text`, for where only equality matters and the text need not be kept."""
        return int.from_bytes(self._hash(text, 8), signed=True)

    def is_new(self, *keys: str) -> bool:
        """Remember `keys`, and return whether none of them was ever given before."""
        remember = "INSERT OR IGNORE INTO seen VALUES (?)"
        return sum(self.run(remember, self.key(key)).rowcount for key in keys) == len({*keys})

    def _hash(self, text: str, size: int) -> bytes:
        return hashlib.blake2b(text.encode(errors="replace"), key=self._secret, digest_size=size).digest()

    @cached_property
    def _secret(self) -> bytes:
        return bytes(self.setting("secret"))


@contextmanager
def open_store(enrolment: Enrolment) -> Iterator[Store]:
    path = enrolment.folder / _FILE
    with _connect(path) as connection:
        store = Store(connection)
        if store.value("PRAGMA user_version") != FORMAT:
            _upgrade(store, path)
        yield store


def copy_store(source: Enrolment, target: Enrolment) -> bool:
    """Give `target` a copy of the store of `source`, if only that has one. Return whether it was copied.

    The source is not upgraded: an earlier lessonloop may still be using it.
    """
    if (target.folder / _FILE).exists() or not (source.folder / _FILE).exists():
        return False
    with _connect(source.folder / _FILE) as old, _connect(target.folder / _FILE) as new:
        old.backup(new)
    return True


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            yield connection
    except sqlite3.DatabaseError as error:
        remedy = (
            "Check its permissions and the free disk space. If it is damaged, move it away to start anew."
        )
        raise CouldNotRun(f"{path} cannot be used: {error}.", remedy) from None


def _upgrade(store: Store, path: Path) -> None:
    """Create the tables, or bring those of an earlier format up to date."""
    with store.transaction():
        found = store.value("PRAGMA user_version")  # again, since another process may have been quicker
        check_format(str(path), found, FORMAT)
        for script in _STEPS[found:]:
            for statement in Path(__file__).with_name(script).read_text("utf-8").split(";\n"):
                store.run(statement)
        store.run(f"PRAGMA user_version = {FORMAT}")
