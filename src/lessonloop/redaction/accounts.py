"""E-mail addresses, and the account names in home folders, prompts and mentions."""

import re
from collections.abc import Iterator

from lessonloop.redaction.spans import Span, after, before, captured
from lessonloop.redaction.words import is_english, is_proper, is_technical_phrase, pieces

_AT_DOMAIN = re.compile(r"@((?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24})(?![\w(-])")
_MAILBOX = re.compile(r"(?<![\w.+%-])\w(?:[\w.+%-]|'(?=\w)(?<=\b\w')){0,63}+$")
_SPELT_OUT = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}+ ?[\[(]at[\])] ?[\w-]{1,63}+(?:(?:\.| ?[\[(]dot[\])] ?)[a-z]{2,24}){1,3}"
)
_NOBODYS_MAILBOX = re.compile(r"git|hg|(?:no|do-?not)[-_]?reply", re.I)
_NOBODYS_DOMAIN = re.compile(
    r"""(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|localhost|openssh\.com|libssh\.org)
      | .*\.(?:png|jpe?g|gif|svg|webp|service|socket|timer|js|ts|json|ya?ml|txt|x|patch|tgz)""",
    re.X | re.I,
)

_LOGIN = r"([^\W\d][\w.-]{0,38}[^\W_])"
_HOME_FOLDERS = [
    re.compile(
        r"""(?:Users|users(?=\\)|Documents and Settings)[\\/]{1,4}((?:[\w.'-]{1,30} ){1,2}[\w.'-]{1,30})(?=[\\/])"""
    ),
    re.compile(rf"(?:/home|/Users|\\[Uu]sers|\\home|/c/users|/var/mail|/run/media)[\\/]{{1,4}}{_LOGIN}"),
    re.compile(r"-(?:Users|home)(?<![\w-]-home)(?<![a-z-]-Users)-(\w{2,39})-"),
    re.compile(rf"pytest-of-{_LOGIN}"),
    re.compile(rf"~(?<![\w~]~){_LOGIN}/"),
    re.compile(r"[ug]id=\d{3,6}\(([\w.-]{2,39})\)"),
    re.compile(
        rf"^(?:\([\w.-]{{1,40}}\) )?\[?{_LOGIN}@[\w.-]{{1,60}}+(?::[~/]| [^\n]{{0,60}}?[$%#](?: |$)| MINGW)",
        re.M,
    ),
]
_LOGINS = [
    re.compile(rf"\b(?:ssh|scp|rsync|sftp|mosh)\b[^\n@]{{0,100}} {_LOGIN}@"),
    re.compile(rf"^[-dl][-rwxsStT]{{9}}[@+.]? +\d+ +{_LOGIN} ", re.M),
    re.compile(rf"\b(?:TODO|FIXME|NOTE|HACK|XXX|BUG) ?[(\[]@?{_LOGIN}[)\]]"),
    re.compile(rf"pull request #\d+ from {_LOGIN}/"),
    re.compile(rf"(?:github|gitlab|twitter|x)\.com/{_LOGIN}(?![\w/-]|\.\w)|linkedin\.com/in/{_LOGIN}"),
    re.compile(rf"\$ whoami\n{_LOGIN}$", re.M),
    re.compile(
        rf"""(?<![a-z])(?:user(?:_?name)?|log(?:in|name)|author|assignees?|reviewers?|owner|actor|committer|handle|reporter
            |(?:assigned|reviewed|approved|merged|opened|created|authored|reported|requested|triggered)[\ _-](?:by|to))
            (?:["']?\ ?[:=]\ {{0,9}}\[?["']?|\ ["']?){_LOGIN}(?![\w(@\[]|\.\w)""",
        re.I | re.X,
    ),
    re.compile(rf"(?:publickey|password) for (?:invalid user )?{_LOGIN}(?: from|:)"),
]
_MENTION = re.compile(r"@(?<![\w.@/`=-]@)([^\W\d_][\w-]{1,38}+(?:\.[a-z]{2,20}+)?)(?![(/\w]|\.\w| ?=)")
_MACHINE_ACCOUNTS = frozenset(
    "alice bob jdoe johndoe linuxbrew jovyan runneradmin you yourname vscode".split()
)


def emails(text: str) -> Iterator[Span]:
    for domain in _AT_DOMAIN.finditer(text):
        lead = before(text, domain.start(), 200)
        if (mailbox := _MAILBOX.search(lead[-66:])) and _is_somebodys(mailbox[0], domain[1]):
            if not re.search(r"://[^\s/]*$", lead):
                yield Span(domain.start() - len(mailbox[0]), domain.end(), "email")
    if "at]" in text or "at)" in text:
        yield from (Span(*found.span(), "email") for found in _SPELT_OUT.finditer(text))


def _is_somebodys(mailbox: str, domain: str) -> bool:
    if _NOBODYS_DOMAIN.fullmatch(domain) or domain.endswith((".internal", ".local")):
        return not is_generic_account(mailbox)
    return not _NOBODYS_MAILBOX.fullmatch(mailbox)


def is_generic_account(name: str) -> bool:
    """Such as `runner`, `ec2-user` or `deploy-bot`: it says nothing about a person."""
    return name.lower() in _MACHINE_ACCOUNTS or is_technical_phrase(name)


def home_folders(text: str) -> Iterator[Span]:
    for pattern in _HOME_FOLDERS:
        for found in pattern.finditer(text):
            if not is_generic_account(found[1]) and (" " not in found[1] or found[1].istitle()):
                yield captured(found, "user")


def logins(text: str) -> Iterator[Span]:
    for pattern in _LOGINS:
        for found in pattern.finditer(text):
            span = captured(found, "user")
            if _is_personal(name := text[span.start : span.end]) and name.islower():
                yield span


def mentions(text: str) -> Iterator[Span]:
    for found in _MENTION.finditer(text):
        alone = not (before(text, found.start()) + after(text, found.end())).strip()
        if not alone and _is_personal(found[1]):
            yield captured(found, "user")


def _is_personal(name: str) -> bool:
    """Decorators, variables and roles are made of common words; people's accounts seldom are."""
    words = [word for word in pieces(name) if not is_technical_phrase(word)]
    return not is_generic_account(name) and any(is_proper(word) or not is_english(word) for word in words)
