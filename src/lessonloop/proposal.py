"""A proposal: a lesson as first stated, and all that the team ever sees of a session."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Annotated, Any, Literal

import msgspec

from lessonloop.core.formats import Natural, Record
from lessonloop.core.text import head, slug
from lessonloop.evidence.failures import telling_line
from lessonloop.lessons.lesson import Destination, Provenance

FORMAT = 1

Id = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,63}\Z")]
MAX_LINE, MAX_PASSAGE = 400, 2000
Line = Annotated[str, msgspec.Meta(max_length=MAX_LINE)]
Passage = Annotated[str, msgspec.Meta(max_length=MAX_PASSAGE)]
SessionMark = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}\Z")]
"""A keyed hash: it tells sessions apart, and cannot be traced to a session id."""

Severity = Literal["low", "medium", "high"]
CorrectionKind = Literal["wrong-approach", "convention", "missing-step", "environment", "unsafe", "workflow"]
Origin = Literal["correction", "failure", "detour", "note", "flow"]
"""The values that `provenance.source` takes in a proposal."""

_FILLER = r"(?:a|an|the|and|or|to|of|in|on|for|with|as|at|by|from|is|are|it|when|before|after|instead)"
_ERROR_CLASS = re.compile(r"\A[\w. ]*(?:error|exception|fatal): ", re.IGNORECASE)
_FOLDER_OR_PLACEHOLDER = re.compile(r"(?<![\w.])~?/\S*/|<[A-Z]+_\d+>")

SET_BY_CODE = {"id", "sessions", "destination", "severity", "correction_kind", "source", "trust", "expires"}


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


def rewrite_texts(
    plain: Any, change: Callable[[list[str]], Sequence[str]], keep: Container[str] = ()
) -> None:
    """`plain` is decoded JSON, and is changed in place. `keep` names the fields that code has set."""
    places = list(text_places(plain, keep))
    for (holder, key), text in zip(places, change([holder[key] for holder, key in places]), strict=True):
        holder[key] = text


def text_places(plain: Any, keep: Container[str]) -> Iterator[tuple[Any, Any]]:
    """Each text in `plain`, as its list or mapping and its key there."""
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        if isinstance(value, str | list | dict) and key not in keep:
            yield from [(plain, key)] if isinstance(value, str) else text_places(value, keep)


def plain_fields(proposal: Proposal) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(proposal))
    return fields


def labelled(value: object, label: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from labelled(inner, f"{label}.{name}" if label else name)
    elif isinstance(value, list):
        for inner in value:
            yield from labelled(inner, label)
    else:
        yield label, value


def free_text(proposal: Proposal) -> str:
    texts = [holder[key] for holder, key in text_places(plain_fields(proposal), SET_BY_CODE)]
    return "\n".join([*texts, *(proposal.guard.match if proposal.guard else ())])


def redacted(proposal: Proposal, redact: Callable[[list[str]], list[str]]) -> Proposal:
    fields = plain_fields(proposal)
    rewrite_texts(fields, redact, SET_BY_CODE)
    return within_limits(fields)


def id_of(proposal: Proposal) -> str:
    """A known case is named for its error, since their summaries all begin alike."""
    error = proposal.trigger.error if proposal.trigger and proposal.destination == "known-case" else ""
    texts = _ERROR_CLASS.sub("", telling_line(error)), proposal.summary
    name = next(filter(None, (slug(_FOLDER_OR_PLACEHOLDER.sub(" ", text)) for text in texts)), "")
    return re.sub(rf"\A(?:{_FILLER}-)+|(?:-{_FILLER})+\Z", "", name) or proposal.destination


_PASSAGES = {
    f.name for record in (Proposal, Trigger) for f in msgspec.structs.fields(record) if f.type == Passage
}


def within_limits(plain: object) -> Proposal:
    for holder, key in text_places(plain, SET_BY_CODE):
        holder[key] = head(holder[key], (MAX_PASSAGE if key in _PASSAGES else MAX_LINE) - 1)
    return msgspec.convert(plain, Proposal)
