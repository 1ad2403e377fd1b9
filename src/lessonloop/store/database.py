"""The connection, its transactions, its spare copy and the format version. `schema.sql` has the tables."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from lessonloop.core.errors import CouldNotRun, check_format
from lessonloop.core.sending import may_be_sent
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import warn

T = TypeVar("T")

FORMAT = 3
_STEPS = ("schema.sql", "upgrade-2.sql", "upgrade-3.sql")
"""The scripts that lead to each format from the one before."""
_FILE = "store.sqlite"
_SPARE = "spare.sqlite"
"""A copy of the store as the last command left it. No transcript could give a person's decisions back."""
_WITHOUT_A_SPARE = "with no sound spare copy, lessonloop starts anew, and may propose what you dropped"
_WAIT_SECONDS = 60
_LONGEST_STEP = timedelta(days=7)
"""The most that the store ages from one run to the next."""


def iso_day(days_ago: int = 0) -> str:
    """Return today's UTC date, or an earlier one, as YYYY-MM-DD."""
    return (datetime.now(UTC) - timedelta(days_ago)).date().isoformat()


class Store:
    """An open database, with shortcuts for queries, settings, daily sums and keyed hashes."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._jotted = 0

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

    def decode(self, body: bytes, kind: type[T]) -> T:
        """Return a record that a column holds as JSON."""
        import msgspec  # `status` does without it

        try:
            return msgspec.json.decode(body, type=kind)
        except (ValueError, TypeError):
            raise sqlite3.DataError("a record is malformed") from None

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def set(self, name: str, value: object) -> None:
        self.run("REPLACE INTO settings VALUES (?, ?)", name, value)

    def jot(self, name: str, value: object) -> None:
        """Set what each run sets anew. That alone is not worth another spare copy."""
        self.set(name, value)
        self._jotted += 1

    @property
    def has_changed(self) -> bool:
        return self._connection.total_changes > self._jotted

    def own_day(self, days_ago: int = 0) -> str:
        """Return today, or an earlier day, in the calendar by which rows are stamped and grow old.

        It follows the clock but for its leaps, so a wrong clock makes nothing old, whichever way it errs.
        """
        own, passed = self._calendar()
        today = own + passed if abs(passed) <= _LONGEST_STEP else own
        return (today - timedelta(days_ago)).isoformat()

    def days_since(self, own_day: str) -> int:
        """Return the age of a stamp, with all the time since the last run. It decides no deletion."""
        own, passed = self._calendar()
        return (own + passed - date.fromisoformat(own_day)).days

    def follow_the_clock(self) -> None:
        """Record that today has come. A leap counts as one long step, which the leap back undoes."""
        own, passed = self._calendar()
        self.jot("own day", (own + max(-_LONGEST_STEP, min(passed, _LONGEST_STEP))).isoformat())
        self.jot("clock's day", iso_day())

    def tally(self, name: str, amount: float = 1, day: str = "") -> None:
        """Add `amount` to a day's sum of this name; by default, to today's."""
        if amount:
            add = "INSERT INTO tallies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + ?"
            self.run(add, day or iso_day(), name, amount, amount)

    def total(self, name: str, since: str) -> float:
        """Add up the daily sums of this name, from the day `since` to today."""
        query = "SELECT total(amount) FROM tallies WHERE name = ? AND day BETWEEN ? AND ?"
        return float(self.value(query, name, since, iso_day()))

    def key(self, text: str) -> int:
        """Return a keyed hash of `text`, for where only equality matters and the text need not be kept."""
        return int.from_bytes(self._hash(text, 8), signed=True)

    def is_new(self, *keys: str) -> bool:
        """Remember `keys`, and return whether none of them was ever given before."""
        remember = "INSERT OR IGNORE INTO seen VALUES (?)"
        return sum(self.run(remember, self.key(key)).rowcount for key in keys) == len({*keys})

    def _calendar(self) -> tuple[date, timedelta]:
        """The own day of the last run, and how far the clock has moved since."""
        then = self.setting("clock's day") or (self.setting("last run") or iso_day())[:10]
        own = date.fromisoformat(self.setting("own day") or then)
        return own, date.fromisoformat(iso_day()) - date.fromisoformat(then)

    def _hash(self, text: str, size: int) -> bytes:
        return hashlib.blake2b(text.encode(errors="replace"), key=self._secret, digest_size=size).digest()

    @cached_property
    def _secret(self) -> bytes:
        return bytes(self.setting("secret"))


@contextmanager
def open_store(enrolment: Enrolment) -> Iterator[Store]:
    """Open the store. One that is damaged or gone is first replaced with its spare copy."""
    path, spare = enrolment.folder / _FILE, enrolment.folder / _SPARE
    was_in_step = _are_in_step(path, spare)
    if not was_in_step and _is_lost(path) and not _is_lost(spare):
        _copy(spare, path)
        warn(f"{path} was damaged or gone. Its spare copy, as the last command left it, has taken its place.")
    with _connect(path) as connection:
        store, is_suspect = Store(connection), False
        if (found := store.value("PRAGMA user_version")) != FORMAT:
            if not found and spare.exists():
                warn(f"{path} is empty or gone: {_WITHOUT_A_SPARE}.")
            _upgrade(store, path)
        _list_withheld(store)
        try:
            yield store
        except sqlite3.DatabaseError:
            is_suspect = True
            raise
        finally:
            with suppress(CouldNotRun, OSError):  # as on a full disk; the earlier copy stays whole
                if not is_suspect:
                    _update_spare(path, spare, store.has_changed or not was_in_step)


@contextmanager
def store_in_memory() -> Iterator[Store]:
    """Open an empty store that leaves nothing behind."""
    nowhere = Path(":memory:")
    with _connect(nowhere) as connection:
        _upgrade(store := Store(connection), nowhere)
        _list_withheld(store)
        yield store


def copy_store(source: Enrolment, target: Enrolment) -> bool:
    """Give `target` a copy of the store of `source`, if only that has one. Return whether it was copied.

    The source is not upgraded: an earlier lessonloop may still be using it.
    """
    if has_store(target):
        return False
    for file in (source.folder / _FILE, source.folder / _SPARE):
        if not _is_lost(file):
            _copy(file, target.folder / _FILE)
            return True
    return False


def has_store(enrolment: Enrolment) -> bool:
    return (enrolment.folder / _FILE).exists() or (enrolment.folder / _SPARE).exists()


def _are_in_step(path: Path, spare: Path) -> bool:
    """Whether neither file has been touched since a command left them, so that neither need be checked."""
    return path.exists() and spare.exists() and path.stat().st_mtime_ns == spare.stat().st_mtime_ns


def _update_spare(path: Path, spare: Path, is_behind: bool) -> None:
    written = path.stat().st_mtime_ns
    if is_behind:
        if _is_lost(path):
            warn(f"{path} is damaged, so what this command did may be lost. Run it again.")
            os.utime(path)  # so that the next command checks it
            return
        _copy(path, spare)
    os.utime(spare, ns=(written, written))


def _list_withheld(store: Store) -> None:
    """The sessions of which no text may go to a model, nor into a proposal."""
    store.run(f"CREATE TEMP VIEW withheld AS SELECT id FROM other_sessions WHERE {not may_be_sent()}")


def _is_lost(path: Path) -> bool:
    """Whether a database is missing, empty or damaged. One that is only locked or unreadable is not."""
    if not path.exists():
        return True
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as connection:
            store = Store(connection)
            return not store.value("PRAGMA user_version") or store.value("PRAGMA quick_check(1)") != "ok"
    except UnicodeDecodeError:  # the error quotes a garbled schema
        return True
    except sqlite3.DatabaseError as error:
        damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in damage


def _copy(source: Path, target: Path) -> None:
    """Copy in one transaction, and in place, so that text which the source has erased is overwritten."""
    if _is_lost(target):
        target.unlink(missing_ok=True)
    with _connect(source) as old, _connect(target) as new:
        old.backup(new)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            yield connection
    except sqlite3.DatabaseError as error:
        then = (
            "its spare copy then takes its place, with all that you decided"
            if not _is_lost(path.with_name(_SPARE))
            else _WITHOUT_A_SPARE
        )
        remedy = f"Check its permissions and the free disk space. If it is damaged, move it away: {then}."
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
