"""The report. `--json` prints it as it is. None stands for what is not known, never for zero."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from lessonloop.ledger import State
from lessonloop.lessons.lesson import Destination, Evidence

FORMAT = 1

Scope = Literal["team", "laptop"]
Measure = Literal["corrections", "failures"]
Trend = Literal["down", "up", "unclear", "too-few"]
Effect = Literal["fewer", "recurs", "unclear", "too-few"]
Evals = Literal["steady", "regressed", "model-free", "unchecked"]


@dataclass(frozen=True)
class Rate:
    events: int
    sessions: int
    per_session: float | None
    """None where there are too few sessions to say."""


@dataclass(frozen=True)
class Window:
    """The last `days` days, beside as many days before them."""

    measure: Measure
    days: int
    now: Rate
    before: Rate
    trend: Trend


@dataclass(frozen=True)
class WeeklyRates:
    monday: date
    corrections: Rate
    failures: Rate


@dataclass(frozen=True)
class RecurringTheme:
    id: str
    summary: str
    destination: Destination
    state: State
    sessions: int
    people: int


@dataclass(frozen=True)
class Audit:
    day: date
    outcome: str
    flags: tuple[str, ...]


@dataclass(frozen=True)
class LessonRecord:
    id: str
    destination: Destination
    summary: str
    evidence: Evidence | None
    merged: date | None
    has_case: bool
    tokens: int
    """What it adds to the start of every session."""
    before: Rate
    after: Rate
    effect: Effect
    recalls: int
    blocks: int
    audit: Audit | None


@dataclass(frozen=True)
class Funnel:
    captured: int
    proposed: int
    shared: int
    distinct: int | None
    opened: int | None
    merged: int | None


@dataclass(frozen=True)
class ReviewTime:
    decisions: int
    minutes_by_week: dict[date, float]
    """By Monday, for the weeks in which `review` was used."""
    median_minutes: float | None
    median_days_open: float | None
    waiting: int | None


@dataclass(frozen=True)
class Spend:
    by_job: dict[str, float]
    """Dollars. A job whose records cannot be read is left out."""
    by_week: dict[date, float]
    total: float


@dataclass(frozen=True)
class LoadedTokens:
    """Tokens that every session starts with. The budget is for the standards."""

    standards: int
    budget: int
    skills: int
    instructions: int
    """CLAUDE.md and AGENTS.md where they are loaded, without other files that they import."""


@dataclass(frozen=True)
class TrustRecord:
    destination: Destination
    unedited: int
    edited: int
    rejected: int
    reverted: int
    evals: Evals
    rechecked: int
    """Lessons whose agent cases were run again after the merge."""
    regressed: list[str]
    unmet: list[str]
    """What stands in the way of lighter review."""
    lighter_review: bool


@dataclass(frozen=True)
class Report:
    format: int
    repository: str
    day: date
    since: date
    """The Monday from which the weeks, the funnel, review time and spend are counted."""
    scope: Scope
    laptops: int
    sessions: int
    missing: list[str]
    """What could not be read, each with the remedy."""
    windows: list[Window]
    weeks: list[WeeklyRates]
    has_trend: bool
    themes: list[RecurringTheme] | None
    lessons: list[LessonRecord]
    funnel: Funnel
    review: ReviewTime
    spend: Spend
    context: LoadedTokens
    trust: list[TrustRecord] | None
    criteria: list[str]
