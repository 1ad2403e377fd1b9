"""Tells where a known word is used as a name, as Rose and Harbor can be, and how far a name reaches."""

import re

from lessonloop.redaction.text import after, any_case, before, either, starts_sentence
from lessonloop.redaction.words import (
    GRAMMAR,
    NAMELIKE,
    PRODUCTS,
    is_common,
    is_english,
    is_everyday,
    is_namelike,
    is_proper,
    is_term,
    pieces,
    word_list,
)

_FIRST_NAMES, _COMPANY_ENDINGS = word_list("first-names"), word_list("company-endings")
_MAY_NAME = _FIRST_NAMES | NAMELIKE | word_list("namesakes")

# What is said of a person, and never of a tool.
_PERSON_BEFORE = any_case(
    either(r"""
        \b(?:thanks|thank you|thx|cheers|regards|hi|hey|hello|dear|sorry|cc|kudos to|my name is|i'?m|i am)
        \b(?:colleague|teammate|intern|contractor|boss|mrs?\.?|ms\.|dr\.?|prof\.?)
        \b(?:pair|spok|speak|talk|chat|met|meet|sat|agree)\w* (?:up )?(?:with|to)
        (?:first|last|given|family|sur)[_ ]?name\W{0,3}
    """)
    + r"""[,:]? ["']?$"""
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
# What is said of either, but of no verb or noun, such as `mark` and `bill`.
_ACTS = any_case(r"['’]s\b| (?:\w+ed|sa(?:id|ys)|wants|prefers|owns|found|left|is|was|has|had|will|and)\b")
_ASKED = any_case(r"\b(?:ask(?:ed)?|tell|told|ping(?:ed)?|dm|per|remind|assigned to|with|\w+ed by) $")

_IN_CODE = re.compile(r"(?<=\w\.|::|->)|\w+(?:[(<\[]|\.\w|::)")
_IN_IDENTIFIER = re.compile(r"""(?<=[-_/\\.=@"'`])|[^\W_]++(?:[-_/\\@]|\.\w)""")
_SPACE = r"\.? (?:(?:d[aeiou]s?|del|della|de[nr]|van|von|la|le|los|el|al|bin|ten|ter|y|zu|&) ){0,2}"
_WORD_BEFORE = re.compile(rf"(?<![^\W_])([^\W\d_]+)({_SPACE}|[-_.'’])$")
_WORD_AFTER = re.compile(rf"({_SPACE}|[-_.'’])([^\W\d_]++)(?![^\W_])")
_ITS_NUMBER = re.compile(
    r"""[-_.]\d{2,4}(?![\w-]|\.\d)|["']?[:=]? ?["']?(?!1[5-9]\d{8}(?:\d{3})?\b)\d{8,}(?!\w)"""
)
"""The digits that end a login, or an id whose label is an unknown word."""
_LONGEST_NAME = 5


def is_used_as_name(text: str, start: int, end: int) -> bool:
    word = text[start:end]
    if is_namelike(word) and (not word.islower() or _IN_IDENTIFIER.match(text, start)):
        return True
    may_name = word.lower() in _MAY_NAME and word not in GRAMMAR and len(word) > 2
    if may_name and (_PERSON_BEFORE.search(before(text, start)) or _PERSON_AFTER.match(after(text, end))):
        return True
    return (
        len(word) > 1
        and word.istitle()
        and not _IN_CODE.match(text, start)
        and _has_a_names_capital(text, start, end)
    )


def _has_a_names_capital(text: str, start: int, end: int) -> bool:
    word, is_first = text[start:end].lower(), starts_sentence(text, start)
    following = _WORD_AFTER.match(text, end)
    second = following[2] if following and following[1] == " " and following[2].istitle() else ""
    if word in _MAY_NAME and second and _ends_a_name(second.lower()):
        return True
    if word in _FIRST_NAMES and word not in PRODUCTS:
        acts = word not in GRAMMAR and _ACTS.match(text, end)
        return bool(acts or _ASKED.search(before(text, start)) or not (is_first or second or is_term(word)))
    if is_common(word):
        return False
    return not is_first or is_proper(word) or bool(second and is_english(word))


def _ends_a_name(word: str) -> bool:
    return word in NAMELIKE or ((word in _COMPANY_ENDINGS or is_proper(word)) and not is_term(word))


def whole_name(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a word to the name that it is part of, as in `J. Finch`, `j_finch` and `Finch Logistics`."""
    has_capital = text[start].isupper()
    for _ in range(_LONGEST_NAME):
        if not (left := _WORD_BEFORE.search(before(text, start, 40))):
            break
        is_a_verb = starts_sentence(text, start - len(left[0])) and is_everyday(left[1])
        if not _belongs(left[1], left[2], has_capital) or (is_a_verb and not _is_part_of_names(left[1])):
            break
        start -= len(left[0])
    for _ in range(_LONGEST_NAME):
        if not ((right := _WORD_AFTER.match(text, end)) and _belongs(right[2], right[1], has_capital)):
            break
        end = right.end()
    return start, number.end() if (number := _ITS_NUMBER.match(text, end)) else end


def _belongs(word: str, joint: str, has_capital: bool) -> bool:
    if len(word) == 1:
        return (word.isupper() and word != "I" and joint != "-") or (joint in "_." and word != "s")
    if " " not in joint:
        return word.lower() in NAMELIKE or (len(word) > 2 and len(pieces(word)) == 1 and not is_common(word))
    if not (has_capital and word.istitle()) or joint[0] == ".":
        return False
    return _is_part_of_names(word) or not (word.lower() in PRODUCTS or (is_term(word) and is_english(word)))


def _is_part_of_names(word: str) -> bool:
    word = word.lower()
    return (
        len(word) == 1
        or word in _MAY_NAME
        or word in _COMPANY_ENDINGS
        or (is_proper(word) and word not in PRODUCTS)
    )
