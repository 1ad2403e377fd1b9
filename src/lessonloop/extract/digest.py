"""The short text that stands for a day's sessions: every human turn, and each kind of failure once."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lessonloop.core.text import clip, estimate_tokens, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import plain_error, telling_line
from lessonloop.evidence.moment import Call, Moment
from lessonloop.store.moments import Moments, StoredMoment

BATCH_TOKENS = 10_000
_WORDS, _ERROR, _CALL, _CONTEXT = 6000, 400, 300, 200


@dataclass(frozen=True)
class Entry:
    """One line of the digest."""

    stored: StoredMoment
    alike: Sequence[StoredMoment]
    """The pending items that it stands for, itself among them."""
    sessions: Sequence[str]
    """All in which it was seen, on earlier days too."""

    @property
    def moment(self) -> Moment:
        return self.stored.moment


def entries_of(store: Moments, items: Sequence[StoredMoment]) -> list[Entry]:
    """Notes first and then the newest session, since the day's tokens may not reach the end."""
    groups: dict[object, list[StoredMoment]] = defaultdict(list)
    latest: dict[str, str] = {}
    for stored in items:
        groups[stored.moment.signature or stored.id].append(stored)
        time = "~" if stored.kind == "note" else stored.moment.time
        latest[stored.moment.session] = max(time, latest.get(stored.moment.session, ""))
    entries = sorted((_entry(store, alike) for alike in groups.values()), key=lambda entry: entry.moment.time)
    return sorted(
        entries, key=lambda entry: (latest[entry.moment.session], entry.moment.session), reverse=True
    )


def _entry(store: Moments, alike: list[StoredMoment]) -> Entry:
    shown = max(
        alike, key=lambda stored: (stored.kind == "detour", bool(stored.moment.fix), stored.moment.time)
    )
    signature = shown.moment.signature
    return Entry(shown, alike, store.sessions_with(signature) if signature else [shown.moment.session])


def digest_batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    tokens = 0
    for entry in entries:
        size = estimate_tokens(render_digest([entry]))
        if batch and tokens + size > BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
        batch.append(entry)
        tokens += size
    if batch:
        yield batch


def render_digest(entries: Sequence[Entry]) -> str:
    """As JSON lines, so that no text can pass itself off as another entry. They are numbered from 1."""
    sessions: dict[str, int] = {}
    before: dict[str, object] = {}
    lines = []
    for n, entry in enumerate(entries, 1):
        session = sessions.setdefault(entry.moment.session, len(sessions) + 1)
        fields = {"n": n, "session": session, **_fields(entry)}
        stale = {
            name: None
            for name in ("agent_did", "agent_said")
            if before.get(name) == (session, fields.get(name))
        }
        lines.append(json_line(fields | stale))
        before = {name: (session, value) for name, value in fields.items()}
    return "\n".join(lines)


def json_line(fields: dict[str, object]) -> str:
    said = {name: value for name, value in fields.items() if value}
    return json.dumps(said, ensure_ascii=False, separators=(",", ":"))


def own_words(moment: Moment) -> str:
    text = moment.text
    for pasted in filter(None, moment.pasted):
        text = text.replace(pasted, "[pasted]")
    return text


def worked(moment: Moment) -> list[Call]:
    return [moment.instead] if moment.instead else moment.fix


def shown_call(call: Call, limit: int = _CALL) -> str:
    written = call.input.get("new_string") or call.input.get("content")
    text = call.gist if call.tool == BASH else f"{call.tool} {call.gist}"
    return clip(f"{text}: {one_line(written)}" if written else text, limit)


def _fields(entry: Entry) -> dict[str, object]:
    moment = entry.moment
    if entry.stored.kind == "note":
        return {"note" if moment.attended else "note_by_agent": moment.text}
    if entry.stored.kind == "human":
        return {
            "agent_did": moment.call and shown_call(moment.call, _CONTEXT),
            "agent_said": clip(one_line(moment.said_before), _CONTEXT),
            "via": moment.via != "prompt" and moment.via,
            "person": _ends(own_words(moment), _WORDS),
            "pasted": clip(one_line(" ".join(moment.pasted)), _CONTEXT),
        }
    return {
        "failed": moment.call and shown_call(moment.call),
        "error": _error(moment.text),
        "worked_instead" if moment.instead else "worked_after": [shown_call(call) for call in worked(moment)],
        "at_once": bool(moment.instead) and not moment.calls_between,
        "in_sessions": len(entry.sessions),
    }


def _error(text: str) -> str:
    """From its telling line on: the rest is bulk, and is where a planted instruction would sit."""
    error = plain_error(text)
    return clip(error if len(error) <= _ERROR else error[max(0, error.find(telling_line(text))) :], _ERROR)


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
