"""How often a lesson would have fired, had it been there all along."""

from pathlib import Path

from lessonloop.evidence.firing import fired_on
from lessonloop.evidence.moment import Moment, Success, call_key
from lessonloop.extract.history import History
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.rules import pattern_problems


def has_rule(lesson: Lesson) -> bool:
    """Whether a hook decides when it applies, so that it can be replayed."""
    return isinstance(lesson.meta, Guard | KnownCase) and not pattern_problems(lesson)


def replay(lesson: Lesson, history: History, root: Path) -> list[Moment | Success]:
    """Return the calls that a guard would have blocked, or a known case answered."""
    fired: dict[str, Moment | Success] = {}
    for reading in history.readings():  # the store keeps too little of the calls
        failures = [moment for moment in reading.moments if moment.kind == "failure"]
        events: list[Moment | Success] = [*failures, *reading.successes]
        for session in reading.sessions:
            its_root = root if Path(session.cwd).is_relative_to(root) else Path(session.cwd)
            for event in fired_on(lesson, (one for one in events if one.session == session.id), its_root):
                # Once, however many forks hold it.
                fired.setdefault(call_key(event.session, event.call_id), event)
    return list(fired.values())
