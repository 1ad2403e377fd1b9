"""How often a lesson would have fired, had it been there all along."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from lessonloop.evidence import read_transcript
from lessonloop.evidence.firing import fires_on
from lessonloop.evidence.moment import Moment, Success, call_key
from lessonloop.evidence.source import SourceFile
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.lessons.rules import pattern_problems


def has_rule(lesson: Lesson) -> bool:
    """Whether a hook decides when it applies, so that it can be replayed."""
    return isinstance(lesson.meta, Guard | KnownCase) and not pattern_problems(lesson)


def replay(lesson: Lesson, files: Sequence[SourceFile], root: Path) -> list[Moment | Success]:
    """Return the calls that a guard would have blocked, or a known case answered."""
    fired: dict[str, Moment | Success] = {}
    for event, cwd in _calls(files, with_successes=isinstance(lesson.meta, Guard)):
        if fires_on(lesson, event, root if Path(cwd).is_relative_to(root) else Path(cwd)):
            fired.setdefault(
                call_key(event.session, event.call_id), event
            )  # once, however many forks hold it
    return list(fired.values())


def _calls(files: Sequence[SourceFile], with_successes: bool) -> Iterator[tuple[Moment | Success, str]]:
    """Yield each call with the folder in which its session began. The store keeps too little of them."""
    for file in files:
        with suppress(OSError):  # `gather` has reported it
            reading = read_transcript(file.path, with_successes=with_successes)
            began_in = {session.id: session.cwd for session in reading.sessions}
            failures = [moment for moment in reading.moments if moment.kind == "failure"]
            events: list[Moment | Success] = [*failures, *reading.successes]
            yield from ((event, began_in.get(event.session, "")) for event in events)
