"""Whether a guard or a known case would have fired on a call of a past session."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from lessonloop.core import shipped
from lessonloop.evidence.moment import Call, Moment, Success
from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.rules import rule_of, would_block, would_recall


def fired_on(lesson: Lesson, events: Iterable[Moment | Success], root: Path) -> Iterator[Moment | Success]:
    """Yield those of `events` on which the lesson's hook would have fired, in the repository at `root`."""
    needs = rule_of(lesson.meta, "")["needs"] if isinstance(lesson.meta, Guard) else None
    for event in events:
        if not (call := event.call):
            continue
        if needs is None:
            if isinstance(event, Moment) and would_recall(lesson, call.tool, event.text):
                yield event
        elif _holds(call, needs) and would_block(lesson, call.tool, call.input, root):
            yield event


def _holds(call: Call, needs: list[list[str]]) -> bool:
    """Whether a call has the words that a guard needs. As in the hook, few calls are then parsed."""
    given = " ".join(call.input.values()).encode(errors="replace")
    text = shipped.hook_module("hook_base").searched_text(given).decode()
    return all(any(word in text for word in words) for words in needs)
