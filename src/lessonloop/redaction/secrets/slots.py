"""Places that hold nothing but a secret: a setting, a flag, a header, a part of a URL."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lessonloop.redaction.needles import Needles, ascii_lower
from lessonloop.redaction.secrets.values import fills_a_slot, is_random, looks_like_password
from lessonloop.redaction.spans import Span, after, captured
from lessonloop.redaction.words import is_english, is_ordinary, pieces

_QUOTED = r"""(?:[bru@]?"([^"\n]{1,200})"|[bru]?'([^'\n]{1,200})'|`([^`\s]{1,200})`)"""
# A mark goes on with the value, unless what follows it is the next `name=`.
_BARE = r"""((?:[^\s"'`,;&<>)\]}]|[,;&)\]}](?=[^\W_]{1,30}+(?![=:_-]|\ \w+=))){1,200}+)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_ARGUMENT = rf"""(?:{_QUOTED}|(?!-)([^\s"'`;|]{{1,200}}+))"""
_NAME = r"""(?:pass(?:word|wd|phrase|code|wort)|(?<![b][y])(?<!com)pass|pwd|(?<![a-z]{6})pw|psk|secret|masterauth
    |(?:secret|api|access|account|app|auth|client|crypt\w{0,3}|license|master|private|shared|signing)[_.\ -]?key
    |(?:api|access|auth|bearer|bot|private|refresh|session|_)[_.-]?token)
    (?:[_.-]?(?:value|base|b64|base64|prod|dev|staging|old|new|confirm\w{0,5}|plain|raw|str|\d{1,2}))?"""
_SAME_COMMAND = r"\b(?:[^\n|;&]|(?<=\\)\n){0,200}?\ "
_TYPE = r"(?::\ ?&?[\w.\[\]|?]{1,24}\ |\ string\ |\[\]\ )"


class Slot(NamedTuple):
    triggers: tuple[str, ...]
    """Lower-case text that a match begins with; the pattern is tried only there."""
    pattern: re.Pattern[str]


def _slot(triggers: str, pattern: str) -> Slot:
    return Slot(tuple(triggers.split()), re.compile(pattern, re.X | re.I | re.M))


def _flag(programs: str, flag: str) -> Slot:
    return _slot(programs, rf"(?<![a-z])[\w-]{{1,20}}+{_SAME_COMMAND}(?-i:{flag}){_ARGUMENT}")


_NAME_STARTS = """pass pw psk secret master api access account app auth client crypt license private shared signing
    bearer bot refresh session _token"""
_SETTING = _slot(
    _NAME_STARTS,
    rf"""{_NAME}["'\]]{{0,2}}{_TYPE}?[ \t]{{0,30}}(?:=>|[:?]?=(?!=)|:-?(?!:))[ \t]{{0,30}}{_VALUE}""",
)
SLOTS = [
    _SETTING,
    # setPassword("..."), getenv("DB_PASSWORD", "..."), env.SECRET || "...", PASSWORD '...'
    _slot(
        _NAME_STARTS,
        rf"""{_NAME}(?:\(|["']\)?,\ ?|["']?[\])]?\ (?:\|\||\?\?|or|===?|!==?)\ |\ {{1,20}}){_QUOTED}""",
    ),
    # <password>...</password>, and a name with its value beside or below it
    _slot(
        _NAME_STARTS, rf"{_NAME}(?:</key>\s{{0,40}}<string)?>(?:<!\[CDATA\[)?([^<\]\n]{{1,200}})(?:\]\]>)?</"
    ),
    _slot(
        _NAME_STARTS, rf"""{_NAME}["']?[\s,{{]{{1,40}}["']?(?:value|default)["']?\ {{0,9}}[:=]\ ?{_VALUE}"""
    ),
    _slot("-", rf"(?<!\S)--?[\w.-]{{0,30}}?(?<!no-)(?<!ask-)(?:{_NAME}|token)\ {{1,4}}{_ARGUMENT}"),
    _slot("requirepass masterauth rootpw bindpw", rf"\w++\ +{_ARGUMENT}"),
    _slot("machine login", r"\w+\ \S{1,80}\s{1,20}password\ +(\S{1,200})(?=\s*$|\ (?:machine|account))"),
    _slot("identified", rf"identified\ (?:with\ \w+\ )?by\ (?:password\ )?{_ARGUMENT}"),
    _slot(
        "authorization",
        rf"""authorization["'\]]{{0,2}}\ ?[:=,]\ ?["']?(?:bearer|basic|token|bot|\w*key)\ {_BARE}""",
    ),
    _slot(
        "://", r"""://[^\s/:"'<>]{0,100}:(?!\d{1,5}(?:[/?\#,]|$))([^\s"'<>]{1,200}?)@(?![^\s/"'?,]{0,100}@)"""
    ),
    _slot(":", r""":(?<=\w:)(?!//)([^\s:"'@]{1,100})@(?:tcp|unix)\("""),
    _slot("sqlplus expdp impdp oracle:", r"""\w+[\ :](?:thin:|-\w\ )?\w{1,40}/([^\s@"']{1,100})"""),
    _slot(
        "-u --user --proxy-user -a --auth --creds",
        r"""(?<!\S)(?:-[ua]|--[a-z-]+)[\ =]?["']?[\w.@\\-]{1,60}[:%](?!\d{1,5}\b|//)([^\s"']{1,200})""",
    ),
    _slot(":5432: :6432: :5433: :*:", r":[\d*]+:[\w*-]{1,60}:[\w*.-]{1,60}:(\S{1,200})$"),
    _slot(
        "echo printf",
        rf"""\w+\ (?:-n\ )?{_ARGUMENT}\ ?\|[^\n]{{0,120}}?(?:password-stdin|sudo\ -S|with-token|passwd\ --stdin|kinit)""",
    ),
    _slot("echo", r"""echo\ ["']?\w{1,40}:([^\s"']{1,200})["']?\ ?\|\ ?(?:sudo\ )?chpasswd"""),
    _slot("convertto-securestring", rf"[\w-]+\ (?:-String\ )?{_QUOTED}"),
    _slot("add_user change_password", rf"\w+\ [\w.-]{{1,40}}\ {_ARGUMENT}"),
    _slot(
        "pin otp cvv cvc passcode",
        r"""(?<![a-z])(?:pin|otp|cv[vc]|passcode)(?:[\ _]code)?["']?(?:\ is\ |\ ?[:=]\ ?)["']?(\d{4,8})\b(?![.-]\d)""",
    ),
    _flag("mysql mariadb 7z unrar", r"-p"),
    _flag("sshpass mongo login cqlsh", r"-p\ "),
    _flag("sqlcmd bcp isql mosquitto zip unzip ipmitool", r"-P\ ?"),
    _flag("redis-cli valkey-cli", r"-a\ "),
    _flag("ldap add-generic-password", r"-w\ "),
    _flag("ssh-keygen", r"-[NP]\ "),
    _flag("openssl", r"-k\ "),
]
_BY_TRIGGER = {
    trigger: [slot for slot in SLOTS if trigger in slot.triggers]
    for slot in SLOTS
    for trigger in slot.triggers
}
_TRIGGERS = Needles(_BY_TRIGGER)
_REFERENCE = re.compile(r"[&*@$]?[A-Za-z_][\w-]*(?:(?:\??\.|::|->)[A-Za-z_][\w-]*)*(?:!?[(\[].*|[!?:.])?")
_COOKIE_LINE = re.compile(r"(?:[Cc]ookies?|COOKIES?|curl [^\n]{0,200}? -b)[\"']?[:= ][^\n]{1,4000}")
_COOKIE = re.compile(
    r"""(?<![\w.-])(?!(?:path|domain|expires|max-age|samesite)=)[\w.-]{1,60}+=([^\s;,"']{8,}+)""", re.I
)
_SECRET_DATA = re.compile(r"^( {0,20})(?:data|stringData):\n((?:\1 +[\w.-]+: [^\n]*\n?){1,200})", re.M)
_ENTRY = re.compile(r""": ["']?([^\s"']+)["']?$""", re.M)


def filled_slots(text: str) -> Iterator[Span]:
    for trigger, position in _TRIGGERS.occurrences(ascii_lower(text)):
        for slot in _BY_TRIGGER[trigger]:
            if (found := slot.pattern.match(text, position)) and (span := _secret_in(found, slot)):
                yield span


def _secret_in(found: re.Match[str], slot: Slot) -> Span | None:
    text, span = found.string, captured(found, "secret")
    quoted = text[span.start - 1] in "\"'"
    value = text[span.start : span.end] if quoted else text[span.start : span.end].rstrip(".,:\\")
    span = span._replace(end=span.start + len(value))
    if value != value.strip() or (
        slot is _SETTING and not quoted and _is_code_or_prose(value, after(text, span.end))
    ):
        return None
    return span if fills_a_slot(value) else None


def _is_code_or_prose(value: str, rest: str) -> bool:
    """After `password =` or `password:` there may also be an expression, a type or the rest of a sentence."""
    if looks_like_password(value) and "." not in value:
        return False
    if value.isalpha() and is_english(value):
        return bool(re.match(r"[ ,]+[a-zA-Z]|[,)]", rest)) or value.endswith(("ed", "ing"))
    if not _REFERENCE.fullmatch(value) or is_random(value):
        return False
    is_call = "(" in value or "[" in value
    has_parts = len(pieces(value)) > 1 and not re.search(r"\d\d|!$", value)
    return is_call or (has_parts and ("." in value or "_" in value or all(map(is_ordinary, pieces(value)))))


def cookies(text: str) -> Iterator[Span]:
    for line in _COOKIE_LINE.finditer(text):
        for found in _COOKIE.finditer(text, *line.span()):
            if re.search(r"\d", found[1]) and fills_a_slot(found[1]):
                yield captured(found, "secret")


def kubernetes_secrets(text: str) -> Iterator[Span]:
    for block in _SECRET_DATA.finditer(text) if "kind: Secret" in text else ():
        above = text[max(0, block.start() - 400) : block.start()].rpartition("---")[2].rpartition("\n\n")[2]
        below = text[block.end() : block.end() + 100].partition("---")[0].partition("\n\n")[0]
        if "kind: Secret" in above + below:
            entries = _ENTRY.finditer(text, *block.span(2))
            yield from (captured(entry, "secret") for entry in entries if fills_a_slot(entry[1]))
