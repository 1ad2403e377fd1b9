"""The redactor. Each of its passes hides more than the one before: for a model, a proposal, and the team."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from lessonloop.core.config import Config, Redaction
from lessonloop.core.repo import Repo
from lessonloop.core.state import Enrolment
from lessonloop.core.text import one_line
from lessonloop.redaction import (
    accounts,
    customers,
    hex_keys,
    known,
    numbers,
    passwords,
    places,
    secret_slots,
    secrets,
    vocabulary,
)
from lessonloop.redaction.committed import CommittedWords
from lessonloop.redaction.placeholders import Placeholders, outside_placeholders
from lessonloop.redaction.text import Detector, Kind, Span, View, merged, views
from lessonloop.redaction.words import is_english

_SECRETS: tuple[Detector, ...] = (
    secrets.vendor_tokens,
    secrets.private_keys,
    secrets.self_evident_secrets,
    secrets.random_tokens,
    secret_slots.filled_slots,
    secret_slots.cookies,
    secret_slots.password_columns,
    secret_slots.kubernetes_secrets,
    passwords.passwords_near_cues,
    passwords.passwords_pointed_to,
    passwords.passwords_in_any_language,
    passwords.passphrases,
    passwords.wallet_phrases,
    passwords.recovery_codes,
    hex_keys.labelled_hex,
)
_NOT_FOR_THE_TEAM: tuple[Detector, ...] = (
    accounts.logins,
    accounts.mentions,
    customers.customers,
    places.hosts,
    places.public_addresses,
    places.postal_addresses,
)
# Hiding a value changes the context of its neighbours, so a text is read again until nothing more is found.
_MOST_ROUNDS = 6

_Findings = dict[str, list[tuple[View, Span]]]


@dataclass(frozen=True)
class Leak:
    """Something private in a file: its kind and its line, never its value."""

    kind: Kind
    line: int
    is_old: bool = False
    """Whether it is committed already, and so no new leak."""


class ForTeam(NamedTuple):
    """Texts as the team may see them."""

    texts: list[str]
    unfamiliar: dict[str, str]
    """What their author may yet keep, by its placeholder."""


class Redactor:
    """Replaces what is private in a text with placeholders."""

    def __init__(self, repo: Repo | None, settings: Redaction, remote: str = "origin") -> None:
        """The team is taken to know what the default branch of `remote` holds."""
        self._repo = repo
        self._committed = CommittedWords(repo.git if repo else None, remote)
        self._keep = {word.casefold() for word in known.entries_of(settings.keep)}
        self._listed = known.KnownNames(known.listed_names(settings.private_names))

    @classmethod
    def for_repo(cls, repo: Repo, config: Config) -> "Redactor":
        return cls(repo, config.redaction, config.share.remote)

    def without_secrets(self, texts: Sequence[str]) -> list[str]:
        return self._redact(texts, _SECRETS)

    def for_model(self, text: str) -> str:
        return self.all_for_model([text])[0]

    def all_for_model(self, texts: Sequence[str]) -> list[str]:
        """The texts without secrets, personal numbers, e-mail addresses, and listed or known names."""
        return self._redact(texts, self._fast_pass)

    def for_proposal(self, texts: Sequence[str], private: known.Values = ()) -> list[str]:
        """Also without logins, customers, hosts, addresses, and the values that are known to be `private`."""
        return self._redact(texts, [*self._proposal_pass(texts), known.RepeatedValues(private)])

    def for_team(self, texts: Sequence[str]) -> ForTeam:
        """Also without any word that is not known to be harmless."""
        plain = [view.text for text in texts for view in views(text)]
        self._committed.look_up(
            text[start:end] for text in plain for start, end in vocabulary.doubtful_words(text)
        )
        kept = {word for entry in (*self._keep, *self._kept_by_author()) for word in (entry, *entry.split())}
        unfamiliar = partial(
            vocabulary.unfamiliar_words,
            is_own=lambda word: word.casefold() in kept or self._committed.has(word),
        )
        placeholders = Placeholders(texts)
        redacted = self._redact(texts, [*self._proposal_pass(texts), unfamiliar], placeholders)
        return ForTeam(redacted, placeholders.unfamiliar)

    def private_in(self, texts: Sequence[str], named: known.Values = ()) -> list[tuple[str, Kind]]:
        """The values that `for_proposal` finds, and those `named`, but for the project's own subjects."""
        found = self._find(texts, self._proposal_pass(texts), {})
        values = [
            (text[start:end], kind)
            for text, spans in zip(texts, found, strict=True)
            for start, end, kind in spans
        ]
        values = list(dict.fromkeys([*values, *named]))
        self._committed.look_up(value for value, kind in values if kind != "secret")
        return [
            (value, kind)
            for value, kind in values
            if kind == "secret" or not self._committed.is_widespread(value)
        ]

    def leaks(self, text: str, committed: Iterable[bytes] = ()) -> list[Leak]:
        """What `for_model` would hide, but for the numbers and addresses of fixtures. No value is quoted."""
        line_ends = [position for position, character in enumerate(text) if character == "\n"]
        (found,) = self._find([text], self._certain, {})
        spans = [
            span for span in found if not accounts.TEXTBOOK_ADDRESS.fullmatch(text, span.start, span.end)
        ]
        earlier = {one.decode(errors="replace") for one in committed} if spans else set()
        leaks = (
            Leak(span.kind, bisect_left(line_ends, span.start) + 1, self._is_old(text, span, earlier))
            for span in spans
        )
        return list(dict.fromkeys(leaks))

    def _is_old(self, text: str, span: Span, earlier: Iterable[str]) -> bool:
        """Whether an earlier text has the same lines, or has the value where it looks just as private."""
        value = one_line(text[span.start : span.end])
        start, rest = text.rfind("\n", 0, span.start) + 1, text[span.end :].partition("\n")[0]
        lines = _whole_lines(text[start : span.end] + rest)
        holders = [one for one in earlier if value in one_line(one)]
        return any(lines in _whole_lines(one) for one in holders) or any(
            value == one_line(one[start:end])
            for one in holders
            for start, end, _ in self._find([one], self._certain, {})[0]
        )

    @cached_property
    def _certain(self) -> Sequence[Detector]:
        people = known.KnownNames(known.known_people(self._repo))
        return [*_SECRETS, accounts.emails, accounts.home_folders, people]

    @property
    def _fast_pass(self) -> Sequence[Detector]:
        return [*self._certain, numbers.personal_numbers]

    def _proposal_pass(self, texts: Sequence[str]) -> Sequence[Detector]:
        """A host, a handle or a customer that the repository names is no news to the team."""

        def found_in(text: str) -> list[Span]:
            return [span for detect in _NOT_FOR_THE_TEAM for span in detect(text)]

        def news(text: str) -> Iterable[Span]:
            return (span for span in found_in(text) if not self._is_no_news(text[span.start : span.end]))

        if self._repo:
            plain = (view.text for text in texts for view in views(text))
            self._committed.look_up(text[start:end] for text in plain for start, end, _ in found_in(text))
        return [*self._fast_pass, news]

    def _is_no_news(self, value: str) -> bool:
        """Any large repository has an ordinary word somewhere, which says nothing of a customer so named."""
        return self._committed.is_widespread(value) if is_english(value) else self._committed.has(value)

    def _kept_by_author(self) -> list[str]:
        if not (enrolment := self._repo and Enrolment.find(self._repo)):
            return []
        return known.entries_of([known.read_list(known.kept_words_file(enrolment)).casefold()])

    def _redact(
        self, texts: Sequence[str], detectors: Sequence[Detector], placeholders: Placeholders | None = None
    ) -> list[str]:
        placeholders = placeholders or Placeholders(texts)
        seen: _Findings = {}
        for _ in range(_MOST_ROUNDS):
            distinct = list(dict.fromkeys(texts))
            found = dict(zip(distinct, self._find(distinct, detectors, seen), strict=True))
            if not any(found.values()):
                break
            texts = [placeholders.replace(text, found[text]) for text in texts]
        return list(texts)

    def _find(self, texts: Sequence[str], detectors: Sequence[Detector], seen: _Findings) -> list[list[Span]]:
        """`seen` keeps what `detectors` found in each text, since most are unchanged in the next round."""
        all_views = [views(text) for text in texts]
        for text, text_views in zip(texts, all_views, strict=True):
            if text not in seen:
                seen[text] = [(view, span) for view in text_views for span in self._detect(view, detectors)]
        found = [list(seen[text]) for text in texts]
        repeats = known.RepeatedValues(
            {(view.text[start:end], kind): None for each in found for view, (start, end, kind) in each}
        )
        for text, text_views, findings in zip(texts, all_views, found, strict=True):
            # A known value is also sought in the text as it is, in case that a `\n` began a name.
            for view in text_views if text_views[0].text is text else [*text_views, View.of(text)]:
                findings += [(view, span) for span in self._detect(view, [repeats, self._listed])]
        return [merged(view.in_original(span) for view, span in findings) for findings in found]

    def _detect(self, view: View, detectors: Sequence[Detector]) -> Iterator[Span]:
        spans = (secrets.whole_token(view.text, span) for detect in detectors for span in detect(view.text))
        for span in outside_placeholders(view.text, spans):
            if span.kind == "name" or view.text[span.start : span.end].casefold() not in self._keep:
                yield span


def _whole_lines(text: str) -> str:
    return "".join(f"\n{one_line(line)}\n" for line in text.removeprefix("\ufeff").split("\n"))
