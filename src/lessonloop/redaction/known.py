"""Values that are known in advance, and detectors that find them wherever they stand.

The laptop and the repository say who is private. A value that any detector found once is known from then on.
"""

import contextlib
import getpass
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from lessonloop.core import state
from lessonloop.core.files import as_text, read_or_empty
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.redaction.accounts import is_generic_account
from lessonloop.redaction.text import Kind, Span, StringFinder, starts_sentence
from lessonloop.redaction.words import (
    folded,
    is_common,
    is_english,
    is_ordinary,
    is_technical,
    is_technical_phrase,
    is_term,
)

PRIVATE_NAMES_VARIABLE = "LESSONLOOP_PRIVATE_NAMES"
_COMMITS_READ = 5000
_LEGAL_FORM = re.compile(r",? (?:inc|llc|ltd|limited|corp|corporation|co|gmbh|ag|plc|s\.?a|b\.?v)\.?$", re.I)
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:#|//).*", re.MULTILINE)
_SEPARATOR = re.compile(r"[\r\n,;\t，、]")


def private_names_file() -> Path:
    return state.home() / "private-names.txt"


def kept_words_file(enrolment: Enrolment) -> Path:
    return enrolment.folder / "kept-words.txt"


def entries_of(lists: Iterable[str]) -> list[str]:
    """The entries of lists as people type them: on lines or between commas, with bullets and comments."""
    entries = (entry for text in lists for entry in _SEPARATOR.split(_COMMENT.sub("", text)))
    return [entry for entry in (one.strip().strip("-*•[]\"'“” \xa0") for one in entries) if entry]


def read_list(file: Path) -> str:
    return as_text(str(file), read_or_empty(file))


def listed_names(configured: tuple[str, ...]) -> Iterator[tuple[str, Kind]]:
    """The private names from the settings, and from the two lists that stay out of the repository."""
    lists = [*configured, os.environ.get(PRIVATE_NAMES_VARIABLE, ""), read_list(private_names_file())]
    for name in entries_of(lists):
        if _LEGAL_FORM.fullmatch(f" {name}"):  # what a comma left of `Finch, Inc.`
            continue
        yield name, "name"
        if not is_generic_account(stem := _LEGAL_FORM.sub("", name)):
            yield stem, "name"


def known_people(repo: Repo | None) -> Iterator[tuple[str, Kind]]:
    accounts = {Path.home().name}
    with contextlib.suppress(KeyError, OSError):  # A container may run as a user who has no name.
        accounts.add(getpass.getuser())
    for name, email in sorted(_authors(repo)) if repo else ():
        if "[bot]" not in name:
            yield from () if is_generic_account(name) else _with_parts(name, "person")
            accounts.add(email.partition("@")[0].rpartition("+")[2])
    yield from ((name, "user") for name in sorted(accounts) if len(name) > 2 and not is_generic_account(name))


def _authors(repo: Repo) -> set[tuple[str, str]]:
    log = repo.git.maybe("log", f"-{_COMMITS_READ}", "--no-show-signature", "--format=%an%x00%ae%n%cn%x00%ce")
    own = f"{repo.git.maybe('config', 'user.name') or ''}\0{repo.git.maybe('config', 'user.email') or ''}"
    return {line.partition("\0")[::2] for line in [own, *(log or "").split("\n")]}


# Finding known values

_LONGEST = 400
Values = Iterable[tuple[str, Kind]]


class KnownNames:
    """A detector for given names in any spelling: `Acme Corp` is also `acme-corp` and `ACME_CORP`."""

    def __init__(self, names: Values, is_word: Callable[[str], bool] = is_english) -> None:
        """A name that `is_word` counts only where it is written as a name."""
        self._is_word = is_word
        self._kinds: dict[str, Kind] = {}
        for name, kind in names:
            words = folded(name).split()
            for spelling in (folded(name).strip(), " ".join(words), "".join(words)):
                self._kinds.setdefault(spelling, kind)
        self._finder = StringFinder(self._kinds)

    def __call__(self, text: str) -> Iterator[Span]:
        for spelling, start in self._finder.occurrences(folded(text)) if self._kinds else ():
            span = Span(start, start + len(spelling), self._kinds[spelling])
            if _is_whole(text, span) and (span.kind == "name" or _reads_as_name(text, span, self._is_word)):
                yield span


def _is_whole(text: str, span: Span) -> bool:
    """Whether a match is a whole word, or a long listed name inside a made-up word such as a host's name."""
    if _is_edge(text, span.start) and _is_edge(text, span.end):
        return True
    if span.kind != "name" or span.end - span.start < 4 or not text[span.start : span.end].isalnum():
        return False
    head, tail = folded(text[max(0, span.start - 20) : span.start]), folded(text[span.end : span.end + 20])
    head, tail = head.rpartition(" ")[2], tail.partition(" ")[0]
    return is_technical_phrase(f"{head} {tail}") and not is_ordinary(
        head + text[span.start : span.end] + tail
    )


def _is_edge(text: str, position: int) -> bool:
    left, right = text[max(0, position - 1) : position], text[position : position + 1]
    if not (_has_case(left) and _has_case(right)):
        return not (left.isdigit() and right.isdigit())
    return right.isupper() and (left.islower() or text[position + 1 : position + 2].islower())


def _has_case(letter: str) -> bool:
    return letter.isupper() or letter.islower()


def _reads_as_name(text: str, span: Span, is_word: Callable[[str], bool]) -> bool:
    """Whether a match is written as a name. That matters for a name that is also a word, like Rose."""
    word = text[span.start : span.end]
    stands_alone = not any(
        map(str.isalnum, text[span.start - 1 : span.start] + text[span.end : span.end + 1])
    )
    if not stands_alone and is_common(word + re.split(r"[\W\d_]", text[span.end : span.end + 20])[0]):
        return False  # `Maria` is not in `MariaDB`
    if not is_word(word):
        return stands_alone or len(word) > 4  # A short one also occurs by chance, as in a commit's hash.
    return word.istitle() and stands_alone and not starts_sentence(text, span.start)


def _with_parts(name: str, kind: Kind) -> Iterator[tuple[str, Kind]]:
    """The name, and each word that can stand for it, unless that would hide technical text."""
    words = name.replace(",", " ").split()
    if len(words) > 1 or kind != "user" or not is_technical_phrase(folded(name)):
        yield name, kind
    for word in words if len(words) > 1 else ():
        if len(word) > 2 and not is_technical(folded(word)) and (kind == "person" or not is_common(word)):
            yield word, kind


class RepeatedValues:
    """A detector for values that were found elsewhere, so that what is hidden once is hidden everywhere."""

    def __init__(self, found: Values) -> None:
        self._exact: dict[str, Kind] = {}
        names: list[tuple[str, Kind]] = []
        for value, kind in found:
            if kind in ("person", "org", "user"):
                names += _with_parts(value[:_LONGEST], kind)
            elif kind == "word":
                words = {value, *value.split()}
                names += (
                    (word, kind)
                    for word in words
                    if " " in word or (is_english(word) and not is_common(word))
                )
            elif (
                kind != "name"
                and 6 <= len(value) <= _LONGEST
                and not (value.isalpha() and is_technical(value))
            ):
                self._exact[value] = kind
        self._finder = StringFinder(self._exact)
        self._names = KnownNames(
            (name for name in names if len(name[0]) > 2 or not name[0].isascii()), is_term
        )

    def __call__(self, text: str) -> Iterator[Span]:
        yield from self._names(text)
        for value, start in self._finder.occurrences(text) if self._exact else ():
            if len(value) >= 12 or (_is_edge(text, start) and _is_edge(text, start + len(value))):
                yield Span(start, start + len(value), self._exact[value])
