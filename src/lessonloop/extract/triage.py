"""What code can settle with no model: a failure or flow whose signature is known already."""

from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.extract.cleaning import clean
from lessonloop.extract.digest import own_words
from lessonloop.extract.job import Job
from lessonloop.lessons.lesson import Lesson, Provenance
from lessonloop.lessons.matching import would_recall
from lessonloop.lessons.patterns import pattern_problems
from lessonloop.store.items import LABEL_LENGTH, Item
from lessonloop.transcripts.failures import telling_line
from lessonloop.transcripts.moment import Moment

_ITEMS_PER_TRANSACTION = 500


class _MergedLessons:
    def __init__(self, job: Job) -> None:
        lessons = job.lessons.values()
        self._by_signature = {
            each: lesson.id for lesson in lessons for each in _provenance(lesson).signatures
        }
        # A known case that was written by hand has no signature, only the pattern that recalls it.
        self._known_cases = [
            each for each in lessons if each.destination == "known-case" and not pattern_problems(each)
        ]

    def about(self, moment: Moment) -> str | None:
        failed = moment.call
        recalled = (
            each.id for each in self._known_cases if failed and would_recall(each, failed.tool, moment.text)
        )
        return self._by_signature.get(moment.signature) or next(recalled, None)


def triage(job: Job) -> int:
    """Redact the new items, and return how many there were."""
    with job.store.transaction():
        for lesson in job.lessons.values():
            _take_over(job, lesson)
    if not job.items.new(1):
        return 0
    merged, done = _MergedLessons(job), 0
    while items := job.items.new(_ITEMS_PER_TRANSACTION):
        spoken_in = {item.moment.session for item in items if item.kind in ("human", "note")}
        cleaned = clean(job, items, job.history.calls_about_secrets(spoken_in))
        with job.store.transaction():
            for item in cleaned:
                job.items.keep_pending(item, _label(item))
                if item.moment.signature:
                    _recognise(job, item, merged.about(item.moment))
        done += len(items)
        if len(items) == _ITEMS_PER_TRANSACTION:
            progress(f"Redacted {done:,} moments.")
    return done


def _take_over(job: Job, lesson: Lesson) -> None:
    """What was seen of a lesson's mistake before it merged is the baseline of its repeats."""
    provenance = _provenance(lesson)
    sessions = job.ideas.merge_into(lesson.id, provenance.signatures)
    sessions += [session for each in provenance.signatures for session in job.items.sessions_with(each)]
    if provenance.source != "flow":
        job.ideas.add_repeats(lesson.id, sessions)


def _provenance(lesson: Lesson) -> Provenance:
    return lesson.meta.provenance or Provenance()


def _recognise(job: Job, item: Item, lesson: str | None) -> None:
    moment = item.moment
    if lesson:
        if item.kind != "flow":
            job.ideas.add_repeats(lesson, [moment.session])
        job.items.settle([item], f"the merged lesson {lesson} is about it")
    elif idea := job.ideas.about(moment.signature):
        job.ideas.add_evidence(idea, [moment.session])
        job.items.settle([item], "evidence", idea)
    elif item.kind == "flow" and job.items.was_judged(moment.signature):
        job.items.settle([item], "this flow was judged before")


def _label(item: Item) -> str:
    moment = item.moment
    if moment.signature and moment.call:
        text = f"{clip(moment.call.gist, 80)}: {telling_line(moment.text)}"
    else:
        text = own_words(moment)
    return clip(one_line(text), LABEL_LENGTH)
