"""Detectors for slots: places that hold nothing but a secret, such as a setting, a flag or part of a URL."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lessonloop.redaction.secret_values import fills_a_slot, is_code_or_prose, is_compound
from lessonloop.redaction.text import (
    Span,
    StringFinder,
    after,
    any_case,
    ascii_lower,
    before,
    captured,
    either,
)


class Slot(NamedTuple):
    """The pattern of one place where a secret is written, such as `password=...`."""

    starts: str
    """What a match begins with, in lower case. The pattern is tried only at these words."""
    pattern: str
    """The last group that takes part is the secret."""
    is_literal: bool = False
    """Only a password as it is typed stands here, never the name of one."""


_QUOTED = r"""(?:[bru@]?"([^"\n]{1,200})"|[bru]?'([^'\n]{1,200})'|`([^`\s]{1,200})`)"""
# A mark goes on with the value, unless what follows it is the next `name=`.
_BARE = r"""((?:[^\s"'`,;&<>)\]}]|[,;&)\]}](?=[^\W_]{1,30}+(?![=:_-]| \w+=))){1,200}+)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_ARGUMENT = rf"""(?:{_QUOTED}|(?!-)([^\s"'`;|]{{1,200}}+))"""
_UNSPACED = r"""([^\s"']{1,200})"""

_NAME = either(r"""
    pass(?:word|wd|phrase|code|wort)|(?<!by)(?<!com)(?<!--- )pass|pwd|(?<![a-z]{6})pw|psk|secret
    masterauth|_salt|_pepper|mnemonic|(?:seed|recovery)[_ -]?phrase
    (?:secret|api|access|account|app|auth|client|crypt\w{0,3}|license|master|private|shared|signing)[_. -]?key
    (?:api|access|auth|bearer|bot|private|refresh|session)[_.-]?token|_token
""")
_NAME += r"(?:[_.-]?(?:value|base|b64|base64|prod|dev|staging|old|new|confirm\w{0,5}|plain|raw|str|\d{1,2}))?"
_NAME_STARTS = """pass pw psk secret master api access account app auth client crypt license private shared
    signing bearer bot refresh session _token _salt _pepper mnemonic seed recovery"""
_TYPE = r"(?:: ?&?[\w.\[\]|?]{1,24} | string |\[\] )"
_ASSIGNED = r"[ \t]{0,30}(?:=>|[:?]?=(?!=)|:-?(?![:?]))[ \t]{0,30}"
_BESIDE = r"""(?:\(|["']\)?, ?|["']?[\])]? (?:\|\||\?\?|or|===?|!==?) |(?<!\bpass) {1,20}(?!`))"""
_TAG_END = r"""(?:</key>\s{0,40}<string|(?<=\.password)["'])?>"""
_READS_A_PASSWORD = r"(?:password-stdin|sudo -S|with-token|passwd --stdin|kinit)"


def _flag(programs: str, flag: str) -> Slot:
    """The slot after a short flag, for those programs to which the flag means a password."""
    pattern = rf"(?<![a-z])[\w-]{{1,20}}+(?:[^\n|;&]|(?<=\\)\n){{0,200}}? (?-i:{flag}){_ARGUMENT}"
    return Slot(programs, pattern, is_literal=True)


_SETTING = Slot(_NAME_STARTS, rf"""{_NAME}["'\]]{{0,2}}{_TYPE}?{_ASSIGNED}{_VALUE}""")
_SLOTS = [
    _SETTING,
    # setPassword("..."), getenv("DB_PASSWORD", "..."), env.SECRET || "...", PASSWORD '...'
    Slot(_NAME_STARTS, rf"{_NAME}{_BESIDE}{_QUOTED}"),
    # In an environment file, nothing but the line's end closes a value.
    Slot(_NAME_STARTS, rf"""(?=(?-i:[A-Z_]++)=){_NAME}=([^\s"'`]{{24,200}}+)$"""),
    # XML and property lists
    Slot(_NAME_STARTS, rf"{_NAME}{_TAG_END}(?:<!\[CDATA\[)?([^<\]\n]{{1,200}})(?:]]>)?</"),
    # name: DB_PASSWORD, value: ...
    Slot(_NAME_STARTS, rf"""{_NAME}["']?[\s,{{]{{1,40}}["']?(?:value|default)["']? {{0,9}}[:=] ?{_VALUE}"""),
    # Settings with only a space before the value
    Slot("env arg setx set", rf"(?<!\S)(?:env|arg|setx|set -\w{{1,3}}) \w{{0,40}}?{_NAME} {_ARGUMENT}"),
    Slot("requirepass masterauth rootpw bindpw", rf"\w{{1,20}}+ {{1,20}}{_ARGUMENT}"),
    Slot("machine login", r"\w{1,9} \S{1,80}\s{1,20}password {1,9}(\S{1,200})(?=$| machine| account)"),
    Slot("authtoken set-token set-password", r"[a-z-]{9,12} ([^\s\"'`;|]{16,200}+)"),
    Slot("identified", rf"identified (?:with \w{{1,40}} )?by (?:password )?(?!`){_ARGUMENT}"),
    Slot(
        "authorization", rf"""\w{{13}}["'\]]{{0,2}} ?[:=,] ?["']?(?:bearer|basic|token|bot|apikey) {_BARE}"""
    ),
    Slot(
        "pin otp cvv cvc passcode",
        r"""(?<![a-z])[a-z]{3,8}["']?(?:(?: [a-z ]{1,40})? is | ?[:=] ?)["']?(\d{4,8})\b(?![.-]\d)""",
    ),
    Slot("2fa mfa verification one-time recovery", r"[\w-]{3,12} code(?: is|:) (\d{3,4}[ -]?\d{3,4})\b"),
    Slot("pwd password", r"\w{3,8}=\{([^}\n{$]{4,200})\};"),  # ODBC
    Slot("app password", r"app password(?: is|:) ((?:[a-z]{4} ){3}[a-z]{4})\b(?! [a-z])"),
    Slot("auth", r"(?<=> )auth (?:\w{1,40} )?(\S{1,200})$", is_literal=True),  # at Redis's prompt
    # URLs and other connection strings
    Slot(
        "://",
        r"""://[^\s/:"'<>]{0,100}:(?!\d{1,5}[/?#,])([^\s"'<>]{1,200}?)@(?![^\s/"'?,]{0,100}@)""",
        is_literal=True,
    ),
    Slot(
        "://", r"://[^\s?]{0,80}?hooks?[./][^\s?]{0,120}/(?=[\w-]{0,80}\d)(?!\d+\b)([\w-]{6,200}+)/?(?!\S\w)"
    ),
    Slot(":", r""":(?<=\w:)(?!//)([^\s:"'@]{1,100}+)@(?:tcp|unix)\(""", is_literal=True),
    Slot("sqlplus expdp impdp oracle:", r"""\w{1,9}[ :](?:thin:|-\w )?\w{1,40}/([^\s@"']{1,100})"""),
    Slot(":5432: :6432: :5433: :*:", r":[\d*]+:[\w*-]{1,60}:[\w*.-]{1,60}:(\S{1,200})$"),  # .pgpass
    # Command lines
    Slot("-", rf"(?<!\S)--?[\w.-]{{0,30}}?(?<!no-)(?<!ask-)(?:{_NAME}|token) {{1,4}}{_ARGUMENT}"),
    Slot(
        "-u --user --proxy-user -a --auth --creds",
        rf"""(?<!\S)(?:-[ua]|--[a-z-]{{1,12}})[ =]?["']?[\w.@\\-]{{1,60}}[:%](?!\d{{1,5}}\b|/){_UNSPACED}""",
    ),
    Slot("echo printf", rf"\w{{4,6}} (?:-n )?{_ARGUMENT} ?\|.{{0,120}}?{_READS_A_PASSWORD}"),
    Slot("echo", rf"""echo ["']?\w{{1,40}}:{_UNSPACED}["']? ?\| ?(?:sudo )?chpasswd"""),
    Slot("convertto-securestring", rf"[\w-]{{22}} (?:-String )?{_QUOTED}"),
    Slot("/user:", rf"(?<= )/user:\S{{1,80}} (?!/){_ARGUMENT}"),  # net use
    Slot("add_user change_password", rf"\w{{8,15}} [\w.-]{{1,40}} {_ARGUMENT}"),
    _flag("mysql mariadb 7z unrar", "-p"),
    _flag("sshpass mongo login cqlsh keychain", "-p "),
    _flag("sqlcmd bcp isql mosquitto zip unzip ipmitool", "-P ?"),
    _flag("redis-cli valkey-cli", "-a "),
    _flag("ldap add-generic-password", "-w "),
    _flag("ssh-keygen", "-[NP] "),
    _flag("curl", r"-[a-zA-Z]{0,6}u \w{1,40}:"),
    _flag("openssl nuget", "-k "),
    _flag("signtool", "/p "),
    _flag("snmp", "-[cAX] (?!public|private)"),
    _flag("htpasswd", r"-[a-zA-Z]{0,3}b[a-zA-Z]{0,3} \S{1,200} \S{1,60} "),
    _flag("securestring", "--value[ =]"),
]
_PATTERNS = {slot: any_case(slot.pattern) for slot in _SLOTS}
_BY_START = {
    start: [other for other in _SLOTS if start in other.starts.split()]
    for slot in _SLOTS
    for start in slot.starts.split()
}
_STARTS = StringFinder(_BY_START)
_PASSWORD_IS = any_case(r"""(?:pass(?:word|wd|phrase)|_pass|_pwd?)["']?( ?[:=]>? *["']?| )\Z""")
_URL_SO_FAR = re.compile(r"://\w+:\Z")
_CODE_GOES_ON = re.compile(r"[,)]| [=|?+}]")


def filled_slots(text: str) -> Iterator[Span]:
    for start, position in _STARTS.occurrences(ascii_lower(text)):
        for slot in _BY_START[start]:
            if (found := _PATTERNS[slot].match(text, position)) and (span := _secret_in(found, slot)):
                yield span


def _secret_in(found: re.Match[str], slot: Slot) -> Span | None:
    text, (start, end, _) = found.string, captured(found, "secret")
    quoted = text[start - 1] in "\"'"
    value = text[start:end] if quoted else text[start:end].rstrip(".,:\\")
    end = start + len(value)
    if slot is _SETTING and "@" in value and _URL_SO_FAR.search(before(text, start)):
        return None  # `apikey` is the user here, and the slot for URLs ends the password
    if is_compound(value) and (slot.is_literal or _is_typed_password(text, start, end)):
        return Span(start, end, "secret")
    if value != value.strip() or not fills_a_slot(value):
        return None
    if slot is _SETTING and not quoted and is_code_or_prose(value, after(text, end)):
        return None
    return Span(start, end, "secret")


def _is_typed_password(text: str, start: int, end: int) -> bool:
    """Whether the word after `password` is its value, and not a variable or a type.

    Those are not quoted, have no hyphen, and stand in code with spaces around its signs.
    """
    if not (found := _PASSWORD_IS.search(before(text, start, 30))):
        return False
    sign, value = found[1], text[start:end]
    if sign.endswith(('"', "'")) or "-" in value:
        return True
    is_setting = sign in ("=", " ") or (sign.startswith(":") and value.islower())
    return is_setting and not _CODE_GOES_ON.match(text, end)


# Collections in which every value is a secret: cookies, a table's password column, a Kubernetes secret.

_COOKIE_LINE = re.compile(r"""(?:[Cc]ookies?|COOKIES?|curl .{0,200}? -b)["']?[:= ].{1,4000}""")
_COOKIE = any_case(r"""(?<![\w.-])(?!(?:path|domain|expires|max-age)=)[\w.-]{1,60}+=([^\s;,"']{8,}+)""")
_DATA = re.compile(r"^( {0,20})(?:data|stringData):\n((?:\1 +[\w.-]+: .*\n?){1,200})", re.MULTILINE)
_ENTRY = re.compile(r""": ["']?([^\s"']++)["']?$""", re.MULTILINE)
_PASSWORD_COLUMN = any_case(r""" *"?(?:\w{1,20}_)?(?:pass(?:word|wd)|api_?key)"? *""")
_TABLE_HEAD = any_case(r"""(?:pass(?:word|wd)|api_?key)"? {0,60}(?:[,;|\t]|$)""")
_LINE = re.compile(r"^.*", re.MULTILINE)
# No spaces after a comma and none at the end, or it is a list of arguments.
_TITLES = re.compile(r"""[\w"]++(?:[,;][\w"]++)++|[\w ]*+(?:[|\t][\w ]*+)++""")
_RULER = re.compile(r"[-+|: ]+")
_DOCUMENT_END = re.compile(r"---|\n\n")


class _TableHeader(NamedTuple):
    """How a table's rows are split, and which column holds the passwords."""

    separator: str
    separators: int
    column: int


def cookies(text: str) -> Iterator[Span]:
    for line in _COOKIE_LINE.finditer(text):
        for found in _COOKIE.finditer(text, *line.span()):
            if re.search(r"\d", found[1]) and fills_a_slot(found[1]):
                yield captured(found, "secret")


def password_columns(text: str) -> Iterator[Span]:
    """Find the passwords in a table: CSV, Markdown, or what a database client prints."""
    if not _TABLE_HEAD.search(text):
        return
    head: _TableHeader | None = None
    for line in _LINE.finditer(text):
        if head and line[0].count(head.separator) == head.separators:
            yield from _secret_cell(line, head)
        elif not (head and _RULER.fullmatch(line[0])):
            head = _table_header(line[0])


def _table_header(line: str) -> _TableHeader | None:
    if not _TITLES.fullmatch(line):
        return None
    separator = max(",;|\t", key=line.count)
    titles = line.split(separator)
    column = next((n for n, title in enumerate(titles) if _PASSWORD_COLUMN.fullmatch(title)), None)
    return None if column is None else _TableHeader(separator, len(titles) - 1, column)


def _secret_cell(line: re.Match[str], head: _TableHeader) -> Iterator[Span]:
    cells = line[0].split(head.separator)
    value = cells[head.column].strip(' "`')
    if " " not in value and fills_a_slot(value) and not is_code_or_prose(value, ""):
        start = line.start() + sum(len(cell) + 1 for cell in cells[: head.column])
        start += cells[head.column].index(value)
        yield Span(start, start + len(value), "secret")


def kubernetes_secrets(text: str) -> Iterator[Span]:
    for block in _DATA.finditer(text) if "kind: Secret" in text else ():
        above = _DOCUMENT_END.split(text[max(0, block.start() - 400) : block.start()])[-1]
        below = _DOCUMENT_END.split(text[block.end() - 1 : block.end() + 100])[0]
        if "kind: Secret" in above + below:
            entries = _ENTRY.finditer(text, *block.span(2))
            yield from (captured(entry, "secret") for entry in entries if fills_a_slot(entry[1]))
