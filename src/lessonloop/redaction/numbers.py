"""Detectors for the numbers that point to somebody: cards, accounts, phones, and ids of many countries.

A label settles a number. Presidio judges the others, by each country's format and check digits. It takes
most of a second to import, so it is asked only about what is no date, version or count.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from lessonloop.redaction.text import Kind, Span, after, any_case, before, either

if TYPE_CHECKING:
    from presidio_analyzer import EntityRecognizer

_IDS = """AuAbn AuMedicare AuTfn CaSin DeHealthInsurance DeIdCard DeSocialSecurity DeTaxId DeVatId EsNie EsNif
    FiPersonalIdentityCode InAadhaar InGstin InPan ItFiscalCode KrFrn KrRrn NgNin Nhs PhUmid PlPesel
    SePersonnummer SgFin ThTnin TrNationalId UkDrivingLicence UkNino UsItin UsMbi UsSsn ZaIdNumber"""
_REGIONS = "US GB DE FR ES IT NL PL SE TR IN CN JP KR SG AU BR MX ZA NG"
_DISTINCTIVE = 0.5
"""Presidio's score for a format that little else has. With right check digits it gives 1."""

_NUMBER = re.compile(
    r"""(?=[A-Z\d(+])(?<![A-Za-z0-9+])(?<!\d[.:/-])
        (?:\+|\((?=\+?\d{1,5}\))\+?|[A-Z]{1,3}-|[A-Z]{2}[ ](?=\d\d[ ]))?[A-Z]{0,6}+\d[A-Z\d]{0,33}+
        (?:(?:[ ./+-]|\)[ -]?|[ ]?\()      # further groups, which may be a bank's code or a last letter
           (?:[A-Z]{0,3}\d[A-Z\d]{0,16}+|[A-Z]{4}(?=[ ]\d{4})|(?!I\b)[A-Z](?![\w'’]))){0,8}
        (?!(?!x\d{1,5}\b)[A-Za-z0-9]|[.:-]\d)""",
    re.X,
)
# Dates, times, build numbers, versions, addresses, standards, counts and UUIDs.
_TECHNICAL = re.compile(
    either(r"""
        .*\b(?:19|20)\d\d([-/.])[01]\d\1[0-3]\d.*|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d.*
        1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?|20[1-3]\d[01]\d[0-3]\d(?:[-T.]?\d{1,6}Z?)?
        \d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}(?:/\d+)?|\d{1,3}\.\d{1,2}\.\d+.*|(?:CVE|RFC|ISO|CWE)\b.*
        \(?0\.\d.*|\(?[1-9]\d{0,4}/\d+|[\dA-F]{8}(?:-[\dA-F]{4}){3}-[\dA-F]{12}
    """)
)
_LABEL_END = (
    r"s?(?![a-z])(?:[_ .-]?(?:number|num|no|nr|id|code)\b)?"
    r"(?:[^\w\n]{0,6}|\W{1,3}(?:[^\W\d]{1,12}\W{1,4}){1,2})$"
)
_PHONE_LABEL = any_case(
    either(r"""
        phone|mobile?|msisdn|whatsapp|wa\.me|tel[eé]?f\w+|téléphone|celular|móvil|handy|телефон
        (?:電話|电话|手机)\w{0,3}
        (?<![a-z])(?:tel|cell|fax|sms|call(?:ed|er)?|dial|text(?:ed)?|ring|reach)
    """)
    + _LABEL_END
)
_ID_LABEL = any_case(
    either(r"""
        social(?:.?security|.?insurance| is)|sécurité sociale|national.?(?:id|insurance)|passport|reisepass
        (?:tax|vat|personal|citizen|steuer).?(?:id|n[uor])|pasaporte|id.?card|driv\w+.?licen[sc]e|medicare
        personn?ummer|codice.?fiscale|aadhaa?r|medical.?record|sort.?code|routing|birth\w*|\bborn
        (?:customer|shopper|patient|member|employee|holder|kunden)[\w.-]{0,10}|num[eé]ro client|konto\w*
        (?:card|health|policy)[_ .-]?(?:number|num|no\b|#)|account|acct|a/c|payer
        cuenta|conta|身份证|주민\w*|계좌\w*|マイナンバー|паспорт|снилс
        (?<![a-z])(?:ssn|sin|itin|ein|tin|nino|ni|nhs|nir|dni|nie|nif|cpf|cnpj|curp|cuil|rut|bsn|pesel|cpr|cnp
        oib|nric|nik|hkid|pan|tfn|iban|clabe|cbu|mrn|dob|vat|ahv|hetu|rrn)
    """)
    + _LABEL_END
)
_BIRTH = any_case(r"birth|born|dob")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d([.-])\d{3}\1)\d{4}")
_WITH_TRUNK_CODE = re.compile(r"\(?0[1-9]\d{0,3}\)?(?:[ ./-]?\d{2,8}){1,4}")
# The ids of Brazil and Chile; Denmark, Czechia and Malaysia; Switzerland; and China, which Presidio lacks.
_OTHER_IDS = re.compile(
    either(r"""
        \d{2,3}\.\d{3}\.\d{3}[-/][\dK-]+
        \d{6}[-/](?:\d\d-)?\d{4}
        756\.[\d.]{12}
        \d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]
    """)
)
_TEST_CARD = re.compile(r"(?:42)+|41+|40{9}\d+|5{12}4444|378282246310005|(\d)\1+")
_CUSTOMER_ID = re.compile(
    r"(?<![^\W_])(?:cus|cust|customer|acct|usr|user|org|tenant|pm|card)_(?=[A-Za-z]*\d)[A-Za-z0-9]{12,40}\b"
)
_CUSTOMER_ID_END = re.compile(r"_[A-Za-z0-9]{12}")
"""A part of that, which is much quicker to search for."""
_LONGEST_ID = 14
"""What is longer may be a card or an account."""


class _Format(NamedTuple):
    """Something that Presidio finds in a number, and the words that must be near it, if any."""

    span: Span
    context: re.Pattern[str] | None


def personal_numbers(text: str) -> Iterator[Span]:
    for found in _NUMBER.finditer(text):
        if len(found[0]) > 6 and len(digits := re.sub(r"\D", "", found[0])) > 3:
            yield from () if _TEST_CARD.fullmatch(digits) else _judged(found, digits)
    if _CUSTOMER_ID_END.search(text):
        yield from (Span(*found.span(), "id") for found in _CUSTOMER_ID.finditer(text))


def _judged(found: re.Match[str], digits: str) -> Iterator[Span]:
    number, at, lead = found[0], found.start(), before(found.string, found.start())
    label = _ID_LABEL.search(lead)
    if _TECHNICAL.fullmatch(number) and not (label and (_BIRTH.search(label[0]) or number.isdigit())):
        return
    if (label and len(digits) > 5 and len(number) <= _LONGEST_ID) or _OTHER_IDS.fullmatch(number):
        yield Span(*found.span(), "id")
    elif _is_phone(number, digits, lead):
        yield Span(*found.span(), "phone")
    elif len(number) > 8:
        nearby = f"{lead} {after(found.string, found.end(), 30)}"
        formats = [one.span for one in _formats(number) if not one.context or one.context.search(nearby)]
        yield from (Span(at + start, at + end, kind) for start, end, kind in formats)
        yield from [Span(*found.span(), "id")] if label else ()


def _is_phone(number: str, digits: str, lead: str) -> bool:
    if not 7 <= len(digits) <= 15 or re.search("[A-Z]", number):
        return False
    is_grouped = not number.isdigit() and 9 < len(digits) < 13
    return bool(
        ("+" in number[:2] and len(digits) > 9)
        or _NORTH_AMERICAN.fullmatch(number)
        or (is_grouped and _WITH_TRUNK_CODE.fullmatch(number))
        or _PHONE_LABEL.search(lead)
    )


@lru_cache(maxsize=10_000)
def _formats(number: str) -> list[_Format]:
    """One in ten runs of digits passes any check, so only one with groups or letters stands by itself."""
    formats = []
    for recognizer, kind, context in _recognizers():
        for result in recognizer.analyze(number, recognizer.supported_entities, None):  # type: ignore[arg-type]
            value = number[result.start : result.end]
            is_account = kind in ("card", "iban") and len(value) > _LONGEST_ID
            if value == number or is_account:
                is_distinctive = not value.isdigit() and (result.score >= _DISTINCTIVE or kind == "phone")
                span = Span(result.start, result.end, kind)
                formats.append(_Format(span, None if is_account or is_distinctive else context))
    return formats


@cache
def _recognizers() -> list[tuple["EntityRecognizer", Kind, re.Pattern[str]]]:
    """Presidio's engine is never built: it would download a spaCy model and a list of domain suffixes."""
    from presidio_analyzer import predefined_recognizers as presidio

    phones = presidio.PhoneRecognizer(context=["phone"], supported_regions=_REGIONS.split(), leniency=3)
    recognizers: list[tuple[EntityRecognizer, Kind]] = [
        (presidio.CreditCardRecognizer(), "card"),
        (presidio.IbanRecognizer(), "iban"),
        (phones, "phone"),
        *((getattr(presidio, f"{name}Recognizer")(), "id") for name in _IDS.split()),
    ]
    return [(one, kind, _any_word(set(one.context) - {"id"})) for one, kind in recognizers]


def _any_word(words: set[str]) -> re.Pattern[str]:
    return any_case(rf"(?<![a-z])(?:{'|'.join(map(re.escape, words))})(?![a-z])")
