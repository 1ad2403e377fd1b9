"""Finds the words of a text that are neither English, technical nor in the repository.

The author is shown them before sharing, in case that one is a name or a secret that no detector found.
"""

import os
import re
from collections.abc import Collection

from lessonloop.core.repo import Repo
from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.text import starts_sentence
from lessonloop.redaction.words import (
    is_english,
    is_ordinary,
    is_proper,
    is_technical,
    is_technical_phrase,
    pieces,
)

_WORD = re.compile(r"[^\W_]+")
_SKIPPED = re.compile(rf"{PLACEHOLDER.pattern}|\\[nrtbdswBDSW]|(?<= -)[A-Za-z]{{1,4}}\b")
_LONGEST_PLAIN_NUMBER = 5


class Vocabulary:
    """The words that a team can be taken to know: the language, and its last commit."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo

    @classmethod
    def for_repo(cls, repo: Repo) -> "Vocabulary":
        return cls(repo)

    def unfamiliar(self, text: str) -> list[str]:
        """Each word outside the vocabulary, once and as it is written in `text`."""
        text = _SKIPPED.sub("~ ", text)
        doubtful = dict.fromkeys(found[0] for found in _WORD.finditer(text) if not _is_plain(found))
        committed = self._committed(doubtful) if doubtful else set()
        return [
            word
            for word in doubtful
            if not {word, word.lower() if not is_english(word) else word} & committed
        ]

    def _committed(self, words: Collection[str]) -> set[str]:
        """The words of those lines in the last commit that hold one of `words`."""
        wanted = os.fsencode(
            "\n".join({form for word in words for form in (word, word.lower(), word.title())})
        )
        lines = self._repo.git.attempt(
            "grep", "-IihF", "--no-color", "-f", "-", "HEAD", "--", stdin=wanted
        ).stdout
        found = set(_WORD.findall(lines.decode(errors="replace")))
        found |= {piece for word in found for piece in pieces(word)}
        return found | {word.lower() for word in found}


def _is_plain(found: re.Match[str]) -> bool:
    word = found[0]
    if word.isdigit():
        return len(word) <= _LONGEST_PLAIN_NUMBER
    if not word.isalpha():
        return len(word) <= 4 or (
            len(re.sub(r"\D", "", word)) <= 3 and len(pieces(word)) < 3 and is_technical_phrase(word)
        )
    if is_technical(word) or (word.isascii() and len(word) < 3):
        return True
    if len(parts := pieces(word)) > 1:
        return all(map(is_ordinary, parts)) and any(len(part) > 2 and is_technical(part) for part in parts)
    if word.istitle():
        # Rose and Harbor are words, but a capital inside a sentence makes names of them.
        return starts_sentence(found.string, found.start()) and is_english(word) and not is_proper(word)
    return is_english(word) or is_technical_phrase(word)
