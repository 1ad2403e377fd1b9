"""Finds the few guards and known cases, of thousands, whose words are all in a payload."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lessonloop.core import shipped
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson
from lessonloop.runner.run import Arm


class _RuleFile(NamedTuple):
    lesson: int
    """The lesson's identity."""
    path: str
    content: bytes
    needs: list[list[bytes]]
    """One word of each inner list must be there."""


class RuleIndex:
    """The rules of every arm so far. Arms differ in a lesson or two, so each is indexed only once."""

    def __init__(self) -> None:
        self._by_word: dict[bytes, list[_RuleFile]] = defaultdict(list)
        self._lengths: set[int] = set()
        self._indexed: set[int] = set()
        self._lessons: Sequence[Lesson] = ()
        self._in_arm: set[int] = set()

    def possible(self, arm: Arm, payload: str) -> dict[str, bytes]:
        """The arm's rule files that a hook would try on `payload`. It would pass over all others."""
        self._follow(arm)
        text = shipped.hook_module("hook_base").searched_text(payload.encode())
        found = (rule for word in self._words_in(text) for rule in self._by_word[word])
        return {
            rule.path: rule.content
            for rule in found
            if rule.lesson in self._in_arm
            and all(any(word in text for word in words) for words in rule.needs)
        }

    def _words_in(self, text: bytes) -> Iterable[bytes]:
        """Looks up each piece of a short text, and searches a long one for each word."""
        if len(text) * len(self._lengths) > len(self._by_word):
            return [word for word in self._by_word if word in text]
        pieces = {text[at : at + length] for length in self._lengths for at in range(len(text))}
        return pieces & self._by_word.keys()

    def _follow(self, arm: Arm) -> None:
        if arm.lessons is self._lessons:
            return
        self._lessons, self._in_arm = arm.lessons, set(map(id, arm.lessons))
        if new := self._in_arm - self._indexed:
            for lesson in (one for one in arm.lessons if id(one) in new):
                self._add(lesson, arm)
            self._indexed |= new

    def _add(self, lesson: Lesson, arm: Arm) -> None:
        # The compiler keeps each lesson, so that its identity is not used again.
        files = arm.compiler.compile([lesson])
        for path, content in files.items() if isinstance(lesson.meta, Guard | KnownCase) else ():
            needs = [[word.encode() for word in words] for words in json.loads(content)["needs"]]
            rarest = min(
                needs, key=lambda words: sum(len(self._by_word.get(w, ())) for w in words), default=[b""]
            )
            for word in rarest:
                self._by_word[word].append(_RuleFile(id(lesson), path, content, needs))
                self._lengths.add(len(word))
