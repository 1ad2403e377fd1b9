"""Detectors for passwords in prose, code and unknown formats: a likely value near a word like `login`."""

import itertools
import re
from collections.abc import Iterator

from lessonloop.redaction.secret_values import (
    could_be_password,
    fills_a_slot,
    is_dotted_phrase,
    looks_like_password,
)
from lessonloop.redaction.secrets import is_public
from lessonloop.redaction.text import (
    Span,
    StringFinder,
    after,
    any_case,
    ascii_lower,
    before,
    captured,
    either,
    merged,
    surroundings,
)
from lessonloop.redaction.words import (
    GRAMMAR,
    NAMELIKE,
    is_abstract,
    is_common,
    is_english,
    is_proper,
    is_technical,
)

_CUE_TEXT = """pass|pw|psk|secret|cred|login|logon|log-in|log in|logs in|logged in|logging in|signin|sign in
|signed in|auth|token|key|unlock|crypt|identified|admin|root|user|connect|sql|redis|mongo|ldap|ftp|smb|vpn
|wifi|wi-fi|wpa|ssid|smtp|imap|snmp|sasl|vault|bind|jwt|pdo|dsn|curl|hmac|cipher|secure|sudo|cookie|session
|hash|net use| -p| -u |kennwort|contrase|senha"""
_CUES = StringFinder(_CUE_TEXT.replace("\n", "").split("|"))
_PASSWORD_WORD = any_case(
    r"pass(?:word|wd|phrase|code)|\b(?:pwd?|secret|creds|credentials|log ?in|sign ?in)\b"
    r"|\b(?<!tests )(?<!checks )(?<!--- )pass\b(?![.,;!] )"  # not the verb
)
_CREDENTIAL_CALL = any_case(r"(?:secret|key|credentials?|auth\w*|connect\w*)\W{0,12}(?:byte)?\(")

_CANDIDATES = [
    re.compile(r"""(?<=["'`])[^\s"'`/:=,<>\[\]{}]{6,200}+(?=["'`])"""),
    re.compile(r"(?<![^\s=:,])[^\W_]{1,30}+(?:(?!&\w{1,30}=)[@#$%&*!^+][^\W_]{0,30}+){1,8}+(?!\S\w)"),
    re.compile(r"(?<![\w.-])(?:[A-Za-z]{3,20}+\.){1,3}\d{2,4}+(?![\w-]|\.\w)"),
    re.compile(r"(?<![\w$-])[A-Za-z0-9][\w-]{5,200}+(?:[!#$*]{1,3}(?!\w))?", re.A),
]
_POINTED_TO = re.compile(
    r"""(?:["'`](?=[\w-]{1,100}+["'`](?! ?[:=]))| (?:is|to|was|now|/) |password |:(?<=[a-z]:)"""
    r"| (?=[\w-]{7,100}+ as (?:the |your )?password(?! ?\w)))"
    r"([\w-]{7,100}+)"
)
_DOTTED = re.compile(r"(?<![\w./@-])[a-z]{4,20}+(?:\.[a-z]{4,20}+){2,5}+(?![\w(/])")
_QUOTED_PHRASE = any_case(
    r"""pass(?:word|phrase)[\w ]{0,40}?(?: is| was| to| now|:)? ["'`“]([a-z]++(?: [a-z]++){2,11})["'`”]"""
)
_BARE_PHRASE = re.compile(
    r"""(?:(?i:pass(?:word|wd|phrase))[^\n:=]{0,30}?(?:: | ?= ?| is (?:now |still )?))"""
    r"""([^\W\dA-Z_]{3,20}+(?: [^\W\dA-Z_]{3,20}+){0,7}?)"""
    r"""(?=$|["`,;]|\.(?!\w)| (?:and|but|if|so|for|in|on) )""",
    re.MULTILINE,
)
# Twelve or more words, perhaps numbered, of the lengths that wallets use.
_WALLET_PHRASE = re.compile(
    r"(?<![\w/.-])[a-z]{3,8}+(?:,?\s{1,9}(?:\d\d?[.):]\s{1,3})?[a-z]{3,8}+(?![\w/-]|['’]\w)){11,}"
)
_NOT_IN_WALLETS = {"the", "and", "for", "with", "are", "was", "not", "but", "has", "from", "its", "our"}
_ALSO_IN_WALLETS = NAMELIKE | {"satoshi"}
_RECOVERY_LABEL = re.compile(r"(?:backup|recovery|scratch)[ _-](?:codes?|key)\b")
_RECOVERY_CODE = any_case(r"(?<![\w-])(?=[a-z-]*\d)(?:[a-z\d]{4,6}(?:-[a-z\d]{4,6}){1,7}|\d{8,10})(?![\w-])")
_WALLET_WORD = any_case(r"mnemonic|wallet|seed|recovery|phrase")
_IN_MANY_LANGUAGES = either(r"""
    passwor[dt]|\bpw\b|kennwort|contraseña|senha|mot de passe|wachtwoord|hasło|heslo|şifre|lösenord|salasana
    парол|パスワード|密[码碼]|비밀번호
""")
_THEIR_STEMS = StringFinder(re.sub(r"\(\?:|\)|\\b|\[.*?\]", "", _IN_MANY_LANGUAGES).split("|"))
_IS = r"(?:: |['’]s | (?:ist?|est?|é|è|är|je|jest|lautet|—) |[：は是为為는은] ?)"
_PASSWORD_IN_ANY_LANGUAGE = any_case(
    rf"""{_IN_MANY_LANGUAGES}[^\n，。]{{0,50}}?{_IS}["'`「]?(?a:(\w(?:[\w@#$%&*!^+-]|\.\w){{5,200}}+))"""
)
_UNSPEAKABLE = re.compile(r"(?:(?!sch|ch|ng|[cprs]z|st)[b-df-hj-np-tv-xz]){4}|q[^u]")
_BEFORE_PROGRAM = re.compile(r"(?:\b(?:install|run|npx|uvx|(?:uv|yarn|pnpm|poetry) add)|python3? -m) $")
_BEFORE_COMMAND = re.compile(r"""(?:^ *|["'`]|[$&|;] )$""")
_NAME_SO_FAR = re.compile(r"\w[.@]$|[\w.~]/[\w.-]+/$|(?:^|\s)[.~]?/$|import $")
_NAME_GOES_ON = re.compile(r"\.?[^\W_]|\(|/\w|://")
_MEMBER = re.compile(r"\+?[a-z_]{2,20}\.[\w.]+(?<!\.\d\d)(?:\(\w*\))?")
_FILE_OR_CALL = re.compile(r"[./]\w|\(|://")


def passwords_near_cues(text: str) -> Iterator[Span]:
    windows = (Span(*surroundings(text, at), "secret") for _, at in _CUES.occurrences(ascii_lower(text)))
    for start, end, _ in merged(windows):
        for pattern in _CANDIDATES:
            for found in pattern.finditer(text, start, end):
                span = Span(*found.span(), "secret")
                if looks_like_password(found[0]) and _stands_alone(text, span) and not _is_explained(found):
                    yield span


def passwords_pointed_to(text: str) -> Iterator[Span]:
    """Find the passwords that a sentence or call points to, as in `the password is now ...`."""
    for found in _POINTED_TO.finditer(text):
        span = Span(*found.span(1), "secret")
        if _is_announced(text, span) and could_be_password(found[1]) and _stands_alone(text, span):
            yield span


def passphrases(text: str) -> Iterator[Span]:
    """Find passwords made of several plain words, which only their place tells from a sentence."""
    labelled = text if "pass" in text.casefold() else ""
    for found in _QUOTED_PHRASE.finditer(labelled):
        if fills_a_slot(found[1]):
            yield captured(found, "secret")
    for found in _BARE_PHRASE.finditer(labelled):
        words = found[1].split()
        is_rare = [not is_common(word) and (is_english(word) or len(words) > 2) for word in words]
        if sum(is_rare) * 2 > len(words) and GRAMMAR.isdisjoint(words) and not is_abstract(words[-1]):
            yield captured(found, "secret")
    for found in _DOTTED.finditer(text):
        span = Span(*found.span(), "secret")
        if _is_announced(text, span) and is_dotted_phrase(found[0]):
            yield span


def wallet_phrases(text: str) -> Iterator[Span]:
    """Find long runs of plain words that are neither a sentence nor a list of terms."""
    for found in _WALLET_PHRASE.finditer(text):
        for is_plain, group in itertools.groupby(re.finditer(r"[a-z]+", found[0]), _may_be_in_a_wallet):
            run = list(group)
            is_telling = sum(is_technical(word[0]) or is_abstract(word[0]) for word in run) * 3 < len(run) * 2
            if (
                is_plain
                and len(run) > 11
                and (is_telling or _WALLET_WORD.search(before(text, found.start())))
            ):
                yield Span(found.start() + run[0].start(), found.start() + run[-1].end(), "secret")


def _may_be_in_a_wallet(word: re.Match[str]) -> bool:
    return word[0] not in _NOT_IN_WALLETS and (
        is_english(word[0]) or word[0] in _ALSO_IN_WALLETS or is_proper(word[0])
    )


def recovery_codes(text: str) -> Iterator[Span]:
    for label in _RECOVERY_LABEL.finditer(ascii_lower(text)):
        codes = _RECOVERY_CODE.finditer(text, label.end(), surroundings(text, label.end(), 400)[1])
        yield from (Span(*code.span(), "secret") for code in codes)


def passwords_in_any_language(text: str) -> Iterator[Span]:
    """Find the passwords after another language's word for one, as in `la contraseña es ...`.

    What follows may also be a foreign word, which our dictionary lacks.
    """
    lower = text.replace("İ", "i").casefold()
    if not any(_THEIR_STEMS.occurrences(lower)):  # the pattern is slow, and few texts need it
        return
    for found in _PASSWORD_IN_ANY_LANGUAGE.finditer(text):
        value, span = found[1], captured(found, "secret")
        may_be_a_word = value.isalpha() and not (_UNSPEAKABLE.search(value) or looks_like_password(value))
        if could_be_password(value) and not may_be_a_word and not _FILE_OR_CALL.match(text, span.end):
            yield span


def _is_announced(text: str, span: Span) -> bool:
    lead = before(text, span.start, 50)
    is_argument = lead.endswith(('"', "'", "`")) and _CREDENTIAL_CALL.search(lead)
    is_named_later = re.match(r"\W? (?:as|is|for) [\w ]{0,20}password", after(text, span.end, 40))
    return bool(_PASSWORD_WORD.search(lead) or is_argument or is_named_later)


def _stands_alone(text: str, span: Span) -> bool:
    """Whether a span is no part of a file name, a host, a call or a module."""
    return not (_NAME_SO_FAR.search(before(text, span.start, 20)) or _NAME_GOES_ON.match(text, span.end))


def _is_explained(found: re.Match[str]) -> bool:
    """Whether an odd word has a harmless reading.

    It may be a public id, a dotted name, a program, or a rare word in a sentence not about a password.
    """
    if not re.fullmatch(r"[A-Za-z][a-z_-]+", found[0]):
        return is_public(found) or bool(_MEMBER.fullmatch(found[0]))
    lead, rest = before(found.string, found.start(), 160), after(found.string, found.end(), 160)
    if _is_program(lead, rest):
        return True
    if _PASSWORD_WORD.search(f"{lead} {rest}") or re.search(r"(?:token|key) is `?$", lead):
        return False
    neighbours = [*lead.split(" ")[-2:], *rest.split(" ")[:2]]
    return lead.endswith((" ", " `")) and any(word.lower() in GRAMMAR for word in neighbours)


def _is_program(lead: str, rest: str) -> bool:
    """Whether the word between `lead` and `rest` is installed or takes arguments, as a program does."""
    argument = re.match(r" (-{0,2}[a-z]+)", rest)
    has_argument = argument is not None and argument[1] not in GRAMMAR
    return bool(_BEFORE_PROGRAM.search(lead) or (has_argument and _BEFORE_COMMAND.search(lead)))
