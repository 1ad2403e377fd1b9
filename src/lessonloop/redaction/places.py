"""Detectors for where somebody is: host names, IP addresses and postal addresses."""

import ipaddress
import re
from collections.abc import Iterator

from lessonloop.redaction.text import Span, after, any_case, before, captured, either
from lessonloop.redaction.words import NAMELIKE, is_common, is_english, is_known, pieces

# A host goes as a whole, since what is left of it would still tell of the network.

_INTERNAL = "internal|intern|intranet|intra|corp|lan|local|localdomain|home|private|priv|office|consul"
_PUBLIC = "com|net|org|io|co|ai|cloud|dev|app|biz|eu|de|uk|fr|nl|ch|at|se|dk|es|br|jp|cn|au|ca|mx"
_HOST = any_case(
    rf"(?<![\w.-])(?:[a-z0-9][a-z0-9-]{{0,62}}+\.){{1,8}}(?:({_INTERNAL})|{_PUBLIC})(?![\w(-]|\.\w)"
)
_ACCOUNT_IN_HOST = re.compile(r"[0-9a-f]{20}|\d{10}")
_LAPTOP = re.compile(
    r"(?<![\w-])([^\W\d_]{2,30}+)(?:['’]s |-(?:[^\W\d_]{2,30}-)?)"
    r"(?i:MacBook|MBP|MBA|iMac|Mac-mini|ThinkPad|XPS|laptop|PC)\b(?:[ -](?i:Pro|Air)|-\w{1,4}\b){0,2}"
    r"|\b(?:DESKTOP|LAPTOP|WIN)-[A-Z0-9]{7,11}\b"
)


def hosts(text: str) -> Iterator[Span]:
    for found in _HOST.finditer(text):
        *names, _ = pieces(found[0])
        is_url = before(text, found.start(), 2).endswith(("//", "@"))
        is_fine = _is_generic if found[1] or is_url else _is_no_name
        if not all(map(is_fine, names)) or _ACCOUNT_IN_HOST.search(found[0]):
            yield Span(*found.span(), "host")
    for found in _LAPTOP.finditer(text):
        if not (found[1] and is_common(found[1])):
            yield Span(*found.span(), "host")


def _is_generic(word: str) -> bool:
    return len(word) < 4 or is_common(word) or (is_known(word) and not is_english(word))


def _is_no_name(word: str) -> bool:
    """A dotted name that ends like a domain may be code, such as `self.router.app`."""
    return _is_generic(word) or (is_known(word) and word.lower() not in NAMELIKE)


# Private, loopback and documentation addresses identify nobody.

_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)")
_IPV6 = re.compile(r"(?<![^\W_])[23][0-9a-fA-F]{3}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w])")
_VERSION_LABEL = any_case(
    r"(?:[=~<>!]=|[a-z]-|\^|(?:version|\bver|\bv|release|build|chrome|edge?|firefox|kernel|sdk|driver|firmware)\W{1,4}"
    r"|(?:upgrad|bump|downgrad|pin|install)\w* [^\n]{0,40})$"
)
_ADDRESS_LABEL = any_case(r"(?:ip|addr(?:ess)?|src|dst|host|client|peer|allow|deny|ssh|ping)\W{1,4}$")
_WELL_KNOWN = {"1.1.1.1", "1.0.0.1", "8.8.8.8", "8.8.4.4", "9.9.9.9", "1.2.3.4", "208.67.222.222"}


def public_addresses(text: str) -> Iterator[Span]:
    for found in _IPV4.finditer(text):
        if _is_public(found[0]) and not _is_version(found):
            yield Span(*found.span(), "ip")
    yield from (Span(*found.span(), "ip") for found in _IPV6.finditer(text) if _is_public(found[0]))


def _is_public(written: str) -> bool:
    try:
        address = ipaddress.ip_address(written)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast and written not in _WELL_KNOWN


def _is_version(found: re.Match[str]) -> bool:
    parts, lead = [int(part) for part in found[0].split(".")], before(found.string, found.start())
    if re.match(r":\d|/\d| port", after(found.string, found.end())) or min(parts[:3]) > 30:
        return False
    is_small = max(parts[:3]) < 20 and 0 in parts and not _ADDRESS_LABEL.search(lead)
    return is_small or bool(_VERSION_LABEL.search(lead))


# A street with its number, and the flat, town and postcode that follow it.

_PARTICLES = r"(?:(?:d[aeiou]s?|del?|la|le|les|los|van|von|am|an|der|den) ){0,2}"
_NAME = r"(?![a-zß-ÿ])[^\W\d_][\w'’-]{0,30}+"
_NAMES = rf"{_NAME}(?:\.? {_PARTICLES}{_NAME}){{0,3}}"
_HOUSE = r"\d{1,5}[A-Za-z]?(?:[/-]\d{1,4})?(?!\w|\.\d)"
_AFTER_ITS_NAME = either(r"""
    Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Ct|Place|Pl|Square|Terrace|Close
    Crescent|Parkway|Highway|Circle|Trail|Row|Gardens?|Walk|Park|Hill|Grove|Plaza|Marg|Nagar|Mews|Loop|Alley
""")
_BEFORE_ITS_NAME = either(r"""
    rue|avenue|av\.?|avenida|boulevard|bd|chemin|impasse|allée|quai|calle|carrer|paseo|plaza|camino|rua
    praça|travessa|alameda|(?-i:Via)|viale|piazza|corso|vicolo|ul\.|ulica|aleja|al\.|jalan|jl\.|ул\.
""")
_JOINED_TO_IT = either(r"""
    stra(?:ss|ß)e|str\.|weg|platz|allee|gasse|damm|ufer|(?-i:Ring)
    straat|laan|plein|gracht|gatan|vägen|vej|gade|veien|katu
""")
_STREET = either(rf"""
    {_HOUSE},? (?:{_NAME}\.? |\d{{1,3}}(?:st|nd|rd|th) ){{1,3}}(?i:{_AFTER_ITS_NAME})\b
    {_HOUSE},? (?i:{_BEFORE_ITS_NAME}) {_PARTICLES}(?:[dl]['’])?{_NAMES}
    (?i:{_BEFORE_ITS_NAME}) {_PARTICLES}(?:[dl]['’])?{_NAMES},? {_HOUSE}
    (?![a-z])(?:{_NAME} )?[\w-]{{0,40}}?(?i:{_JOINED_TO_IT}) {_HOUSE}
    P\.? ?O\.? Box \d+
""")
_FLAT = r"(?:(?i:apt|apartment|suite|ste|unit|flat|floor|studio|int|piso)\.? |#)\w{1,5}"
_POSTCODE = either(r"""
    [A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}\b
    (?:\d{4,6}|\d{2,5}-\d{3,4})(?![\w-])
""")
_TOWN = (
    rf"(?:(?:, {_NAMES}){{0,2}}?(?:, |\n)(?:{_POSTCODE} {_NAMES}|{_NAMES},? (?:[A-Z]{{2,3}} )?{_POSTCODE}))"
)
_LABEL = r"""(?i:(?:street|addr(?:ess)?|adresse|anschrift|line_?[12])["']? ?(?:=>|[:=]) ?["']?|lives at )"""
_POSTAL = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w.:/-])((?:{_FLAT},? )?{_STREET}(?:,? {_FLAT})?{_TOWN}?)",
        rf"(?<![\w.:/-])({_HOUSE} {_NAMES}(?:,? {_FLAT}{_TOWN}?|(?=, ){_TOWN}))",
        rf"(?<![\w-])((?:Flat|Studio|Apt\.?) \d\w{{0,4}}, {_NAMES}{_TOWN}?)",
        rf"(?i:post(?:al)?[_ ]?code|zip(?:[_ ]?code)?)\W{{1,5}}({_POSTCODE})",
        rf"{_LABEL}((?:{_HOUSE},? {_NAMES}|{_NAMES},? {_HOUSE})(?:,? {_FLAT})?{_TOWN}?)",
    )
]


def postal_addresses(text: str) -> Iterator[Span]:
    return (captured(found, "address") for pattern in _POSTAL for found in pattern.finditer(text))
