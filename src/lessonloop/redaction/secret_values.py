"""Judges whether a value looks like a secret.

The more clearly its place calls for a secret, the less it has to look like one. From the most lenient test
to the strictest: `fills_a_slot`, `could_be_password`, `looks_like_password`.
"""

import re
from functools import lru_cache

from lessonloop.redaction.words import (
    GRAMMAR,
    NAMELIKE,
    is_common,
    is_english,
    is_everyday,
    is_known,
    is_namelike,
    is_ordinary,
    is_proper,
    is_technical,
    is_technical_phrase,
    is_term,
    pieces,
)

_STAND_IN = re.compile(
    r"""\$[{(] | \$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)(?:$|[/.:\[-])    # variables
      | [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$ | [!*&@:][a-zA-Z_.]+$ | --?[a-zA-Z][a-z-]*$           # names and flags
      | [\#%]?\{ | %(?:\w+%$|[sdvqr]$|\() | [<\[(] | .*(?:\$\{|\{\{|<[A-Z]+_\d+>)            # templates
      | (?:~|\.{1,2})?/(?:[a-z._-]+(?:/|$)|$) | [A-Za-z]:\\                                  # paths
      | [a-z][a-z0-9+]*:// | (?:arn|vault|env|file|ref):                                     # references
      | %env\( | \w+(?:\|\w+(?::\w+)?)+$                                                   # and rules for one
      | \W*$ | (.)\1*+$ | .*(?:\*{3}|[xX]{4}|_xxx$|\.{3}|…|•)                                      # masks
      | (?i:your|(?:.*[\W_])?
          (?:your|example|placeholder|redacted|dummy|fake|sample|changeit|todo|masked|filtered|insert|here
            |(?:change|replace|fill|set)[\W_]?(?:me|this|in|with)|not[\W_]a?[\W_]?(?:real|set))(?:[\W_]|$))""",
    re.VERBOSE,
)
_REFERENCE = re.compile(r"[&*@$]?[A-Za-z_][\w-]*(?:(?:\??\.|::|->)[A-Za-z_][\w-]*)*(?:!?[(\[].*|[!?:.])?")
_HEX = re.compile(r"[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_WORD_AND_NUMBER = re.compile(r"([A-Za-z]{3,30})[_@#!.-]?(\d{1,8})([!@#$%^&*?]*)")
_WORDS_AND_NUMBER = re.compile(
    r"(\d{0,6})[_-]?([A-Za-z]{3,30}+(?:[_.-][A-Za-z]{3,30}+){0,3})[_.-]?(\d{0,8})\W{0,3}"
)
_ALL_FOUR_KINDS = re.compile(
    r"(?=.*[A-Z])(?=.*[a-z]{2})(?=.*\d)(?=.*[!@#$%^&*])[A-Za-z\d][\w!@#$%^&*?+-]{7,39}"
)
# Hex, an object's address, a ticket, a colour, bold text, and a name with `R&D` in it.
_NO_PASSWORD = re.compile(
    r"(?:0x)?[0-9a-fA-F-]+|\w+@\d{6,}|[A-Z]{2,10}-\d+|[a-z]+-[1-9]00|[\w-]+\*\*|[\w-]*\b[A-Z]&[A-Z]\b[\w-]*"
)
_CLASSIC_STEM = re.compile(r"admin|root|pass(?:word|wd)?|secret|test|welcome|master|hello|login|guest", re.I)
_SPEAKABLE = re.compile(r"(?=[A-Z][a-z]{6})(?!.*(?:[^aeiouy]{4}|[jqxz]))\w+")
_OBJECT_ID = re.compile(
    r"(?:req|request|run|job|task|msg|evt|event|trace|span|call|toolu|resp|build|dpl|batch|price|prod)_"
    r"[A-Za-z0-9]{14,32}|01[0-9A-Z]{24}"
)
_OTHERS_ID = re.compile(
    r"(?![a-z]*(?:k|key|sec|secret|tok|token|pat|api|live|test|auth|sess|re|pass|pw)_)[a-z]{2,8}_[A-Za-z0-9]{14,28}"
)
_COMPOUND = re.compile(r"(?=.{6})[A-Za-z][a-z]{1,30}+(?:[-_.\d]?[A-Za-z][a-z]{1,20}+){0,5}")
_NAMES_A_SECRET = re.compile(r"secret|cred|key|pass|token|tls|cert|auth", re.I)
_HOLDER = re.compile(
    r"(?:self|this|args|opt\w*|params|c\w*fi?g|conf|settings|env|var|local|req\w*|form|user)\."
)
_LEET_WORD = re.compile(r"(?=\d?[A-Za-z])([A-Za-z013457@$]{5,20}?)(?:[-_.@#]\w{1,4}|\d{0,4})[!#$%&*?]*")
_LEET = str.maketrans("013457@$", "oieastas")


def is_stand_in(value: str) -> bool:
    """Whether a value only stands for a secret: a variable, template, path, mask or `your-key-here`."""
    return bool(_STAND_IN.match(value[:200]))


def is_object_id(value: str) -> bool:
    """Whether a value is a generated id that is no secret, such as `cus_...` or a ULID."""
    return is_public_id(value) or bool(_OTHERS_ID.fullmatch(value))


def is_public_id(value: str) -> bool:
    """Whether it is also the id of something that is nobody's, such as a request."""
    return bool(_OBJECT_ID.fullmatch(value))


def is_hex(value: str) -> bool:
    return bool(_HEX.fullmatch(value)) and not value.isdigit()


@lru_cache(maxsize=10_000)
def is_random(value: str) -> bool:
    """Whether a value is mixed letters or digits, of which less than half spell words."""
    words = pieces(value[:200])
    if value.isalpha() and any(map(_SPEAKABLE.fullmatch, words)) and min(map(len, words)) > 1:
        return False  # A class whose name has a word that no dictionary has.
    letters = sum(map(len, words))
    return len(words) > 2 and sum(len(word) for word in words if _is_word(word)) * 2 < letters


def _is_familiar(piece: str) -> bool:
    if len(piece) < 3:
        return piece in ("Is", "No", "To", "Of", "On", "In", "By", "Or", "If")
    return is_technical(piece) or (piece.istitle() and is_common(piece))


def _is_word(piece: str) -> bool:
    return _is_familiar(piece) or (len(piece) > 3 and is_english(piece))


@lru_cache(maxsize=10_000)
def fills_a_slot(value: str) -> bool:
    """Whether a value in a secret's slot is one: anything is, but a stand-in or a technical word."""
    if len(value) < 3 or is_stand_in(value):
        return False
    if value.isdigit():
        return len(value) > 3
    return looks_like_password(value) or is_hex(value) or not _is_wording(value)


@lru_cache(maxsize=10_000)
def is_compound(value: str) -> bool:
    """Whether a value joins programming words, like `stack-master`, and names no store of passwords."""
    if not _COMPOUND.fullmatch(value) or is_stand_in(value) or _NAMES_A_SECRET.search(value):
        return False
    if _HOLDER.match(value) or any(word.lower() in GRAMMAR for word in pieces(value)):
        return False
    return is_technical_phrase(value) and not is_ordinary(value)


def could_be_password(value: str) -> bool:
    """Whether a value that a sentence or call points to may be a password: it is no word, code or file."""
    if looks_like_password(value) or is_namelike(value):
        return True
    if (
        len(value) < 7
        or is_english(value)
        or not re.fullmatch(r"[a-z]+(?:-[a-z]+){2,}|[A-Za-z][a-z]+\d*", value)
    ):
        return False
    return not is_proper(value) and fills_a_slot(value) and (not value.istitle() or not value.isalpha())


@lru_cache(maxsize=10_000)
def is_code_or_prose(value: str, rest: str) -> bool:
    """Whether what follows `password =` or `password:` is an expression, a type or more of a sentence."""
    if "::" in value or "->" in value:
        return True
    if (looks_like_password(value) and "." not in value) or is_dotted_phrase(value):
        return False
    if _has_namelike(pieces(value)) and not re.search(r"[(\[]", value) and not _HOLDER.match(value):
        return False
    if is_english(value):
        return bool(re.match(r"[ ,]+[a-zA-Z]|[,)]", rest)) or value.endswith(("ed", "ing"))
    if not _REFERENCE.fullmatch(value) or is_random(value):
        return False
    if re.search(r"[(\[]|[a-z\d](?:Key|Type|Str|String|Secret)$", value):
        return True
    is_identifier = len(pieces(value)) > 1 and not re.search(r"\d\d|!$|-", value)
    is_camel_case = not re.search(r"\d[A-Za-z]", value) and all(map(is_ordinary, pieces(value)))
    return (
        is_identifier
        and any(len(word) > 2 and is_everyday(word) for word in pieces(value))
        and ("." in value or "_" in value or is_camel_case)
    )


def _is_wording(value: str) -> bool:
    words = pieces(value)
    if " " in value.strip():
        return any(word.lower() in GRAMMAR for word in words) or _mostly_technical(words)
    if re.search(r"\d\d|[!#$%^&*?]", value):
        return bool(re.fullmatch(r"(?i)(?:sha|aes|[hre]s|base|md|utf|argon|pbkdf|scram|v)[\w-]{1,12}", value))
    if value != "".join(words[:1]) and _has_namelike(words) and not _NAMES_A_SECRET.search(value):
        return False
    names_a_secret = _NAMES_A_SECRET.search(value)
    return is_technical_phrase(value) or bool(names_a_secret and len(words) > 1 and _mostly_technical(words))


def _has_namelike(words: list[str]) -> bool:
    return any(word.lower() in NAMELIKE for word in words)


def _mostly_technical(words: list[str]) -> bool:
    return sum(is_term(word) or (is_technical(word) and not is_english(word)) for word in words) * 2 >= len(
        words
    )


@lru_cache(maxsize=10_000)
@lru_cache(maxsize=20_000)
def looks_like_password(value: str) -> bool:
    """Whether a value has a shape that people or generators give to passwords."""
    if not 6 <= len(value) <= 200 or is_technical(value) or is_stand_in(value):
        return False
    if _NO_PASSWORD.fullmatch(value):
        return False
    if found := _WORD_AND_NUMBER.fullmatch(value):
        return _is_numbered_word(*found.groups()) or _is_leet(value)
    if _is_picturesque(pieces(value)):
        return True
    if re.fullmatch(r"[A-Za-z][a-z]+(?:[-_.][a-z]+){2,}\d*", value):
        return _is_passphrase(pieces(value))
    if value.isalpha() and value.islower():
        return (
            not value.endswith(("able", "less"))
            and not is_known(value)
            and not is_technical_phrase(value)
            and _is_run_together(value)
        )
    if _ALL_FOUR_KINDS.fullmatch(value):  # as a password policy asks
        return True
    return _is_numbered_phrase(value) or _is_leet(value) or _is_generated(value)


def _is_numbered_phrase(value: str) -> bool:
    """Whether a value is everyday words with a number before or after, like `42_walrusMeadow`."""
    found = _WORDS_AND_NUMBER.fullmatch(value)
    if not found or max(len(found[1]), len(found[3])) < 2:
        return False
    words = pieces(found[2])
    foreign = [word for word in words if len(word) > 3 and not (is_term(word) or word.lower() in GRAMMAR)]
    if len(words) == 1:  # not an image's tag, like `16-alpine`
        return bool(foreign) and _is_plain_word(words[0]) and not (found[1] and is_common(words[0]))
    return len(foreign) == len(words) or any(map(is_namelike, words))


def is_dotted_phrase(value: str) -> bool:
    """Whether a value is like `walrus.meadow.lantern`, and is no host, file or chain of attributes."""
    words = value.split(".")
    is_plain = all(
        word.isalpha() and word.islower() and len(word) > 3 and not is_term(word) for word in words
    )
    return len(words) > 2 and is_plain and _is_passphrase(words)


def _is_numbered_word(stem: str, number: str, marks: str) -> bool:
    if marks or (_CLASSIC_STEM.fullmatch(stem) and len(number) > 2):
        return True
    if stem.isupper() or len(stem) < 4 or is_term(stem) or (is_common(stem) and not is_english(stem)):
        return False
    return len(number) > 1 and (is_english(stem) or not is_technical_phrase(stem))


def _is_picturesque(words: list[str]) -> bool:
    """Several English words, none of them a term, like `tiny_walrus`."""
    return len(words) > 1 and any(map(is_namelike, words)) and all(map(_is_plain_word, words))


def _is_passphrase(words: list[str]) -> bool:
    plain = all(len(word) > 2 and word.lower() not in GRAMMAR and len(word) < 12 for word in words)
    return plain and sum(map(_is_plain_word, words)) * 2 > len(words) and not all(map(is_common, words))


def _is_run_together(value: str, words_left: int = 4) -> bool:
    """Whether a value is several words with no mark between them, none of them a programming term."""
    return words_left > 1 and any(
        _is_plain_word(value[:cut])
        and (_is_plain_word(value[cut:]) or _is_run_together(value[cut:], words_left - 1))
        for cut in range(4, min(len(value) - 3, 12))
    )


def _is_plain_word(word: str) -> bool:
    """Whether a word is in the dictionary and is no programming term. A tool may share it, like Puppet."""
    return not is_term(word) and (is_english(word) or (is_proper(word) and not is_technical(word)))


def _is_leet(value: str) -> bool:
    """Whether a value is a word with digits for letters, like `h4mm0ck_91`."""
    found = _LEET_WORD.fullmatch(value)
    readings = (found[1], found[1].rstrip("0123456789")) if found and not is_common(found[1]) else ()
    return any(not one.isalpha() and len(one) > 4 and is_english(one.translate(_LEET)) for one in readings)


def _is_generated(value: str) -> bool:
    if len(value) < 8:
        return False
    mixed = any(
        re.search("[a-z]", run) and re.search(".[A-Z]", run) for run in re.findall(r"[^\W_]{4,}", value)
    )
    return (mixed or bool(re.fullmatch(r"[a-z0-9]{14,}|[A-Z0-9]{14,}", value))) and is_random(value)
