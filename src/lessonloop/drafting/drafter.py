"""The drafter: has a model write out an assignment, rehearses the draft, and asks again if it fails."""

import functools
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from lessonloop.core import yamlfile
from lessonloop.core.causes import Cause
from lessonloop.core.errors import BadFile, CouldNotRun
from lessonloop.core.fences import has_fence, tidy_fences
from lessonloop.core.terminal import count
from lessonloop.drafting.assignment import Assignment, DraftCase
from lessonloop.drafting.excerpts import Excerpts, Look
from lessonloop.drafting.firings import firings_note
from lessonloop.drafting.known_case import draft_known_case
from lessonloop.drafting.question import question, tagged
from lessonloop.drafting.rehearsal import Rehearsed, rehearse, why_unsafe
from lessonloop.drafting.team import Team
from lessonloop.lessons.case import CaseSpec, Execution
from lessonloop.lessons.catalog import catalog_of
from lessonloop.lessons.draft import Draft, note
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
from lessonloop.redaction.redactor import Redactor
from lessonloop.runner.runner import Runner

_MAX_TURNS, _SECONDS_PER_TURN = 30, 30
_ROUNDS_OF_LOOKING, _LOOKS_PER_ROUND = 4, 6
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
    own_task: str = ""
    on_todays_code: bool = False
    look: list[Look] = []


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
        self._excerpts = functools.lru_cache(maxsize=2)(functools.partial(Excerpts, team))

    def make(self, assignment: Assignment, model: Model | None, untried: Draft | None = None) -> Rehearsed:
        """Return the first draft that passes; otherwise the last problem, with the last draft worth keeping.

        `untried` is a draft left by an earlier run, which is tried first.
        """
        failed: list[Rehearsed] = []
        for rehearsed in self._attempts(assignment, model, untried):
            if rehearsed.draft and not rehearsed.problem:
                return replace(rehearsed, draft=self._with_firings(rehearsed.draft, assignment))
            failed.append(rehearsed)
        causes: list[Cause] = [cause for one in failed for cause in one.causes]
        return replace(self._why_none_passed(failed), other_causes=(*causes, "drafter"))

    def _why_none_passed(self, failed: Sequence[Rehearsed]) -> Rehearsed:
        if not failed:
            return Rehearsed(None, "Drafting it needs a model.")
        tried = [one for one in failed if one.provoked is not None]
        if tried and not any(one.provoked for one in tried):
            agent, tasks = self.team.base.config.models.agent, count(len(tried), "task")
            reason = (
                f"The agent does not need it: with no lesson, {agent} made the mistake in none of {tasks}."
            )
            return Rehearsed(None, reason, "not-reproduced", provoked=False)
        safe = (one for one in reversed(failed) if one.draft and not why_unsafe(self.team, one.draft))
        kept, problem = next(safe, Rehearsed(None)), self.team.redactor.for_model(failed[-1].problem)
        return Rehearsed(kept.draft, problem, failed[-1].verdict, causes=kept.causes)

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
        excerpts = self._excerpts(assignment.scene.commit or self.team.commit)
        text = question(self.team, excerpts, assignment) + earlier
        for _ in range(1 + self.team.base.config.propose.redrafts):
            answer, text = self._ask(model, text, excerpts)
            if answer.decline.strip():
                yield Rehearsed(None, f"The drafter declined: {answer.decline}")
                return
            try:
                rehearsed = self._try(_make_draft(self.team, assignment, answer))
            except BadFile as problem:
                rehearsed = Rehearsed(None, str(problem))
            yield rehearsed
            text += self._feedback(msgspec.json.encode(answer).decode(), rehearsed.problem)

    def _ask(self, model: Model, text: str, excerpts: Excerpts) -> tuple[Drafted, str]:
        """Ask until the model has seen enough. Return its answer, and `text` with all that it looked at."""
        prompt = self.team.base.prompt("draft")
        for _ in range(_ROUNDS_OF_LOOKING):
            answer = model.ask("drafter", prompt, text, Drafted, _ANSWER_TOKENS)
            if not answer.look:
                return answer, text
            source = self._excerpts(self.team.commit) if answer.on_todays_code else excerpts
            lead = "In today's code, " * (source is not excerpts)
            text += "".join(
                f"\n\n{tagged('found', lead + source.look(one))}" for one in answer.look[:_LOOKS_PER_ROUND]
            )
        return model.ask("drafter", prompt, f"{text}\n\nLook no further.", Drafted, _ANSWER_TOKENS), text

    def _try(self, draft: Draft) -> Rehearsed:
        try:
            return rehearse(self.team, self.runner, draft)
        except CouldNotRun as stop:
            raise Untried(stop, draft) from None

    def _feedback(self, tried: str, problem: str) -> str:
        return "\n\n" + tagged("attempt", self.team.redactor.for_model(f"{tried}\n\nIt failed: {problem}"))

    def _with_firings(self, draft: Draft, assignment: Assignment) -> Draft:
        lesson = catalog_of(self.team.base.changed(draft.changes), draft.lesson).lessons[draft.lesson]
        return draft.with_notes(
            firings_note(lesson.meta, assignment.proposals) if assignment.proposals else ()
        )


def _make_draft(team: Team, assignment: Assignment, answer: Drafted) -> Draft:
    """Turn the model's answer into a draft, or raise `BadFile` with what to tell the model."""
    base, redactor = team.base, team.redactor
    commit = "" if answer.on_todays_code else assignment.scene.commit
    request = "" if answer.own_task.strip() else assignment.scene.request
    cases = [_parse_case("case.spec", answer.case, commit, request)]
    if answer.quiet_case:
        cases.append(replace(_parse_case("quiet_case.spec", answer.quiet_case, commit, ""), quiet=True))
    if cases[0].spec.execution and assignment.scene.request:
        origin = (
            "It ends with the person's own request."
            if request
            else f"Not the person's own: {answer.own_task}"
        )
        assignment = replace(assignment, notes=(*assignment.notes, *note("The task", origin)))
    if assignment.action == "prove":
        return assignment.draft(base, None, cases)
    if "!`" in answer.body or "```!" in answer.body:
        raise BadFile("body", "`!` next to backticks runs a command when a skill loads.", "Leave it out.")
    if (destination := answer.destination or assignment.destination) not in assignment.destinations:
        choices = " or ".join(assignment.destinations)
        raise BadFile("destination", f"this job cannot be done with a {destination}.", f"Write a {choices}.")
    body, (name,) = _redacted_prose(answer.body, redactor), redactor.for_team([answer.name]).texts
    assignment = replace(assignment.named(team, name), destination=destination)
    if assignment.action == "extend" and assignment.existing:
        return assignment.draft(base, _with_step(assignment.existing, body, answer.after_line), cases)
    meta = _parse_front_matter(assignment, answer.front_matter, redactor)
    return assignment.draft(base, assignment.lesson_text(base, meta, body), cases)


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
            return Skill(name=assignment.lesson, description=_redacted_prose(description, redactor))


def _parse_case(place: str, case: CaseText, commit: str, request: str) -> DraftCase:
    """Only an agent case goes back to the scene. A known case must hold for today's code."""
    spec = yamlfile.decode(place, case.spec, CaseSpec)
    if not spec.execution:
        return DraftCase(spec, case.scaffold)
    prompt, turns = spec.execution.prompt.strip(), min(spec.execution.max_turns, _MAX_TURNS)
    prompt = prompt if request in prompt else f"{prompt}\n\n{request}"
    seconds = max(turns, 10) * _SECONDS_PER_TURN
    return DraftCase(
        msgspec.structs.replace(spec, execution=Execution(prompt, turns, seconds)),
        case.scaffold,
        commit=commit,
    )


def _redacted_prose(markdown: str, redactor: Redactor) -> str:
    """A placeholder would break the code, which is scanned later.

    Unfamiliar words stay: the drafter has seen only what the team can read, and its authors kept them.
    """
    parts = _CODE.split(markdown)
    parts[::2] = redactor.for_proposal(parts[::2])
    return "".join(parts)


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
    before, after = lines[:after_line], lines[after_line:]
    if has_fence(flush := textwrap.dedent("\n".join(added))):
        indent = added[0].removesuffix(flush.partition("\n")[0])
        added = textwrap.indent(tidy_fences(flush), indent).split("\n")
        added = [""] * any(before[-1:]) + added + [""] * any(after[:1])
    return "\n".join([*before, *added, *after]).rstrip("\n") + "\n"
