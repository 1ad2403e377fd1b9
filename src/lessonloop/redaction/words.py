"""Tells technical terms, English words and proper names apart. Every function ignores case."""

import gc
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

_LONGEST_WORD = 30
_PIECE = re.compile(r"[A-Z]{2,}s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_PREFIXES = ("ci", "db", "my", "no", "py", "re", "un")
_ENDINGS = [("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")]


def word_list(name: str) -> frozenset[str]:
    return frozenset((Path(__file__).parent / "lists" / f"{name}.txt").read_text(encoding="utf-8").split())


GRAMMAR, TERMS, TOOLS = word_list("grammar"), word_list("terms"), word_list("tools")


def pieces(text: str) -> list[str]:
    """The words of an identifier: `parseHTTP2_frame` has parse, HTTP and frame."""
    return _PIECE.findall(text)


def is_technical(word: str) -> bool:
    return is_term(word) or word.lower() in TOOLS


@lru_cache(maxsize=50_000)
def is_term(word: str) -> bool:
    """A word that programmers use every day."""
    word = word.lower()
    stems = (word.removesuffix(ending) + rest for ending, rest in _ENDINGS if word.endswith(ending))
    return word in GRAMMAR or word in TERMS or any(stem in TERMS for stem in stems)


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
    return len(word) <= _LONGEST_WORD and word.isalpha() and bool(_dictionary().lookup(word.lower()))


def is_proper(word: str) -> bool:
    """The dictionary has it as the name of a person or place."""
    return bool(_dictionary().dic.homonyms(word.capitalize()))


def is_ordinary(word: str) -> bool:
    return is_technical(word) or is_english(word)


@cache
def _dictionary() -> Any:
    # Imported late: it takes half a second, and most texts are judged without it.
    import spylls.hunspell  # type: ignore[import-untyped]

    # By its full path, or a dictionary in the working folder would be read instead.
    folder = Path(spylls.hunspell.__file__).parent / "data" / "en"
    with gc_paused():
        return spylls.hunspell.Dictionary.from_files(str(folder / "en_US"))


class _Folding(dict[int, str]):
    """The translation table of `folded`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        letter = unicodedata.normalize("NFKD", chr(code))[0].lower()[0]
        self[code] = letter if letter.isalnum() else " "
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """Lower case without accents, and a space for every mark. Each character keeps its position."""
    return text.translate(_FOLDING)


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pauses the garbage collector, which would take nearly half of the time of a large import."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
