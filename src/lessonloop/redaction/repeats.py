"""Finds given values wherever they stand: listed names, and whatever a detector found elsewhere."""

from collections.abc import Iterable, Iterator

from lessonloop.redaction.needles import Needles
from lessonloop.redaction.spans import Kind, Span, starts_sentence
from lessonloop.redaction.words import folded, is_english, is_ordinary, is_technical, is_technical_phrase

_LONGEST = 400
Values = Iterable[tuple[str, Kind]]


class Spellings:
    """Names in any case and with any marks: `Acme Corp` is also `acme-corp`, `AcmeCorp` and `ACME_CORP`."""

    def __init__(self, names: Values) -> None:
        self._kinds: dict[str, Kind] = {}
        for name, kind in names:
            words = folded(name).split()
            for spelling in (folded(name).strip(), " ".join(words), "".join(words)):
                self._kinds.setdefault(spelling, kind)
        self._needles = Needles(self._kinds)

    def __call__(self, text: str) -> Iterator[Span]:
        for spelling, start in self._needles.occurrences(folded(text)) if self._kinds else ():
            span = Span(start, start + len(spelling), self._kinds[spelling])
            if _is_whole(text, span) and (span.kind == "name" or _reads_as_name(text, span)):
                yield span


def _is_whole(text: str, span: Span) -> bool:
    """A long listed name also counts inside a made-up word, such as a host's name."""
    if _is_edge(text, span.start) and _is_edge(text, span.end):
        return True
    if span.kind != "name" or span.end - span.start < 4 or not text[span.start : span.end].isalnum():
        return False
    head, tail = folded(text[max(0, span.start - 20) : span.start]), folded(text[span.end : span.end + 20])
    head, tail = head.rpartition(" ")[2], tail.partition(" ")[0]
    return is_technical_phrase(f"{head} {tail}") and not is_ordinary(
        head + text[span.start : span.end] + tail
    )


def _is_edge(text: str, position: int) -> bool:
    left, right = text[max(0, position - 1) : position], text[position : position + 1]
    if not (_has_case(left) and _has_case(right)):
        return not (left.isdigit() and right.isdigit())
    return right.isupper() and (left.islower() or text[position + 1 : position + 2].islower())


def _has_case(letter: str) -> bool:
    return letter.isupper() or letter.islower()


def _reads_as_name(text: str, span: Span) -> bool:
    """A name that is also a word, like Rose, counts only where it is written as a name."""
    word = text[span.start : span.end]
    stands_alone = not any(
        map(str.isalnum, text[span.start - 1 : span.start] + text[span.end : span.end + 1])
    )
    if not is_english(word):
        return stands_alone or len(word) > 4  # A short one also occurs by chance, as in a commit's hash.
    return word.istitle() and stands_alone and not starts_sentence(text, span.start)


def with_parts(name: str, kind: Kind) -> Iterator[tuple[str, Kind]]:
    """The name, and each word that can stand for it, unless that would hide technical text."""
    words = name.replace(",", " ").split()
    if len(words) > 1 or not is_technical_phrase(folded(name)):
        yield name, kind
    for word in words if len(words) > 1 else ():
        if len(word) > 2 and not is_technical(folded(word)) and (kind == "person" or not is_english(word)):
            yield word, kind


class Repeats:
    """A value found once is hidden everywhere."""

    def __init__(self, found: Values) -> None:
        self._exact: dict[str, Kind] = {}
        names: list[tuple[str, Kind]] = []
        for value, kind in found:
            if kind in ("person", "org", "user"):
                names += with_parts(value[:_LONGEST], kind)
            elif (
                kind != "name"
                and 6 <= len(value) <= _LONGEST
                and not (value.isalpha() and is_technical(value))
            ):
                self._exact[value] = kind
        self._needles = Needles(self._exact)
        self._names = Spellings(name for name in names if len(name[0]) > 2)

    def __call__(self, text: str) -> Iterator[Span]:
        yield from self._names(text)
        for value, start in self._needles.occurrences(text) if self._exact else ():
            if len(value) >= 12 or (_is_edge(text, start) and _is_edge(text, start + len(value))):
                yield Span(start, start + len(value), self._exact[value])
