"""Redacts new moments for the model, and settles those whose signature is known already."""

import functools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.evidence.failures import signature, telling_line
from lessonloop.evidence.moment import Moment
from lessonloop.extract.digest import own_words
from lessonloop.extract.extraction import Extraction
from lessonloop.extract.repeats import record_repeat
from lessonloop.lessons.lesson import Lesson, Provenance
from lessonloop.lessons.rules import pattern_problems, would_recall
from lessonloop.proposal import rewrite_texts
from lessonloop.redaction.words import is_ordinary
from lessonloop.store.moments import LABEL_LENGTH, StoredMoment

_MOMENTS_PER_TRANSACTION = 500

_TEXT_FIELDS = (
    "text",
    "cwd",
    "task",
    "pasted",
    "said_before",
    "signature",
    "call",
    "fix",
    "instead",
    "ending",
    "thread",
)
_ASKS_FOR_A_SECRET = re.compile(r"pass(?:word|phrase|code)|secret|token|api.?key", re.IGNORECASE)


def triage(extraction: Extraction) -> int:
    """Redact the new moments, settle those that repeat something known, and return how many were new."""
    with extraction.store.transaction():
        for lesson in extraction.lessons.values():
            _close_merged_proposals(extraction, lesson)
    if not extraction.moments.new(1):
        return 0
    merged, done = _MergedLessons(extraction), 0
    while moments := extraction.moments.new(_MOMENTS_PER_TRANSACTION):
        redacted = redact_in_context(extraction, moments)
        with extraction.store.transaction():
            for stored in redacted:
                extraction.moments.keep_pending(stored, _label(stored))
                extraction.redacted.add(stored.id)
                if stored.moment.signature:
                    _settle_if_known(extraction, stored, merged.about(stored.moment))
        done += len(moments)
        if len(moments) == _MOMENTS_PER_TRANSACTION:
            progress(f"Redacted {done:,} moments.")
    _settle_routine(extraction)
    return done


def redact_in_context(extraction: Extraction, originals: Sequence[StoredMoment]) -> list[StoredMoment]:
    """Redact moments as they were read, each with the rest of its session, where a secret may be labelled."""
    by_session = defaultdict(list)
    for stored in originals:
        by_session[stored.moment.session].append(stored)
    return [
        stored
        for session, moments in by_session.items()
        for stored in redact_moments(extraction, moments, _about_secrets(extraction, session, moments))
    ]


def redact_moments(
    extraction: Extraction, originals: Sequence[StoredMoment], context: Sequence[str] = ()
) -> list[StoredMoment]:
    """Return moments redacted for the model, with their paths relative to the repository.

    Texts are redacted whole and together: a cut secret, or one seen without its label, would escape. A secret
    in `context` is hidden in the moments too.
    """
    plain = [json.loads(msgspec.json.encode(stored.moment)) for stored in originals]
    texts = [{name: moment[name] for name in _TEXT_FIELDS if moment.get(name)} for moment in plain]
    for stored, fields in zip(originals, texts, strict=True):
        rewrite_texts(
            fields, functools.partial(_relative, _root_pattern(stored.moment.cwd, extraction.repo.root))
        )
        ending = fields.get("ending", {})
        for call in filter(
            None,
            (fields.get("call"), fields.get("instead"), ending.get("passed"), *ending.get("changes", ())),
        ):
            call["input"] = _with_field_names(call["input"])
    if originals:  # as the moments, so that a text which is in both is searched once
        context = _relative(_root_pattern(originals[0].moment.cwd, extraction.repo.root), list(context))
    answers = _labelled_answers(stored.moment for stored in originals)
    rewrite_texts([texts, answers, list(context)], extraction.redactor.all_for_model)
    moments = (msgspec.convert(moment | fields, Moment) for moment, fields in zip(plain, texts, strict=True))
    return [
        StoredMoment(stored.id, stored.kind, _with_new_signature(moment))
        for stored, moment in zip(originals, moments, strict=True)
    ]


class _MergedLessons:
    """Finds the merged lesson that is about a failure or a flow."""

    def __init__(self, extraction: Extraction) -> None:
        lessons = extraction.lessons.values()
        self._by_signature = {
            each: lesson.id for lesson in lessons for each in _provenance(lesson).signatures
        }
        # A known case that was written by hand has no signature, only the pattern that recalls it.
        self._known_cases = [
            each for each in lessons if each.destination == "known-case" and not pattern_problems(each)
        ]

    def about(self, moment: Moment) -> str | None:
        failed = moment.call
        recalled = (
            each.id for each in self._known_cases if failed and would_recall(each, failed.tool, moment.text)
        )
        return self._by_signature.get(moment.signature) or next(recalled, None)


def _close_merged_proposals(extraction: Extraction, lesson: Lesson) -> None:
    """End the proposals that became this lesson, and count their sessions as repeats of its mistake.

    What was seen of the mistake before the merge is the baseline for what is seen after.
    """
    provenance = _provenance(lesson)
    sessions = extraction.proposals.merge_into(lesson.id, provenance.signatures)
    sessions += [
        session for each in provenance.signatures for session in extraction.moments.sessions_with(each)
    ]
    if provenance.source != "flow":
        extraction.proposals.add_repeats(lesson.id, sessions)


def _provenance(lesson: Lesson) -> Provenance:
    return lesson.meta.provenance or Provenance()


def _settle_if_known(extraction: Extraction, stored: StoredMoment, lesson: str | None) -> None:
    """Settle a moment that belongs to the merged `lesson`, to a proposal, or to a flow judged before."""
    moment = stored.moment
    if lesson:
        record_repeat(extraction, lesson, stored, [moment.session], by_model=False)
        extraction.moments.settle([stored], f"the merged lesson {lesson} is about it")
    elif number := extraction.proposals.about(moment.signature):
        extraction.proposals.add_evidence(number, extraction.moments.sightings(moment.signature))
        extraction.moments.settle([stored], "evidence", number)
    elif stored.kind == "flow" and extraction.moments.was_judged(moment.signature):
        extraction.moments.settle([stored], "this flow was judged before")


def _settle_routine(extraction: Extraction) -> None:
    """Settle the routine failures that no other session has had. Their signatures stay, in case one does."""
    with extraction.store.transaction():
        for stored in extraction.moments.unsettled_routine():
            if stored.moment.is_routine(len(extraction.moments.sessions_with(stored.moment.signature))):
                extraction.moments.settle([stored], "a routine failure, of one session only")


def _label(stored: StoredMoment) -> str:
    """Return the one line that describes a moment after its text is erased."""
    moment = stored.moment
    if moment.signature and moment.call:
        text = f"{clip(moment.call.gist, 80)}: {telling_line(moment.text)}"
    else:
        text = own_words(moment)
    return clip(one_line(text), LABEL_LENGTH)


def _about_secrets(extraction: Extraction, session: str, stored: Sequence[StoredMoment]) -> list[str]:
    texts = msgspec.json.encode([one.moment for one in stored]).decode()
    history = extraction.history
    return [*history.about_secrets(session, texts), *_labelled_answers(history.of_session(session))]


def _labelled_answers(moments: Iterable[Moment]) -> list[str]:
    return [f"password: {moment.text.strip()}" for moment in moments if _answers_with_secret(moment)]


def _answers_with_secret(moment: Moment) -> bool:
    """Whether it is one word in answer to "What is the password?", which alone has no label."""
    word = moment.text.strip(" \n.!")
    if len(word.split()) != 1 or not word.isascii() or not _ASKS_FOR_A_SECRET.search(moment.said_before):
        return False
    return not is_ordinary(word)


def _with_field_names(fields: dict[str, str]) -> dict[str, str]:
    """Join an unknown tool's input into one text, since only a field's name may mark a password."""
    if fields.keys() & {"command", "file_path"} or fields.keys() <= {"all fields"}:
        return fields
    return {"all fields": json.dumps(fields, ensure_ascii=False)}


def _with_new_signature(moment: Moment) -> Moment:
    """Make a failure's signature anew, from its redacted error.

    A signature of the raw error could hold a secret, in a shape that the redactor no longer knows.
    """
    if not (moment.signature and moment.call):
        return moment
    return msgspec.structs.replace(moment, signature=signature(moment.call, moment.text))


@functools.lru_cache(maxsize=256)
def _root_pattern(cwd: str, own: Path) -> re.Pattern[str]:
    """Match the path of this clone, or of the session's work tree, which may be another or gone."""
    folders = [Path(cwd), *Path(cwd).parents] if os.path.isabs(cwd) else []
    theirs = next((str(folder) for folder in folders if os.path.lexists(folder / ".git")), cwd)
    roots = sorted({str(own), theirs} - {"", ".", "/"}, key=len, reverse=True)
    either = "|".join(re.escape(root) for root in roots if root == str(own) or re.match(r"/|\w:", root))
    return re.compile(
        rf"(?<![\w.])(?:{either})(?:/\.claude/worktrees/[\w.-]+)?(?:([/\\](?=[\w.@]))|(?![\w-]|\.\w))"
    )


def _relative(roots: re.Pattern[str], texts: list[str]) -> list[str]:
    return [roots.sub(lambda found: "" if found[1] else ".", text) for text in texts]
