"""Whether an edit adds advice, or only rewords it. Decided by code, so that it cannot vary between runs."""

import re

from lessonloop.lessons.lesson import Guard, KnownCase, Lesson, Skill, Standard

_FILLER = re.compile(
    "a|all|also|always|an|and|any|are|as|at|be|by|do|each|every|for|from|here|in|instead|is|it|its|must|"
    "never|no|not|of|on|or|our|please|should|so|that|the|them|then|they|this|to|use|we|with|you|your"
)
_STEM_LETTERS = 5
_WORDIER = 1.5  # new words that a rewording may spend on each one that it drops
_STATEMENT_END = re.compile(r"(?<=[.!?;])\s+|[。！？]|\n\s*\n|\n(?=\s*(?:[-*+#|]|\d+[.)])\s)")
# Scripts that put no spaces between words count by the character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")


def terms(text: str) -> list[str]:
    """The words that carry meaning, cut to their stems."""
    words = _WORD.findall(text.lower())
    return [word.removesuffix("s")[:_STEM_LETTERS] for word in words if not _FILLER.fullmatch(word)]


def advice_text(lesson: Lesson) -> str:
    meta = lesson.meta
    parts = [lesson.body, *(content.decode(errors="replace") for content in lesson.extras.values())]
    if isinstance(meta, Skill):
        parts.append(meta.description)
    if isinstance(meta, KnownCase):
        parts.append(meta.fix or meta.instead)
    return "\n\n".join(parts)


def adds_advice(old: Lesson, new: Lesson) -> bool:
    return old.destination != new.destination or _reaches_further(old, new) or _says_more(old, new)


def _says_more(old: Lesson, new: Lesson) -> bool:
    before, after = _statements(old), _statements(new)
    gone, written = before - after, after - before
    known = {term for statement in before for term in statement}
    fresh = {term for statement in written for term in statement} - known
    lost = known - {term for statement in after for term in statement}
    if not gone or len(written) > len(gone):
        return len(fresh) > len(lost) + bool(gone)
    on_a_new_subject = len(after) > 1 and any(known.isdisjoint(statement) for statement in written)
    return len(fresh) > _WORDIER * len(lost) + 1 or on_a_new_subject


def _statements(lesson: Lesson) -> set[tuple[str, ...]]:
    return {tuple(terms(text)) for text in _STATEMENT_END.split(advice_text(lesson))} - {()}


def _reaches_further(old: Lesson, new: Lesson) -> bool:
    """Code cannot tell which of two patterns is the wider, so any other pattern counts."""
    match old.meta, new.meta:
        case Standard(paths=before), Standard(paths=after):
            return bool(before) and not (after and set(after) <= set(before))
        case Guard() as one, Guard() as other:
            return (one.tool, one.match) != (other.tool, other.match)
        case KnownCase() as one, KnownCase() as other:
            return (one.tool, one.error) != (other.tool, other.error)
    return False
