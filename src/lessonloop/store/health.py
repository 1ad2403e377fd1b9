"""How the daily run and the hooks are doing: for `status`, `doctor` and the line at session start."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from lessonloop.core.files import changed_at, read_files, write_atomically
from lessonloop.core.layout import POINTER, Layout
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, printable
from lessonloop.core.text import clip, one_line
from lessonloop.store.database import Store, iso_day

RECENT_DAYS = 30
LOSSES = {
    "lost transcripts": "transcripts deleted before they were read; their captured failures were used",
    "damaged lines": "damaged transcript lines passed over",
    "unread transcripts": "transcripts that could not be read; if the format changed, upgrade lessonloop",
    "dropped events": "hook events dropped, since the spool was full or they were unreadable",
}
"""What each tally of a loss counts."""

_BROKEN_FOR = timedelta(days=7)
"""How long a hook's failure goes on being reported."""


@dataclass(frozen=True)
class Health:
    """The state of the daily run and the hooks, and of the work that waits."""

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
    """The number of moments that wait for a model."""
    unshared: int
    """The number of proposals that wait for their author."""
    unshared_days: int
    """How long the oldest of them has waited."""
    losses: dict[str, int]
    """Those of `LOSSES` that happened in the last `RECENT_DAYS` days."""


def read_health(store: Store) -> Health:
    unshared, since = store.run("SELECT count(*), min(changed) FROM ideas WHERE state = 'waiting'").fetchone()
    latest = "SELECT datetime(max(started)) || 'Z' FROM sessions WHERE date(started) <= ?"
    return Health(
        last_run=_parse_time(store.setting("last run")),
        last_daily_run=_parse_time(store.setting("last daily run")),
        last_success=_parse_time(store.setting("last success")),
        problem=store.setting("problem") or "",
        has_model=not store.setting("no model"),
        last_session=_parse_time(store.value(latest, iso_day(-1))),
        last_hook_event=_parse_time(store.setting("last hook event")),
        pending=store.value(
            "SELECT count(*) FROM items WHERE state IN ('new', 'pending') AND session NOT IN withheld"
        ),
        unshared=unshared,
        unshared_days=store.days_since(since) if since else 0,
        losses={name: int(lost) for name in LOSSES if (lost := store.total(name, iso_day(RECENT_DAYS)))},
    )


def record_run(store: Store, *, daily: bool, problem: str) -> None:
    """Record that `extract` has just run. `problem` is empty if it succeeded."""
    now = datetime.now(UTC).isoformat()
    with store.transaction():
        store.jot("last run", now)
        store.jot("problem", problem)
        if daily:
            store.jot("last daily run", now)
        if not problem:
            store.jot("last success", now)


def last_fired(enrolment: Enrolment) -> dict[str, datetime]:
    """Return when each hook last fired, by its name. A hook that never fired is absent."""
    return {file.stem: changed_at(file) for file in (enrolment.folder / "hooks").glob("*.fired")}


def broken_rules(enrolment: Enrolment) -> dict[str, str]:
    """Return the problem of each lesson or hook script that failed this week, and is unchanged since."""
    root = enrolment.repo.root
    scripts = (root / Layout.read(read_files(root, [POINTER])).path("hooks")).glob("*.py")
    changed = {file.stem: changed_at(file) for file in root.glob(".claude/lessonloop/*/*.json")}
    changed |= {file.name: changed_at(file) for file in scripts}
    return {
        file.stem: file.read_text(encoding="utf-8", errors="replace")
        for file in sorted((enrolment.folder / "hooks").glob("*.broken"))
        if file.stem in changed
        and changed_at(file) >= max(changed[file.stem], datetime.now(UTC) - _BROKEN_FOR)
    }


def set_notice(enrolment: Enrolment, kind: Literal["failing", "waiting"], line: str | None) -> None:
    """Set a line for the hook to show when a session starts. `None` takes it down."""
    file = enrolment.folder / "notices" / kind
    if line is None:
        file.unlink(missing_ok=True)
    else:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, clip(printable(one_line(line)), 400).encode())


def update_notices(enrolment: Enrolment, store: Store) -> None:
    """Bring the session-start lines about a failing run and about unshared proposals up to date."""
    health = read_health(store)
    failing = f"lessonloop: the daily run is failing. {health.problem}"
    waiting = f"lessonloop: {count(health.unshared, 'proposal')} to look at. Run `lessonloop share`."
    set_notice(enrolment, "failing", failing if health.problem else None)
    set_notice(enrolment, "waiting", waiting if health.unshared else None)


def _parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
