"""What adopted text is let off: a case for its move or a correction, and the token budget."""

import difflib
from collections.abc import Iterator, Sequence

from lessonloop.core.text import estimate_tokens
from lessonloop.gate.corrections import corrections
from lessonloop.gate.revision import Revision
from lessonloop.lessons.change import Change
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.screening import Finding
from lessonloop.lessons.tokens import adopted_tokens, loaded_part
from lessonloop.reading import reaches_further

_SLACK = 25
"""The tokens that an edit may replace without a new count, as when a path is mended."""


def correction(change: Change, revision: Revision) -> Finding | None:
    """A remark on the change to a lesson that never had a case, if it is only a correction."""
    old, lesson = revision.old, revision.lesson
    if not (old and revision.advice_changed and _has_never_had_a_case(revision)) or revision.proving_case:
        return None
    if (found := corrections(old, lesson, change.codebase)) is None:
        return None
    message = "This only corrects adopted text, so it needs no case."
    return Finding("corrected", lesson.path, message, refuses=False, detail="\n".join(found))


def unearned_tokens(revision: Revision, moved_in: Sequence[Lesson]) -> Iterator[Finding]:
    """Refuse `adopted_tokens` that would take new text out of the budget."""
    lesson = revision.lesson
    claimed = adopted_tokens(lesson)
    if claimed and lesson not in moved_in and claimed > (earned := _earned(revision)):
        message = f"It counts {claimed:,} tokens as adopted, and only {earned:,} are."
        remedy = f"Set `provenance.adopted_tokens` to {earned}. The rest counts against the budget."
        yield Finding("over-budget", lesson.path, message, remedy)


def _earned(revision: Revision) -> int:
    old, new = revision.old, revision.lesson
    if not old:
        return 0
    had_none = _has_never_had_a_case(revision)
    # Only adoption lets a lesson in with no case, so all of such a one is adopted.
    before = estimate_tokens(loaded_part(old)) if had_none else adopted_tokens(old)
    # With no case, any change is a correction, or is refused.
    if not revision.advice_changed or (had_none and not revision.proving_case):
        return before
    if reaches_further(old, new):
        return 0
    words = loaded_part(old).split(), loaded_part(new).split()
    changes = difflib.SequenceMatcher(None, *words, autojunk=False).get_opcodes()
    added = " ".join(
        word for tag, _, _, start, end in changes if tag != "equal" for word in words[1][start:end]
    )
    return min(before, estimate_tokens(loaded_part(new)) - estimate_tokens(added) + _SLACK)


def _has_never_had_a_case(revision: Revision) -> bool:
    return all(case.is_quiet for case in revision.old_cases)
