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
    """How often something happened in a number of sessions."""

    events: int
    sessions: int
    per_session: float | None
    """The events per session; None where there are too few sessions to say."""


@dataclass(frozen=True)
class Window:
    """A rate over the last `days` days, beside the rate over as many days before them."""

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
    """What the last audit found of a lesson."""

    day: date
    outcome: str
    flags: tuple[str, ...]


@dataclass(frozen=True)
class LessonRecord:
    """A merged lesson's figures. `before` and `after` are the rates of its mistake."""

    id: str
    destination: Destination
    summary: str
    evidence: Evidence | None
    merged: date | None
    has_case: bool
    tokens: int
    """The tokens that it adds to the start of every session."""
    before: Rate
    after: Rate
    repeats_in_review: int
    """The pull requests that began with it, and on which a reviewer asked for it again."""
    effect: Effect
    recalls: int
    blocks: int
    audit: Audit | None


@dataclass(frozen=True)
class Funnel:
    """How much reached each stage, from captured moments to merged lessons."""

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
    """The minutes of each week in which `review` was used, by its Monday."""
    median_minutes: float | None
    median_days_open: float | None
    waiting: int | None


@dataclass(frozen=True)
class Spend:
    """What the models cost, in dollars."""

    by_job: dict[str, float]
    """Each job's spend. A job whose records cannot be read is left out."""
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
    """How one destination's drafts have fared, and whether that earns them lighter review."""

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
