"""Detectors for people's account names and e-mail addresses."""

import re
from collections.abc import Iterator

from lessonloop.redaction.text import Span, after, any_case, before, captured, either
from lessonloop.redaction.words import (
    is_everyday,
    is_known,
    is_proper,
    is_technical_phrase,
    pieces,
    word_list,
)

# Account names: in home folders, prompts, commands and mentions.

_FILE_NAME = re.compile(
    r"\.(?:png|jpe?g|gif|svg|webp|service|socket|timer|[jt]s|json|ya?ml|txt|patch|tgz|toml|lock|cfg|conf)$"
)
_MACHINE_ACCOUNTS = word_list("accounts")
_INITIAL_AND_NAME = re.compile(r"[a-z][._-][a-z]{2,}$")

_LOGIN = r"([^\W\d][\w.-]{0,38}[^\W_])"
_HOME_FOLDERS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"(?:/home|/Users|\\[Uu]sers|\\home|/c/users|/var/mail|/run/media)[\\/]{{1,4}}{_LOGIN}",
        r"Users[\\/]{1,4}((?:[^\W\da-z][\w.'-]{0,30} ){1,2}[^\W\da-z][\w.'-]{1,30})(?=[\\/])",  # with spaces
        r"-(?:Users|home)(?<![\w-]-home)(?<![a-z-]-Users)-(\w{2,39})-",  # as Claude Code names a project
        rf"pytest-of-{_LOGIN}",
        rf"~(?<![\w~]~){_LOGIN}/",
        r"[ug]id=\d{3,6}\(([\w.-]{2,39})\)",
        rf"^(?:\([\w.-]{{1,40}}\) )?\[?{_LOGIN}@[\w.-]{{1,60}}+(?::[~/]| .{{0,60}}?[$%#](?: |$)| MINGW)",
    )
]
_ROLE = either(r"""
    user(?:_?name)?|log(?:in|name)|author|assignees?|reviewers?|owner|actor|committer|handle|reporter
    role(?= ")
    (?:assigned|reviewed|approved|merged|opened|created|authored|reported|requested|triggered)[ _-](?:by|to)
""")
_INTRODUCTION = r"(?:account|i'?m|i am|(?:running|run) as|by|ask|ping|cc|thanks|dm|invited?)"
_LOGINS = [
    any_case(pattern)
    for pattern in (
        rf"""(?<![a-z]){_ROLE}(?:["']? ?[:=] {{0,9}}\[?["']?| (?:is )?["'`]?){_LOGIN}(?![\w(@\[-]|\.\w)""",
        rf"\b{_INTRODUCTION} `?([a-z]{{1,20}}[._-][a-z]{{2,20}}\d{{0,4}})(?![\w(@/-]|\.\w)",
        rf"(?:logged in|signed in|authenticated)(?: to \S{{1,60}})? (?:as|account) {_LOGIN}",
        rf"(?:publickey|password) for (?:invalid user )?{_LOGIN}(?: from|:)",
        rf"\b(?:ssh|scp|rsync|sftp|mosh)\b[^\n@]{{0,100}} {_LOGIN}@",
        rf"^[-dl][-rwxst]{{9}}[@+.]? +\d+ +{_LOGIN} ",  # ls -l
        rf"\b(?:TODO|FIXME|NOTE|HACK|XXX|BUG) ?[(\[]@?{_LOGIN}[)\]]",
        rf"chown (?:-\w+ )?{_LOGIN}[: ]",
        rf"\$ whoami\n{_LOGIN}$",
        rf"pull request #\d+ from {_LOGIN}/",
        rf"\b(?:github|gitlab|twitter|x)\.com/{_LOGIN}(?![\w/-]|\.\w)|linkedin\.com/in/{_LOGIN}",
    )
]
_MENTION = re.compile(r"@(?<![\w.@/`=-]@)([^\W\d_][\w-]{1,38}+(?:\.[a-z]{2,20}+)?)(?![(/\w]|\.\w| ?=)")
_DECORATED = re.compile(r"\s{0,40}(?:@|(?:def|class|async|fun|func|public|private|export) )")


def is_generic_account(name: str) -> bool:
    """Whether an account's name, such as `runner` or `deploy-bot`, says nothing about a person."""
    if name.lower() in _MACHINE_ACCOUNTS:
        return True
    is_short = all(len(word) < 3 for word in pieces(name))
    return is_technical_phrase(name) and not (is_short or _INITIAL_AND_NAME.match(name))


def home_folders(text: str) -> Iterator[Span]:
    for pattern in _HOME_FOLDERS:
        for found in pattern.finditer(text):
            name = found[1]
            if name.lower() not in _MACHINE_ACCOUNTS and (not is_generic_account(name) or is_proper(name)):
                yield captured(found, "user")


def logins(text: str) -> Iterator[Span]:
    for pattern in _LOGINS:
        for found in pattern.finditer(text):
            span = captured(found, "user")
            name = text[span.start : span.end]
            if name.islower() and not _FILE_NAME.search(name) and _is_personal(name):
                yield span


def mentions(text: str) -> Iterator[Span]:
    for found in _MENTION.finditer(text):
        alone = not (before(text, found.start()) + after(text, found.end())).strip()
        if _is_personal(found[1]) and not (alone and _DECORATED.match(text, found.end())):
            yield captured(found, "user")


def _is_personal(name: str) -> bool:
    """Whether a name looks like a person's account, which is seldom made of common words."""
    if is_generic_account(name) or re.fullmatch(r"[0-9a-f-]{7,}", name):
        return False
    words = [word for word in pieces(name) if len(word) > 2 and not is_everyday(word)]
    return bool(_INITIAL_AND_NAME.match(name)) or any(not is_known(word) or is_proper(word) for word in words)


# E-mail addresses that are somebody's.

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
    if _FILE_NAME.search(domain) or domain in _CIPHER_DOMAINS:
        return False
    if _RESERVED_DOMAIN.fullmatch(domain):
        return not is_generic_account(mailbox) or is_proper(mailbox) or bool(re.search(r"\d\w", mailbox))
    return not _NOBODYS_MAILBOX.fullmatch(mailbox)
