"""A detector for keys in hex. They look like a commit, a digest or an id, so the nearest label decides."""

import re
from collections.abc import Iterator

from lessonloop.redaction.secret_values import is_hex, is_stand_in
from lessonloop.redaction.text import Span, after, any_case, either, surroundings
from lessonloop.redaction.words import pieces

_HEX = any_case(r"(?<![^\W_])(?:0x)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{20,}+)(?![^\W_])")
_OBJECT_ID, _UUID, _COMMIT, _SHA256, _SHA512 = 24, 36, 40, 64, 128

_SECRET_HEX_LABEL = re.compile(
    either(r"""
        \w*(?:tokens?|secrets?|keys?|pass(?:word|wd|phrase)?|cookies?|auth|hooks?|sess(?:ion)?id)
        pwd?|psk|cred(?:ential)?s?|sig(?:nature)?|authorization|authenticat\w+|bearer|session|sid|dsn|salt
        pepper|seed|hmac|licen[sc]e|pat|otp|csrf|xsrf|jwt|login|invite|reset|magic|ping|(?:en|de)crypt\w*
        signing|signer|wallet|private|pk|unseal|appid|code|access|k
    """)
)
_PUBLIC_HEX_LABEL = re.compile(
    either(r"""
        commit\w*|rev(?:ision|ert\w*)?|ref|head|git|merge\w*|cherry|bisect|blob|tree|parent|pinned|version
        sha\w{0,3}|digest|hash\w*|checksum|md|sum|etag|integrity|fingerprint|thumbprint|gpg|recv|public|pub
        ids?|[ugu]?uid|\w*request\w*|trace\w*|span|correlation|tenant|subscription|cache\w*|idempotency
        wrapper|deps|store|linux|change|image|container|layer|build|job|run|order|object|artifact|row|index|gist
        req|serial|primary|foreign|partition|dedup\w*|duplicate
    """)
)
_BEFORE_PUBLIC = {
    _COMMIT: re.compile(r"(?:@|/commit/| (?:in|at|on|since|onto|after|before) )\Z"),
    _UUID: any_case(
        r"(?:session(?:.?id\W{1,5}|\b[^=:]{0,30})|\b(?:user|account|bucket|device|task|file) |uploads?/)\Z"
    ),
}
# A hook's address, an HMAC's key, curl's user, or a vendor's prefix.
_BEFORE_SECRET = re.compile(
    r"""(?:hooks?\b\S*/\S*|[Hh]mac\(\W\w+\W, ?\W| (?:-u|--user) ?["']?"""
    r"""|(?<![\w-])(?!sha|rev|git|ref|tmp|req|job|run)[a-z]{2,4}_)\Z"""
)
_EXPLANATION = re.compile(r"""[`'"]? (?:is|as|was|for|when|to) .*""")


def labelled_hex(text: str) -> Iterator[Span]:
    for found in _HEX.finditer(text):
        value, (start, end) = found[1], found.span()
        lead = text[surroundings(text, start)[0] : start]
        if (
            is_hex(value)
            and not is_stand_in(value)
            and _is_secret_hex(len(value), lead, after(text, end, 50))
        ):
            yield Span(start, end, "secret")


def _is_secret_hex(length: int, lead: str, rest: str) -> bool:
    if length in _BEFORE_PUBLIC and _BEFORE_PUBLIC[length].search(lead[-40:]):
        return False
    if rest.startswith("@") or _BEFORE_SECRET.search(lead[-100:]):
        return True
    labels = (label for label in _nearby_labels(lead, rest) if label is not None)
    return next(labels, length not in (_OBJECT_ID, _UUID, _COMMIT, _SHA256, _SHA512))


def _nearby_labels(lead: str, rest: str) -> Iterator[bool | None]:
    """For each word nearby, the most telling first: True for a secret, False for something public."""
    above, _, line = lead.rpartition("\n")
    yield from reversed(_labels(line))
    if _EXPLANATION.match(rest):
        yield from _labels(rest)
    if len(pieces(line)) < 2:
        yield from reversed(_labels(above.rstrip().rpartition("\n")[2]))


def _labels(text: str) -> list[bool | None]:
    words = [word.lower() for word in pieces(text)]
    return [_label(previous, word) for previous, word in zip(["", *words], words, strict=False)]


def _label(previous: str, word: str) -> bool | None:
    if (previous, word) in (("session", "id"), ("secret", "id"), ("subscription", "key")):
        return True
    if _SECRET_HEX_LABEL.fullmatch(word):
        return not (word.startswith("key") and _PUBLIC_HEX_LABEL.fullmatch(previous))
    return False if _PUBLIC_HEX_LABEL.fullmatch(word) or (previous, word) == ("e", "tag") else None
