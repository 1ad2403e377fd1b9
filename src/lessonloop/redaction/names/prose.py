"""People and companies in running text. The model reads; word lists and cues keep it off tools."""

import re
from collections.abc import Iterator, Sequence, Set

from lessonloop.redaction.names import cues
from lessonloop.redaction.names.candidates import Word, doubtful_sentences, fits, is_addressed, is_namesake
from lessonloop.redaction.names.fields import PARTICLE
from lessonloop.redaction.names.model import NameModel, Reading
from lessonloop.redaction.spans import Kind, Span, after, before, starts_sentence
from lessonloop.redaction.words import is_english, is_proper, pieces

_PARTICLES = re.compile(rf"\b(?:{PARTICLE} ){{1,2}}$")


class ProseNames:
    def __init__(self, model: NameModel, tools: Set[str]) -> None:
        self._model = model
        self._tools = tools
        self._readings: dict[tuple[str, ...], list[Reading]] = {}

    def __call__(self, text: str) -> Iterator[Span]:
        sentences = list(doubtful_sentences(text, self._tools))
        unread = list(dict.fromkeys(each.shown for each in sentences if each.shown not in self._readings))
        self._readings.update(zip(unread, self._model.read(unread), strict=True))
        for sentence in sentences:
            readings = self._readings[sentence.shown]
            for run in sentence.runs:
                name = _trimmed(text, run, readings)
                if name and (kind := _kind(text, name, [readings[word.number] for word in name])):
                    particles = _PARTICLES.search(before(text, name[0].start, 12))
                    yield Span(name[0].start - len(particles[0] if particles else ""), name[-1].end, kind)


def _trimmed(text: str, run: list[Word], readings: Sequence[Reading]) -> list[Word]:
    """Without the words at either end that only happen to have a capital, as in `Restart Acme Redis`."""
    inside = [index for index, word in enumerate(run) if _belongs(text, word, run, readings[word.number])]
    return run[inside[0] : inside[-1] + 1] if inside else []


def _belongs(text: str, word: Word, run: list[Word], reading: Reading) -> bool:
    if word is run[-1] and _ends_like_company(run):
        return True
    if word.is_known or len(word.text) == 1:
        return reading.person > 0.5 or (sum(reading) > 0.5 and _is_part_of_company(text, word, run))
    is_opening = word is run[0] and len(run) > 1 and starts_sentence(text, word.start)
    return not (is_opening and is_english(word.text) and not is_proper(word.text) and sum(reading) < 0.5)


def _is_part_of_company(text: str, word: Word, run: list[Word]) -> bool:
    """Companies and tools both take their names from the dictionary, as in Stone Falcon."""
    if word.is_tool and (len(run) == 1 or not (is_english(word.text) or is_namesake(word))):
        return False
    is_pair = (
        word.is_tool and len(run) == 2 and any(not each.is_known and is_english(each.text) for each in run)
    )
    return is_pair or _ends_like_company(run) or fits(cues.CUSTOMER, text, run)


def _ends_like_company(run: list[Word]) -> bool:
    return len(run) > 1 and run[-1].text.lower() in cues.COMPANY_ENDINGS


def _kind(text: str, name: list[Word], readings: list[Reading]) -> Kind | None:
    reading = Reading(*map(max, zip(*readings, strict=True)))
    if all(word.is_known or len(word.text) == 1 for word in name):
        return _namesake(text, name, readings)
    if name[0].text.islower():
        return _lower_case(text, name, reading)
    if _ends_like_company(name):
        return "org"
    likelier: Kind = "person" if reading.person > reading.org + reading.place else "org"
    if fits(cues.ONLY_PEOPLE, text, name) and (reading.person > 0.1 or not _is_common(name)):
        return likelier if len(name) > 1 else "person"
    if fits(cues.CUSTOMER, text, name) and (sum(reading) > 0.3 or not starts_sentence(text, name[0].start)):
        return likelier
    if len(name) > 1 and reading.person > 0.9 and not _is_common(name):
        return "person"
    if fits(cues.TOOL, text, name):
        return None
    return likelier if _is_likely(text, name, reading) else None


def _is_likely(text: str, name: list[Word], reading: Reading) -> bool:
    has_cue = fits(cues.PERSON, text, name)
    if _is_common(name):
        if len(name) > 1 or len(pieces(name[0].text)) > 1:
            return reading.person + reading.org + reading.place > 0.6 and (
                has_cue or not _is_in_heading(text, name)
            )
        return reading.person + reading.org > (0.3 if has_cue else 0.7) and (
            has_cue or is_proper(name[0].text)
        )
    is_place = reading.place > 0.9 and all(is_proper(word.text) or is_english(word.text) for word in name)
    if name[0].text.isupper() and len(name) == 1:
        return has_cue and reading.person > 0.5
    is_adjective = reading.other_name > 0.9 and is_proper(name[0].text)
    return has_cue or (sum(reading) > 0.4 and not is_place and not is_adjective)


def _is_in_heading(text: str, name: list[Word]) -> bool:
    """Where every word has a capital, a capital says nothing."""
    words = f"{before(text, name[0].start)} {after(text, name[-1].end)}".split()
    long_words = [word for word in words if word.isalpha() and len(word) > 3]
    return sum(map(str.istitle, long_words)) > 1 and not any(map(str.islower, long_words))


def _is_common(name: list[Word]) -> bool:
    return all(word.is_known or all(map(is_english, pieces(word.text))) for word in name)


def _namesake(text: str, name: list[Word], readings: list[Reading]) -> Kind | None:
    """Hugo and Jenkins are tools, unless they are thanked, or have a surname."""
    if _ends_like_company(name):
        return (
            "org"
            if all(reading.org > 0.8 for reading in readings)
            and (not name[0].is_tool or is_namesake(name[0]))
            else None
        )
    if all(reading.person > 0.8 for reading in readings) and all(map(is_namesake, name)):
        is_full_name = len(name) > 1 and any(word.is_tool for word in name)
        return "person" if is_full_name or is_addressed(text, name) else None
    return None


def _lower_case(text: str, name: list[Word], reading: Reading) -> Kind | None:
    """Without a capital, a name is far likelier to be a command or a typing error, and needs more proof."""
    if fits(cues.ONLY_PEOPLE, text, name):
        return "person" if sum(reading) > 0.5 else None
    if fits(cues.TOOL, text, name):
        return None
    if _is_common(name):
        return "person" if reading.person > 0.9 else None
    if fits(cues.PERSON, text, name):
        return "person" if sum(reading) > 0.5 else None
    if fits(cues.CUSTOMER, text, name):
        return "org" if sum(reading) > 0.5 else None
    is_supported = is_proper(name[0].text) or fits(cues.SUBJECT_OR_OBJECT, text, name)
    return "person" if is_supported and reading.person > 0.9 else None
