"""The text that the drafting model is given for one assignment."""

import re

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.text import clip
from lessonloop.propose.assignment import Assignment
from lessonloop.propose.excerpts import Excerpts
from lessonloop.propose.shortlist import Shortlist
from lessonloop.propose.team import Team
from lessonloop.records.proposal import Proposal

_REPORTS = 4
_REPORT_CHARACTERS = 8000
_LESSON_CHARACTERS = 24_000
_OTHER_LESSONS = 20
_BOOKKEEPING = {"format", "id", "sessions", "provenance", "severity", "destination", "destination_reason"}
_TAG = re.compile(r"<(?=/?(?:report|existing|replaced|other-lessons|paths|file|attempt)\b)")

_JOBS = {
    "add": "Write a new lesson and its case.",
    "extend": "Add a step to the existing skill. The case must fail with the skill as it stands.",
    "escalate": (
        "The existing lesson's mistake keeps coming back. Write its stronger form, keeping its words where"
        " they fit: a standard with no `paths`, or a guard. For a skill, write a standard of one sentence"
        " that says when to use it. The case must fail with the existing lesson in place."
    ),
    "prove": "Write only a case for the existing lesson, and leave `front_matter` and `body` empty.",
}


def tagged(tag: str, text: str) -> str:
    inside = _TAG.sub("< ", text.strip())
    return f"<{tag}>\n{inside}\n</{tag}>" if inside else ""


def question(team: Team, excerpts: Excerpts, assignment: Assignment) -> str:
    redact, existing, replaces = team.redactor.for_model, assignment.existing, assignment.replaces
    reports = [clip(redact(_report(one)), _REPORT_CHARACTERS) for one in assignment.reports[:_REPORTS]]
    current = clip(redact(_numbered(existing.text)), _LESSON_CHARACTERS) if existing else ""
    about = "\n".join([*reports, current])
    files = excerpts.files(about, [path for one in assignment.reports for path in one.paths])
    parts = [
        f"Job: {_JOBS[assignment.action]}\nDestination: {assignment.destination}",
        *(tagged("report", report) for report in reports),
        f"The existing {existing.destination}, `{existing.id}`:" if existing else "",
        tagged("existing", current),
        "The reports contradict this lesson, which yours replaces:" if replaces else "",
        tagged("replaced", redact(replaces.summary) if replaces else ""),
        tagged("other-lessons", redact(_other_lessons(team, assignment, about))),
        tagged("paths", redact(excerpts.paths(about))),
        *(tagged("file", f"{redact(path)}:\n{text}") for path, text in files.items()),
    ]
    return "\n\n".join(filter(None, parts))


def _report(proposal: Proposal) -> str:
    fields = msgspec.to_builtins(proposal)
    return yamlfile.encode({name: value for name, value in fields.items() if name not in _BOOKKEEPING})


def _numbered(text: str) -> str:
    return "\n".join(f"{number}| {line}" for number, line in enumerate(text.split("\n"), 1))


def _other_lessons(team: Team, assignment: Assignment, about: str) -> str:
    shortlist = Shortlist()
    for lesson in team.catalog.lessons.values():
        if lesson not in (assignment.existing, assignment.replaces):
            shortlist.add(lesson.id, lesson.summary)
    return "\n".join(team.catalog.lessons[name].summary for name in shortlist.choose([about], _OTHER_LESSONS))
