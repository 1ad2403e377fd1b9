"""The drafter: has a model write out an assignment, rehearses the draft, and asks again if it fails."""

import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.drafting.assignment import Assignment, DraftCase
from lessonloop.drafting.excerpts import Excerpts
from lessonloop.drafting.known_case import draft_known_case
from lessonloop.drafting.question import question, tagged
from lessonloop.drafting.rehearsal import Rehearsed, rehearse, why_unsafe
from lessonloop.drafting.team import Team
from lessonloop.lessons.case import CaseSpec, Execution
from lessonloop.lessons.draft import Draft
from lessonloop.lessons.lesson import (
    Destination,
    Guard,
    KnownCase,
    Lesson,
    Meta,
    Skill,
    Standard,
    split_front_matter,
)
from lessonloop.models.model import Model
from lessonloop.redaction.download import fetch_name_model
from lessonloop.redaction.redactor import Redactor
from lessonloop.runner.runner import Runner

_MAX_TURNS = 30
_MAX_STEP_LINES = 12
_CODE = re.compile(r"(^[ \t]*```.*?^[ \t]*```|`[^`\n]+`)", re.DOTALL | re.MULTILINE)
_ANSWER_TOKENS = 6000


# The model's answer. These classes' names, and any docstrings, are sent to it as the schema.
class CaseText(msgspec.Struct):
    spec: str
    scaffold: str


class Drafted(msgspec.Struct):
    decline: str
    destination: Destination | None
    front_matter: str
    body: str
    name: str
    after_line: int
    case: CaseText
    quiet_case: CaseText | None


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    """All that a model may set in a skill: other keys grant tools and register hooks."""

    description: str


class Untried(CouldNotRun):
    """Raised when a draft has been paid for and its trial could not run. It carries the draft."""

    def __init__(self, stop: CouldNotRun, draft: Draft) -> None:
        super().__init__(stop.cause, stop.remedy)
        self.stop, self.draft = stop, draft


class Drafter:
    """Writes drafts, by code where it can and otherwise with a model, and rehearses each."""

    def __init__(self, team: Team, runner: Runner) -> None:
        self.team, self.runner = team, runner
        self.excerpts = Excerpts(team)

    def make(self, assignment: Assignment, model: Model | None, untried: Draft | None = None) -> Rehearsed:
        """Return the first draft that passes; otherwise the last problem, with the last draft worth keeping.

        `untried` is a draft left by an earlier run, which is tried first.
        """
        kept, problem, verdict = None, "Drafting it needs a model.", None
        for rehearsed in self._attempts(assignment, model, untried):
            if not rehearsed.problem:
                return rehearsed
            problem, verdict = self.team.redactor.for_model(rehearsed.problem), rehearsed.verdict
            if rehearsed.draft and not why_unsafe(self.team, rehearsed.draft):
                kept = rehearsed.draft
        return Rehearsed(kept, problem, verdict)

    def _attempts(
        self, assignment: Assignment, model: Model | None, untried: Draft | None
    ) -> Iterator[Rehearsed]:
        earlier = ""
        if draft := untried or draft_known_case(self.team, self.runner, assignment):
            yield (rehearsed := self._try(draft))
            earlier = self._feedback("\n".join(filter(None, draft.files.values())), rehearsed.problem)
        if model:
            yield from self._model_attempts(model, assignment, earlier)

    def _model_attempts(self, model: Model, assignment: Assignment, earlier: str) -> Iterator[Rehearsed]:
        fetch_name_model()  # before anything is paid for, since no answer can be used without it
        prompt, text = self.team.base.prompt("draft"), question(self.team, self.excerpts, assignment)
        for _ in range(1 + self.team.base.config.propose.redrafts):
            answer = model.ask("drafter", prompt, text + earlier, Drafted, _ANSWER_TOKENS)
            if answer.decline.strip():
                yield Rehearsed(None, f"The drafter declined: {answer.decline}")
                return
            try:
                rehearsed = self._try(_make_draft(self.team, assignment, answer))
            except BadFile as problem:
                rehearsed = Rehearsed(None, str(problem))
            yield rehearsed
            earlier += self._feedback(msgspec.json.encode(answer).decode(), rehearsed.problem)

    def _try(self, draft: Draft) -> Rehearsed:
        try:
            return rehearse(self.team, self.runner, draft)
        except CouldNotRun as stop:
            raise Untried(stop, draft) from None

    def _feedback(self, tried: str, problem: str) -> str:
        return "\n\n" + tagged("attempt", self.team.redactor.for_model(f"{tried}\n\nIt failed: {problem}"))


def _make_draft(team: Team, assignment: Assignment, answer: Drafted) -> Draft:
    """Turn the model's answer into a draft, or raise `BadFile` with what to tell the model."""
    base, redactor = team.base, team.redactor
    cases = [_parse_case("case.spec", answer.case, quiet=False)]
    if answer.quiet_case:
        cases.append(_parse_case("quiet_case.spec", answer.quiet_case, quiet=True))
    if assignment.action == "prove":
        return assignment.draft(base, None, cases)
    if "!`" in answer.body or "```!" in answer.body:
        raise BadFile("body", "`!` next to backticks runs a command when a skill loads.", "Leave it out.")
    if (destination := answer.destination or assignment.destination) not in assignment.destinations:
        choices = " or ".join(assignment.destinations)
        raise BadFile("destination", f"this job cannot be done with a {destination}.", f"Write a {choices}.")
    body, name = _without_names(answer.body, redactor, answer.name)
    assignment = replace(assignment.named(team, name), destination=destination)
    if assignment.action == "extend" and assignment.existing:
        return assignment.draft(base, _with_step(assignment.existing, body, answer.after_line), cases)
    meta = _parse_front_matter(assignment, answer.front_matter, redactor)
    return assignment.draft(base, assignment.lesson_text(meta, body), cases)


def _parse_front_matter(assignment: Assignment, front_matter: str, redactor: Redactor) -> Meta:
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
            return Skill(name=assignment.lesson, description=_without_names(description, redactor)[0])


def _parse_case(place: str, case: CaseText, quiet: bool) -> DraftCase:
    spec = yamlfile.decode(place, case.spec, CaseSpec)
    if spec.execution:
        bounded = Execution(spec.execution.prompt, min(spec.execution.max_turns, _MAX_TURNS))
        spec = msgspec.structs.replace(spec, execution=bounded)
    return DraftCase(spec, case.scaffold, quiet)


def _without_names(markdown: str, redactor: Redactor, title: str = "") -> tuple[str, str]:
    """Redact the prose of `markdown`. A placeholder would break its code, which is scanned later.

    Its title is redacted with it, since a name is easier to tell in a sentence.
    """
    parts = _CODE.split(markdown)
    *parts[::2], title = redactor.for_team([*parts[::2], title])
    return "".join(parts), title


def _with_step(skill: Lesson, step: str, after_line: int) -> str:
    """Return a skill's text with a step inserted. What people wrote stays word for word."""
    lines, added = skill.text.split("\n"), step.strip("\n").split("\n")
    first = len(lines) - len(split_front_matter(skill.path, skill.text)[2].split("\n"))
    if not first <= after_line <= len(lines):
        raise BadFile(
            "after_line", "that is not a line of the skill's body.", f"Give {first} to {len(lines)}."
        )
    if not step.strip() or len(added) > _MAX_STEP_LINES:
        raise BadFile("body", "this is not one step.", f"Give only the new lines, {_MAX_STEP_LINES} at most.")
    return "\n".join([*lines[:after_line], *added, *lines[after_line:]]).rstrip("\n") + "\n"
