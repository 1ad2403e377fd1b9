"""A proposal: a lesson as first stated, and all that the team ever sees of a session."""

import functools
import re
from collections.abc import Callable, Container, Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from lessonloop.core.formats import Commit, Natural, Record, fingerprint
from lessonloop.core.marks import Mark
from lessonloop.core.text import head, slug
from lessonloop.evidence.diagnosis import telling_line, without_position
from lessonloop.evidence.moment import Cost
from lessonloop.lessons.lesson import Destination, Provenance

if TYPE_CHECKING:
    from lessonloop.redaction.redactor import Redactor

FORMAT = 2

Id = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,63}\Z")]
MAX_LINE, MAX_PASSAGE, MAX_MISSED_ON = 400, 2000, 5
Line = Annotated[str, msgspec.Meta(max_length=MAX_LINE)]
Passage = Annotated[str, msgspec.Meta(max_length=MAX_PASSAGE)]
QuoteMark = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{1,20}\Z")]

Severity = Literal["low", "medium", "high"]

SEVERITY_WEIGHT: dict[Severity, int] = {"low": 1, "medium": 2, "high": 4}
"""What a miss's cost is multiplied by, for ranking."""

CorrectionKind = Literal["wrong-approach", "convention", "missing-step", "environment", "unsafe", "workflow"]
Origin = Literal["correction", "failure", "detour", "note", "flow", "discovery", "review", "memory"]
"""The values that `provenance.source` takes in a proposal."""

_OF_A_PROPOSAL = "proposal "
_FILLER = r"(?:a|an|the|and|or|to|of|in|on|for|with|as|at|by|from|is|are|it|when|before|after|instead)"
_ERROR_CLASS = re.compile(r"\A[\w. ]*(?:error(?: [a-z]+\d+)?|exception|fatal): ", re.IGNORECASE)
_FOLDER_OR_PLACEHOLDER = re.compile(r"(?<![\w.])~?/\S*/|<[A-Z]+_\d+>")

EVIDENCE_FIELDS = ("sessions", "cost", "missed_on", "firings", "quoted")
"""The fields that change as evidence grows, while the text stays."""
SET_BY_CODE = {
    "id",
    *EVIDENCE_FIELDS,
    "destination",
    "severity",
    "correction_kind",
    "source",
    "trust",
    "expires",
    "commit",
}
"""The fields that code fills in. They hold no free text, so they are neither redacted nor cut short."""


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
    """A sequence of steps that several sessions worked out anew, proposed as a skill."""

    steps: Annotated[tuple[Line, ...], msgspec.Meta(max_length=30)]
    failure_modes: Annotated[tuple[Line, ...], msgspec.Meta(max_length=10)] = ()
    anti_patterns: Annotated[tuple[Line, ...], msgspec.Meta(max_length=10)] = ()
    extends: Line = ""
    """The existing skill that lacks these steps."""


class Scene(Record):
    """Where the miss began, so that its case can begin there too."""

    request: Passage = ""
    """What the person had asked for, in their words."""
    context: Passage = ""
    commit: Commit = ""
    """The commit of the default branch's history that was nearest to the session's code."""


class Firings(Record):
    """How often a guard or a known case would have fired in one author's sessions."""

    calls: Natural
    """The calls that it was tried on; for a known case, the failures."""
    fired: Natural
    wrongly: Natural
    """Those in sessions outside its evidence; for a guard, only on calls that worked. They may be right."""


class Proposal(Record, kw_only=True):
    """A lesson as first stated, with its evidence. The fields are the stored and shared format."""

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
    sessions: Annotated[tuple[Mark, ...], msgspec.Meta(min_length=1, max_length=1000)]
    cost: Cost = Cost()
    """What the mistake cost, over all those sessions."""
    missed_on: Annotated[tuple[date, ...], msgspec.Meta(max_length=MAX_MISSED_ON)] = ()
    """The days of the latest of them, which tell whether an instruction came before the misses or after."""
    quoted: dict[Mark, tuple[QuoteMark, ...]] = {}
    """For each session that had it from review comments, the `quote_marks` of each."""
    firings: Firings | None = None
    """How its `first_rule` would have fared on this laptop."""
    # What drafting a case needs.
    scene: Scene | None = None
    task: Passage = ""
    paths: Annotated[tuple[Line, ...], msgspec.Meta(max_length=20)] = ()
    wrong: Passage = ""
    right: Passage = ""
    trigger: Trigger | None = None
    guard: GuardTrial | None = None
    flow: Flow | None = None


_PASSAGE_FIELDS = {
    f.name
    for record in (Proposal, Trigger, Scene)
    for f in msgspec.structs.fields(record)
    if f.type == Passage
}


def rewrite_texts(
    plain: Any, change: Callable[[list[str]], Sequence[str]], keep: Container[str] = ()
) -> None:
    """Pass all the texts in the decoded JSON `plain` through `change` in one call, in place.

    `keep` names the fields to leave as they are.
    """
    places = list(_text_places(plain, keep))
    for (holder, key), text in zip(places, change([holder[key] for holder, key in places]), strict=True):
        holder[key] = text


def plain_fields(proposal: Proposal) -> dict[str, Any]:
    """Return the proposal as decoded JSON."""
    fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(proposal))
    return fields


def flattened(value: object, label: str = "") -> Iterator[tuple[str, object]]:
    """Yield each value in decoded JSON with its dotted name, such as `trigger.error`."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from flattened(inner, f"{label}.{name}" if label else name)
    elif isinstance(value, list):
        for inner in value:
            yield from flattened(inner, label)
    else:
        yield label, value


def free_text(proposal: Proposal) -> str:
    """Return all the text in a proposal that a person, a model or a tool wrote."""
    texts = [holder[key] for holder, key in _text_places(plain_fields(proposal), SET_BY_CODE)]
    return "\n".join([*texts, *(proposal.guard.match if proposal.guard else ())])


def redacted(proposal: Proposal, redact: Callable[[list[str]], list[str]]) -> Proposal:
    """A signature that loses a word is left out, since unlike failures would then share it."""
    fields = plain_fields(proposal)
    guard = fields.get("guard", {})
    guard["match"] = [list(pair) for pair in guard.get("match", {}).items()]  # an author can edit its keys
    rewrite_texts(fields, redact, SET_BY_CODE)
    guard["match"] = dict(guard["match"])
    result = within_limits(fields)
    intact = tuple(one for one in result.provenance.signatures if one in proposal.provenance.signatures)
    return replace(result, provenance=replace(result.provenance, signatures=intact))


def for_team(proposal: Proposal, redactor: "Redactor") -> tuple[Proposal, dict[str, str]]:
    """Return the proposal as it may leave the laptop, and the unfamiliar words by their placeholders."""
    unfamiliar: dict[str, str] = {}

    def redact(texts: list[str]) -> list[str]:
        result = redactor.for_team(texts)
        unfamiliar.update(result.unfamiliar)
        return result.texts

    proposal = redacted(proposal, redact)
    text = free_text(proposal)
    return proposal, {placeholder: word for placeholder, word in unfamiliar.items() if placeholder in text}


def id_of(proposal: Proposal) -> str:
    """Make an id from a proposal's summary, or a known case's error, since their summaries begin alike."""
    error = proposal.trigger.error if proposal.trigger and proposal.destination == "known-case" else ""
    texts = _ERROR_CLASS.sub("", without_position(telling_line(error))), proposal.summary
    name = next(filter(None, (slug(_FOLDER_OR_PLACEHOLDER.sub(" ", text)) for text in texts)), "")
    return without_filler(name) or proposal.destination


def without_filler(name: str) -> str:
    """Take words such as `the` and `before` off both ends of a slug."""
    return re.sub(rf"\A(?:{_FILLER}-)+|(?:-{_FILLER})+\Z", "", name)


@functools.cache  # each run of `extract` compares every proposal with every lesson
def signature_of(proposal_id: str) -> str:
    """What stands for a proposal among a lesson's signatures, so that its laptop can tell that it merged.

    It is a hash, since the words of an id can look like a passphrase, and the lesson would then be refused.
    """
    return _OF_A_PROPOSAL + fingerprint(proposal_id)[:10]


def stands_for_a_proposal(signature: str) -> bool:
    return signature.startswith(_OF_A_PROPOSAL)


def within_limits(plain: object) -> Proposal:
    """Build a proposal from decoded JSON, cutting each text to its field's limit."""
    for holder, key in _text_places(plain, SET_BY_CODE):
        holder[key] = head(holder[key], (MAX_PASSAGE if key in _PASSAGE_FIELDS else MAX_LINE) - 1)
    return msgspec.convert(plain, Proposal)


def _text_places(plain: Any, keep: Container[str]) -> Iterator[tuple[Any, Any]]:
    """Yield where each text in `plain` is: its list or mapping, and its index or key there."""
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        if isinstance(value, str | list | dict) and key not in keep:
            yield from [(plain, key)] if isinstance(value, str) else _text_places(value, keep)
