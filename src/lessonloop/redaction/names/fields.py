"""Names that a label gives away, in headers, records and settings, where there is no sentence to read."""

import re
from collections.abc import Iterator

from lessonloop.redaction.patterns import any_case, either
from lessonloop.redaction.spans import Kind, Span, captured
from lessonloop.redaction.words import is_english, is_proper, is_technical_phrase, pieces

PARTICLE = r"(?:d[aeiou]s?|del|della|de[nr]|van|von|la|le|los|el|al|bin|ten|ter|y|zu)"
_CAPITALISED = r"(?![a-zß-ÿ])[^\W\d_]{1,30}+(?:(?:-|['’](?!s\b))[^\W\d_]{1,30}+){0,3}"
_GAP = rf"(?:(?<=\b\w)\.)? (?:{PARTICLE} ){{0,2}}"
_NAME = rf"(?-i:({_CAPITALISED}(?:{_GAP}{_CAPITALISED}){{0,4}}))(?![\w(]|\.\w)"
_IS = r"""["'_\]]{0,2}(?: {0,9}(?:=>|:=|[:=>]) {0,9}\[?["']?| ["'])"""
_PERSON_LABEL = either(r"""
    (?:first|last|full|given|family|middle|sur|display|real|nick|user|author|contact|holder)[ _.-]?name
    author|committer(?:_name)?|tagger|assignee|reviewer|reporter|maintainer|approver|requester|owner
    recipient|sender|patient|employee|cardholder|contact|(?:ed|off)[ _-](?:by|to)
""")
_ORG_LABEL = either(r"""
    (?:customer|client|company|tenant|org|organi[sz]ation|employer|merchant|partner)(?:[ _.-]?name)?
    account[ _.-]?name
""")
_FIELDS: dict[re.Pattern[str], Kind] = {
    any_case(rf"{_PERSON_LABEL}s?{_IS}{_NAME}"): "person",
    any_case(rf"(?:@author|\b(?-i:Mrs?|Ms|Dr|Prof)\.?) {_NAME}"): "person",
    any_case(rf"""(?<![\w'’-]){_NAME}"? [<(]<?(?:[\w.+-]{{1,64}}@|EMAIL_\d)"""): "person",
    any_case(rf"\({_NAME} {{1,30}}\d{{4}}-\d\d-\d\d "): "person",  # git blame
    any_case(rf"{_ORG_LABEL}{_IS}{_NAME}"): "org",
    any_case(rf"(?:copyright|©)(?: \(c\))? \d{{4}}(?:-\d{{4}})?,? {_NAME}"): "org",
}
_PEOPLE = any_case(r"\b(?:attendees|participants|present|reviewers|authors|maintainers|cc): .{1,300}")
_IN_LIST = re.compile(rf"(?:(?<=[:,;] )|(?<= and )){_NAME}(?=[,;]| and | \(|$)")


def named_fields(text: str) -> Iterator[Span]:
    for pattern, kind in _FIELDS.items():
        for found in pattern.finditer(text):
            span = captured(found, kind)
            first, _, rest = found[1].partition(" ")
            if span.start == found.start() and is_english(first) and not is_proper(first):
                span = span._replace(start=span.end - len(rest))  # No label marks where this name begins.
            if _is_name(text[span.start : span.end]):
                yield span


def listed_people(text: str) -> Iterator[Span]:
    for line in _PEOPLE.finditer(text):
        for found in _IN_LIST.finditer(text, *line.span()):
            if _is_name(found[1]) or is_proper(found[1]):
                yield captured(found, "person")


def _is_name(value: str) -> bool:
    words, parts = value.split(), pieces(value)
    if is_technical_phrase(value):
        return len(words) > 1 and all(is_proper(word) or len(word) == 2 for word in words)
    is_class = len(words) == 1 and len(parts) > 1 and is_technical_phrase(parts[-1])
    return not is_class
