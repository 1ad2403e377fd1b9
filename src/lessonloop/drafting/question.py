"""The text that the drafting model is given: the assignment, and an overview of the repository."""

import re

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.shortlist import Shortlist
from lessonloop.core.terminal import count, printable
from lessonloop.core.text import clip
from lessonloop.drafting.assignment import Assignment
from lessonloop.drafting.excerpts import Excerpts, Look
from lessonloop.drafting.team import Team
from lessonloop.first_rule import first_rule
from lessonloop.lessons.lesson import KnownCase
from lessonloop.proposal import EVIDENCE_FIELDS, Proposal, Scene, free_text

_PROPOSAL_CHARACTERS = (8000, 1200, 1200)
"""For each proposal that is shown. The later ones say the same as the first, which is the most trusted."""
_LESSON_CHARACTERS = 24_000
_OTHER_LESSONS, _INSTRUCTIONS = 5, 6
_BOOKKEEPING = {
    *("format", "id", *EVIDENCE_FIELDS, "provenance", "scene"),
    *("severity", "correction_kind", "pattern", "destination", "destination_reason"),
}
_TAG = re.compile(
    r"<(?=/?(?:report|scene|existing|replaced|covering|instructions|other-lessons|paths|found|attempt)\b)"
)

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
_COVERED = (
    "The agent loads the covering text below, and keeps making the mistake. That the instructions say it is"
    " the reason for this job, and no reason to decline. Write a stronger form: a guard if a pattern can"
    " recognise the call, else a known case if an error gives it away, else a standard that is sharper than"
    " that text and names the moment at which it applies. The case must fail with that text loaded."
)


def question(team: Team, excerpts: Excerpts, assignment: Assignment) -> str:
    """Write the drafter's question. The prompt calls a proposal a report."""
    redact, existing, replaces = team.redactor.for_model, assignment.existing, assignment.replaces
    shown = list(zip(assignment.proposals, _PROPOSAL_CHARACTERS, strict=False))
    current = clip(redact(_numbered(existing.text)), _LESSON_CHARACTERS) if existing else ""
    about = "\n".join([*(free_text(one) for one, _ in shown), current])
    covering = assignment.covering
    parts = [
        _job(team, assignment),
        *(tagged("report", clip(redact(_proposal_text(one)), limit)) for one, limit in shown),
        tagged("scene", redact(_scene_text(assignment.scene))),
        f"The existing {existing.destination}, `{existing.id}`:" if existing else "",
        tagged("existing", current),
        "The reports contradict this lesson, which yours replaces:" if replaces else "",
        tagged("replaced", redact(replaces.summary) if replaces else ""),
        tagged("covering", redact(f"{covering.path}: {covering.text}") if covering else ""),
        tagged("instructions", redact(printable(_instructions(team, about)))),
        tagged("other-lessons", redact(_other_lessons(team, assignment, about))),
        tagged("paths", excerpts.overview(about)),
        *(tagged("found", excerpts.look(look)) for look in _first_looks(assignment)),
    ]
    return "\n\n".join(filter(None, parts))


def _first_looks(assignment: Assignment) -> list[Look]:
    """What any drafter would ask for first: the file that the reports name, and their main terms."""
    first = assignment.proposals[:1]
    paths = [Look(path) for one in first for path in one.paths[:1]]
    terms = [Look(search=term) for one in first for term in re.findall(r"`([^`]{4,60})`", one.summary)[:2]]
    return [*paths, *terms]


def _scene_text(scene: Scene) -> str:
    parts = {"request": scene.request, "context": scene.context}
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def _instructions(team: Team, about: str) -> str:
    """List the most related passages of what the agent loads, each after its file."""
    chosen = (team.instructions[key] for key in team.instruction_index.choose([about], _INSTRUCTIONS))
    return "\n".join(f"{one.path}: {one.text}" for one in chosen)


def _job(team: Team, assignment: Assignment) -> str:
    others = " or ".join(one for one in assignment.destinations if one != assignment.destination)
    lines = [
        f"Job: {_COVERED if assignment.covering else _JOBS[assignment.action]}",
        f"Destination: {assignment.destination}"
        + (f", or where it serves better: {others}" if others else ""),
        f"Seen in: {count(assignment.evidence.sessions, 'session')}" if assignment.evidence else "",
        f"Installed in the copy by: {setup}" if (setup := team.base.config.gate.setup.strip()) else "",
    ]
    return "\n".join(filter(None, lines))


def tagged(tag: str, text: str) -> str:
    """Put `text` between tags, with any of our tags inside it defused. Empty text gives nothing."""
    inside = _TAG.sub("< ", text.strip())
    return f"<{tag}>\n{inside}\n</{tag}>" if inside else ""


def _proposal_text(proposal: Proposal) -> str:
    fields = msgspec.to_builtins(proposal)
    if isinstance(rule := first_rule(proposal), KnownCase):
        fields["error_pattern"] = rule.error
    return yamlfile.encode({name: value for name, value in fields.items() if name not in _BOOKKEEPING})


def _numbered(text: str) -> str:
    return "\n".join(f"{number}| {line}" for number, line in enumerate(text.split("\n"), 1))


def _other_lessons(team: Team, assignment: Assignment, about: str) -> str:
    shortlist = Shortlist()
    for lesson in team.catalog.lessons.values():
        if lesson not in (assignment.existing, assignment.replaces):
            shortlist.add(lesson.id, lesson.summary)
    return "\n".join(team.catalog.lessons[name].summary for name in shortlist.choose([about], _OTHER_LESSONS))
