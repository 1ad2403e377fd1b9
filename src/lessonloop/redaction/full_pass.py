"""The full pass, for what the team sees: Presidio's engine, with our detectors as its recognizers.

Importing this loads Presidio, numpy and the tokenizer, so the fast pass must not.
"""

import ipaddress
import re
from collections.abc import Iterator, Sequence, Set
from typing import Any, cast

import phonenumbers
from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer.nlp_engine import NoOpNlpEngine
from presidio_analyzer.predefined_recognizers import CreditCardRecognizer, IbanRecognizer

from lessonloop.redaction import accounts
from lessonloop.redaction.name_model import load_name_model
from lessonloop.redaction.names import ProseNames, listed_people, named_fields, uncased_names
from lessonloop.redaction.text import KINDS, Detector, Kind, Span, after, before


class Recognizer(EntityRecognizer):
    """One of our detectors, in the form that Presidio's engine takes."""

    def __init__(self, detect: Detector) -> None:
        super().__init__(supported_entities=list(KINDS))
        self._detect = detect

    def load(self) -> None:
        """A detector loads what it needs by itself."""

    def analyze(self, text: str, entities: list[str], nlp_artifacts: Any = None) -> list[RecognizerResult]:
        return [RecognizerResult(kind, start, end, score=1) for start, end, kind in self._detect(text)]


def full_pass(fast_pass: Sequence[Detector], tools: Set[str]) -> Detector:
    """One detector that runs them all.

    Stock Presidio is never built: it would download a spaCy model and a list of domain suffixes.
    """
    detectors: list[Detector] = [
        *fast_pass,
        accounts.logins,
        accounts.mentions,
        accounts.owners,
        cards,
        ibans,
        phones,
        public_addresses,
        named_fields,
        listed_people,
        uncased_names,
        ProseNames(load_name_model(), tools),
    ]
    engine = AnalyzerEngine(
        registry=RecognizerRegistry([Recognizer(detect) for detect in detectors]),
        nlp_engine=NoOpNlpEngine([{"lang_code": "en", "model_name": "none"}]),
    )

    def analyze(text: str) -> Iterator[Span]:
        for result in engine.analyze(text, language="en"):
            span = Span(result.start, result.end, cast(Kind, result.entity_type))
            if span.kind != "user" or text[span.start : span.end].lower() not in tools:
                yield span

    return analyze


# Cards, bank accounts, telephones and IP addresses, told apart from versions, timestamps and ids.

_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:([ -]?)\d{4}\1\d{4}\1\d{4}|([ -]?)\d{6}\2\d{4,5})(?!\w|[.-]\d)")
_TEST_CARD = re.compile(r"(?:42)+|41+|40{9}\d+|5{12}4444")
_IBAN = re.compile(r"(?<![^\W_])[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?(?![^\W_])")
_CARDS, _IBANS = CreditCardRecognizer(), IbanRecognizer()

_NUMBER = re.compile(r"(?<![\w.+/-])(?:\+|\(\+?)?\d(?:[ .()-]{0,2}\d){6,16}(?!(?!x\d{1,5}\b)\w|[.:-]\d)")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d([.-])\d{3}\1)\d{4}")
_PHONE_LABEL = re.compile(
    r"(?:phone|mobile|msisdn|whatsapp|\b(?:tel|cell|fax|sms|call(?:ed|er)?|dial|text(?:ed)?|ring|reach))[^\d]{0,25}$",
    re.I,
)
_NOT_A_PHONE = re.compile(r"\d{4}-\d\d-\d\d.*|1\d{9}(?:\d{3})?|\d+\.\d+|\d+(?:\.\d+){3}")

_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)")
_IPV6 = re.compile(r"(?<![^\W_])[23][0-9a-fA-F]{3}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w])")
_VERSION_LABEL = re.compile(
    r"(?:[=~<>!]=|[a-z]-|\^|(?:version|\bver|\bv|release|build|chrome|edge?|firefox|kernel|sdk|driver|firmware)\W{1,4}"
    r"|(?:upgrad|bump|downgrad|pin|install)\w* [^\n]{0,40})$",
    re.I,
)
_ADDRESS_LABEL = re.compile(r"(?:ip|addr(?:ess)?|src|dst|host|client|peer|allow|deny|ssh|ping)\W{1,4}$", re.I)
_WELL_KNOWN = {"1.1.1.1", "1.0.0.1", "8.8.8.8", "8.8.4.4", "9.9.9.9", "1.2.3.4", "208.67.222.222"}


def cards(text: str) -> Iterator[Span]:
    for found in _CARD.finditer(text):
        if _CARDS.validate_result(found[0]) and not _TEST_CARD.fullmatch(re.sub(r"\D", "", found[0])):
            yield Span(*found.span(), "card")


def ibans(text: str) -> Iterator[Span]:
    for found in _IBAN.finditer(text):
        for result in _IBANS.analyze(found[0], _IBANS.supported_entities):
            yield Span(found.start() + result.start, found.start() + result.end, "iban")


def phones(text: str) -> Iterator[Span]:
    for found in _NUMBER.finditer(text):
        if _is_phone(found[0], before(text, found.start())):
            yield Span(*found.span(), "phone")


def _is_phone(number: str, lead: str) -> bool:
    if "+" in number:
        digits = re.sub(r"\D", "", number)
        return len(digits) > 9 and any(
            phonenumbers.is_possible_number_string(f"+{digits[:length]}", "US") for length in range(10, 16)
        )
    if _NORTH_AMERICAN.match(number):
        return True
    is_national = (
        re.fullmatch(r"0[1-9]\d{1,3}[ -]\d{3,8}(?:[ -]\d{3,4})?|0[1-9](?: \d\d){4}", number)
        and len(number) > 10
    )
    return bool(is_national or _PHONE_LABEL.search(lead)) and not _NOT_A_PHONE.fullmatch(number)


def public_addresses(text: str) -> Iterator[Span]:
    """Find the public IP addresses. Private, loopback and documentation addresses identify nobody."""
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
    parts = [int(part) for part in found[0].split(".")]
    if re.match(r":\d|/\d| port", after(found.string, found.end())) or min(parts[:3]) > 30:
        return False
    is_small = (
        max(parts[:3]) < 20 and 0 in parts and not _ADDRESS_LABEL.search(before(found.string, found.start()))
    )
    return is_small or bool(_VERSION_LABEL.search(before(found.string, found.start())))
