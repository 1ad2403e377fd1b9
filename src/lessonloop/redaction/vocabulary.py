"""Finds the words that are not known to be harmless.

A harmless word is ordinary language, a well-known technical term, or the team's own. So no rule has to
foresee what a name, a login or an id looks like, unless it is spelt like an ordinary word.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from lessonloop.redaction.names import is_used_as_name, whole_name
from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.secret_values import is_public_id
from lessonloop.redaction.secrets import is_public, without_public_blocks
from lessonloop.redaction.text import Span
from lessonloop.redaction.words import PIECE, covered, is_common, is_known, is_namelike, is_proper

Place = tuple[int, int]

_UNSPACED = r"\u0e00-\u0e7f\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_VOWEL_SIGNS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(
    rf"""{PLACEHOLDER.pattern} | (?:John|Jane)[ ]Doe\b
      | (?<=\w-)(?:amber|emerald|indigo|lime|orange|purple|rose|sky|stone|teal|violet)-\d{{1,2}}[05]\b  # CSS
      | (?<![^\s"'`\[(])-(?:[A-Za-z]{{1,3}}(?![\w-])|[DPX](?=[a-z]))  # flags: `-euo`, and `-D` before a name
      | (?P<unspaced>[{_UNSPACED}]+) | (?P<run>(?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)""",
    re.X,
)
_TOKEN = re.compile(r"(?<![\w+/-])[\w+/-]{12,}+={0,2}", re.A)
_NUMBER_OR_CODE = re.compile(
    r"(?i:(?:0x|I(?=.{40}))?(?=[a-f]*\d|.{4})[0-9a-f]+)"
    r"|\d+[A-Za-z]|[A-Z]{2,7}\d{1,7}|AKIA\w+EXAMPLE"
)
_ABBREVIATION = re.compile(r"[A-Za-z]{1,2}|[^\WaeiouyAEIOUY]{3,12}|[A-Z]{3,4}s?", re.A)
_GENERATED = re.compile(r"(?=.{8})(?=.*[A-Z])(?:[A-Za-z]{0,5}+\d{1,4}+){3,}[A-Za-z]{0,5}", re.A)
_NUMBERED_WORD = re.compile(r"([A-Za-z][a-z]{3,})\d{2,}")


def unfamiliar_words(text: str, is_own: Callable[[str], bool]) -> Iterator[Span]:
    """`is_own` says whether a word is the team's: in its repository, or kept by somebody."""
    for start, end in doubtful_words(text):
        if not is_own(text[start:end]):
            yield Span(*whole_name(text, start, end), "word")


def doubtful_words(text: str) -> Iterator[Place]:
    """Where the words are that only the team can vouch for."""
    text = _TOKEN.sub(_blank_if_public, without_public_blocks(text))
    for found in _RUN.finditer(text):
        start, run = found.start(), found[0]
        if found["unspaced"]:
            yield from ((start + head, start + tail) for head, tail in _uncovered(run))
        elif found["run"] and not run.isdigit():
            if text[start - 1 : start + 1] == r"\b" and not is_known(run) and not is_proper(run):
                start, run = start + 1, run[1:]  # after a pattern's word boundary
            if unknown := _unknown_parts(run):
                yield from ((start + head, start + tail) for head, tail in unknown)
            elif run.isalpha() and is_used_as_name(text, start, found.end()):
                yield start, found.end()


def _blank_if_public(found: re.Match[str]) -> str:
    is_generated = any(len(run) > 11 and _unknown_parts(run) for run in re.findall(r"[^\W_]+", found[0]))
    return " " * len(found[0]) if is_generated and is_public(found, is_public_id) else found[0]


def _uncovered(run: str) -> Iterator[Place]:
    at = 0
    for is_covered, characters in itertools.groupby(covered(run)):
        start, at = at, at + len(list(characters))
        yield from () if is_covered else [(start, at)]


@lru_cache(maxsize=50_000)
def _unknown_parts(run: str) -> list[Place]:
    """The unknown words of an identifier, or all of it if it is mostly those."""
    if is_known(run) or is_common(run.rstrip("0123456789")) or _NUMBER_OR_CODE.fullmatch(run):
        return []
    if ((numbered := _NUMBERED_WORD.fullmatch(run)) and not is_common(numbered[1])) or run.startswith("Mc"):
        return [(0, len(run))]  # as logins, passwords and Scots' names are made
    found = list(PIECE.finditer(run))
    words = [one[0] for one in found if len(one[0]) > 2 and is_known(one[0]) and not is_namelike(one[0])]
    unknown = [one.span() for one in found if one[0] not in words and not _is_scrap(one[0], bool(words))]
    is_generated = _GENERATED.fullmatch(run) or (len(run) > 11 and len(found) > 4)
    if sum(len(word) for word in words if len(word) > 3) * 3 < len(run) and (
        is_generated or len(unknown) > bool(words)
    ):
        return [(0, len(run))]
    return unknown


def _is_scrap(piece: str, is_among_words: bool) -> bool:
    """Whether a piece is too short, or too unspeakable, to be a name."""
    if len(piece) > 2 and (is_proper(piece) or is_namelike(piece)):
        return False
    return bool(_ABBREVIATION.fullmatch(piece)) or (is_among_words and len(piece) == 3)
