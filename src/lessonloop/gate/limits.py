"""The budget for what every session loads."""

from collections.abc import Iterable, Iterator

from lessonloop.gate.change import Change
from lessonloop.gate.report import Finding
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.sync import always_loaded_tokens


def always_loaded(lessons: Iterable[Lesson]) -> int:
    """The tokens that count against `gate.always_loaded_tokens`."""
    return sum(always_loaded_tokens(lesson) for lesson in lessons if lesson.destination == "standard")


def over_budget(change: Change, adopted: Iterable[Lesson]) -> Iterator[Finding]:
    """Only growth is refused, so that a team that is over the budget can work its way down."""
    limit = change.rules.config.gate.always_loaded_tokens
    tokens = always_loaded(change.new.lessons.values())
    if tokens > max(limit, always_loaded(change.old.lessons.values()) + always_loaded(adopted)):
        yield Finding(
            "over-budget",
            change.after.layout.path("standards"),
            f"The always-loaded standards come to {tokens:,} tokens, over the budget of {limit:,}.",
            "Shorten, retire or scope one (`paths`), or first merge a higher `gate.always_loaded_tokens`.",
        )
