"""The full pass: Presidio's engine, with our detectors as its recognizers."""

from collections.abc import Iterator, Sequence, Set
from typing import Any, cast

from presidio_analyzer import AnalyzerEngine, EntityRecognizer, RecognizerRegistry, RecognizerResult
from presidio_analyzer.nlp_engine import NoOpNlpEngine

from lessonloop.redaction import accounts, numbers
from lessonloop.redaction.names.fields import listed_people, named_fields
from lessonloop.redaction.names.model import load_name_model
from lessonloop.redaction.names.prose import ProseNames
from lessonloop.redaction.names.uncased import uncased_names
from lessonloop.redaction.spans import KINDS, Detector, Kind, Span


class Recognizer(EntityRecognizer):
    def __init__(self, detect: Detector) -> None:
        super().__init__(supported_entities=list(KINDS))
        self._detect = detect

    def load(self) -> None:
        """A detector loads what it needs by itself."""

    def analyze(self, text: str, entities: list[str], nlp_artifacts: Any = None) -> list[RecognizerResult]:
        return [RecognizerResult(kind, start, end, score=1) for start, end, kind in self._detect(text)]


def full_analyzer(fast_pass: Sequence[Detector], tools: Set[str]) -> Detector:
    """Stock Presidio is never built: it would download a spaCy model and a list of domain suffixes."""
    detectors: list[Detector] = [
        *fast_pass,
        accounts.logins,
        accounts.mentions,
        accounts.owners,
        numbers.cards,
        numbers.ibans,
        numbers.phones,
        numbers.public_addresses,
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
