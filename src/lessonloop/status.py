"""`lessonloop status`: where everything on this laptop stands. It decodes no record, so it starts quickly."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

from lessonloop.core import sending
from lessonloop.core.errors import Failure
from lessonloop.core.state import Enrolment
from lessonloop.core.terminal import count, say
from lessonloop.core.text import clip
from lessonloop.store.database import Store, iso_day
from lessonloop.store.health import LOSSES, RECENT_DAYS, Health, read_health
from lessonloop.store.sent import has_shared

_PROPOSAL_STATES = {
    "drafted": "drafted as a proposal; waits for one of the day's places",
    "approved": "drafted as a proposal; waits for one of the day's places",
    "waiting": "in the proposal {name}, which waits for `lessonloop share`",
    "shared": "in the proposal {name}, which is shared",
    "dropped": "in the proposal {name}, which you dropped",
    "merged": "in the merged lesson {reason}",
    "set-aside": "set aside: {reason}",
}
"""What became of a note, by the state of its proposal."""

_SHOWN = 10
_PATIENCE = 5
"""The seconds for which the remote may be silent. All else that is shown needs none."""


@dataclass(frozen=True)
class _LaptopFunnel:
    """How much has reached each stage on this laptop, and what waits or was set aside."""

    sessions: int
    captured: Counter[str]
    """The number of moments of each kind."""
    corrections: int
    proposals_by_state: Counter[str]
    proposals: list[tuple[str, int, str]]
    """The id, sessions and summary of each proposal that is not shared yet."""
    notes: list[tuple[str, str]]
    """Each note with its fate, newest first."""
    set_aside: list[tuple[str, str]]
    """What was set aside in the last `RECENT_DAYS` days, with the reason, newest first."""


def show_status(enrolment: Enrolment, store: Store, *, everything: bool) -> None:
    funnel, health = _read_funnel(store), read_health(store)
    sections = {
        "Funnel": _funnel_lines(funnel, health),
        "Proposals that wait for `lessonloop share`": [
            f"{summary}\n    {name}, {count(sessions, 'session')}"
            for name, sessions, summary in funnel.proposals
        ],
        "Notes": [f"{note}\n    {fate}" for note, fate in funnel.notes],
        f"Set aside in the last {RECENT_DAYS} days": [
            f"{clip(what, 200)}\n    {why}" for what, why in funnel.set_aside
        ],
        f"Lost in the last {RECENT_DAYS} days": [
            f"{lost:>7,}  {LOSSES[name]}" for name, lost in health.losses.items()
        ],
        "Other agents": _other_agents_lines(store),
        "Health": _health_lines(health, int(store.total("tokens", iso_day()))),
    }
    for number, (title, lines) in enumerate(section for section in sections.items() if section[1]):
        say("\n" * bool(number) + title, bold=True)
        shown = lines if everything else lines[:_SHOWN]
        for line in shown:
            say(f"  {line}")
        if len(shown) < len(lines):
            say(f"  and {len(lines) - len(shown):,} more: `lessonloop status --all`", dim=True)
    if has_shared(store):
        _show_inbox(enrolment, store)


def _show_inbox(enrolment: Enrolment, store: Store) -> None:
    from lessonloop.core.git import remote_seconds
    from lessonloop.hosts.remote import Remote
    from lessonloop.own_inbox import SEND_AGAIN, OwnInbox

    try:
        remote = Remote.of(enrolment.repo, enrolment.repo.snapshot().config.share)
        remote = replace(remote, patience=min(_PATIENCE, remote_seconds()))
        if problem := OwnInbox(remote, enrolment.laptop, store).problem():
            say(f"  {problem} {SEND_AGAIN}", fg="red")
    except Failure as failure:
        say(f"  Your inbox was not checked. {failure.cause}", fg="yellow")


def _read_funnel(store: Store) -> _LaptopFunnel:
    waiting = (
        "SELECT name, sessions, summary FROM weighed WHERE state = 'waiting' ORDER BY sessions * worth DESC"
    )
    return _LaptopFunnel(
        sessions=store.value("SELECT count(*) FROM sessions"),
        captured=Counter(dict(store.run("SELECT kind, count(*) FROM items GROUP BY 1").fetchall())),
        corrections=store.value("SELECT count(*) FROM items WHERE is_correction"),
        proposals_by_state=Counter(store.column("SELECT state FROM ideas")),
        proposals=store.run(waiting).fetchall(),
        notes=_read_notes(store),
        set_aside=_read_set_aside(store),
    )


def _read_notes(store: Store) -> list[tuple[str, str]]:
    rows = store.run(
        "SELECT label, coalesce(ideas.state, items.state), name, coalesce(ideas.reason, items.reason)"
        " FROM items LEFT JOIN ideas ON ideas.id = idea WHERE kind = 'note' ORDER BY items.id DESC"
    )
    texts = _PROPOSAL_STATES | {"done": "{reason}"}
    return [
        (label, texts.get(state, "waits for `lessonloop extract`").format(name=name, reason=reason))
        for label, state, name, reason in rows
    ]


def _read_set_aside(store: Store) -> list[tuple[str, str]]:
    return store.run(
        "SELECT what, reason FROM ("
        " SELECT summary AS what, reason, changed AS day FROM ideas WHERE state = 'set-aside' UNION ALL"
        " SELECT iif(label = '', 'captured moments: ' || count(*), label), reason, max(stored) FROM items"
        " WHERE state = 'set-aside' AND kind != 'note' GROUP BY label, reason"
        ") WHERE day >= ? ORDER BY day DESC",
        store.own_day(RECENT_DAYS),
    ).fetchall()


def _funnel_lines(funnel: _LaptopFunnel, health: Health) -> list[str]:
    captured, proposals_by_state = funnel.captured, funnel.proposals_by_state
    nouns = {
        "human": "human turn",
        "failure": "failure",
        "routine": "routine failure",
        "detour": "detour",
        "discovery": "finding",
        "review": "code review",
        "memory": "memory note",
        "note": "note",
        "flow": "flow",
    }
    kinds = ", ".join(count(captured[kind], noun) for kind, noun in nouns.items() if captured[kind])
    stages = [
        (funnel.sessions, "sessions read"),
        (captured.total(), "moments captured" + (kinds and f": {kinds}")),
        (health.pending, "wait for a model"),
        (funnel.corrections, "were corrections"),
        (proposals_by_state.total(), f"lessons found, {proposals_by_state['set-aside']:,} of them set aside"),
        (proposals_by_state["drafted"] + proposals_by_state["approved"], "wait for one of a day's places"),
        (proposals_by_state["waiting"], "wait for you to share them"),
        (proposals_by_state["dropped"], "dropped by you"),
        (proposals_by_state["shared"], "shared, and with the team"),
        (proposals_by_state["merged"], "merged"),
    ]
    return [f"{number:>7,}  {what}" for number, what in stages]


def _other_agents_lines(store: Store) -> list[str]:
    others = store.column("SELECT agent FROM other_sessions")
    return [sending.describe(others, "extract")] if others or sending.may_be_sent() is not None else []


def _health_lines(health: Health, tokens: int) -> list[str]:
    if not health.last_run:
        return ["`lessonloop extract` has not run yet."]
    lines = [
        f"Last run: {_when(health.last_run)}, " + (f"failed. {health.problem}" if health.problem else "fine.")
    ]
    if health.problem:
        lines.append(f"Last good run: {_when(health.last_success)}.")
    if not health.has_model:
        lines.append("No model was found. `lessonloop doctor` says how to set one up.")
    return [*lines, f"Last scheduled run: {_when(health.last_daily_run)}.", f"Tokens used today: {tokens:,}."]


def _when(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else "never"
