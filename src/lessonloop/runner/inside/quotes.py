"""Finds a lesson's own words in a text, and tells a quotation from the work that the lesson asks for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

MIN_SENTENCE = 4
"""A shorter sentence is as likely to be said by chance."""
MIN_ECHO = 5

_WORD = re.compile(r"\\[nrt]|([^\W_]+)")  # an escaped line break separates words too
_LITERAL = re.compile(
    r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^(?:>|(?<=\n\n)(?: {4}|\t))[^\n]*|`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]+”"
    r"|(?<!\w)'[^'\n]+'(?!\w)",
    re.DOTALL | re.MULTILINE,
)
"""Code and quoted text, which a lesson may want the agent to write or run word for word."""
_PARAGRAPH = re.compile(r"(?s)\S.*?(?=\n\s*\n|\n[ \t]*(?:[-*+]|\d+[.)]|#+) |\Z)")
_MARKER = re.compile(r"([-*+]|\d+[.)]|#+) ")
_SENTENCE = re.compile(r"(?s)\S.*?(?:[.!?](?=\s)|\Z)")
_LINE_NUMBER = re.compile(r"\A\s*(?:\d+[:\t→-]){0,2}")

Words = tuple[str, ...]


class Quotes:
    def __init__(self, prose: Sequence[str], files: Sequence[str], task: str = "") -> None:
        """`prose` is what the lesson says, and `files` are the files that hold it. `task` is no quotation."""
        self._sources = [_words(text) for text in (*files, *prose)]
        self._flat = " ".join(" ".join(files).lower().split())
        given = _words(task)
        self._sentences = {one for text in prose for one in _sentences(text) if not _places(one, given)}
        self._echoes = {one for text in prose for one in _echoes(text) if not _places(one, given)}

    def without_copies(self, text: str) -> str:
        """For work, such as a file or a command: without whole sentences, and what is copied with them."""
        return self._without(self._sentences, text)

    def without_echoes(self, text: str) -> str:
        """For what the agent says: also without any few words in a row."""
        return self._without(self._sentences | self._echoes, text)

    def is_piece(self, line: str) -> bool:
        """Whether a line that a search printed can have come from the lesson."""
        return any(" ".join(one.lower().split()) in self._flat for one in (line, _LINE_NUMBER.sub("", line)))

    def _without(self, signs: Iterable[Words], text: str) -> str:
        lower, by_first_word = text.lower(), defaultdict(list)
        for sign in signs:
            if all(word in lower for word in sign):
                by_first_word[sign[0]].append(sign)
        if not by_first_word:
            return text
        found = [one for one in _WORD.finditer(text) if one[1]]
        words = tuple(one[1].lower() for one in found)
        kept, position, end = [], 0, 0
        for at, word in enumerate(words):
            for sign in by_first_word.get(word, ()):
                if at + len(sign) > end and words[at : at + len(sign)] == sign:
                    start, end = self._whole_copy(words, at, sign)
                    kept.append(text[position : max(position, found[start].start())])
                    position = found[end - 1].end()
        return "".join([*kept, text[position:]])

    def _whole_copy(self, words: Words, at: int, sign: Words) -> tuple[int, int]:
        """The span around `sign` in which `words` agree with the lesson."""
        start, end = at, at + len(sign)
        for source in self._sources:
            for place in _places(sign, source):
                start = min(start, at - _common(reversed(words[:at]), reversed(source[:place])))
                end = max(end, at + _common(words[at : at + len(source)], source[place:]))
        return start, end


def _words(text: str) -> Words:
    return tuple(word.lower() for word in _WORD.findall(text) if word)


def _places(part: Words, whole: Words) -> list[int]:
    return [at for at, word in enumerate(whole) if word == part[0] and whole[at : at + len(part)] == part]


def _common(one: Iterable[str], other: Iterable[str]) -> int:
    count = 0
    for first, second in zip(one, other, strict=False):
        if first != second:
            break
        count += 1
    return count


def _blanked(text: str) -> str:
    """`text` with `_` in place of each character of a literal, so that positions stay."""
    return _LITERAL.sub(lambda found: "_" * len(found[0]), text)


def _sentences(text: str) -> Iterator[Words]:
    """The sentences that give advice. What a colon introduces may be text to write, and is left out."""
    blanked, is_introduced = _blanked(text), False
    for paragraph in _PARAGRAPH.finditer(blanked):
        marker = _MARKER.match(paragraph[0])
        start = paragraph.start() + (marker.end() if marker else 0)
        for sentence in (
            _SENTENCE.finditer(blanked, start, paragraph.end()) if marker or not is_introduced else ()
        ):
            words = _words(text[sentence.start() : sentence.end()])
            is_prose = sentence[0][0].isupper() or sentence[0][-1] in ".!?:"
            if is_prose and len(words) >= MIN_SENTENCE and _words(sentence[0]):
                yield words
            if re.search(r":\s", sentence[0]):
                break
        is_introduced = paragraph[0].rstrip().endswith(":")


def _echoes(text: str) -> Iterator[Words]:
    """Each few words in a row, of which most are not literal."""
    blanked = _blanked(text)
    found = [(one[1].lower(), blanked[one.start()] != "_") for one in _WORD.finditer(text) if one[1]]
    for at in range(len(found) - MIN_ECHO + 1):
        words, are_prose = zip(*found[at : at + MIN_ECHO], strict=True)
        if sum(are_prose) > MIN_ECHO / 2:
            yield words
