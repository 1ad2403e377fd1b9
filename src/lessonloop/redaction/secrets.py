"""Detectors for secrets: by their vendor, by their shape, and by the place where they stand."""

import base64
import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from kingfisher_sdk import Rules, Scanner

from lessonloop.core.state import download_cache
from lessonloop.redaction.secret_values import (
    could_be_password,
    fills_a_slot,
    is_code_or_prose,
    is_compound,
    is_dotted_phrase,
    is_hex,
    is_object_id,
    is_random,
    is_stand_in,
    looks_like_password,
)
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
from lessonloop.redaction.words import GRAMMAR, is_ordinary, is_technical_phrase, pieces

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
    re.compile(r"A[KS]IA(?<![^\W_]A[KS]IA)(?!\w{9}EXAMPLE)[A-Z2-7]{16}\b"),
    re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,}+(?:\.[\w-]{8,}+){1,4}"),
    re.compile(r"\$(?:2[abxy]|[156y]|apr1|argon2(?:id?|d)|scrypt|pbkdf2[\w-]{0,8})\$[\w./$=,+-]{16,}+"),
]
_WORD_DIGITS_MARK = re.compile(r"[A-Z](?<![\w-][A-Z])[a-z]{2,20}+[@#_]?\d{2,4}[!$#*]{1,3}(?![\w=(])")
_TOKEN = re.compile(r"(?<![\w+/-])[\w+/-]{8,}+={0,2}(?!\w)", re.A)
_WITH_MARKS = re.compile(
    r"(?<![^\s\"'`=:])[A-Za-z0-9]{1,30}+(?:(?![&;]\w{1,30}=|%[0-7][0-9A-F])[#$%&*!^(;?~]{1,2}[A-Za-z0-9]{1,30}+){2,8}[!#$*]?"
)
_PUBLIC_LABEL = re.compile(
    r"""(?:\bh1:|sha\d{1,3}[:=]|;base64,|(?:ssh-(?:rsa|dss|ed25519)|nistp\d{3})[ ]
        |(?:integrity|checksum|digest|etag|fingerprint|md5|nonce|cursor|public.?key|page.?token
          |(?:request|trace|span|message|build|run|job|order|event|correlation).?id)\W{1,5})$""",
    re.X | re.I,
)
_DIGEST = re.compile(r"sha(?:1|256|384|512)[-_]")
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "+/_-"
_LETTERS = re.compile("[A-Za-z]{3}")
_SEGMENT = re.compile(r"[^\W_]+")


def private_keys(text: str) -> Iterator[Span]:
    return (captured(found, "secret") for found in _PRIVATE_KEY.finditer(text))


def self_evident_secrets(text: str) -> Iterator[Span]:
    """Web tokens, password hashes, and passwords written to satisfy a policy."""
    for pattern in (*_SELF_EVIDENT, _WORD_DIGITS_MARK):
        yield from (Span(*found.span(), "secret") for found in pattern.finditer(text))
    for found in _WITH_MARKS.finditer(text):
        if len(found[0]) >= 12 and looks_like_password(found[0]):
            yield Span(*found.span(), "secret")


def random_tokens(text: str) -> Iterator[Span]:
    """Find generated text that is not labelled as public. Hex counts only if it is labelled as a secret."""
    text = _PUBLIC_BLOCK.sub(lambda found: " " * len(found[0]), text)
    for found in _TOKEN.finditer(text):
        token, start = found[0], found.start()
        if token[1:].islower():
            continue
        core = (0, len(token)) if _encodes_a_password(token) else _random_core(token)
        if core and not _is_public(found):
            yield Span(start + core[0], start + core[1], "secret")


def _is_public(found: re.Match[str]) -> bool:
    """Whether a token is a public id or digest, going by its form or by the label before it."""
    lead = before(found.string, found.start(), 800)
    label = lead.rstrip(_TOKEN_CHARACTERS)
    token = lead[len(label) :] + found[0]
    return is_object_id(found[0]) or bool(_DIGEST.match(token) or _PUBLIC_LABEL.search(label[-30:]))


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


# Slots, which are places that hold nothing but a secret: a setting, a flag, a header, a part of a URL.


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
    pass(?:word|wd|phrase|code|wort)|(?<!by)(?<!com)pass|pwd|(?<![a-z]{6})pw|psk|secret|masterauth
    (?:secret|api|access|account|app|auth|client|crypt\w{0,3}|license|master|private|shared|signing)[_. -]?key
    (?:api|access|auth|bearer|bot|private|refresh|session)[_.-]?token|_token
""")
_NAME += r"(?:[_.-]?(?:value|base|b64|base64|prod|dev|staging|old|new|confirm\w{0,5}|plain|raw|str|\d{1,2}))?"
_NAME_STARTS = """pass pw psk secret master api access account app auth client crypt license private shared
    signing bearer bot refresh session _token"""
_TYPE = r"(?:: ?&?[\w.\[\]|?]{1,24} | string |\[\] )"
_ASSIGNED = r"[ \t]{0,30}(?:=>|[:?]?=(?!=)|:-?(?!:))[ \t]{0,30}"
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
    # XML and property lists
    Slot(_NAME_STARTS, rf"{_NAME}{_TAG_END}(?:<!\[CDATA\[)?([^<\]\n]{{1,200}})(?:]]>)?</"),
    # name: DB_PASSWORD, value: ...
    Slot(_NAME_STARTS, rf"""{_NAME}["']?[\s,{{]{{1,40}}["']?(?:value|default)["']? {{0,9}}[:=] ?{_VALUE}"""),
    # Settings with only a space before the value
    Slot("env arg setx set", rf"(?<!\S)(?:env|arg|setx|set -\w{{1,3}}) \w{{0,40}}?{_NAME} {_ARGUMENT}"),
    Slot("requirepass masterauth rootpw bindpw", rf"\w{{1,20}}+ {{1,20}}{_ARGUMENT}"),
    Slot("machine login", r"\w{1,9} \S{1,80}\s{1,20}password {1,9}(\S{1,200})(?=$| machine| account)"),
    Slot("authtoken set-token set-password", r"[a-z-]{9,12} ([^\s\"'`;|]{16,200}+)"),
    Slot("identified", rf"identified (?:with \w{{1,40}} )?by (?:password )?{_ARGUMENT}"),
    Slot(
        "authorization", rf"""\w{{13}}["'\]]{{0,2}} ?[:=,] ?["']?(?:bearer|basic|token|bot|apikey) {_BARE}"""
    ),
    Slot(
        "pin otp cvv cvc passcode",
        r"""(?<![a-z])[a-z]{3,8}["']?(?: is | ?[:=] ?)["']?(\d{4,8})\b(?![.-]\d)""",
    ),
    Slot("2fa mfa verification one-time recovery", r"[\w-]{3,12} code(?: is|:) (\d{3,4}[ -]?\d{3,4})\b"),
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
    _flag("sshpass mongo login cqlsh", "-p "),
    _flag("sqlcmd bcp isql mosquitto zip unzip ipmitool", "-P ?"),
    _flag("redis-cli valkey-cli", "-a "),
    _flag("ldap add-generic-password", "-w "),
    _flag("ssh-keygen", "-[NP] "),
    _flag("curl", r"-[a-zA-Z]{0,6}u \w{1,40}:"),
    _flag("openssl", "-k "),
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


# Passwords in prose, code and formats without a rule of their own: a likely value near a word like `login`.

_CUE_TEXT = """pass|pw|psk|secret|cred|login|logon|log-in|log in|logs in|logged in|logging in|signin|sign in
|signed in|auth|token|key|unlock|crypt|identified|admin|root|user|connect|sql|redis|mongo|ldap|ftp|smb|vpn
|wifi|wi-fi|wpa|ssid|smtp|imap|snmp|sasl|vault|bind|jwt|pdo|dsn|curl|hmac|cipher|secure|sudo|cookie|session
|hash|net use| -p| -u |kennwort|contrase|senha"""
_CUES = StringFinder(_CUE_TEXT.replace("\n", "").split("|"))
_PASSWORD_WORD = any_case(
    r"pass(?:word|wd|phrase|code)|\b(?:pwd?|pass|secret|creds|credentials|log ?in|sign ?in)\b"
)
_CREDENTIAL_CALL = any_case(r"(?:secret|key|credentials?|auth\w*|connect\w*)\W{0,12}(?:byte)?\(")

_CANDIDATES = [
    re.compile(r"""(?<=["'`])[^\s"'`/:=,<>\[\]{}]{6,200}+(?=["'`])"""),
    re.compile(r"(?<![^\s=:,])[^\W_]{1,30}+(?:(?!&\w{1,30}=)[@#$%&*!^+][^\W_]{0,30}+){1,8}+(?!\S\w)"),
    re.compile(r"(?<![\w$-])[A-Za-z0-9][\w-]{5,200}+(?:[!#$*]{1,3}(?!\w))?"),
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
_IN_MANY_LANGUAGES = either(r"""
    passwor[dt]|\bpw\b|kennwort|contraseña|senha|mot de passe|wachtwoord|hasło|heslo|şifre|lösenord|salasana
    парол|パスワード|密[码碼]|비밀번호
""")
_IS = r"(?:: |['’]s | (?:ist?|est?|é|è|är|je|jest|lautet|—) |[：は是为為는은] ?)"
_PASSWORD_IN_ANY_LANGUAGE = any_case(
    rf"""{_IN_MANY_LANGUAGES}.{{0,50}}?{_IS}["'`「]?(?a:(\w[\w@#$%&*!^+-]{{5,200}}+))"""
)
_UNSPEAKABLE = re.compile(r"(?:(?!sch|ch|ng|[cprs]z|st)[b-df-hj-np-tv-xz]){4}|q[^u]")
_BEFORE_PROGRAM = re.compile(r"(?:\b(?:install|run|npx|uvx|(?:uv|yarn|pnpm|poetry) add)|python3? -m) $")
_BEFORE_COMMAND = re.compile(r"""(?:^ *|["'`]|[$&|;] )$""")
_NAME_SO_FAR = re.compile(r"\w[.@]$|[\w.~]/[\w.-]+/$|(?:^|\s)[.~]?/$|import $")
_NAME_GOES_ON = re.compile(r"\.?[^\W_]|\(|/\w|://")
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
    for found in _QUOTED_PHRASE.finditer(text):
        if fills_a_slot(found[1]):
            yield captured(found, "secret")
    for found in _DOTTED.finditer(text):
        span = Span(*found.span(), "secret")
        if _is_announced(text, span) and is_dotted_phrase(found[0]):
            yield span


def passwords_in_any_language(text: str) -> Iterator[Span]:
    """Find the passwords after another language's word for one, as in `la contraseña es ...`.

    What follows may also be a foreign word, which our dictionary lacks.
    """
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
        return _is_public(found) or bool(re.fullmatch(r"[a-z_]{2,12}\.[\w.]+", found[0]))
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


# Keys in hex. They look just like a commit, a digest or an id, so the nearest label decides.

_HEX = any_case(r"(?<![^\W_])(?:0x)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{20,}+)(?![^\W_])")
_OBJECT_ID, _UUID, _COMMIT, _SHA256, _SHA512 = 24, 36, 40, 64, 128

_SECRET_HEX_LABEL = re.compile(
    either(r"""
        \w*(?:tokens?|secrets?|keys?|pass(?:word|wd|phrase)?|cookies?|auth|hooks?|sess(?:ion)?id)
        pwd?|psk|cred(?:ential)?s?|sig(?:nature)?|authorization|authenticat\w+|bearer|session|sid|dsn|salt
        pepper|seed|hmac|licen[sc]e|pat|otp|csrf|xsrf|jwt|login|invite|reset|magic|ping|(?:en|de)crypt\w*
        signing|unseal|appid|code
    """)
)
_PUBLIC_HEX_LABEL = re.compile(
    either(r"""
        commit\w*|rev(?:ision|ert\w*)?|ref|head|git|merge\w*|cherry|bisect|blob|tree|parent|pinned|version
        sha\w{0,3}|digest|hash\w*|checksum|md|sum|etag|integrity|fingerprint|thumbprint|gpg|recv|public|pub
        ids?|[ugu]?uid|\w*request\w*|trace\w*|span|correlation|tenant|subscription|cache\w*|idempotency
        image|container|layer|build|job|run|order|object|artifact|row|record|index|gist
        primary|foreign|partition|dedup\w*|duplicate
    """)
)
_BEFORE_PUBLIC = {
    _COMMIT: re.compile(r"(?:@|/commit/| (?:in|at|on|since|onto|after|before) )\Z"),
    _UUID: any_case(
        r"(?:session(?:.?id\W{1,5}|\b[^=:]{0,30})|\b(?:user|account|bucket|device|task|file) |uploads?/)\Z"
    ),
}
_BEFORE_SECRET = re.compile(r"""(?:hooks?\b\S*/\S*| (?:-u|--user) ?["']?)\Z""")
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
