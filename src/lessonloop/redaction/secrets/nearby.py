"""Secrets in prose, code and formats that have no rule of their own: a telling shape near a telling word."""

import re
from collections.abc import Iterator

from lessonloop.redaction.needles import Needles, ascii_lower
from lessonloop.redaction.secrets.values import is_hex, is_stand_in, looks_like_password
from lessonloop.redaction.spans import Span, merged
from lessonloop.redaction.words import is_technical, pieces

_REACH = 160
_CUES = Needles(
    [
        *"""pass pw psk secret cred login logon log-in signin auth token key unlock crypt identified admin root user
        connect mysql psql sql redis mongo ldap ftp smb vpn wifi wi-fi wpa ssid smtp imap snmp sasl vault bind
        sudo cookie session hash kennwort contrase senha""".split(),
        *("log in", "logs in", "logged in", "logging in", "sign in", "signed in", "net use", " -p", " -u "),
    ]
)
_QUOTED = re.compile(r"""(?<=["'`])[^\s"'`/:=,<>\[\]{}]{6,200}+(?=["'`])""")
_WORD = re.compile(r"(?<![\w$-])[A-Za-z0-9][\w-]{5,200}+(?:[!#$*]{1,3}(?!\w))?")
_MARKED = re.compile(r"(?<![^\s=:])[A-Za-z0-9]{1,30}+(?:[@#$%&*!^][A-Za-z0-9]{0,30}+){1,8}+(?!\S\w)")
_PART_OF_NAME = re.compile(r"\.\w|\(|/\w|://")

_HEX = re.compile(
    r"(?<![^\W_])(?:0x)?(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{20,}+)(?![^\W_])"
)
_SECRET_LABEL = re.compile(
    r"""\w*(?:tokens?|secrets?|keys?|pass(?:word|wd|phrase)?|cookies?|auth|hooks?)|pwd?|psk|cred(?:ential)?s?|sig(?:nature)?
        |auth(?:orization|enticat\w+)|bearer|\w*sess(?:ion)?(?:id)?|sid|dsn|salt|pepper|seed|hmac|licen[sc]e|pat|otp|csrf|xsrf
        |jwt|login|invite|reset|magic|ping|encrypt\w*|decrypt\w*|signing|unseal|appid|code""",
    re.X,
)
_PUBLIC_LABEL = re.compile(
    r"""commit\w*|sha\w*|digest|hash\w*|checksum|md|sum|etag|rev(?:ision|ert\w*)?|ref|head|git|merge\w*|cherry|bisect
        |ids?|[ug]?uid|uuid|\w*request\w*|trace\w*|span|correlation|tenant|subscription|cache\w*|idempotency|public|pub
        |fingerprint|thumbprint|image|container|layer|blob|tree|parent|build|job|run|order|version|integrity|primary
        |foreign|partition|dedup\w*|object|artifact|pinned|gpg|recv|duplicate|row|record""",
    re.X,
)


def passwords_near_cues(text: str) -> Iterator[Span]:
    for start, end, _ in merged(_window(text, at) for _, at in _CUES.occurrences(ascii_lower(text))):
        for pattern in (_QUOTED, _MARKED, _WORD):
            for found in pattern.finditer(text, start, end):
                if looks_like_password(found[0]) and _stands_alone(found):
                    yield Span(*found.span(), "secret")


def _window(text: str, position: int) -> Span:
    """The surroundings of `position`, within its paragraph."""
    start, end = max(0, position - _REACH), position + _REACH
    above, below = text.rfind("\n\n", start, position), text.find("\n\n", position, end)
    return Span(max(start, above), end if below < 0 else below, "secret")


def _stands_alone(found: re.Match[str]) -> bool:
    """Not a part of a file name, a host, a call or a module."""
    text, start = found.string, found.start()
    is_tail = re.search(
        r"\w[.@]$|[\w.~]/[\w.-]+/$|(?:^|\s)[.~]?/$|import $", text[max(0, start - 20) : start]
    )
    return not (
        is_tail or _PART_OF_NAME.match(text, found.end()) or text[found.end() : found.end() + 1].isalnum()
    )


def labelled_hex(text: str) -> Iterator[Span]:
    """A key looks just like a commit, a digest or an id, so the nearest label decides."""
    for found in _HEX.finditer(text):
        value = found[0].removeprefix("0x")
        if is_hex(value) and not is_stand_in(value) and _is_labelled_secret(found):
            yield Span(*found.span(), "secret")


def _is_labelled_secret(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    lead = text[_window(text, start).start : start]
    if lead.endswith(("@", "/commit/")) or (
        len(found[0]) == 40 and lead.endswith((" in ", " at ", " since "))
    ):
        return False
    if text.startswith("@", end) or re.search(r"hooks?\b\S*/\S*$", lead[-100:]):
        return True
    line, above = lead.rpartition("\n")[2], lead.rpartition("\n")[0]
    rest = text[end : end + 50].partition("\n")[0]
    for words, backwards in (
        (line, True),
        (rest if re.match(r"[`'\"]? (?:is|as|was|for) ", rest) else "", False),
    ):
        if (verdict := _verdict(words, backwards)) is not None:
            return verdict
    if all(is_technical(word) for word in pieces(line)) and len(pieces(line)) < 2 and above:
        if (verdict := _verdict(above.rpartition("\n")[2], True)) is not None:
            return verdict
    # Without a label, only the lengths of commits, digests and UUIDs get the benefit of the doubt.
    return len(found[0]) not in (24, 36, 40, 64, 128)


def _verdict(text: str, backwards: bool) -> bool | None:
    words = [word.lower() for word in pieces(text)]
    for index in reversed(range(len(words))) if backwards else range(len(words)):
        word, previous = words[index], words[index - 1] if index else ""
        if word == "id" and previous in ("session", "secret"):
            return previous == "secret"
        if _SECRET_LABEL.fullmatch(word):
            return not (word.startswith("key") and _PUBLIC_LABEL.fullmatch(previous))
        if _PUBLIC_LABEL.fullmatch(word):
            return False
    return None
