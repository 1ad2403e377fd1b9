"""A draft's title and body. Only ids and numbers stand outside a code block."""

import difflib
import re
import textwrap

from lessonloop.core.repo import Snapshot
from lessonloop.core.terminal import count
from lessonloop.core.text import clip, estimate_tokens
from lessonloop.github.inert import inert
from lessonloop.lessons.lesson import Evidence, Lesson
from lessonloop.lessons.sync import always_loaded_tokens
from lessonloop.propose.draft import Draft, catalog_of

_LESSON_CHARACTERS = 4000
_VERBS = {
    "add": "Add",
    "extend": "Add a step to",
    "escalate": "Strengthen",
    "retire": "Retire",
    "prove": "Add a case for",
}
_HOW = """### Your decision

Run `lessonloop review`, or do it here:

- **Accept:** read the case, since it is code that will run. Approve the run, and merge when it is green.
- **Edit:** change the lesson or its case on this branch. Your edit is never overwritten.
- **Reject:** close this with a comment that says why. It stays away until its evidence has doubled."""
_HOW_TO_RETIRE = """### Your decision

Run `lessonloop review`, or do it here:

- **Accept:** approve the run, and merge when it is green. `lessonloop report --lesson` shows the way back.
- **Reject:** close this with a comment that says why. The lesson stays, and you are not asked again."""


def title_of(draft: Draft) -> str:
    return f"{_VERBS[draft.action]} {draft.lesson}" + (
        f", replacing {draft.replaces}" if draft.replaces else ""
    )


def body_of(draft: Draft, base: Snapshot) -> str:
    snapshots = base, base.changed(draft.changes)
    before, after = (catalog_of(one, draft.lesson).lessons.get(draft.lesson) for one in snapshots)
    lesson = after or before
    parts = [
        f"### The {lesson.destination.replace('-', ' ')}" if lesson else "",
        inert(clip(_shown(draft, before, after), _LESSON_CHARACTERS)),
        _evidence(draft.evidence) if draft.evidence else "",
        _cost(before, after, base.config.gate.always_loaded_tokens),
        *(f"### {note.heading}\n\n{inert(_wrapped(note.text))}" for note in draft.notes),
        _HOW_TO_RETIRE if draft.action == "retire" else _HOW,
    ]
    return "\n\n".join(filter(None, parts))


def _shown(draft: Draft, before: Lesson | None, after: Lesson | None) -> str:
    if draft.action == "extend" and before and after:
        diff = difflib.unified_diff(before.body.split("\n"), after.body.split("\n"), n=2, lineterm="")
        return "\n".join(line for line in list(diff)[2:] if not line.startswith("@@"))
    lesson = after or before
    if not lesson:
        return "(The lesson cannot be read.)"
    bookkeeping = r"(?m)^(provenance|evidence):.*\n(?: .*\n)*"
    front_matter, found, body = lesson.text.partition("\n---\n")
    text = re.sub(bookkeeping, "", front_matter + found, count=2) + body
    return text.removeprefix("---\n---\n")


def _evidence(evidence: Evidence) -> str:
    seen = (
        f"**Evidence:** {count(evidence.sessions, 'session')}, {count(evidence.people, 'person', 'people')}."
    )
    return seen + (" All of it is from one laptop, so it may be a personal tool." * (evidence.people == 1))


def _cost(before: Lesson | None, after: Lesson | None, budget: int) -> str:
    old, new = (always_loaded_tokens(lesson) if lesson else 0 for lesson in (before, after))
    always = f"{new - old:+,} tokens in every session (the budget is {budget:,})"
    if after and after.destination != "standard":
        return f"**Cost:** {always}; about {estimate_tokens(after.body):,} when it comes into play."
    return f"**Cost:** {always}."


def _wrapped(text: str) -> str:
    """A code block does not wrap by itself."""
    lines = text.split("\n")
    return "\n".join(
        textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False) for line in lines
    )
