"""The judge's reading of a lesson: which of its instructions are new, and which of those no case exercises.

Code numbers the sentences and quotes them. The judge only gives each number a kind.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec

from lessonloop.core.config import Models
from lessonloop.core.terminal import count
from lessonloop.core.text import clip, one_line, start_and_end
from lessonloop.lessons.case import Case, substance
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson, Standard
from lessonloop.lessons.sentences import LessonSentence, front_matter_of, sentences_of
from lessonloop.models.backend import BadAnswer, Unavailable
from lessonloop.models.budget import Budget
from lessonloop.models.model import Model, open_model

Kind = Literal["explains", "kept", "exercised", "unexercised"]
"""What a sentence is: no instruction, one that the old version gave, or a new or changed one."""

PROMPT = "reading"
UNREAD = "There is no model, so nobody has checked that its cases exercise all that its text says."

_SENTENCES_A_CALL = 150
_TOKENS_A_SENTENCE = 80
_CASE_FILE_CHARACTERS = 6000
_QUOTED = 10


class Account(msgspec.Struct):
    number: int
    why: str
    kind: Kind


class LessonReading(msgspec.Struct):
    rule: str
    sentences: list[Account]


@dataclass(frozen=True)
class Wording:
    """A lesson's text, beside its cases and the version that is merged, if any."""

    lesson: Lesson
    cases: Sequence[Case]
    old: Lesson | None

    @cached_property
    def sentences(self) -> list[LessonSentence]:
        return sentences_of(self.lesson)

    @property
    def is_changed(self) -> bool:
        return self.old is None or sentences_of(self.old) != self.sentences

    @cached_property
    def questions(self) -> dict[range, str]:
        """What the judge is asked, by the numbers that it is to account for.

        As JSON, so that no text can close its own field. It holds no id, so a rename asks nothing new.
        """
        shown = {
            "lesson": _shown_lesson(self.lesson),
            "old_version": self.old and _shown_lesson(self.old),
            "cases": [_shown_case(case) for case in self.cases],
        }
        numbers = range(1, len(self.sentences) + 1)
        parts = (numbers[at : at + _SENTENCES_A_CALL] for at in range(0, len(numbers), _SENTENCES_A_CALL))
        return {
            part: json.dumps(
                shown | {"account_for": f"{part[0]} to {part[-1]}"}, ensure_ascii=False, indent=1
            )
            for part in parts
        }

    def read(self, judge: Model, prompt: str) -> tuple[Kind, ...]:
        """Return each sentence's kind. Raises `CouldNotRun` unless the judge accounts for every one."""
        kinds: list[Kind] = []
        for numbers, question in self.questions.items():
            answer = judge.ask(
                "judge", prompt, question, LessonReading, 2000 + _TOKENS_A_SENTENCE * len(numbers)
            )
            accounts = sorted(answer.sentences, key=lambda account: account.number)
            if [account.number for account in accounts] != list(numbers):
                raise BadAnswer("it does not account for each sentence once")
            kinds += (account.kind for account in accounts)
        if "kept" in kinds and not self.old:
            raise BadAnswer("it speaks of an old version, and there is none")
        return tuple(kinds)

    def refusal(self, kinds: Sequence[Kind]) -> str:
        """Quote the instructions that no case exercises; "" if there is none."""
        found = [one for one, kind in zip(self.sentences, kinds, strict=True) if kind == "unexercised"]
        quotes = " ".join(map(_quoted, found[:_QUOTED]))
        return f"No case exercises {count(len(found), 'instruction')}: {quotes}" if found else ""

    def baseline(self, case: Case, kinds: Sequence[Kind] | None) -> Lesson | None:
        """What takes the lesson's place in `case`'s arm without it. `kinds` is None if nobody has read it.

        Only an agent can show what a text does, so for other cases the old text is no baseline.
        """
        says_more = self.is_changed and case.basis == "agent" and (kinds is None or "exercised" in kinds)
        return self.old if self.old and (says_more or reaches_further(self.old, self.lesson)) else None


def open_judge(settings: Models, budget: Budget) -> Model | None:
    """The model that reads lessons; None where there is none."""
    try:
        return open_model(settings, budget)
    except Unavailable:
        return None


def reaches_further(old: Lesson, new: Lesson) -> bool:
    """Whether it applies more widely. Code cannot compare two patterns, so any other pattern counts."""
    match old.meta, new.meta:
        case Standard(paths=before), Standard(paths=after):
            return bool(before) and not (after and set(after) <= set(before))
        case Guard() as one, Guard() as other:
            return (one.tool, one.match, one.requires) != (other.tool, other.match, other.requires)
        case KnownCase() as one, KnownCase() as other:
            return (one.tool, one.error) != (other.tool, other.error)
    return old.destination != new.destination


def _shown_lesson(lesson: Lesson) -> dict[str, object]:
    sentences = sentences_of(lesson)
    numbered = {sentence.part for sentence in sentences}
    return {
        "destination": lesson.destination,
        "settings": {key: value for key, value in front_matter_of(lesson).items() if key not in numbered},
        "sentences": [{"number": n, **sentence._asdict()} for n, sentence in enumerate(sentences, 1)],
    }


def _shown_case(case: Case) -> dict[str, object]:
    plain = substance(case)
    plain["quiet_errors"], plain["quiet"] = plain.pop("quiet", None), plain.pop("is_quiet")
    plain["files"] = {
        name: start_and_end(text, _CASE_FILE_CHARACTERS) for name, text in plain["files"].items()
    }
    return {"kind": case.basis} | {key: value for key, value in plain.items() if value}


def _quoted(sentence: LessonSentence) -> str:
    where = "" if sentence.part == "body" else f" (in {sentence.part})"
    return f'"{clip(one_line(sentence.text), 300)}"{where}'
