"""Finds the words that are not known to be harmless.

A harmless word is ordinary language, a well-known technical term, or the team's own. No rule has to foresee
what a name, a login or an id looks like, but for the names that are spelt like ordinary words.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.secrets import is_public, without_public_blocks
from lessonloop.redaction.text import Span, after, any_case, before, either, starts_sentence
from lessonloop.redaction.words import (
    GRAMMAR,
    NAMELIKE,
    PIECE,
    PRODUCTS,
    covered,
    is_common,
    is_english,
    is_everyday,
    is_known,
    is_proper,
    is_term,
    pieces,
    word_list,
)

_FIRST_NAMES, _NAMESAKES = word_list("first-names"), word_list("namesakes")
_COMPANY_ENDINGS = word_list("company-endings")

_UNSPACED = r"\u0e00-\u0e7f\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_VOWEL_SIGNS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(
    rf"{PLACEHOLDER.pattern}|(?<![^\s\"'`\[(])-[A-Za-z]{{1,6}}(?![\w-])"  # short flags, as in `tar -xzvf`
    rf"|(?P<unspaced>[{_UNSPACED}]+)|(?P<run>(?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)"
)
_TOKEN = re.compile(r"(?<![\w+/-])[\w+/-]{12,}+={0,2}", re.A)
_HEX = any_case(r"(?:0x)?(?=[a-f]*\d|.{6})[0-9a-f]+")
_ABBREVIATION = re.compile(r"[A-Za-z]{1,2}|[^\WaeiouyAEIOUY]{3,12}|[A-Z]{3,4}s?|[-rwxd]+", re.A)
_SCRAP = re.compile(r"[A-Za-z]{3}")
_GENERATED = re.compile(r"(?=.{8})(?=.*[A-Z])(?:[A-Za-z]{0,5}+\d{1,4}+){3,}[A-Za-z]{0,5}", re.A)

# The ways in which a sentence treats a word as a person.
_PERSON_BEFORE = any_case(
    either(r"""
        \b(?:thanks|thank you|thx|cheers|regards|hi|hey|hello|dear|sorry|cc|kudos to|my name is|i'?m|i am)
        \b(?:colleague|teammate|intern|contractor|boss|mrs?\.?|ms\.?|dr\.?|prof\.?)
        \b(?:pair|spok|speak|talk|chat|met|meet|sync|sat|agree|check|confirm)\w* (?:up )?(?:with|to)
    """)
    + r"[,:]? $"
)
_PERSON_AFTER = any_case(
    either(r"""
        \s(?:is|was|will be) (?:on (?:vacation|leave|holiday|call|pto)|ooo|away|sick|out (?:of|until|today))
        \s(?:and (?:i|me)|(?:told|asked) (?:me|us)|thinks|thought|mentioned|approved|reviewed|wrote|agreed)
        \sfrom (?:the )?(?:\w+ team|qa|ops|sre|support|sales|legal|finance|security|infra|platform|product)
        , (?:can|could|would|will|did) you
        ['’]s (?:branch|pr|mr|laptop|machine|desk|idea|suggestion|review|comment|advice|team|email)
    """)
    + r"\b"
)
_ACTS = any_case(r"['’]s\b| (?:\w+ed|sa(?:id|ys)|wants|prefers|owns|found|left|is|was|has|had|will|and)\b")
_ASKED = any_case(r"\b(?:ask(?:ed)?|tell|told|ping(?:ed)?|dm|per|remind|assigned to|\w+ed by) $")

_IN_CODE = re.compile(r"(?<=\w\.|::|->)|\w+(?:[(<\[]|\.\w|::)")
_PARTICLES = r"(?:(?:d[aeiou]s?|del|della|de[nr]|van|von|la|le|los|el|al|bin|ten|ter|y|zu|&|and) ){0,2}"
_WORD_BEFORE = re.compile(rf"(?<![^\W_])([^\W\d_]+)(\.? {_PARTICLES}|[-_.'’]|)$")
_WORD_AFTER = re.compile(rf"(,? {_PARTICLES}|\. |[-_.'’]|)([^\W\d_][^\W\d_A-Z]*|[A-Z]+)(?![^\W\d_A-Z])")
_LONGEST_NAME = 5


def unfamiliar_words(text: str, is_own: Callable[[str], bool]) -> Iterator[Span]:
    """`is_own` says whether a word is the team's: in its repository, or kept by somebody."""
    for start, end in doubtful_words(text):
        if not is_own(text[start:end]):
            yield _whole_name(text, start, end)


def doubtful_words(text: str) -> Iterator[tuple[int, int]]:
    """Where the words are that only the team can vouch for."""
    text = _TOKEN.sub(_blank_if_public, without_public_blocks(text))
    for found in _RUN.finditer(text):
        start, run = found.start(), found[0]
        if found["unspaced"]:
            yield from ((start + head, start + tail) for head, tail in _uncovered(run))
        elif found["run"] and not run.isdigit():
            if text[start - 1 : start + 1] == r"\b" and not is_known(run) and not is_proper(run):
                start, run = start + 1, run[1:]  # after a pattern's word boundary
            unknown = [(start + head, start + tail) for head, tail in _unknown_parts(run)]
            yield from unknown or _ordinary_names(text, start, run)


def _blank_if_public(found: re.Match[str]) -> str:
    is_generated = any(len(run) > 11 and _unknown_parts(run) for run in re.findall(r"[^\W_]+", found[0]))
    return " " * len(found[0]) if is_generated and is_public(found) else found[0]


def _uncovered(run: str) -> Iterator[tuple[int, int]]:
    at = 0
    for is_covered, characters in itertools.groupby(covered(run)):
        start, at = at, at + len(list(characters))
        yield from () if is_covered else [(start, at)]


@lru_cache(maxsize=50_000)
def _unknown_parts(run: str) -> list[tuple[int, int]]:
    """The unknown words of an identifier, or all of it if it is mostly those."""
    if _HEX.fullmatch(run) or is_known(run):
        return []
    found = list(PIECE.finditer(run))
    words = [one[0] for one in found if len(one[0]) > 2 and is_known(one[0])]
    unknown = [
        one.span()
        for one in found
        if not (one[0] in words or _ABBREVIATION.fullmatch(one[0]) or (words and _SCRAP.fullmatch(one[0])))
        or (one[0] not in words and len(one[0]) > 2 and is_proper(one[0]))
    ]
    is_generated = _GENERATED.fullmatch(run) or (len(run) > 11 and len(found) > 4)
    if sum(len(word) for word in words if len(word) > 3) * 3 < len(run) and (unknown or is_generated):
        return [(0, len(run))]
    return unknown


def _ordinary_names(text: str, start: int, run: str) -> Iterator[tuple[int, int]]:
    """The known words of `run` that are used as a name there."""
    end, word = start + len(run), run.lower()
    if len(parts := pieces(run)) > 1 or not run.isalpha():
        if any(map(_is_namelike, parts)) and not is_known(run):
            yield from (
                (start + one.start(), start + one.end())
                for one in PIECE.finditer(run)
                if _is_namelike(one[0])
            )
    elif (_is_namelike(word) and (not run.islower() or _is_in_identifier(text, start, end))) or (run.istitle() and _is_capital_of_a_name(text, start, end)):
        yield start, end
    elif run.islower() and (word in _FIRST_NAMES or word in _NAMESAKES or word in NAMELIKE):
        yield from [(start, end)] * (
            word not in GRAMMAR and len(word) > 2 and _is_addressed(text, start, end)
        )


def _is_namelike(word: str) -> bool:
    return word.lower() in NAMELIKE and word.lower() not in PRODUCTS


def _is_in_identifier(text: str, start: int, end: int) -> bool:
    return bool(
        re.search(r"[-_/\\.=@:\"'`]\Z", text[max(0, start - 1) : start])
        or re.match(r"[-_/\\@]|\.\w", text[end : end + 2])
    )


def _is_addressed(text: str, start: int, end: int) -> bool:
    return bool(_PERSON_BEFORE.search(before(text, start)) or _PERSON_AFTER.match(after(text, end)))


def _is_capital_of_a_name(text: str, start: int, end: int) -> bool:
    word, is_first = text[start:end].lower(), starts_sentence(text, start)
    if len(word) == 1 or word == "claude" or _IN_CODE.match(text, start):
        return False
    following = _WORD_AFTER.match(text, end)
    second = following[2] if following and following[1] == " " and following[2].istitle() else ""
    if word in _FIRST_NAMES or word in _NAMESAKES or word in NAMELIKE:
        is_full_name = second and (_is_surname(second) or second.lower() in _COMPANY_ENDINGS - PRODUCTS)
        if is_full_name or _is_addressed(text, start, end):
            return True
    if word in _FIRST_NAMES and word not in PRODUCTS:
        acts = _ACTS.match(text, end) and word not in GRAMMAR
        return bool(acts or _ASKED.search(before(text, start)) or not (is_first or second or is_term(word)))
    if is_common(word):
        return False
    if is_english(word) or len(word) < 3:
        return not is_first or bool(second) or is_proper(word)
    return is_proper(word) or not is_first


def _is_surname(word: str) -> bool:
    return word.lower() in NAMELIKE or (is_proper(word) and not is_term(word) and word.lower() not in GRAMMAR)


def _whole_name(text: str, start: int, end: int) -> Span:
    """Widen a word to the name that it is part of, as in `J. Finch`, `j_finch` and `Finch Logistics`."""
    for _ in range(_LONGEST_NAME):
        left = _WORD_BEFORE.search(before(text, start, 40))
        if not (
            left and _belongs(left[1], left[2], text[start:end], starts_sentence(text, start - len(left[0])))
        ):
            break
        start -= len(left[0])
    for _ in range(_LONGEST_NAME):
        right = _WORD_AFTER.match(text, end)
        if not (right and _belongs(right[2], right[1], text[start:end], False)):
            break
        end = right.end()
    return Span(start, end, "word")


def _belongs(word: str, joint: str, name: str, is_first: bool) -> bool:
    lower = word.lower()
    if " " not in joint:
        if len(word) == 1:
            return joint in ("_", ".", "'", "’") and lower != "s"
        return lower in NAMELIKE or ((lower in _COMPANY_ENDINGS or _is_surname(word)) and not is_common(word))
    if not (word[0].isupper() and name[0].isupper()) or (joint[0] in ",." and len(word) > 1):
        return lower in _COMPANY_ENDINGS and word[0].isupper() and joint[0] == ","
    if lower in _FIRST_NAMES or lower in _NAMESAKES or lower in NAMELIKE or lower in _COMPANY_ENDINGS:
        return "and" not in joint
    if lower in PRODUCTS or lower in GRAMMAR or "and" in joint:
        return False
    return (
        is_proper(word)
        or len(word) == 1
        or not (is_first or word.isupper() or is_term(word) or (is_everyday(word) and is_first))
    )
