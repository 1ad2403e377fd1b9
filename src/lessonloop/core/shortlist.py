"""Ranks texts by the rare words that they share with another text."""

import heapq
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

_MAX_TEXTS_PERWORD = 200
"""A word in more texts than this tells little, and would make every search slower."""

# Scripts that are written without spaces are taken a character at a time.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]{2,}")


class Shortlist:
    """An index of texts, each under a key, that finds those most like another text."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._keys_by_stem: dict[str, list[str]] = defaultdict(list)

    @classmethod
    def of(cls, texts: Mapping[str, str]) -> "Shortlist":
        shortlist = cls()
        for key, text in texts.items():
            shortlist.add(key, text)
        return shortlist

    def add(self, key: str, text: str) -> None:
        self._keys.append(key)
        for stem in stems(text):
            self._keys_by_stem[stem].append(key)

    def nearest(self, text: str, limit: int) -> list[str]:
        """The keys of up to `limit` texts that share rare words with `text`, the best first."""
        scores: dict[str, float] = defaultdict(float)
        for keys in (self._keys_by_stem.get(stem, []) for stem in sorted(stems(text))):
            if 0 < len(keys) <= _MAX_TEXTS_PERWORD:
                rarity = math.log(1 + len(self._keys) / len(keys))
                for key in keys:
                    scores[key] += rarity
        return heapq.nlargest(limit, scores, key=scores.__getitem__)

    def choose(self, texts: Sequence[str], limit: int) -> list[str]:
        """Up to `limit` keys: all if they fit, otherwise `texts` take turns to pick their nearest."""
        if len(self._keys) <= limit:
            return list(self._keys)
        turns = itertools.zip_longest(*(self.nearest(text, limit) for text in texts))
        ranked = filter(None, itertools.chain(itertools.chain.from_iterable(turns), self._keys))
        return list(dict.fromkeys(ranked))[:limit]


def stems(text: str) -> set[str]:
    return {word[:6] for word in WORD.findall(text.lower())}


def likeness(one: str, other: str) -> float:
    """The share of their words that two texts have in common, from 0 to 1."""
    ours, theirs = stems(one), stems(other)
    return len(ours & theirs) / max(1, len(ours | theirs))
