"""A known case drafted by code alone, from a failure and the command that got past it."""

import re
from collections.abc import Sequence

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.drafting.assignment import Assignment, DraftCase
from lessonloop.drafting.rehearsal import Rehearsal, refused_unrun
from lessonloop.drafting.team import Team
from lessonloop.evidence.failures import telling_line
from lessonloop.first_rule import pattern_of
from lessonloop.lessons.case import CaseSpec, FileExists, Grader, Regex, Repro
from lessonloop.lessons.draft import Draft
from lessonloop.lessons.lesson import KnownCase
from lessonloop.proposal import Proposal, Trigger, id_of
from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.runner.runner import Runner

_UNRELATED_ERRORS = (
    "AssertionError: 2 != 3",
    "ModuleNotFoundError: No module named 'an_unrelated_module'",
    "FileNotFoundError: [Errno 2] No such file or directory: 'an-unrelated-file'",
    "bash: an-unrelated-tool: command not found",
    "fatal: an unrelated error",
)
_INCIDENTAL = re.compile(r"(^|/)(\.|__pycache__|node_modules)|\d{4}|[*?\[]")
"""Paths that a command makes in passing, or names differently each time."""
_LIST_CREATED = Regex(pattern="^", target="files")


def draft_known_case(team: Team, runner: Runner, assignment: Assignment) -> Draft | None:
    """Draft a known case with no model, or return None if the assignment does not allow that."""
    found = runnable_proposal(assignment)
    if not found or not (error := pattern_of(telling_line(found[1].error))):
        return None
    proposal, trigger = found
    assignment = assignment.named(team, id_of(proposal))
    meta = KnownCase(error=error, tool=BASH, fix=trigger.fix, instead="" if trigger.fix else trigger.instead)
    text = assignment.lesson_text(team.base, meta, _body(proposal))

    def with_graders(graders: Sequence[Grader]) -> Draft:
        spec = CaseSpec(repro=Repro(trigger.call, _UNRELATED_ERRORS), graders=tuple(graders))
        return assignment.draft(team.base, text, [DraftCase(spec)])

    if meta.fix:
        return with_graders([])
    gone = Regex(name="the-error-is-gone", pattern=error, match="not_contains")
    results = _result_graders(team, runner, with_graders([_LIST_CREATED]))
    return with_graders([gone, *results] if results is not None else [])


def runnable_proposal(assignment: Assignment) -> tuple[Proposal, Trigger] | None:
    """Return the first proposal, with its trigger, from which code alone can draft a known case."""
    if assignment.action != "add" or assignment.destination != "known-case":
        return None
    found = ((one, one.trigger) for one in assignment.proposals if one.trigger and _can_be_run(one.trigger))
    return next(found, None)


def _can_be_run(trigger: Trigger) -> bool:
    advice = trigger.fix or trigger.instead
    is_whole = trigger.tool == BASH and all((trigger.call, trigger.error, advice))
    return is_whole and not PLACEHOLDER.search(trigger.call + advice)


def _result_graders(team: Team, runner: Runner, probe: Draft) -> list[Grader] | None:
    """Run the `instead` once, and return graders for what it made or printed; None if that is nothing."""
    if refused_unrun(team, probe):
        return []
    rehearsal = Rehearsal(team, runner, probe)
    run = runner.run(rehearsal.cases[0], rehearsal.lesson, rehearsal.trials.lessons)
    if run.outcome != "pass":
        return []  # the trial will say why
    if made := sorted(path for path in run.created if not _INCIDENTAL.search(path)):
        return [FileExists(name=f"result-{number}", path=path) for number, path in enumerate(made[:3], 1)]
    last_line = team.redactor.for_model(run.reply).strip().rpartition("\n")[2]
    return [Regex(name="result", pattern=printed)] if (printed := pattern_of(last_line)) else None


def _body(proposal: Proposal) -> str:
    """Write the known case's text. It leaves out the command, which the recall hook adds."""
    return f"{one_line(proposal.summary)}\n\n{clip(one_line(proposal.why), 400)}"
