"""The drafting model's answer, and the draft that code makes of it."""

import re

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile
from lessonloop.core.repo import Snapshot
from lessonloop.lessons.case import CaseSpec, Execution
from lessonloop.lessons.lesson import Guard, KnownCase, Lesson, Meta, Skill, Standard, split_front_matter
from lessonloop.propose.assignment import Assignment, DraftCase
from lessonloop.propose.draft import Draft
from lessonloop.redaction.redactor import Redactor

_MAX_TURNS = 30
_MAX_STEP_LINES = 12
_CODE = re.compile(r"(^[ \t]*```.*?^[ \t]*```|`[^`\n]+`)", re.DOTALL | re.MULTILINE)


class CaseText(msgspec.Struct):
    spec: str
    scaffold: str


class Drafted(msgspec.Struct):
    decline: str
    front_matter: str
    body: str
    after_line: int
    case: CaseText
    quiet_case: CaseText | None


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    """All that a model may set in a skill: other keys grant tools and register hooks."""

    description: str


def make_draft(base: Snapshot, assignment: Assignment, answer: Drafted, redactor: Redactor) -> Draft:
    """Raises `BadFile` with what to tell the model."""
    cases = [_case("case.spec", answer.case, quiet=False)]
    if answer.quiet_case:
        cases.append(_case("quiet_case.spec", answer.quiet_case, quiet=True))
    if assignment.action == "prove":
        return assignment.draft(base, None, cases)
    if "!`" in answer.body or "```!" in answer.body:
        raise BadFile("body", "`!` next to backticks runs a command when a skill loads.", "Leave it out.")
    body = _without_names(answer.body, redactor)
    if assignment.action == "extend" and assignment.existing:
        return assignment.draft(base, _with_step(assignment.existing, body, answer.after_line), cases)
    meta = _meta(assignment, answer.front_matter, redactor)
    return assignment.draft(base, assignment.lesson_text(meta, body), cases)


def _meta(assignment: Assignment, front_matter: str, redactor: Redactor) -> Meta:
    text = re.sub(r"(?m)^---\s*$", "", front_matter)
    match assignment.destination:
        case "standard" if assignment.action == "escalate":
            return Standard()
        case "standard":
            return yamlfile.decode("front_matter", text, Standard)
        case "known-case":
            return yamlfile.decode("front_matter", text, KnownCase)
        case "guard":
            return yamlfile.decode("front_matter", text, Guard)
        case "skill":
            description = yamlfile.decode("front_matter", text, _Description).description
            return Skill(name=assignment.lesson, description=_without_names(description, redactor))


def _case(place: str, case: CaseText, quiet: bool) -> DraftCase:
    spec = yamlfile.decode(place, case.spec, CaseSpec)
    if spec.execution:
        bounded = Execution(spec.execution.prompt, min(spec.execution.max_turns, _MAX_TURNS))
        spec = msgspec.structs.replace(spec, execution=bounded)
    return DraftCase(spec, case.scaffold, quiet)


def _without_names(markdown: str, redactor: Redactor) -> str:
    """The name model reads the prose alone: a placeholder would break code, which is scanned later."""
    parts = _CODE.split(markdown)
    parts[::2] = redactor.for_team(parts[::2])
    return "".join(parts)


def _with_step(skill: Lesson, step: str, after_line: int) -> str:
    """Lines are only inserted, so that what people wrote stays word for word."""
    lines, added = skill.text.split("\n"), step.strip("\n").split("\n")
    first = len(lines) - len(split_front_matter(skill.path, skill.text)[2].split("\n"))
    if not first <= after_line <= len(lines):
        raise BadFile(
            "after_line", "that is not a line of the skill's body.", f"Give {first} to {len(lines)}."
        )
    if not step.strip() or len(added) > _MAX_STEP_LINES:
        raise BadFile("body", "this is not one step.", f"Give only the new lines, {_MAX_STEP_LINES} at most.")
    return "\n".join([*lines[:after_line], *added, *lines[after_line:]]).rstrip("\n") + "\n"
