"""E-mail addresses that are somebody's."""

import re
from collections.abc import Iterator

from lessonloop.redaction.accounts import FILE_NAME, is_generic_account
from lessonloop.redaction.patterns import any_case
from lessonloop.redaction.spans import Span, before
from lessonloop.redaction.words import is_proper

TEXTBOOK_ADDRESS = any_case(
    r"(?:alice|bob|carol|j\.?doe|(?:jane|john)(?:[._]?doe)?)@example\.(?:com|org|net)"
)
# Sought from the `@` outwards, which is many times quicker than trying every word as a mailbox.
_AT_DOMAIN = re.compile(r"@((?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24})(?![\w(-])")
_MAILBOX = re.compile(r"(?<![\w.+%-])[.+%-]*+(\w(?:[\w.+%-]|'(?=\w)(?<=[\W_][oOdD]')|(?<=^[oOdD])'){0,63}+)$")
_SPELT_OUT = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}+ ?[\[(]at[\])] ?[\w-]{1,63}+(?:(?:\.| ?[\[(]dot[\])] ?)[a-z]{2,24}){1,3}"
)
_NOBODYS_MAILBOX = any_case(r"git|hg|(?:no|do-?not)[-_]?reply")
_RESERVED_DOMAIN = any_case(r"(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|local(?:host)?|internal)")
_CIPHER_DOMAINS = ("openssh.com", "libssh.org")
_INSIDE_URL = re.compile(r"://[^\s/]*$")


def emails(text: str) -> Iterator[Span]:
    for domain in _AT_DOMAIN.finditer(text):
        lead = before(text, domain.start(), 200)
        mailbox = _MAILBOX.search(lead[-64:])
        if mailbox and _is_somebodys(mailbox[1], domain[1]) and not _INSIDE_URL.search(lead):
            yield Span(domain.start() - len(mailbox[1]), domain.end(), "email")
    if "at]" in text or "at)" in text:
        yield from (Span(*found.span(), "email") for found in _SPELT_OUT.finditer(text))


def _is_somebodys(mailbox: str, domain: str) -> bool:
    if FILE_NAME.search(domain) or domain in _CIPHER_DOMAINS:
        return False
    if _RESERVED_DOMAIN.fullmatch(domain):
        return not is_generic_account(mailbox) or is_proper(mailbox) or bool(re.search(r"\d\w", mailbox))
    return not _NOBODYS_MAILBOX.fullmatch(mailbox)
