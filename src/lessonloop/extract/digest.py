"""The digest: the short text that a model sees of sessions. Each moment, with how it ended."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from lessonloop.core.files import holds_secrets
from lessonloop.core.shortlist import stems
from lessonloop.core.text import clip, estimate_tokens, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.failures import diagnostics, plain_error, telling_line
from lessonloop.evidence.moment import Call, Ending, Moment, Sighting
from lessonloop.store.moments import Moments, StoredMoment

_BATCH_TOKENS = 20_000
_MAX_WORDS, _MAX_ERROR, _MAX_CALL, _MAX_CONTEXT = 6000, 400, 300, 200  # characters
_MAX_FOUND, _MAX_CHANGE, _MAX_COMMENT, _MAX_NOTE = 520, 160, 450, 2000
_MAX_THREAD = 900
_ONCE_IN_A_SESSION = ("request", "agent_did", "agent_said", "agent_found", "changed", "then_person")
"""The fields that overlapping episodes share. Their texts are shown once."""
_SAME_START = 50
_NARRATION = re.compile(
    r"(?:(?<=[.!:] )|\A)(?:Now,? |First,? )?(?:[Ll]et me|I'll|Let's) [^`]*?(?:[.:](?: |\Z)|\Z)"
)
_LAYOUT = re.compile(r"\*\*|```\w*|^#+ |^[-|: ]{3,}$|─{3,}", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """One line of the digest: a moment, which stands for all the pending ones with its signature."""

    stored: StoredMoment
    alike: Sequence[StoredMoment]
    """The pending moments that it stands for, itself among them."""
    sightings: Sequence[Sighting]
    """Every session in which it was seen, on earlier days too."""

    @property
    def sessions(self) -> list[str]:
        return list(dict.fromkeys(one.session for one in self.sightings))

    @property
    def moment(self) -> Moment:
        return self.stored.moment

    @cached_property
    def fields(self) -> dict[str, object]:
        """What its line says. An entry is written several times, to size its batch and to send it."""
        return _entry_fields(self)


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
    """Split entries into batches that each fit in one question. A session is split only if it does not."""
    batch: list[Entry] = []
    tokens = 0
    for _, of_session in itertools.groupby(entries, lambda entry: entry.moment.session):
        for part, size in _parts(list(of_session)):
            if batch and tokens + size > _BATCH_TOKENS:
                yield batch
                batch, tokens = [], 0
            batch += part
            tokens += size
    if batch:
        yield batch


def render_digest(entries: Sequence[Entry], beside: Sequence[Entry] = ()) -> str:
    """Write entries as JSON lines numbered from 1, so that no text can pass itself off as an entry.

    `beside` are entries for other questions. Their words are left out, in case a model refuses those.
    """
    sessions: dict[str, int] = {}
    shown = {
        (entry.moment.session, _start_of(entry.moment.text))
        for entry in (*entries, *beside)
        if entry.stored.kind == "human"
    }

    def unseen(session: str, texts: Sequence[str]) -> list[str]:
        new = [text for text in texts if text and (session, _start_of(text)) not in shown]
        shown.update((session, _start_of(text)) for text in new)
        return new

    lines = []
    for n, entry in enumerate(entries, 1):
        session = entry.moment.session
        fields = {"n": n, "session": sessions.setdefault(session, len(sessions) + 1), **entry.fields}
        # A failure is shown whole, since it stands for other sessions too.
        for name in ("request", "then_person") if entry.moment.signature else _ONCE_IN_A_SESSION:
            if isinstance(value := fields.get(name), list):
                fields[name] = unseen(session, value)
            elif isinstance(value, str):
                fields[name] = "".join(unseen(session, [value]))
        lines.append(json_line(fields))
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
    is_private = holds_secrets(call.gist) or re.match(r"[/~]|\w:", call.gist)  # ours are relative by now
    written = not is_private and call.written
    text = call.gist if call.tool == BASH else f"{call.tool} {call.gist}"
    return clip(f"{text}: {one_line(written)}" if written else text, limit)


def agent_found(moment: Moment) -> list[str]:
    """Return what the agent said after a moment, without its layout and its "Let me check"."""
    said = map(_without_narration, (moment.ending or Ending()).said)
    return [_without_middle(text, _MAX_FOUND) for text in said if len(text) > _SAME_START // 2]


def changes_after(moment: Moment) -> list[str]:
    return [shown_call(call, _MAX_CHANGE) for call in (moment.ending or Ending()).changes]


def _parts(entries: list[Entry]) -> Iterator[tuple[list[Entry], int]]:
    """Yield a session's entries in parts that fit in a batch, each with its tokens."""
    size = estimate_tokens(render_digest(entries))
    if size <= _BATCH_TOKENS or len(entries) == 1:
        yield entries, size
    else:
        yield from _parts(entries[: len(entries) // 2])
        yield from _parts(entries[len(entries) // 2 :])


def _entry(moments: Moments, alike: list[StoredMoment]) -> Entry:
    """Make one entry of moments with the same signature. It shows the one whose ending tells most."""

    def tells(stored: StoredMoment) -> tuple[object, ...]:
        moment, ending = stored.moment, stored.moment.ending or Ending()
        return (
            stored.kind == "detour",
            bool(moment.fix),
            bool(ending.passed),
            len(stems(" ".join(agent_found(moment))) & stems(telling_line(moment.text))),
            moment.time,
        )

    shown = max(alike, key=tells) if len(alike) > 1 else alike[0]
    signature = shown.moment.signature
    return Entry(shown, alike, moments.sightings(signature) if signature else [shown.moment.sighting])


def _entry_fields(entry: Entry) -> dict[str, object]:
    moment, ending = entry.moment, entry.moment.ending or Ending()
    if entry.stored.kind == "note":
        return {"note" if moment.attended else "note_by_agent": moment.text}
    if entry.stored.kind == "memory":
        return {"memory": clip(moment.text, _MAX_NOTE)}
    return {
        "request": clip(one_line(moment.task), _MAX_CALL),
        **_what_happened(entry),
        "agent_found": agent_found(moment),
        "changed": [] if calls_that_worked(moment) else changes_after(moment),
        "passed": not calls_that_worked(moment) and ending.passed and shown_call(ending.passed, _MAX_CHANGE),
        "calls": moment.cost.calls if moment.signature else ending.search.calls,
        "then_person": clip(one_line(ending.reply), _MAX_CONTEXT),
    }


def _what_happened(entry: Entry) -> dict[str, object]:
    moment = entry.moment
    if moment.kind == "human":
        return {
            "agent_did": moment.call and shown_call(moment.call, _MAX_CONTEXT),
            "agent_said": _without_middle(_plain(moment.said_before), _MAX_CALL),
            "via": moment.via != "prompt" and moment.via,
            "person": _without_middle(own_words(moment), _MAX_WORDS),
            "pasted": clip(one_line(" ".join(moment.pasted)), _MAX_ERROR),
            "typed_in_sessions": len(entry.sessions) > 1 and len(entry.sessions),
        }
    if thread := moment.thread:
        return {
            "file": clip(thread.path, _MAX_CONTEXT),
            "code": _without_middle(thread.code, _MAX_CALL),
            "review_bot" if thread.by_bot else "reviewer": clip(moment.text, _MAX_THREAD),
            "replies": [clip(reply, _MAX_ERROR) for reply in thread.replies],
            "then_changed": clip(thread.change, _MAX_THREAD),
            "then_elsewhere": [clip(file, _MAX_CONTEXT) for file in thread.elsewhere],
        }
    if moment.kind == "review":
        return {"review_comments": [clip(comment, _MAX_COMMENT) for comment in moment.text.split("\n")]}
    if not moment.signature:
        return {}
    error = _shown_error(moment.text)
    return {
        "failed": moment.call and shown_call(moment.call),
        "error": error,
        "other_errors": [
            clip(line, _MAX_CONTEXT) for line in diagnostics(moment.text)[1:] if line not in error
        ],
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
    return text if len(text) <= limit else f"{text[: limit * 3 // 4]} […] {text[-limit // 4 :]}"


@lru_cache(maxsize=20_000)  # `try` writes the digest twice: for its estimate, and for the model
def _without_narration(said: str) -> str:
    return _NARRATION.sub("", _plain(said)).strip()


def _plain(markdown: str) -> str:
    return one_line(_LAYOUT.sub("", markdown))


def _start_of(text: str) -> str:
    return one_line(text[: 4 * _SAME_START])[:_SAME_START]
