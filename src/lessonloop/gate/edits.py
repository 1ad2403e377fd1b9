"""Whether an edit adds advice, or only rewords it. Decided by code, so that it cannot vary between runs."""

import re
from typing import NamedTuple

from lessonloop.lessons.lesson import Guard, KnownCase, Lesson, Skill, Standard

_FILLER = re.compile(
    "a|all|also|always|an|and|any|are|as|at|be|by|do|each|every|for|from|here|in|instead|is|it|its|must|"
    "never|no|not|of|on|or|our|please|should|so|that|the|them|then|they|this|to|use|we|with|you|your"
)
_STEM_LETTERS = 5
_WORDIER = 1.5  # new words that a rewording may spend on each one that it drops
_STATEMENT_END = re.compile(r"(?<=[.!?;])\s+|[。！？]|\n\s*\n|\n(?=\s*[-*+#|]\s)")
_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)]\s", re.MULTILINE)
_NEGATION = re.compile(r"\b(?:never|no|not|instead of)\b|n['’]t\b", re.IGNORECASE)
# Scripts that put no spaces between words count by the character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")


class _Statement(NamedTuple):
    terms: frozenset[str]
    forbids: bool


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
    # A lesson of one statement has nothing else that could carry its case.
    if len(after) > 1 and not all(_restates(statement, before, gone) for statement in written):
        return True
    fresh, lost = _terms_in(after) - _terms_in(before), _terms_in(before) - _terms_in(after)
    return len(fresh) > (1 if len(written) > len(gone) else _WORDIER) * len(lost) + 1


def _restates(new: _Statement, before: set[_Statement], gone: set[_Statement]) -> bool:
    """Whether it takes up the subject of a statement that went, or repeats a part of any, as a title does."""
    if any(old.terms == new.terms for old in before):
        return False  # the same words, turned into their opposite
    return bool(new.terms & _terms_in(gone)) or any(
        new.terms < old.terms and new.forbids <= old.forbids for old in before
    )


def _statements(lesson: Lesson) -> set[_Statement]:
    texts = _STATEMENT_END.split(_LIST_NUMBER.sub("- ", advice_text(lesson)))
    found = (_Statement(frozenset(terms(text)), bool(_NEGATION.search(text))) for text in texts)
    return {statement for statement in found if statement.terms}


def _terms_in(statements: set[_Statement]) -> set[str]:
    return {term for statement in statements for term in statement.terms}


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
