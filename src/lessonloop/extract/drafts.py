"""Builds drafts: proposals that have not passed the skeptic, the cap and the name model yet."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.extract.answers import Finding
from lessonloop.extract.digest import Entry, render, worked
from lessonloop.extract.grounding import Ground
from lessonloop.extract.job import Job
from lessonloop.extract.known import add_evidence
from lessonloop.extract.texts import text_places
from lessonloop.lessons.lesson import Provenance
from lessonloop.records.proposal import FORMAT, GuardTrial, Passage, Proposal, Source, Trigger
from lessonloop.transcripts.calls import head
from lessonloop.transcripts.failures import plain_error, telling_line
from lessonloop.transcripts.moment import Moment

SET_BY_CODE = {"id", "sessions", "destination", "severity", "correction_kind", "source", "trust", "expires"}
UNNAMED = Proposal(
    format=FORMAT,
    id="draft",
    summary="",
    destination="standard",
    provenance=Provenance(),
    sessions=("0" * 12,),
)
"""What a draft starts from. It gets its id and sessions when it becomes a proposal."""

_PASSAGES = {
    f.name for record in (Proposal, Trigger) for f in msgspec.structs.fields(record) if f.type == Passage
}
_LINE, _PASSAGE, _MOST_PATHS = 400, 2000, 20
_OUTSIDE = re.compile(r"[/~<\\]|\w:|(.*[/\\])?(\.\.|\.git)([/\\]|\Z)", re.IGNORECASE)


def keep(job: Job, draft: Proposal, entries: Sequence[Entry], *, by_model: bool, grounds: str = "") -> None:
    plain = json.loads(msgspec.json.encode(_apart_from_others(job, draft)))
    idea = job.ideas.add(within_limits(plain), grounds or render(entries), by_model=by_model)
    add_evidence(job, idea, entries)


def _apart_from_others(job: Job, draft: Proposal) -> Proposal:
    """A person can draw several lessons from one failure, and an equal signature would make them one."""
    if draft.provenance.source not in ("correction", "note"):
        return draft
    free = tuple(each for each in draft.provenance.signatures if not job.ideas.about(each))
    provenance = msgspec.structs.replace(draft.provenance, signatures=free)
    return msgspec.structs.replace(draft, provenance=provenance)


def within_limits(plain: object) -> Proposal:
    for holder, key in text_places(plain, SET_BY_CODE):
        holder[key] = head(holder[key], (_PASSAGE if key in _PASSAGES else _LINE) - 1)
    return msgspec.convert(plain, Proposal)


def from_finding(finding: Finding, grounds: Sequence[Ground]) -> Proposal:
    main, entries = grounds[0], [ground.entry for ground in grounds]
    kinds = {entry.item.kind for entry in entries}
    source: Source = "note" if "note" in kinds else "correction" if "human" in kinds else "detour"
    failed = next((ground for ground in grounds if ground.entry.moment.signature), None)
    signatures = (failed.entry.moment.signature,) if failed else ()
    rule = finding.guard if finding.destination == "guard" else None
    told = {name: getattr(finding, name) for name in finding.__struct_fields__ if hasattr(UNNAMED, name)}
    checked = {
        "summary": one_line(finding.summary),
        "quote": main.quote,
        "provenance": Provenance(
            finding.scope, source, main.trust or "inferred", _date(finding.expires), signatures
        ),
        "task": finding.task or main.entry.moment.task,
        "paths": _paths(finding.paths, entries),
        "trigger": failed and _trigger(failed.entry.moment, with_remedy=bool(failed.trust)),
        "guard": rule and GuardTrial(rule.tool, {rule.field: rule.regex}, 0, 0),
    }
    return msgspec.structs.replace(UNNAMED, **told | checked)


def from_detour(entry: Entry) -> Proposal:
    moment, trigger = entry.moment, _trigger(entry.moment, with_remedy=True)
    error, remedy = telling_line(moment.text), trigger.instead or trigger.fix
    advice = f"run `{_short(remedy)}` " + ("instead" if trigger.instead else "and try again")
    return msgspec.structs.replace(
        UNNAMED,
        summary=f'When `{_short(trigger.call)}` fails with "{_short(error)}", {advice}.',
        destination="known-case",
        destination_reason="The failure names itself when it comes back, and its fix is a command.",
        what_happened=f"`{trigger.call}` failed: {error}",
        should_have=f"Run `{remedy}` " + ("in its place." if trigger.instead else "first."),
        pattern="failure with a known fix",
        misread_signal=error,
        correction_kind="environment",
        quote=error,
        provenance=Provenance(_scope(moment), "detour", "verified", None, (moment.signature,)),
        task=moment.task,
        wrong=trigger.call,
        right=remedy,
        trigger=trigger,
    )


def from_note(entry: Entry) -> Proposal:
    moment = entry.moment
    return msgspec.structs.replace(
        UNNAMED,
        summary=one_line(moment.text),
        destination_reason="A note, as it was written.",
        should_have=moment.text,
        correction_kind="convention",
        quote=moment.text,
        provenance=Provenance(_scope(moment), "note", "reported" if moment.attended else "inferred"),
    )


def _trigger(moment: Moment, with_remedy: bool) -> Trigger:
    assert moment.call
    commands = [call.gist for call in worked(moment) if with_remedy and call.tool == "Bash"]
    remedy = " && ".join(commands)
    if len(remedy) >= _PASSAGE - 1 or "…" in remedy:
        remedy = ""  # a command that was cut must never be run
    error = plain_error(moment.text)
    if len(error) >= _PASSAGE:
        error = error[max(0, error.find(telling_line(moment.text))) :]
    fix, instead = ("", remedy) if moment.instead else (remedy, "")
    return Trigger(moment.call.tool, moment.call.gist, error, fix, instead)


def _paths(named: Iterable[str], entries: Sequence[Entry]) -> tuple[str, ...]:
    """Only paths inside the repository that the evidence really names."""
    evidence = render(entries)
    inside = (path for path in named if path and path in evidence and not _OUTSIDE.match(path))
    return tuple(dict.fromkeys(inside))[:_MOST_PATHS]


def _scope(moment: Moment) -> str:
    return "repository" if moment.cwd in ("", ".") or _OUTSIDE.match(moment.cwd) else moment.cwd


def _date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None


def _short(text: str) -> str:
    return clip(head(one_line(text), 110), 112)
