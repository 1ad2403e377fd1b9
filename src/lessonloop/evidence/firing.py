"""Whether a guard or a known case would have fired on a call of a past session."""

from pathlib import Path

from lessonloop.evidence.moment import Moment, Success
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.rules import would_block, would_recall


def fires_on(lesson: Lesson, event: Moment | Success, root: Path) -> bool:
    if not event.call:
        return False
    is_recalled = isinstance(event, Moment) and would_recall(lesson, event.call.tool, event.text)
    return is_recalled or would_block(lesson, event.call.tool, event.call.input, root)
