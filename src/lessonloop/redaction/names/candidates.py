"""Splits a text into sentences, and finds the runs of words in them that could be a name."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from lessonloop.redaction.names import cues
from lessonloop.redaction.names.fields import PARTICLE
from lessonloop.redaction.names.model import MOST_WORDS
from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.spans import after, before, starts_sentence
from lessonloop.redaction.words import (
    GRAMMAR,
    TERMS,
    TOOLS,
    is_english,
    is_proper,
    is_technical,
    is_technical_phrase,
    pieces,
)

_WORD = re.compile(r"<[A-Z]{2,6}_\d{1,9}>|\w+|\S|\n")
_CODE_BEFORE = re.compile(r"(?:\w\.|[/\\$@%]|::|--|->)$")
_CODE_AFTER = re.compile(r"\(|\.[A-Za-z]|::|=|<\w|\[|/[a-z]|\\|(?:-[A-Z]\w{0,20}){2,5}:")
_JOINT = re.compile(rf" (?:{PARTICLE} ){{0,2}}|[-'’]| & ")
_PROSE_BEFORE = re.compile(r"(?:^|[A-Za-z][,.:!?]? |> |[\"(#/] ?)$")
_PROSE_AFTER = re.compile(r"$|[,.!?)\"](?: |$)| [A-Za-z(<]|['’]s")


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int
    number: int
    """Its place in its sentence."""
    is_tool: bool
    """A well-known one, or one of the repository's own."""

    @property
    def is_known(self) -> bool:
        return self.is_tool or _is_term_or_class(self.text)


@dataclass(frozen=True)
class Sentence:
    shown: tuple[str, ...]
    """As the model gets it: it knows names only with a capital."""
    runs: list[list[Word]]


def fits(cue: cues.Cue, text: str, run: Sequence[Word]) -> bool:
    start = run[0].start
    lead = (
        before(text, start) or before(text, max(0, start - 1)) + " "
    )  # As in a sign-off, on the line above.
    return cue.fits(lead, after(text, run[-1].end))


def is_namesake(word: Word) -> bool:
    """Known, and also somebody's name, as Hugo and Mark are. Claude is always the agent."""
    return word.text.lower() != "claude" and is_proper(word.text)


def is_addressed(text: str, namesakes: Sequence[Word]) -> bool:
    """A tool can be asked and can say things, which a mark or a grant cannot."""
    is_tool = any(word.is_tool for word in namesakes)
    return fits(cues.ONLY_PEOPLE, text, namesakes) or (not is_tool and fits(cues.PERSON, text, namesakes))


def doubtful_sentences(text: str, tools: Set[str]) -> Iterator[Sentence]:
    """The model is by far the slowest step, so it gets only the sentences that hold a possible name."""
    for matches in _sentences(text):
        words = [
            Word(found[0], *found.span(), number, found[0].lower() in TOOLS or found[0].lower() in tools)
            for number, found in enumerate(matches)
            if found[0].isalpha() and len(found[0]) <= 30
        ]
        possible = [word for word in words if _could_be_name(text, word)]
        if runs := [run for run in _runs(text, possible) if _is_doubtful(text, run)]:
            shown = [_as_shown(found[0]) for found in matches]
            for word in (word for run in runs for word in run if word.text.islower() or word.text.isupper()):
                shown[word.number] = word.text.capitalize()
            yield Sentence(tuple(shown), runs)


def _as_shown(word: str) -> str:
    """The model learnt from news, where Ping is a name and nobody is a placeholder."""
    if PLACEHOLDER.fullmatch(word):
        return "someone"
    return "ask" if word.lower() in ("ping", "cc", "dm") else word


def _sentences(text: str) -> Iterator[list[re.Match[str]]]:
    words: list[re.Match[str]] = []
    for found in _WORD.finditer(text):
        if words or len(found[0]) > 1 or found[0].isupper():  # Bullets and boxes only confuse the model.
            words.append(found)
        ends = (
            found[0] in ".!?"
            and text.startswith(" ", found.end())
            and len(words) > 3
            and len(words[-2][0]) > 2
        )
        is_long = len(words) == MOST_WORDS or (len(words) > MOST_WORDS - 10 and not found[0][0].isupper())
        if found[0] == "\n" or ends or is_long:
            yield [word for word in words if word[0] != "\n"]
            words = []
    yield words


@lru_cache(maxsize=50_000)
def _is_term_or_class(word: str) -> bool:
    if is_technical(word):
        return word.lower() in TERMS or is_english(word) or not is_proper(word)  # Jared is no form of "jar".
    parts = pieces(word)
    return len(parts) > 1 and any(len(part) > 2 and is_technical(part) for part in parts)


def _could_be_name(text: str, word: Word) -> bool:
    if word.text.lower() in GRAMMAR and (word.text.islower() or starts_sentence(text, word.start)):
        return False
    if word.text[0].islower():
        return _could_be_lower_case_name(text, word)
    if _is_abbreviation_or_emphasis(word):
        return False
    in_code = _CODE_BEFORE.search(before(text, word.start, 2)) or _CODE_AFTER.match(text, word.end)
    is_tag = text[word.start - 1 : word.start] == "<" and not after(text, word.end, 3).istitle()
    return word.text[0].isupper() and not (in_code or is_tag)


def _is_abbreviation_or_emphasis(word: Word) -> bool:
    in_capitals = word.text.isupper() and len(word.text) > 1 and word.text.lower() not in cues.COMPANY_ENDINGS
    return in_capitals and (word.is_known or len(word.text) < 4 or is_english(word.text))


def _could_be_lower_case_name(text: str, word: Word) -> bool:
    if len(word.text) < 3 or not word.text.islower():
        return False
    if word.is_known:
        return is_proper(word.text) and not is_english(word.text) and fits(cues.ONLY_PEOPLE, text, [word])
    if not (
        _PROSE_BEFORE.search(before(text, word.start, 4)) and _PROSE_AFTER.match(after(text, word.end, 3))
    ):
        return False
    if is_english(word.text):
        return is_proper(word.text) and (
            fits(cues.ONLY_PEOPLE, text, [word]) or fits(cues.PERSON, text, [word])
        )
    return not is_technical_phrase(word.text)


def _runs(text: str, words: list[Word]) -> Iterator[list[Word]]:
    run: list[Word] = []
    for word in words:
        if run and not _are_joined(text, run[-1], word):
            yield run
            run = []
        run.append(word)
    yield from [run] if run else []


def _are_joined(text: str, left: Word, right: Word) -> bool:
    gap = text[left.end : right.start]
    if len(left.text) == 1 and gap == ". ":
        return True
    return left.text.islower() == right.text.islower() and bool(_JOINT.fullmatch(gap))


def _is_doubtful(text: str, run: list[Word]) -> bool:
    if len(run) > 1 and "".join(word.text for word in run).lower() in TOOLS:  # Red Hat, New Relic
        return False
    if all(word.is_known or len(word.text) == 1 for word in run):
        named = [word for word in run if len(word.text) > 2 and is_namesake(word)]
        is_company = len(run) > 1 and run[-1].text.lower() in cues.COMPANY_ENDINGS
        return is_company or len(named) > 1 or (bool(named) and is_addressed(text, named))
    word = run[0]
    if len(run) == 1 and starts_sentence(text, word.start) and is_english(word.text):
        return is_proper(word.text) or any(
            fits(cue, text, run) for cue in (cues.ONLY_PEOPLE, cues.PERSON, cues.CUSTOMER)
        )
    return True
