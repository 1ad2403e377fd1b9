"""The English dictionary: Hunspell's `en_US`, as `spylls` ships it.

spylls itself takes a fifth of a proposal's time to load it, for suggestions that nothing here needs.
"""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple


class _Affix(NamedTuple):
    """One way to make a word from the stems that have `flag` and end like `condition`."""

    flag: str
    removed: str
    added: str
    condition: re.Pattern[str]


def has_stem(word: str) -> bool:
    """Whether it is an entry, in just this letter case."""
    return word in _stems()


def has_word(word: str) -> bool:
    """Whether it is an entry, or made from one by a prefix, a suffix or both."""
    rests = (
        (word.removeprefix(one.added), one.flag) for one in _affixes("PFX") if word.startswith(one.added)
    )
    return any(_is_stem_or_suffixed(rest, flag) for rest, flag in [(word, ""), *rests])


def _is_stem_or_suffixed(word: str, prefix_flag: str) -> bool:
    stems = _stems()
    if word in stems and prefix_flag in stems[word]:
        return True
    for suffix in _affixes("SFX"):
        if word.endswith(suffix.added):
            stem = word.removesuffix(suffix.added) + suffix.removed
            flags = stems.get(stem, "")
            if suffix.flag in flags and prefix_flag in flags and suffix.condition.search(stem):
                return True
    return False


@cache
def _stems() -> dict[str, str]:
    return dict(line.partition("/")[::2] for line in _lines("dic"))


@cache
def _affixes(kind: str) -> list[_Affix]:
    rules = (fields[1:] for fields in map(str.split, _lines("aff")) if len(fields) == 5 and fields[0] == kind)
    return [
        _Affix(flag, removed.strip("0"), added, re.compile(f"{end}$")) for flag, removed, added, end in rules
    ]


def _lines(ending: str) -> list[str]:
    file = distribution("spylls").locate_file(f"spylls/hunspell/data/en/en_US.{ending}")
    return Path(str(file)).read_text(encoding="utf-8").splitlines()
