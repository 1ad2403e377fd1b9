"""What the product stored, as read from a laptop's database and from the team's ledger."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime

import yaml

LEDGER = "refs/lessonloop/ledger"


@dataclass(frozen=True)
class Moment:
    kind: str
    time: datetime | None
    state: str
    reason: str
    statement: str | None
    """The key of the statement that it is evidence for."""


@dataclass(frozen=True)
class Statement:
    """A lesson as one laptop stated it, whether or not it became a proposal."""

    key: str
    state: str
    summary: str
    reason: str
    member: str
    """What the ledger calls it, once it is shared."""
    proposal: dict


@dataclass
class Records:
    sessions: int = 0
    sessions_with_moments: int = 0
    moments: list[Moment] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    themes: dict[str, dict] = field(default_factory=dict)
    reports: dict[str, dict] = field(default_factory=dict)
    """What `gate --json` printed, by theme."""
    agent_runs: bool = False
    dollars: float = 0
    """Spent before any agent run."""
    outages: list[str] = field(default_factory=list)

    def add_laptop(self, laptop, sessions):
        self.sessions += len(sessions)
        self.sessions_with_moments += len(_query(laptop, "SELECT DISTINCT session FROM items"))
        self.moments += [
            Moment(
                kind,
                datetime.fromisoformat(time) if time else None,
                state,
                reason,
                idea and f"{laptop.id}#{idea}",
            )
            for kind, time, state, reason, idea in _query(
                laptop, "SELECT kind, time, state, reason, idea FROM items"
            )
        ]
        self.statements += [
            Statement(
                f"{laptop.id}#{idea}",
                state,
                summary,
                reason,
                f"{laptop.id}/{name}",
                json.loads(proposal or "{}"),
            )
            for idea, state, summary, reason, name, proposal in _query(
                laptop, "SELECT id, state, summary, reason, name, proposal FROM ideas ORDER BY id"
            )
        ]
        self.dollars += sum(
            amount for (amount,) in _query(laptop, "SELECT amount FROM tallies WHERE name = 'dollars'")
        )

    def theme_of(self, statement):
        return next((one for one in self.themes.values() if statement.member in one.get("members", {})), None)


def work_waiting(laptop):
    moments = "SELECT 'moment', id FROM items WHERE state IN ('new', 'pending')"
    return _query(
        laptop, f"{moments} UNION SELECT state, id FROM ideas WHERE state IN ('drafted', 'approved')"
    )


def read_ledger(machine):
    """Fields that have their default value are not stored."""
    if not machine.git("ls-remote", "origin", LEDGER):
        return {}
    machine.git("fetch", "origin", LEDGER)
    return json.loads(machine.git("show", "FETCH_HEAD:ledger.json"))


def state_of(theme):
    return theme.get("state", "waiting")


def case_kind(theme):
    """The kind of its draft's first case; empty where it has no draft."""
    files = (theme.get("draft") or {}).get("files", {})
    cases = (yaml.safe_load(text) for path, text in files.items() if text and path.endswith("/case.yaml"))
    first = next(cases, {})
    return (
        "agent" if "execution" in first else next((kind for kind in ("repro", "replay") if kind in first), "")
    )


def waits_for_an_agent(theme):
    return state_of(theme) == "waiting" and case_kind(theme) == "agent"


def _query(laptop, sql):
    path = laptop.state / "store.sqlite"
    if not path.exists():  # its set-up failed
        return []
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()
