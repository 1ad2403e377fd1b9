"""The extractor: shows a model the digest and the known lessons, and keeps what code can confirm."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

import msgspec

from lessonloop.core.terminal import count, progress
from lessonloop.core.text import clip, estimate_tokens, one_line
from lessonloop.evidence.moment import Cost, Sighting
from lessonloop.extract.digest import Entry, digest_batches, entries_of, json_line, render_digest
from lessonloop.extract.extraction import Asker, Extraction, work_through
from lessonloop.extract.grounding import Citation, StatedLesson, Ungrounded, check_grounds, held_citations
from lessonloop.extract.private_words import remember_names
from lessonloop.extract.proposing import add_evidence, cited_entries, from_note, from_stated, keep_proposal
from lessonloop.extract.repeats import record_repeat
from lessonloop.extract.triage import redact_moments
from lessonloop.store.moments import Kind

_MOST_LESSONS, _MOST_PROPOSALS, _MAX_SUMMARY = 500, 200, 200
_KINDS = tuple(kind for kind in get_args(Kind) if kind != "flow")


# The model's answer. These classes' names, and any docstrings, are sent to it as the schema.
class Repeat(msgspec.Struct):
    lesson: str
    evidence: list[Citation]


class Findings(msgspec.Struct):
    corrections: list[int]
    repeats: list[Repeat]
    lessons: list[StatedLesson]
    people: list[str] = []
    customers: list[str] = []


class KnownLessons:
    """The lessons that the model is told of, so that it can report a repeat of one.

    Merged lessons go by their ids, and this laptop's proposals by names like `#1`, which no lesson can have.
    """

    def __init__(self, extraction: Extraction, *, with_proposals: bool = True) -> None:
        self._extraction = extraction
        summaries = extraction.proposals.summaries(_MOST_PROPOSALS) if with_proposals else {}
        self.numbers = {f"#{number}": number for number in summaries}
        lessons = list(extraction.lessons.values())[:_MOST_LESSONS]
        self._summaries = {lesson.id: lesson.summary for lesson in lessons}
        self._summaries |= {name: summaries[number] for name, number in self.numbers.items()}

    def render(self) -> str:
        texts = self._extraction.redactor.all_for_model(list(self._summaries.values()))
        lines = (
            json_line({"lesson": name, "says": clip(text, _MAX_SUMMARY)})
            for name, text in zip(self._summaries, texts, strict=True)
        )
        return "Known lessons:\n" + ("\n".join(lines) or "(none)")

    def add_repeat(self, name: str, entries: Sequence[Entry]) -> None:
        """Count `entries` as evidence for the lesson or proposal of this name, if there is one."""
        if name in self.numbers:
            add_evidence(self._extraction, self.numbers[name], entries)
            if shown := [entry for entry in entries if entry.stored.kind != "flow"]:
                self._extraction.proposals.add_grounds(self.numbers[name], render_digest(shown[:2]))
        elif name in self._summaries:
            for entry in entries:
                record_repeat(self._extraction, name, entry.stored, entry.sessions, by_model=True)
                self._extraction.moments.settle(entry.alike, f"a repeat of the merged lesson {name}")


def find_lessons(extraction: Extraction, asker: Asker) -> None:
    """Have the model read all pending moments but flows, and store the proposals that it states."""

    def ask(batch: list[Entry]) -> None:
        batch, known = _redacted_again(extraction, batch), KnownLessons(extraction)
        sessions = {entry.moment.session for entry in batch}
        digest = render_digest(batch, beside=[one for one in entries if one.moment.session in sessions])
        question = f"Today is {datetime.now(UTC).date()}.\n\n{known.render()}\n\nDigest:\n{digest}"
        answer = asker.ask("extractor", "extract", question, Findings)
        with extraction.store.transaction():
            _store_answer(extraction, answer, batch, known)
        newest = max(extraction.proposals.summaries(1), default=0)
        extraction.read_with |= {entry.moment.session: newest for entry in batch}
        progress(f"The model has read {count(len(batch), 'more moment')}.")

    entries = [_with_repeats(extraction, entry) for entry in _pending_entries(extraction)]
    work_through(digest_batches(entries), ask, lambda entry, reason: set_aside(extraction, entry, reason))


def digest_tokens(extraction: Extraction) -> int:
    """Return the size of the digest that waits for the extractor."""
    return sum(
        estimate_tokens(render_digest(batch)) for batch in digest_batches(_pending_entries(extraction))
    )


def has_digest(extraction: Extraction) -> bool:
    return extraction.moments.any_pending(*_KINDS)


def set_aside(extraction: Extraction, entry: Entry, reason: str) -> None:
    with extraction.store.transaction():
        extraction.moments.set_aside(entry.alike, reason)


def _pending_entries(extraction: Extraction) -> list[Entry]:
    return entries_of(extraction.moments, extraction.moments.pending(*_KINDS))


def _with_repeats(extraction: Extraction, entry: Entry) -> Entry:
    """Add to a person's words the other sessions in which they typed the same."""
    if entry.stored.kind != "human":
        return entry
    again = (
        Sighting(one.session, one.time, Cost(turns=1))
        for one in extraction.history.typed_elsewhere(entry.moment)
    )
    return Entry(entry.stored, entry.alike, [*entry.sightings, *again])


def _redacted_again(extraction: Extraction, batch: Sequence[Entry]) -> list[Entry]:
    """Redact what an earlier run left once more, since a name may have been listed as private since."""
    waited = [entry.stored for entry in batch if entry.stored.id not in extraction.redacted]
    again = {stored.id: stored for stored in redact_moments(extraction, waited)}
    return [replace(one, stored=again[one.stored.id]) if one.stored.id in again else one for one in batch]


def _store_answer(
    extraction: Extraction, answer: Findings, batch: Sequence[Entry], known: KnownLessons
) -> None:
    """Store an answer's corrections, repeats and proposals, and settle every moment of the batch."""
    remember_names(extraction, answer.people, answer.customers, batch)
    corrections = set(answer.corrections)
    for n, entry in enumerate(batch, 1):
        if n in corrections and entry.stored.kind == "human":
            extraction.moments.mark_correction(entry.stored)
    # What follows a person's words is lost work only where they correct the agent.
    batch = [
        _as_one_turn(entry) if entry.stored.kind == "human" and n not in corrections else entry
        for n, entry in enumerate(batch, 1)
    ]
    for repeat in answer.repeats:
        known.add_repeat(repeat.lesson, cited_entries(held_citations(repeat.evidence, batch)))
    widenable = dict(known.numbers)  # once each, or a second wider lesson would overwrite the first
    # A failure's signature goes to the lesson about that failure, before one that only cites it.
    for stated in sorted(answer.lessons, key=lambda stated: _cites_a_person(stated, batch)):
        _keep_if_grounded(extraction, stated, batch, widenable.pop(stated.widens, None))
    for entry in batch:
        if entry.stored.kind == "note" and extraction.moments.is_pending(entry.stored):
            keep_proposal(extraction, from_note(entry), [entry], by_model=False)
        extraction.moments.settle(entry.alike, "nothing to learn")


def _as_one_turn(entry: Entry) -> Entry:
    return Entry(
        entry.stored, entry.alike, [Sighting(one.session, one.time, Cost(turns=1)) for one in entry.sightings]
    )


def _cites_a_person(stated: StatedLesson, batch: Sequence[Entry]) -> bool:
    return any(not ground.entry.moment.signature for ground in held_citations(stated.evidence, batch))


def _keep_if_grounded(
    extraction: Extraction, stated: StatedLesson, batch: Sequence[Entry], widens: int | None
) -> None:
    if not stated.summary.strip():
        return
    try:
        grounds = check_grounds(extraction, stated, batch)
    except Ungrounded as reason:
        extraction.proposals.add_refused(clip(one_line(stated.summary), 400), str(reason))
        return
    entries, thread = cited_entries(grounds), grounds[0].entry.moment.thread
    if widens and thread and thread.by_bot and extraction.proposals.is_reported(widens):
        add_evidence(extraction, widens, entries)  # a bot's words would pass for the collaborator's
    else:
        keep_proposal(extraction, from_stated(stated, grounds), entries, by_model=True, widens=widens)
