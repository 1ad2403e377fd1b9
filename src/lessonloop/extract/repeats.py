"""Records that a merged lesson's mistake was made again, and how a known case or a guard fared then."""

from collections.abc import Iterable

from lessonloop.extract.extraction import Extraction
from lessonloop.store.moments import StoredMoment


def record_repeat(
    extraction: Extraction, lesson_id: str, stored: StoredMoment, sessions: Iterable[str], *, by_model: bool
) -> None:
    """`by_model` says that only a model saw the likeness, so that no hook can have."""
    if stored.kind == "flow":
        return
    lesson = extraction.lessons.get(lesson_id)
    for session in sessions:
        extraction.proposals.add_repeats(lesson_id, [session])
        if lesson and lesson.destination in ("known-case", "guard"):
            is_recalled = lesson.destination == "known-case" and not by_model
            extraction.sessions.add_lesson_event(lesson_id, session, _outcome(stored, is_recalled))


def _outcome(stored: StoredMoment, is_recalled: bool) -> str:
    moment = stored.moment
    if moment.kind in ("discovery", "memory"):
        return "mention"
    if not is_recalled:  # a person had to step in, or the call got past the pattern
        return "missed"
    return "cure" if moment.kind == "detour" or (moment.ending and moment.ending.passed) else "failure"
