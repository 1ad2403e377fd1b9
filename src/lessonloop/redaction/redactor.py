"""The redactor: a fast pass for what goes to a model, and a full pass for what the team sees."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lessonloop.core.config import Redaction
from lessonloop.core.repo import Repo
from lessonloop.redaction import accounts, hex_keys, known, passwords, secret_slots, secrets
from lessonloop.redaction.placeholders import Placeholders, outside_placeholders
from lessonloop.redaction.text import Detector, Kind, Span, View, merged, views
from lessonloop.redaction.words import gc_paused

RULES: tuple[Detector, ...] = (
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
    hex_keys.labelled_hex,
    accounts.emails,
    accounts.home_folders,
)
# Hiding a value changes the context of its neighbours, so a text is read again until nothing more is found.
_MOST_ROUNDS = 6

_Findings = dict[str, list[tuple[View, Span]]]


@dataclass(frozen=True)
class Leak:
    """Something private in a file: its kind and its line, never its value."""

    kind: Kind
    line: int


class Redactor:
    """Replaces secrets and people in a text with placeholders."""

    def __init__(self, repo: Repo | None, settings: Redaction) -> None:
        self._repo = repo
        self._keep = {word.casefold() for word in settings.keep}
        self._listed = known.KnownNames(known.listed_names(settings.private_names))

    @classmethod
    def for_repo(cls, repo: Repo | None, settings: Redaction) -> "Redactor":
        return cls(repo, settings)

    def for_model(self, text: str) -> str:
        return self.all_for_model([text])[0]

    def all_for_model(self, texts: Sequence[str]) -> list[str]:
        """The texts without secrets, e-mail addresses, home-folder names, and listed or known names."""
        return self._redact(texts, self._fast_pass)

    def for_team(self, texts: Sequence[str]) -> list[str]:
        """Redact as for a model, and also hide other people and companies. This needs the name model."""
        # Read when numpy is imported. Its threads wait by spinning, which doubles the time on a busy machine.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Imported late: Presidio takes a second to import, which the fast pass need not wait for.
        with gc_paused():
            from lessonloop.redaction.full_pass import full_pass

        return self._redact(texts, [full_pass(self._fast_pass, self._tools | known.commands_in(texts))])

    def leaks(self, text: str) -> list[Leak]:
        """What `for_model` would hide, but for the addresses that fixtures use. No value is quoted."""
        line_ends = [position for position, character in enumerate(text) if character == "\n"]
        (found,) = self._find([text], self._fast_pass, {})
        spans = (
            span for span in found if not accounts.TEXTBOOK_ADDRESS.fullmatch(text, span.start, span.end)
        )
        return list(dict.fromkeys(Leak(span.kind, bisect_left(line_ends, span.start) + 1) for span in spans))

    @cached_property
    def _fast_pass(self) -> Sequence[Detector]:
        return [*RULES, known.KnownNames(known.known_people(self._repo))]

    @cached_property
    def _tools(self) -> set[str]:
        return self._keep | (known.own_tools(self._repo) if self._repo else set())

    def _redact(self, texts: Sequence[str], detectors: Sequence[Detector]) -> list[str]:
        placeholders = Placeholders(texts)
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
        spans = (span for detect in detectors for span in detect(view.text))
        for span in outside_placeholders(view.text, spans):
            if span.kind == "name" or view.text[span.start : span.end].casefold() not in self._keep:
                yield span
