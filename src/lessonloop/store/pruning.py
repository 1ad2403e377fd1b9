"""What keeps the store bounded, and private text short-lived."""

from lessonloop.store.database import Store, iso_day
from lessonloop.store.proposals import Proposals
from lessonloop.store.sessions import DAYS

TEXT_DAYS = 30
"""As long as Claude Code keeps a transcript."""
WAITING_DAYS = 90
MAX_ROWS = {"successes": 20_000, "seen": 1_000_000}


def prune(store: Store) -> None:
    with store.transaction():
        _give_up_waiting(store)
        store.run("DELETE FROM successes WHERE stored < ?", iso_day(TEXT_DAYS))
        store.run(
            "UPDATE items SET label = '' WHERE state = 'done' AND kind != 'note' AND label != ''"
            " AND stored < ?",
            iso_day(TEXT_DAYS),
        )
        _forget_before(store, iso_day(DAYS))
        for table, rows in MAX_ROWS.items():
            store.run(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", rows)


def _give_up_waiting(store: Store) -> None:
    """Notes wait for as long as it takes."""
    long_ago = iso_day(WAITING_DAYS)
    store.run(
        "UPDATE items SET state = 'set-aside', reason = ?, moment = NULL, label = '', stored = ?"
        " WHERE state IN ('new', 'pending') AND kind != 'note' AND stored < ?",
        *(f"no model read it within {WAITING_DAYS} days", iso_day(), long_ago),
    )
    for number in store.column(
        "SELECT id FROM ideas WHERE state IN ('drafted', 'approved') AND changed < ?"
        " AND id NOT IN (SELECT idea FROM items WHERE kind = 'note' AND idea)",
        long_ago,
    ):
        Proposals(store).set_aside(number, f"heavier lessons took the daily places for {WAITING_DAYS} days")


def _forget_before(store: Store, day: str) -> None:
    store.run(
        "DELETE FROM items WHERE state IN ('done', 'set-aside') AND stored < ?1 AND NOT EXISTS (SELECT 1"
        " FROM ideas WHERE ideas.id = idea AND (changed >= ?1 OR state IN ('drafted', 'approved')))",
        day,
    )
    store.run("DELETE FROM ideas WHERE state IN ('set-aside', 'merged') AND changed < ?", day)
    store.run("DELETE FROM tallies WHERE day < ?", day)
    store.run("DELETE FROM lesson_events WHERE day < ?", day)
    store.run(
        "DELETE FROM sessions WHERE started < ?"
        " AND id NOT IN (SELECT session FROM items UNION SELECT session FROM lesson_events)",
        day,
    )
    store.run("DELETE FROM lesson_sets WHERE id NOT IN (SELECT lesson_set FROM sessions)")
