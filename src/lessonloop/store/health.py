"""How the loop on this laptop is doing: for `status`, `doctor` and the line at session start."""

from dataclasses import dataclass
from datetime import UTC, datetime

from lessonloop.store.database import Store, today

RECENT_DAYS = 30
LOSSES = {
    "lost transcripts": "transcripts deleted before they were read; their captured failures were used",
    "damaged lines": "damaged transcript lines passed over",
    "unread transcripts": "transcripts that could not be read; if the format changed, upgrade lessonloop",
    "dropped events": "hook events dropped, since the spool was full or they were unreadable",
}
"""What each tally of a loss counts."""


@dataclass(frozen=True)
class Health:
    last_run: datetime | None
    last_daily_run: datetime | None
    """The last run that the schedule started."""
    last_success: datetime | None
    problem: str
    """Why the last run failed, with the remedy; empty if it did not."""
    has_model: bool
    """Whether the last run that had work for a model found one."""
    last_session: datetime | None
    last_hook_event: datetime | None
    pending: int
    """Items that wait for a model."""
    unshared: int
    unshared_since: str
    """The day on which the oldest unshared proposal was made."""
    losses: dict[str, int]
    """Those of `LOSSES` that happened in the last `RECENT_DAYS` days."""


def read_health(store: Store) -> Health:
    unshared, since = store.run("SELECT count(*), min(changed) FROM ideas WHERE state = 'waiting'").fetchone()
    return Health(
        last_run=_time(store.setting("last run")),
        last_daily_run=_time(store.setting("last daily run")),
        last_success=_time(store.setting("last success")),
        problem=store.setting("problem") or "",
        has_model=not store.setting("no model"),
        last_session=_time(store.value("SELECT datetime(max(started)) || 'Z' FROM sessions")),
        last_hook_event=_time(store.setting("last hook event")),
        pending=store.value("SELECT count(*) FROM items WHERE state IN ('new', 'pending')"),
        unshared=unshared,
        unshared_since=since or "",
        losses={name: int(lost) for name in LOSSES if (lost := store.total(name, today(RECENT_DAYS)))},
    )


def record_run(store: Store, *, daily: bool, problem: str) -> None:
    now = datetime.now(UTC).isoformat()
    with store.transaction():
        store.set("last run", now)
        store.set("problem", problem)
        if daily:
            store.set("last daily run", now)
        if not problem:
            store.set("last success", now)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
