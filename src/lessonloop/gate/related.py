"""Which agent cases of untouched lessons a change may break, going by the words that it changes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from lessonloop.core.shortlist import WORD, Shortlist
from lessonloop.lessons.lesson import advice_text
from lessonloop.trial import Task

_FILLER = re.compile(
    "about|add|after|all|also|always|an|and|any|are|as|at|be|been|before|both|but|by|can|could|do|does|don|"
    "each|every|file|for|from|get|has|have|here|how|if|in|instead|into|is|it|its|just|keep|like|make|may|"
    "more|must|need|never|new|no|not|now|of|on|once|one|only|or|other|our|out|please|run|same|see|should|so|"
    "some|such|than|that|the|their|them|then|there|these|they|this|those|to|too|up|use|very|was|we|were|"
    "what|when|where|which|while|who|why|will|with|would|write|you|your"
)
_NEGATION = re.compile(r"\b(?:never|no|not|dont|avoid|without|except|unless)\b|n['’]t\b", re.IGNORECASE)
_SHORTEST_TYPO = 4  # among shorter words, one letter makes another word: `npm` and `pnpm`
_ALIKE = 0.8
_MOST_TYPOS = 200


def changed_words(before: str, after: str) -> set[str]:
    """The words of substance that an edit adds or removes, other than by mending their spelling."""
    lines_before, lines_after = set(before.splitlines()), set(after.splitlines())
    old, new = "\n".join(lines_before - lines_after), "\n".join(lines_after - lines_before)
    old_words, new_words = _words(old), _words(new)
    if len(_NEGATION.findall(old)) != len(_NEGATION.findall(new)):
        return _of_substance(old_words + new_words)  # the words that stay now say the opposite
    gone, come = old_words - new_words, new_words - old_words
    pairs = [(one, other) for one in gone for other in come] if len(gone + come) <= _MOST_TYPOS else []
    respelt = {word for pair in pairs if _is_respelt(*pair) for word in pair}
    return _of_substance((gone + come).keys() - respelt)


def most_related(words: set[str], candidates: Sequence[Task], limit: int) -> list[Task]:
    """Return up to `limit` of the tasks that share any of `words`; those with the rarest go first."""
    by_path = {task.case.path: task for task in candidates}
    texts = {path: " ".join(_of_substance(_words(_text_of(task)))) for path, task in by_path.items()}
    return [by_path[path] for path in Shortlist.of(texts).nearest(" ".join(words), limit)]


def _words(text: str) -> Counter[str]:
    return Counter(WORD.findall(text.lower()))


def _of_substance(words: Iterable[str]) -> set[str]:
    singular = (word.removesuffix("s") for word in words if not _FILLER.fullmatch(word))
    return {word for word in singular if not _FILLER.fullmatch(word)}


def _is_respelt(one: str, other: str) -> bool:
    if not (one + other).isalpha():
        return False
    if sorted(one) == sorted(other):
        return True
    is_long = min(len(one), len(other)) >= _SHORTEST_TYPO
    return is_long and one[0] == other[0] and SequenceMatcher(None, one, other).ratio() >= _ALIKE


def _text_of(task: Task) -> str:
    execution = task.case.spec.execution
    return f"{task.lesson.id} {advice_text(task.lesson)} {execution.prompt if execution else ''}"
