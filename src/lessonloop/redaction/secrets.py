"""Detectors for secrets that are known wherever they stand: by their vendor, or by their shape."""

import base64
import re
import string
from collections.abc import Callable, Iterator
from functools import cache

from kingfisher_sdk import Rules, Scanner

from lessonloop.core.state import download_cache
from lessonloop.redaction.secret_values import (
    fills_a_slot,
    is_object_id,
    is_random,
    is_stand_in,
    looks_like_password,
)
from lessonloop.redaction.text import Span, before, captured
from lessonloop.redaction.words import is_common, is_ordinary, is_technical_phrase, is_term, pieces

# Vendors' tokens, by Kingfisher's maintained rules. Only its scanner is used, which never calls out.

# These take in whole blocks, or run from a cut-off key to the end of the next. Our own rules do their work.
_TOO_WIDE = {"betterleaks.private-key", "betterleaks.kubernetes-secret-yaml"}
# Some rules take more than linear time, so a long text is scanned in overlapping parts.
_STEP, _OVERLAP = 16_000, 2_000


def vendor_tokens(text: str) -> Iterator[Span]:
    # One byte for each character, so that its offsets are ours. No token holds anything but ASCII.
    content = text.encode("ascii", errors="replace").replace(b"\0", b" ")
    for offset in range(0, len(content), _STEP):
        for finding in _scanner().scan(content[offset : offset + _STEP + _OVERLAP]):
            start, end = (offset + finding.location[edge] for edge in ("start_offset", "end_offset"))
            if finding.visible and finding.rule_id not in _TOO_WIDE and _is_real(text[start:end]):
                yield Span(start, end, "secret")


def _is_real(value: str) -> bool:
    value = value.strip("\"'")
    if "://" in value:
        return False  # The rules for URLs hide the password alone, and keep the address.
    return fills_a_slot(value.rpartition(":")[2] or value)


@cache
def _scanner() -> Scanner:
    return Scanner(Rules(cache_dir=download_cache() / "secret-rules"))


# Secrets that their shape gives away, wherever they stand.

# The body is taken line by line for as long as it looks like one, so a cut-off key ends where it was cut.
_PRIVATE_KEY = re.compile(
    r"""BEGIN[A-Z0-9 ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{3,5}
        (?:\s{1,40}(?:Proc-Type|DEK-Info|Version|Comment):[^\n]{0,100}){0,4}[\s"'+,>\#]{0,60}
        ([A-Za-z0-9+/=]{16,}+(?:[\s"'+,>\#]{1,60}?(?=[a-z/+]{0,30}[A-Z0-9])[A-Za-z0-9+/=]{40,}+)*+
         (?:\s{1,40}[A-Za-z0-9+/=]{1,39}+(?:\s{1,40}=[A-Za-z0-9+/]{4})?(?=[\s"'+,]{0,40}-{3,5}\ ?END))?)""",
    re.X,
)
_PUBLIC_BLOCK = re.compile(r"BEGIN (?:CERTIFICATE|(?:RSA )?PUBLIC KEY)-{5}[\sA-Za-z0-9+/=]{1,8000}+-{5}END")
_SELF_EVIDENT = [
    re.compile(r"\[(?:\d{1,3}, ?){63}\d{1,3}\]"),  # a key pair, as Solana stores it
    re.compile(r"A[KS]IA(?<![^\W_]A[KS]IA)(?!\w{9}EXAMPLE)[A-Z2-7]{16}\b"),
    re.compile(r"\d(?<!\d\d)\d{7,9}+:AA[\w-]{30,}+"),  # Telegram's, which its URLs join to `bot`
    re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,}+(?:\.[\w-]{8,}+){1,4}"),
    re.compile(r"\$(?:2[abxy]|[156y]|apr1|argon2(?:id?|d)|scrypt|pbkdf2[\w-]{0,8})\$[\w./$=,+-]{16,}+"),
]
_WORD_DIGITS_MARK = re.compile(r"[A-Z](?<![\w-][A-Z])[a-z]{2,20}+[@#_]?\d{2,4}[!$#*]{1,3}(?![\w=(])")
_TOKEN = re.compile(r"(?<![\w+/-])[\w+/-]{8,}+={0,2}(?!\w)", re.A)
_WITH_MARKS = re.compile(
    r"(?<![^\s\"'`=:])[A-Za-z0-9]{1,30}+(?:(?![&;]\w{1,30}=|%[0-7][0-9A-F])[#$%&*!^(;?~]{1,2}[A-Za-z0-9]{1,30}+){2,8}[!#$*]?"
)
_MARK_IN_A_WORD = re.compile(r"[#$%&*!^(;?~][A-Za-z0-9]{1,30}+[#$%&*!^(;?~]{1,2}[A-Za-z0-9]")
"""A part of that, which is much quicker to search for."""
_PUBLIC_LABEL = re.compile(
    r"""(?:\bh1:|sha\d{1,3}[:=]|;base64,|(?:ssh-(?:rsa|dss|ed25519)|nistp\d{3})[ ]
        |(?:integrity|checksum|digest|content.?hash|etag|fingerprint|md5|nonce|cursor|public.?key|page.?token
          |(?:request|trace|span|message|build|run|job|order|event|correlation).?id)\W{1,5})$""",
    re.X | re.I,
)
_DIGEST = re.compile(r"sha(?:1|256|384|512)[-_]")
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "+/_-"
_LETTERS = re.compile("[A-Za-z]{3}")
_PART_BEFORE = re.compile(r"(?<![A-Za-z0-9])([A-Za-z0-9]{1,40})[-_.~+#^*!?]{1,3}\Z")
_PART_AFTER = re.compile(r"[-_.~+#^*!?]{1,3}([A-Za-z0-9]{1,40})(?![A-Za-z0-9])")
_SEGMENT = re.compile(r"[^\W_]+")


def private_keys(text: str) -> Iterator[Span]:
    return (captured(found, "secret") for found in _PRIVATE_KEY.finditer(text))


def self_evident_secrets(text: str) -> Iterator[Span]:
    """Web tokens, password hashes, and passwords written to satisfy a policy."""
    for pattern in (*_SELF_EVIDENT, _WORD_DIGITS_MARK):
        yield from (Span(*found.span(), "secret") for found in pattern.finditer(text))
    for found in _WITH_MARKS.finditer(text) if _MARK_IN_A_WORD.search(text) else ():
        if len(found[0]) >= 12 and looks_like_password(found[0]):
            yield Span(*found.span(), "secret")


def random_tokens(text: str) -> Iterator[Span]:
    """Find generated text that is not labelled as public. Hex counts only if it is labelled as a secret."""
    text = without_public_blocks(text)
    for found in _TOKEN.finditer(text):
        token, start = found[0], found.start()
        if token[1:].islower():
            continue
        core = (0, len(token)) if _encodes_a_password(token) else _random_core(token)
        if core and not is_public(found):
            yield Span(start + core[0], start + core[1], "secret")


def whole_token(text: str, span: Span) -> Span:
    """Widen a secret over the parts of its token that a rule stopped short of, up to the first word."""
    start, end, kind = span
    if kind != "secret":
        return span
    while (left := _PART_BEFORE.search(text, max(0, start - 44), start)) and _is_no_word(left[1]):
        start = left.start()
    while (right := _PART_AFTER.match(text, end)) and _is_no_word(right[1]):
        end = right.end()
    return Span(start, end, kind)


def _is_no_word(part: str) -> bool:
    is_word = part[1:].islower() and part.isalpha() and (is_term(part) or (len(part) > 3 and is_common(part)))
    return not (is_word or (part.isupper() and is_term(part)))


def without_public_blocks(text: str) -> str:
    """The text with spaces for its certificates and public keys."""
    return _PUBLIC_BLOCK.sub(lambda found: " " * len(found[0]), text)


def is_public(found: re.Match[str], is_id: Callable[[str], bool] = is_object_id) -> bool:
    """Whether a token is an id or a digest, going by its form or by the label before it."""
    lead = before(found.string, found.start(), 800)
    label = lead.rstrip(_TOKEN_CHARACTERS)
    token = lead[len(label) :] + found[0]
    return is_id(found[0]) or bool(_DIGEST.match(token) or _PUBLIC_LABEL.search(label[-30:]))


def _random_core(token: str) -> tuple[int, int] | None:
    """Where the generated part is, without the words of a path or a prefix around it."""
    if len(token) < 12 or not any(map(_looks_generated, _SEGMENT.findall(token))):
        return None
    segments = [found for found in _SEGMENT.finditer(token) if not _is_wording(found[0])]
    if not segments:
        return None
    start, end = segments[0].start(), segments[-1].end()
    is_base64 = "+" in token or token.endswith("=")
    start = start if _LETTERS.search(token, 0, start) else 0
    end = end if _LETTERS.search(token, end) and not is_base64 else len(token)
    return (start, end) if end - start >= 12 and not is_stand_in(token[start:end].lstrip("/-")) else None


def _looks_generated(segment: str) -> bool:
    if len(segment) < 8 or segment.islower() or re.fullmatch(r"(?:0x)?[0-9A-Fa-f]+", segment):
        return False
    if segment.isupper():
        return len(segment) >= 16 and is_random(segment) and sum(map(str.isdigit, segment)) * 2 < len(segment)
    return is_random(segment)


def _is_wording(segment: str) -> bool:
    if len(segment) > 40 or segment.isdigit():
        return len(segment) < 6
    words = pieces(segment)
    if len(words) == 1:
        return is_technical_phrase(words[0]) or is_ordinary(words[0])
    return max(map(len, words), default=0) > 3 and not is_random(segment) and all(map(is_ordinary, words))


def _encodes_a_password(token: str) -> bool:
    if len(token) % 4 or len(token) > 200:
        return False
    try:
        decoded = base64.b64decode(token, validate=True).decode("ascii").rstrip("\n")
    except ValueError:
        return False
    return decoded.isprintable() and looks_like_password(decoded.rpartition(":")[2])
