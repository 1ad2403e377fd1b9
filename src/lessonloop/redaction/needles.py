"""Finds any number of fixed strings in one pass."""

import re
from collections.abc import Iterable, Iterator

from ahocorasick_rs import AhoCorasick

_SURROGATE = re.compile("[\ud800-\udfff]")


class Needles:
    def __init__(self, needles: Iterable[str]) -> None:
        self._needles = [needle for needle in needles if needle]
        self._automaton = AhoCorasick([encodable(needle) for needle in self._needles])

    def occurrences(self, text: str) -> Iterator[tuple[str, int]]:
        """Each needle that is there, with its position, overlapping ones included."""
        for index, start, _ in self._automaton.find_matches_as_indexes(encodable(text), overlapping=True):
            yield self._needles[index], start


def encodable(text: str) -> str:
    """Without the halves of characters that JSON escapes and undecodable bytes leave behind."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def ascii_lower(text: str) -> str:
    """Unlike `str.lower`, this moves no character."""
    return text.encode("ascii", errors="replace").lower().decode()
