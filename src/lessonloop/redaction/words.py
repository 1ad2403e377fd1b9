"""Tells technical terms, ordinary words and names apart. Every function ignores case.

The lists are model-written. `docs/redaction.md` says which word belongs in which.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from lessonloop.redaction import dictionary

_LONGEST_WORD = 30
PIECE = re.compile(r"[A-Z]{2,}s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_PREFIXES = ("ci", "db", "my", "no", "py", "re", "un")
_SHORT_PARTS = {*_PREFIXES, "fs", "go", "id", "ip", "js", "pg", "ts", "up", "git", "npm", "out", "pip", "zip"}
_ENDINGS = [("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")]
_COINED = re.compile(r"(?:re|un|de|pre|non|sub|mis|auto|multi|over)?(.{4,}?)(?:e?rs?|able|less|ed|ing|s|)")
_ABSTRACT = re.compile(
    r".{3,}(?:ing|ed|[st]ion|ment|ness|[ai]ble|ly|ity|ive|ous|ful|less|[ae]nce|ical|ize)s?"
)


def word_list(name: str) -> frozenset[str]:
    return frozenset((Path(__file__).parent / "lists" / f"{name}.txt").read_text(encoding="utf-8").split())


GRAMMAR, TERMS, TOOLS = word_list("grammar"), word_list("terms"), word_list("tools")
PRODUCTS = TOOLS | word_list("products")
_JARGON, _EVERYDAY, _OTHER_LANGUAGES = word_list("jargon"), word_list("everyday"), word_list("languages")
NAMES, NAMELIKE = word_list("names"), word_list("namelike")


def covered(run: str) -> Iterator[bool]:
    """For each character of a script without spaces, whether an ordinary word takes it in."""
    at = 0
    while at < len(run):
        length = next((n for n in range(8, 0, -1) if run[at : at + n] in _OTHER_LANGUAGES), 0)
        yield from [bool(length)] * min(length or 1, len(run) - at)
        at += length or 1


def pieces(text: str) -> list[str]:
    """The words of an identifier: `parseHTTP2_frame` has parse, HTTP and frame."""
    return PIECE.findall(text)


def is_technical(word: str) -> bool:
    return is_term(word) or word.lower() in TOOLS


@lru_cache(maxsize=50_000)
def is_term(word: str) -> bool:
    """A word that programmers use every day."""
    return word.lower() in GRAMMAR or not TERMS.isdisjoint(_stems(word))


@lru_cache(maxsize=50_000)
def is_everyday(word: str) -> bool:
    """A word of everyday work, which names nobody even with a capital."""
    word = word.lower()
    if word in NAMES or word in NAMELIKE:
        return False
    if is_term(word) or word in _JARGON or not _EVERYDAY.isdisjoint(_stems(word)):
        return True
    return is_abstract(word) and is_english(word) and not is_proper(word)


def is_abstract(word: str) -> bool:
    """It has the ending of a verb, an adjective or an abstract noun."""
    return bool(_ABSTRACT.fullmatch(word.lower()))


def is_namelike(word: str) -> bool:
    """An ordinary word that firms are named after and passwords are made of, and no well-known product."""
    return word.lower() in NAMELIKE and word.lower() not in PRODUCTS


def is_common(word: str) -> bool:
    return word.lower() in PRODUCTS or is_everyday(word)


@lru_cache(maxsize=50_000)
def is_known(word: str) -> bool:
    """A word of ordinary language, a well-known technical one, or what programmers coin from those."""
    word = word.lower()
    if word in NAMES:
        return word in PRODUCTS
    if is_common(word) or word in NAMELIKE or word in _OTHER_LANGUAGES or is_english(_american(word)):
        return True
    is_a_login = word[1:] in NAMES or (is_proper(word[1:]) and not is_english(word[1:]))
    if len(word) > _LONGEST_WORD or is_proper(word) or is_a_login:
        return False
    return _is_derived(word) or _is_compound(word)


def _american(word: str) -> str:
    return word if is_english(word) else re.sub(r"is(?=(?:e[dr]?|ing|ation|able)s?$)", "iz", word)


def _stems(word: str) -> list[str]:
    word = word.lower()
    return [word, *(word.removesuffix(ending) + rest for ending, rest in _ENDINGS if word.endswith(ending))]


def _is_derived(word: str) -> bool:
    """Like `unmocked` or `retryable`."""
    stem = found[1] if (found := _COINED.fullmatch(word)) else ""
    stems = (stem, stem + "e", stem[:-1] if stem[-2:-1] == stem[-1:] else stem)
    return (bool(stem) and any(map(is_everyday, stems))) or word.removesuffix("s") in PRODUCTS


def _is_compound(word: str) -> bool:
    """Like `errcheck`, or `nltest`, whose scrap is jargon or cannot be spoken."""
    halves = ((word[:cut], word[cut:]) for cut in range(2, len(word) - 1))
    return any(
        (_is_part(head) and (_is_part(tail) or (len(tail) > 5 and _is_compound(tail))))
        or any(
            len(one) > 3 and one in TERMS and not is_proper(one) and _is_scrap(other)
            for one, other in ((head, tail), (tail, head))
        )
        for head, tail in halves
    )


def _is_part(word: str) -> bool:
    if len(word) < 4:
        return word in _SHORT_PARTS or (len(word) == 3 and word in TERMS)
    return word not in NAMELIKE and word not in GRAMMAR and is_common(word)


def _is_scrap(word: str) -> bool:
    return len(word) < 4 and (set(word).isdisjoint("aeiouy") or (len(word) == 3 and word in _JARGON))


def is_technical_phrase(text: str) -> bool:
    """An identifier or phrase of technical words alone, such as `db-credentials` or `myService`."""
    return is_technical(text) or all(map(_is_technical_piece, pieces(text)))


@lru_cache(maxsize=50_000)
def _is_technical_piece(word: str) -> bool:
    if is_technical(word) or (len(word) < 3 and word.isascii()):
        return True
    halves = ((word[:cut].lower(), word[cut:].lower()) for cut in range(2, min(len(word), _LONGEST_WORD) - 2))
    return any(
        (head in _PREFIXES or (len(head) > 2 and is_technical(head)))
        and is_technical(tail)
        and tail not in GRAMMAR
        for head, tail in halves
    )


@lru_cache(maxsize=50_000)
def is_english(word: str) -> bool:
    """A common word, as against a name. Some words are both."""
    return len(word) <= _LONGEST_WORD and word.isalpha() and dictionary.has_word(word.lower())


def is_proper(word: str) -> bool:
    """The dictionary has it as the name of a person or place."""
    return dictionary.has_stem(word.capitalize())


def is_ordinary(word: str) -> bool:
    return is_technical(word) or is_english(word)


class _Folding(dict[int, str]):
    """The translation table of `folded`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        letter = unicodedata.normalize("NFKD", chr(code))[0].lower()[0]
        self[code] = letter if letter.isalnum() else " "
        return self[code]


_FOLDING = _Folding()
_NOT_ASCII = re.compile(r"([^\0-\x7f]+)")
_LONG_TEXT = 1000


def folded(text: str) -> str:
    """Lower case without accents, and a space for every mark. Each character keeps its position."""
    if text.isascii() or len(text) < _LONG_TEXT:
        return text.translate(_FOLDING)
    return "".join(part.translate(_FOLDING) for part in _NOT_ASCII.split(text))  # ASCII alone is far faster
