"""Placeholders, which replace hidden values: a kind and a number, as in `<PERSON_2>`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from lessonloop.redaction.text import KINDS, Kind, Span, views
from lessonloop.redaction.words import folded

PLACEHOLDER = re.compile(rf"<({'|'.join(KINDS).upper()})_(\d{{1,9}})>")


class Placeholders:
    """Gives the same value the same placeholder, and none that `texts` already use."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._given: dict[str, str] = {}
        self.unfamiliar: dict[str, str] = {}
        """The words that were replaced for being unfamiliar, by their placeholders."""
        self._highest: Counter[str] = Counter()
        for text in texts:
            for label, number in PLACEHOLDER.findall(text):
                self._highest[label] = max(self._highest[label], int(number))

    def replace(self, text: str, spans: Iterable[Span]) -> str:
        pieces, done = [], 0
        for start, end, kind in spans:
            pieces += [text[done:start], self._for_value(text[start:end], kind)]
            done = end
        return "".join([*pieces, text[done:]])

    def _for_value(self, value: str, kind: Kind) -> str:
        value = views(value)[-1].text
        words = [value] if kind == "secret" else folded(value).split()
        key = "".join(words)
        if key not in self._given:
            label = kind.upper()
            self._highest[label] += 1
            self._given[key] = f"<{label}_{self._highest[label]}>"
            self.unfamiliar |= {self._given[key]: value} if kind == "word" else {}
        for word in words if kind in ("person", "word") else words[:1] if kind == "org" else ():
            self._given.setdefault(word, self._given[key])  # A short form later on is the same name.
        return self._given[key]


def outside_placeholders(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Drops the spans that touch a placeholder, so that redacting twice changes nothing."""
    taken = bytearray(len(text))
    for found in PLACEHOLDER.finditer(text):
        taken[found.start() : found.end()] = b"\1" * len(found[0])
    return (span for span in spans if not (taken[span.start] or taken[span.end - 1]))
