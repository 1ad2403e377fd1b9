"""Deletes old rows and old text, to keep the store bounded and private text short-lived."""

from contextlib import suppress

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.counts import HISTORY_DAYS
from lessonloop.store.database import Store, has_store, iso_day, open_store
from lessonloop.store.proposals import Proposals
from lessonloop.store.sessions import Sessions

_TEXT_DAYS = 30
"""How long text from transcripts is kept: as long as Claude Code keeps a transcript."""
_WAITING_DAYS = 90
_MAX_ROWS = {"successes": 20_000, "seen": 1_000_000}


def prune(store: Store) -> None:
    with store.transaction():
        _give_up_waiting(store)
        store.run("DELETE FROM successes WHERE stored < ?", store.own_day(_TEXT_DAYS))
        store.run(
            "DELETE FROM names WHERE stored < ?", store.own_day(2 * _WAITING_DAYS)
        )  # a moment's, then a proposal's
        store.run(
            "UPDATE items SET label = '' WHERE state = 'done' AND kind != 'note' AND label != ''"
            " AND stored < ?",
            store.own_day(_TEXT_DAYS),
        )
        _forget_history(store)
        for table, rows in _MAX_ROWS.items():
            store.run(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", rows)
        store.follow_the_clock()


def prune_tried(repo: Repo) -> None:
    """Prune the stores that `try` has left, of any repository: it may never run there again."""
    for state in Enrolment.all_tried(repo):
        with suppress(CouldNotRun, OSError):  # the next `try` there says what is wrong
            if has_store(state):
                with open_store(state) as store:
                    prune(store)
                    Sessions(store).forget_deleted(Sessions(store).sizes())


def _give_up_waiting(store: Store) -> None:
    """Set aside the moments and proposals that have waited too long. Notes wait as long as it takes."""
    long_ago = store.own_day(_WAITING_DAYS)
    store.run(
        "UPDATE items SET state = 'set-aside', reason = ?, moment = NULL, label = '', stored = ?"
        " WHERE state IN ('new', 'pending') AND kind != 'note' AND stored < ?",
        *(f"no model read it within {_WAITING_DAYS} days", store.own_day(), long_ago),
    )
    for number in store.column(
        "SELECT id FROM ideas WHERE state IN ('drafted', 'approved') AND changed < ?"
        " AND id NOT IN (SELECT idea FROM items WHERE kind = 'note' AND idea)",
        long_ago,
    ):
        Proposals(store).set_aside(number, f"heavier lessons took the daily places for {_WAITING_DAYS} days")


def _forget_history(store: Store) -> None:
    day = store.own_day(HISTORY_DAYS)
    store.run(
        "DELETE FROM items WHERE state IN ('done', 'set-aside') AND stored < ?1 AND NOT EXISTS (SELECT 1"
        " FROM ideas WHERE ideas.id = idea AND (changed >= ?1 OR state IN ('drafted', 'approved')))",
        day,
    )
    store.run("DELETE FROM ideas WHERE state IN ('set-aside', 'merged') AND changed < ?", day)
    day = min(day, iso_day(HISTORY_DAYS))  # the rest bear the clock's dates, and must be old by both
    store.run("DELETE FROM tallies WHERE day < ?", day)
    store.run("DELETE FROM lesson_events WHERE day < ?", day)
    store.run(
        "DELETE FROM sessions WHERE started < ?"
        " AND id NOT IN (SELECT session FROM items UNION SELECT session FROM lesson_events)"
        # A subagent's file, `session/subagent`, may be all that there is of a session.
        " AND id NOT IN (SELECT substr(identity, 1, instr(identity || '/', '/') - 1) FROM files)",
        day,
    )
    store.run(
        "DELETE FROM other_sessions WHERE id NOT IN"
        " (SELECT id FROM sessions UNION SELECT session FROM items UNION SELECT session FROM successes)"
        " AND NOT EXISTS (SELECT 1 FROM files WHERE instr(identity, id) = 1)"
    )
    store.run("DELETE FROM lesson_sets WHERE id NOT IN (SELECT lesson_set FROM sessions)")
