"""Names in a script without capitals, which the model cannot read, inside an English sentence."""

import re
from collections.abc import Iterator

from lessonloop.redaction.names import cues
from lessonloop.redaction.spans import Span, after, before

_EAST_ASIAN = r"[\u3005\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]{1,6}+"
_HEBREW_ARABIC_INDIC_THAI = r"[\u0590-\u06ff\u0900-\u0e7f]{2,20}+"
_WORD = f"(?:{_EAST_ASIAN}|{_HEBREW_ARABIC_INDIC_THAI})"
_NAME = re.compile(rf"(?<!\w){_WORD}(?: {_WORD}){{0,4}}+(?!\w)")


def uncased_names(text: str) -> Iterator[Span]:
    for found in _NAME.finditer(text):
        lead, rest = before(text, found.start()), after(text, found.end())
        if any(cue.fits(lead, rest) for cue in (cues.ONLY_PEOPLE, cues.PERSON, cues.CUSTOMER)):
            yield Span(*found.span(), "person")
