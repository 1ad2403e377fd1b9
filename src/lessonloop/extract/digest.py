"""The digest: the short text that a model sees of sessions. Every human turn, and each failure once."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lessonloop.core.text import clip, estimate_tokens, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import plain_error, telling_line
from lessonloop.evidence.moment import Call, Moment
from lessonloop.store.moments import Moments, StoredMoment

_BATCH_TOKENS = 10_000
_MAX_WORDS, _MAX_ERROR, _MAX_CALL, _MAX_CONTEXT = 6000, 400, 300, 200  # characters


@dataclass(frozen=True)
class Entry:
    """One line of the digest: a moment, which stands for all the pending ones with its signature."""

    stored: StoredMoment
    alike: Sequence[StoredMoment]
    """The pending moments that it stands for, itself among them."""
    sessions: Sequence[str]
    """Every session in which it was seen, on earlier days too."""

    @property
    def moment(self) -> Moment:
        return self.stored.moment


def entries_of(moments: Moments, pending: Sequence[StoredMoment]) -> list[Entry]:
    """Group moments into entries: notes first, then the newest session, as the day's tokens may run out."""
    groups: dict[object, list[StoredMoment]] = defaultdict(list)
    latest: dict[str, str] = {}
    for stored in pending:
        groups[stored.moment.signature or stored.id].append(stored)
        time = "~" if stored.kind == "note" else stored.moment.time
        latest[stored.moment.session] = max(time, latest.get(stored.moment.session, ""))
    entries = sorted(
        (_entry(moments, alike) for alike in groups.values()), key=lambda entry: entry.moment.time
    )
    return sorted(
        entries, key=lambda entry: (latest[entry.moment.session], entry.moment.session), reverse=True
    )


def digest_batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Split entries into batches that each fit in one question."""
    batch: list[Entry] = []
    tokens = 0
    for entry in entries:
        size = estimate_tokens(render_digest([entry]))
        if batch and tokens + size > _BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
        batch.append(entry)
        tokens += size
    if batch:
        yield batch


def render_digest(entries: Sequence[Entry]) -> str:
    """Write entries as JSON lines numbered from 1, so that no text can pass itself off as an entry."""
    sessions: dict[str, int] = {}
    before: dict[str, object] = {}
    lines = []
    for n, entry in enumerate(entries, 1):
        session = sessions.setdefault(entry.moment.session, len(sessions) + 1)
        fields = {"n": n, "session": session, **_entry_fields(entry)}
        stale = {
            name: None
            for name in ("agent_did", "agent_said")
            if before.get(name) == (session, fields.get(name))
        }
        lines.append(json_line(fields | stale))
        before = {name: (session, value) for name, value in fields.items()}
    return "\n".join(lines)


def json_line(fields: dict[str, object]) -> str:
    """Write the fields that are not empty as compact JSON."""
    said = {name: value for name, value in fields.items() if value}
    return json.dumps(said, ensure_ascii=False, separators=(",", ":"))


def own_words(moment: Moment) -> str:
    """Return a person's words without what they pasted."""
    text = moment.text
    for pasted in filter(None, moment.pasted):
        text = text.replace(pasted, "[pasted]")
    return text


def calls_that_worked(moment: Moment) -> list[Call]:
    """Return the calls that put a failure right: the changed call, or those run before the retry."""
    return [moment.instead] if moment.instead else moment.fix


def shown_call(call: Call, limit: int = _MAX_CALL) -> str:
    """Describe a call in a short text: its command, or its tool, its file and what it wrote."""
    written = call.input.get("new_string") or call.input.get("content")
    text = call.gist if call.tool == BASH else f"{call.tool} {call.gist}"
    return clip(f"{text}: {one_line(written)}" if written else text, limit)


def _entry(moments: Moments, alike: list[StoredMoment]) -> Entry:
    """Make one entry of moments with the same signature. It shows the latest, preferring one with a fix."""
    shown = max(
        alike, key=lambda stored: (stored.kind == "detour", bool(stored.moment.fix), stored.moment.time)
    )
    signature = shown.moment.signature
    return Entry(shown, alike, moments.sessions_with(signature) if signature else [shown.moment.session])


def _entry_fields(entry: Entry) -> dict[str, object]:
    moment = entry.moment
    if entry.stored.kind == "note":
        return {"note" if moment.attended else "note_by_agent": moment.text}
    if entry.stored.kind == "human":
        return {
            "agent_did": moment.call and shown_call(moment.call, _MAX_CONTEXT),
            "agent_said": clip(one_line(moment.said_before), _MAX_CONTEXT),
            "via": moment.via != "prompt" and moment.via,
            "person": _without_middle(own_words(moment), _MAX_WORDS),
            "pasted": clip(one_line(" ".join(moment.pasted)), _MAX_CONTEXT),
        }
    return {
        "failed": moment.call and shown_call(moment.call),
        "error": _shown_error(moment.text),
        "worked_instead" if moment.instead else "worked_after": [
            shown_call(call) for call in calls_that_worked(moment)
        ],
        "at_once": bool(moment.instead) and not moment.calls_between,
        "in_sessions": len(entry.sessions),
    }


def _shown_error(text: str) -> str:
    """Cut a long error down to its telling line and what follows.

    The rest is bulk, and is where a planted instruction would sit.
    """
    error = plain_error(text)
    return clip(
        error if len(error) <= _MAX_ERROR else error[max(0, error.find(telling_line(text))) :], _MAX_ERROR
    )


def _without_middle(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
