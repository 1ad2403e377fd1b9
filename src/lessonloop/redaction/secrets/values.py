"""Judges a value by its looks. The surer its place is, the less it has to look like a secret."""

import re
from functools import lru_cache

from lessonloop.redaction.words import (
    GRAMMAR,
    TERMS,
    is_english,
    is_ordinary,
    is_technical,
    is_technical_phrase,
    pieces,
)

_STAND_IN = re.compile(
    r"""\$[{(] | \$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)(?:$|[/.:\[-])
      | [\#%]?\{ | %(?:\w+%$|[sdvqr]$|\() | < | \[ | \( | [!*&@:][a-zA-Z_.]+$ | --?[a-zA-Z][a-z-]*$
      | (?:~|\.{1,2})?/(?:[a-z._-]+(?:/|$)|$) | [A-Za-z]:\\ | [a-z][a-z0-9+]*:// | (?:arn|vault|env|file|ref):
      | [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$ | \W*$ | (.)\1*$
      | .*(?:\*{3}|[xX]{4}|\.{3}|…|•|\$\{|\{\{|<[A-Z]+_\d+>)
      | (?i:(?:.*[\W_])?(?:your|example|placeholder|redacted|dummy|fake|sample|changeit|todo|masked|filtered
          |(?:change|replace|fill|set)[\W_]?(?:me|this|in|with)|insert|here|not[\W_]a?[\W_]?(?:real|set))(?:[\W_]|$))
      | (?i:your)""",
    re.X,
)
_HEX = re.compile(r"[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_WORD_AND_NUMBER = re.compile(r"([A-Za-z]{3,30})[_@#!.-]?(\d{1,8})([!@#$%^&*?]*)")
_CLASSIC_STEM = re.compile(r"admin|root|pass(?:word|wd)?|secret|test|welcome|master|hello|login|guest", re.I)
_LEET = str.maketrans("013457@$", "oieastas")


def is_stand_in(value: str) -> bool:
    """A variable, a template, a path, a mask or a `your-key-here`."""
    return bool(_STAND_IN.match(value))


def is_hex(value: str) -> bool:
    return bool(_HEX.fullmatch(value)) and not value.isdigit()


@lru_cache(maxsize=10_000)
def is_random(value: str) -> bool:
    """Mixed letters or digits, of which less than half spell words."""
    value = value[:200]
    found = pieces(value)
    if len(found) < 3 or is_technical_phrase(value) and max(map(len, found)) > 3:
        return False
    spelt = sum(len(word) for word in found if len(word) > 2 and is_technical(word))
    if spelt * 2 < (letters := sum(map(len, found))):
        spelt += sum(
            len(word) for word in found if len(word) > 3 and not is_technical(word) and is_english(word)
        )
    return spelt * 2 < letters


def fills_a_slot(value: str) -> bool:
    """For a place that holds nothing but a secret: anything other than a stand-in or a technical word."""
    if len(value) < 3 or is_stand_in(value):
        return False
    if value.isdigit():
        return len(value) > 3
    return looks_like_password(value) or is_hex(value) or not _is_wording(value)


def _is_wording(value: str) -> bool:
    words = pieces(value)
    if " " in value.strip():
        return any(word.lower() in GRAMMAR for word in words) or _mostly_technical(words)
    if re.search(r"\d\d|[!#$%^&*?]", value):
        return bool(re.fullmatch(r"(?i)(?:sha|aes|[hre]s|base|md|utf|argon|pbkdf|scram|v)[\w-]{1,12}", value))
    return is_technical_phrase(value) or (len(words) > 1 and _mostly_technical(words))


def _mostly_technical(words: list[str]) -> bool:
    return sum(map(is_technical, words)) * 2 >= len(words)


@lru_cache(maxsize=10_000)
def looks_like_password(value: str) -> bool:
    """For a place near talk of passwords: only the shapes that people and generators give them."""
    if not 6 <= len(value) <= 200 or is_technical(value) or is_stand_in(value):
        return False
    if found := _WORD_AND_NUMBER.fullmatch(value):
        return _is_numbered_word(*found.groups())
    if re.fullmatch(r"[A-Za-z][a-z]+(?:[-_.][a-z]+){2,}\d*", value):
        return _is_passphrase(pieces(value))
    if value.isalpha() and value.islower():
        return not is_technical_phrase(value) and not is_english(value) and _is_run_together(value)
    return _is_leet(value) or _is_generated(value)


def _is_numbered_word(stem: str, number: str, marks: str) -> bool:
    if marks or (_CLASSIC_STEM.fullmatch(stem) and len(number) > 2):
        return True
    if stem.isupper() or is_technical_phrase(stem) or len(stem) < 4:
        return False
    return len(number) > 1 or is_english(stem)


def _is_passphrase(words: list[str]) -> bool:
    plain = all(len(word) > 2 and word.lower() not in GRAMMAR for word in words)
    return plain and not _mostly_technical(words) and all(map(is_ordinary, words))


def _is_run_together(value: str, words_left: int = 4) -> bool:
    """Several words without a mark between them, none of them a term of the trade."""
    return words_left > 1 and any(
        _is_plain_word(value[:cut])
        and (_is_plain_word(value[cut:]) or _is_run_together(value[cut:], words_left - 1))
        for cut in range(4, min(len(value) - 3, 12))
    )


def _is_plain_word(word: str) -> bool:
    return word not in TERMS and word not in GRAMMAR and is_english(word)


def _is_leet(value: str) -> bool:
    stem = re.fullmatch(r"([A-Za-z]+(?:[013457@$]{1,2}[A-Za-z]+)+)[\d!#$%&*?]*", value[:40])
    return bool(stem and is_ordinary(stem[1].translate(_LEET)))


def _is_generated(value: str) -> bool:
    if len(value) < 8 or re.fullmatch(r"[0-9a-fA-F-]+", value):
        return False
    mixed = any(
        re.search("[a-z]", run) and re.search(".[A-Z]", run) for run in re.findall(r"[^\W_]{4,}", value)
    )
    return (mixed or bool(re.fullmatch(r"[a-z0-9]{14,}|[A-Z0-9]{14,}", value))) and is_random(value)
