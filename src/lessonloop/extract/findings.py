"""Shows the model the digest, and keeps what code can confirm of its answer."""

from collections.abc import Sequence
from datetime import UTC, datetime

from lessonloop.core.terminal import count, progress
from lessonloop.core.text import clip, one_line
from lessonloop.extract import digest, drafts, grounding
from lessonloop.extract.answers import Finding, Findings
from lessonloop.extract.asking import Asker, work_through
from lessonloop.extract.cleaning import clean
from lessonloop.extract.digest import Entry
from lessonloop.extract.job import Job
from lessonloop.extract.known import Known


def find_lessons(job: Job, asker: Asker) -> None:
    def ask(batch: list[Entry]) -> None:
        batch, known = cleaned_again(job, batch), Known(job)
        question = (
            f"Today is {datetime.now(UTC).date()}.\n\n{known.render()}\n\nDigest:\n{digest.render(batch)}"
        )
        answer = asker.ask("extractor", "extract", question, Findings)
        with job.store.transaction():
            _record(job, answer, batch, known)
        progress(f"The model has read {count(len(batch), 'more moment')}.")

    entries = digest.entries_of(job.items, job.items.pending("note", "human", "failure", "detour"))
    work_through(digest.batches(entries), ask, lambda entry, reason: set_aside(job, entry, reason))


def cleaned_again(job: Job, batch: Sequence[Entry]) -> list[Entry]:
    """A name may have been listed as private while these waited."""
    items = clean(job, [entry.item for entry in batch])
    return [Entry(item, entry.alike, entry.sessions) for item, entry in zip(items, batch, strict=True)]


def set_aside(job: Job, entry: Entry, reason: str) -> None:
    with job.store.transaction():
        job.items.set_aside(entry.alike, reason)


def _record(job: Job, answer: Findings, batch: Sequence[Entry], known: Known) -> None:
    corrections = set(answer.corrections)
    for n, entry in enumerate(batch, 1):
        if n in corrections and entry.item.kind == "human":
            job.items.mark_correction(entry.item)
    for repeat in answer.repeats:
        known.add_repeat(repeat.lesson, [ground.entry for ground in grounding.found(repeat.evidence, batch)])
    # A failure's signature goes to the lesson about that failure, before one that only cites it.
    for finding in sorted(answer.lessons, key=lambda finding: _cites_a_person(finding, batch)):
        _consider(job, finding, batch)
    for entry in batch:
        if entry.item.kind == "note" and job.items.is_pending(entry.item):
            drafts.keep(job, drafts.from_note(entry), [entry], by_model=False)
        job.items.settle(entry.alike, "nothing to learn")


def _cites_a_person(finding: Finding, batch: Sequence[Entry]) -> bool:
    return any(not ground.entry.moment.signature for ground in grounding.found(finding.evidence, batch))


def _consider(job: Job, finding: Finding, batch: Sequence[Entry]) -> None:
    if not finding.summary.strip():
        return
    try:
        grounds = grounding.check(
            finding.evidence, [finding.right, finding.summary, finding.should_have], batch
        )
    except grounding.Ungrounded as reason:
        job.ideas.add_refused(clip(one_line(finding.summary), 400), str(reason))
    else:
        drafts.keep(job, drafts.from_finding(finding, grounds), [g.entry for g in grounds], by_model=True)
