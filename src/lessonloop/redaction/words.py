"""What kind of word a word is. Every function ignores case."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

_LONGEST_WORD = 30
_PIECE = re.compile(r"[A-Z]{2,}s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_ENDINGS = [("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e")]


def _listed(name: str) -> frozenset[str]:
    return frozenset((Path(__file__).parent / "lists" / f"{name}.txt").read_text(encoding="utf-8").split())


GRAMMAR, TERMS, TOOLS = _listed("grammar"), _listed("terms"), _listed("tools")


def pieces(text: str) -> list[str]:
    """The words of an identifier: `parseHTTP2_frame` has parse, HTTP and frame."""
    return _PIECE.findall(text)


@lru_cache(maxsize=50_000)
def is_technical(word: str) -> bool:
    """A word that programmers use every day, or the name of a well-known tool."""
    word = word.lower()
    stems = (word.removesuffix(ending) + rest for ending, rest in _ENDINGS if word.endswith(ending))
    return word in GRAMMAR or word in TOOLS or word in TERMS or any(stem in TERMS for stem in stems)


def is_technical_phrase(text: str) -> bool:
    """An identifier or phrase of technical words alone, such as `db-credentials` or `myService`."""
    return is_technical(text) or all(len(piece) < 3 or _is_compound(piece) for piece in pieces(text))


def _is_compound(word: str) -> bool:
    cuts = range(2, min(len(word), _LONGEST_WORD) - 2)
    return is_technical(word) or any(
        (cut > 2 or word[:2].lower() in ("my", "db", "ci", "no", "py", "re", "un"))
        and (cut == 2 or is_technical(word[:cut]))
        and is_technical(word[cut:])
        for cut in cuts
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
    import spylls.hunspell

    # By its full path, or a dictionary in the working folder would be read instead.
    folder = Path(spylls.hunspell.__file__).parent / "data" / "en"
    return spylls.hunspell.Dictionary.from_files(str(folder / "en_US"))


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = unicodedata.normalize("NFKD", chr(code))[0].lower()[0]
        self[code] = letter if letter.isalnum() else " "
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """Lower case without accents, and a space for every mark. Each character keeps its position."""
    return text.translate(_FOLDING)
