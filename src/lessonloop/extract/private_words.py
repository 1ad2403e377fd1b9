"""Keeps what is private anywhere in a session out of the proposals that come from it."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from lessonloop.extract.digest import Entry, render_digest
from lessonloop.extract.extraction import Extraction
from lessonloop.proposal import Proposal, free_text, redacted
from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.text import Kind
from lessonloop.redaction.words import folded, is_everyday

_MOST_SESSIONS_SEARCHED, _MOST_NAMES, _LONGEST_NAME = 10, 200, 80
_THE_AGENT = {"claude", "claude code"}


def remember_names(
    extraction: Extraction, people: list[str], customers: list[str], batch: Sequence[Entry]
) -> None:
    """Store the names that the extractor listed, for each session whose entries really hold them."""
    names: dict[str, Kind] = {**dict.fromkeys(customers, "org"), **dict.fromkeys(people, "person")}
    usable = [
        (name.strip(), kind)
        for name, kind in list(names.items())[:_MOST_NAMES]
        if 1 < len(name.strip()) <= _LONGEST_NAME
        and name.casefold() not in _THE_AGENT
        and not PLACEHOLDER.fullmatch(name)
    ]
    for entry in batch if usable else ():
        shown = folded(render_digest([entry]))
        held = [(name, kind) for name, kind in usable if any(word in shown for word in folded(name).split())]
        extraction.sessions.add_names(entry.moment.session, held)


def without_private_words(extraction: Extraction, proposal: Proposal, sessions: Iterable[str]) -> Proposal:
    """Redact a proposal with all that its sessions say of its words, in the digest or not."""
    sessions = list(dict.fromkeys(sessions))
    words = {word for word in re.findall(r"[^\W_]{3,}", folded(free_text(proposal))) if not is_everyday(word)}
    passages = [
        passage
        for session in sessions[:_MOST_SESSIONS_SEARCHED]
        for passage in extraction.history.passages_with(session, words)
    ]
    return without_names(extraction, proposal, sessions, ["\n\n".join(passages)])


def without_names(
    extraction: Extraction, proposal: Proposal, sessions: Iterable[str], passages: Sequence[str] = ()
) -> Proposal:
    """Redact a proposal with the names that the extractor has listed for its sessions."""
    text = folded(free_text(proposal))
    named = [
        (name, kind)
        for name, kind in extraction.sessions.names(sessions)
        if any(word in text for word in folded(name).split())
    ]
    private = extraction.redactor.private_in(passages, named)
    return redacted(proposal, partial(extraction.redactor.for_proposal, private=private))
