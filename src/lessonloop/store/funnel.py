"""Where everything stands, for `status`. It decodes no record, so that it stays quick."""

from collections import Counter
from dataclasses import dataclass

from lessonloop.store.database import Store, today
from lessonloop.store.health import RECENT_DAYS

_IDEA_FATES = {
    "drafted": "drafted; waits for one of the day's places",
    "approved": "drafted; waits for one of the day's places",
    "waiting": "in the proposal {name}, which waits for `lessonloop share`",
    "shared": "in the proposal {name}, which is shared",
    "dropped": "in the proposal {name}, which you dropped",
    "merged": "in the merged lesson {reason}",
    "set-aside": "set aside: {reason}",
}


@dataclass(frozen=True)
class Funnel:
    sessions: int
    captured: Counter[str]
    """Items by kind."""
    corrections: int
    ideas: Counter[str]
    """By state."""
    proposals: list[tuple[str, int, str]]
    """The id, sessions and summary of each that is not shared yet."""
    notes: list[tuple[str, str]]
    """Each note with its fate, newest first."""
    set_aside: list[tuple[str, str]]
    """What was set aside in the last `RECENT_DAYS` days, with the reason, newest first."""


def read_funnel(store: Store) -> Funnel:
    waiting = (
        "SELECT name, sessions, summary FROM weighed WHERE state = 'waiting' ORDER BY sessions * worth DESC"
    )
    return Funnel(
        sessions=store.value("SELECT count(*) FROM sessions"),
        captured=Counter(dict(store.run("SELECT kind, count(*) FROM items GROUP BY 1").fetchall())),
        corrections=store.value("SELECT count(*) FROM items WHERE is_correction"),
        ideas=Counter(store.column("SELECT state FROM ideas")),
        proposals=store.run(waiting).fetchall(),
        notes=_notes(store),
        set_aside=_set_aside(store),
    )


def _notes(store: Store) -> list[tuple[str, str]]:
    rows = store.run(
        "SELECT label, coalesce(ideas.state, items.state), name, coalesce(ideas.reason, items.reason)"
        " FROM items LEFT JOIN ideas ON ideas.id = idea WHERE kind = 'note' ORDER BY items.id DESC"
    )
    fates = _IDEA_FATES | {"done": "{reason}"}
    return [
        (label, fates.get(state, "waits for `lessonloop extract`").format(name=name, reason=reason))
        for label, state, name, reason in rows
    ]


def _set_aside(store: Store) -> list[tuple[str, str]]:
    return store.run(
        "SELECT what, reason FROM ("
        " SELECT summary AS what, reason, changed AS day FROM ideas WHERE state = 'set-aside' UNION ALL"
        " SELECT iif(label = '', 'captured moments: ' || count(*), label), reason, max(stored) FROM items"
        " WHERE state = 'set-aside' AND kind != 'note' GROUP BY label, reason"
        ") WHERE day >= ? ORDER BY day DESC",
        today(RECENT_DAYS),
    ).fetchall()
