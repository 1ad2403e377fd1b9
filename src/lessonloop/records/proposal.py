"""A proposal: all that the team ever sees of a session. Every text in it has been redacted."""

from typing import Annotated, Literal

import msgspec

from lessonloop.core.schema import Natural, Record
from lessonloop.lessons.lesson import Destination, Provenance

FORMAT = 1

Id = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,63}\Z")]
Line = Annotated[str, msgspec.Meta(max_length=400)]
Passage = Annotated[str, msgspec.Meta(max_length=2000)]
SessionMark = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}\Z")]
"""A keyed hash: it tells sessions apart, and cannot be traced to a session id."""

Severity = Literal["low", "medium", "high"]
CorrectionKind = Literal["wrong-approach", "convention", "missing-step", "environment", "unsafe", "workflow"]
Source = Literal["correction", "failure", "detour", "note", "flow"]
"""The values that `provenance.source` takes in a proposal."""


class Trigger(Record):
    """The call that went wrong, and what worked."""

    tool: Line
    call: Passage = ""
    error: Passage = ""
    """What the call printed, not a pattern."""
    fix: Passage = ""
    instead: Passage = ""


class GuardTrial(Record):
    """A proposed guard, as tried on its author's own history."""

    tool: Line
    match: dict[Line, Line]
    calls_tried: Natural
    would_block: Natural
    """Calls that succeeded, and that the guard would have denied."""


class Flow(Record):
    steps: Annotated[tuple[Line, ...], msgspec.Meta(max_length=30)]
    failure_modes: Annotated[tuple[Line, ...], msgspec.Meta(max_length=10)] = ()
    anti_patterns: Annotated[tuple[Line, ...], msgspec.Meta(max_length=10)] = ()
    extends: Line = ""
    """The existing skill that lacks these steps."""


class Proposal(Record, kw_only=True):
    format: int
    id: Id
    summary: Line
    """The lesson in one sentence."""
    destination: Destination
    destination_reason: Passage = ""
    what_happened: Passage = ""
    why: Passage = ""
    should_have: Passage = ""
    pattern: Line = ""
    misread_signal: Passage = ""
    correction_kind: CorrectionKind = "wrong-approach"
    severity: Severity = "medium"
    quote: Passage = ""
    provenance: Provenance
    sessions: Annotated[tuple[SessionMark, ...], msgspec.Meta(min_length=1, max_length=1000)]
    # What drafting a case needs.
    task: Passage = ""
    paths: Annotated[tuple[Line, ...], msgspec.Meta(max_length=20)] = ()
    wrong: Passage = ""
    right: Passage = ""
    trigger: Trigger | None = None
    guard: GuardTrial | None = None
    flow: Flow | None = None
