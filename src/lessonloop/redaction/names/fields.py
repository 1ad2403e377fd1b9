"""Names that a label gives away, in headers, records and settings, where there is no sentence to read."""

import re
from collections.abc import Iterator

from lessonloop.redaction.spans import Kind, Span, captured
from lessonloop.redaction.words import GRAMMAR, is_english, is_proper, is_technical_phrase, pieces

CAPITALISED = r"(?![a-zß-ÿ])[^\W\d_]{1,30}+(?:(?:-|['’](?!s\b))[^\W\d_]{1,30}+){0,3}"
PARTICLE = r"(?:d[aeiou]s?|del|della|de[nr]|van|von|la|le|los|el|al|bin|ten|ter|y|zu)"
_NAME = (
    rf"(?-i:({CAPITALISED}(?:(?:(?<=\b\w)\.)?\ (?:{PARTICLE}\ ){{0,2}}{CAPITALISED}){{0,4}}))(?![\w(]|\.\w)"
)
_IS = r"""["'\]]{0,2}(?:\ {0,9}(?:=>|:=|[:=>])\ {0,9}\[?["']?|\ ["'])"""
_PERSON_LABEL = r"""(?:first|last|full|given|family|middle|sur|display|real|nick|user|author|committer|contact|holder)[\ _.-]?name
    |author|committer|assignee|reviewer|reporter|maintainer|approver|requester|recipient|sender|patient|employee|cardholder
    |contact|owner|tagger|(?:[a-z]{2,12}ed|off)[\ _-](?:by|to)"""
_ORG_LABEL = r"(?:customer|client|company|tenant|org|organi[sz]ation|employer|merchant|partner)(?:[\ _.-]?name)?|account[\ _.-]?name"
_FIELDS: list[tuple[Kind, re.Pattern[str]]] = [
    (kind, re.compile(pattern, re.X | re.I))
    for kind, pattern in (
        ("person", rf"(?:{_PERSON_LABEL})s?{_IS}{_NAME}"),
        ("person", rf"(?:@author|\b(?:Mrs?|Ms|Dr|Prof)\.?)\ {_NAME}"),
        ("person", rf"""(?<![\w'’-]){_NAME}"?\ [<(]<?(?:[\w.+-]{{1,64}}@|EMAIL_\d)"""),
        ("person", rf"\({_NAME}\ {{1,30}}\d{{4}}-\d\d-\d\d\ "),
        ("org", rf"(?:{_ORG_LABEL}){_IS}{_NAME}"),
        ("org", rf"(?:copyright|©)(?:\ \(c\))?\ \d{{4}}(?:-\d{{4}})?,?\ {_NAME}"),
    )
]


def named_fields(text: str) -> Iterator[Span]:
    for kind, pattern in _FIELDS:
        for found in pattern.finditer(text):
            span = captured(found, kind)
            first, _, rest = found[1].partition(" ")
            if first.lower() in GRAMMAR or (
                rest and is_english(first) and not is_proper(first) and kind == "person"
            ):
                span = span._replace(start=span.end - len(rest))
            if _is_name(text[span.start : span.end]):
                yield span


def _is_name(value: str) -> bool:
    words = value.split()
    if is_technical_phrase(value):
        return len(words) > 1 and all(map(is_proper, words))
    is_type = len(words) == 1 and len(pieces(value)) > 1 and is_technical_phrase(pieces(value)[-1])
    return not is_type
