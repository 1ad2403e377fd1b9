"""A report in words: for the terminal, as JSON and as Markdown."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from lessonloop.core.terminal import count, printable, say
from lessonloop.core.text import clip, fenced, one_line
from lessonloop.gate.report import Arm, Finding, Judgement, Report, Trial

_SHOWN_ACTIONS = 8
_LONGEST_DETAIL = 2000
_ENDINGS = {0: "Passed", 1: "Refused", 3: "Could not run"}
_COLOURS = {"proven": "green", "could-not-run": "yellow"}


def show(report: Report) -> None:
    for lesson in report.lessons:
        say(title(lesson), bold=True, fg=_COLOURS.get(lesson.verdict, "red"))
        say(textwrap.indent(f"{lesson.path}:{lesson.line}\n{account(lesson)}", "  "))
    for finding in report.findings:
        say(finding_title(finding), bold=True, fg="red" if finding.refuses else "yellow")
        say(textwrap.indent(f"{finding.path}:{finding.line}\n{finding_account(finding)}", "  "))
    for line in listings(report):
        say(line)
    say(ending(report), bold=True)


def as_json(report: Report) -> str:
    """With `#` escaped, since a workflow's runner looks for `##[` in any output."""
    return json.dumps(asdict(report), indent=2).replace("##[", "#\\u0023[")


def as_markdown(report: Report) -> str:
    """All text from a lesson, a case or an agent stands in code blocks."""
    blocks = [(title(lesson), f"{lesson.path}\n{account(lesson)}") for lesson in report.lessons]
    blocks += [(finding_title(each), f"{each.path}\n{finding_account(each)}") for each in report.findings]
    parts = [f"## {ending(report)}", *(f"### {_code(head)}\n\n{fenced(body)}" for head, body in blocks)]
    if lines := list(listings(report)):
        parts.append(fenced("\n".join(lines)))
    return printable("\n\n".join(parts)) + "\n"


def title(lesson: Judgement) -> str:
    return f"{lesson.id}: {lesson.verdict} ({lesson.basis})"


def finding_title(finding: Finding) -> str:
    return f"{'Refused' if finding.refuses else 'Note'}: {finding.code}"


def account(lesson: Judgement) -> str:
    lines = [f"{lesson.message} {lesson.remedy}".strip()]
    if lesson.earlier_refusals:
        lines.append(
            f"This is attempt {len(lesson.earlier_refusals) + 1}; retrying until green defeats the rule:"
        )
        lines += [f"  {refusal}" for refusal in lesson.earlier_refusals]
    return "\n".join([*lines, *(line for trial in lesson.trials if trial.runs for line in _trial(trial))])


def finding_account(finding: Finding) -> str:
    return (
        f"{finding.message} {finding.remedy}".strip() + f"\n{clip(finding.detail, _LONGEST_DETAIL)}".rstrip()
    )


def listings(report: Report) -> Iterator[str]:
    if report.unproven:
        yield f"Adopted word for word, and unproven until they have a case: {', '.join(report.unproven)}"
    if report.removed:
        yield f"Removed: {', '.join(report.removed)}"
    if report.still_pass:
        yield f"Passing: {count(len(report.still_pass), 'other case')}"


def ending(report: Report) -> str:
    proven = sum(lesson.verdict == "proven" for lesson in report.lessons)
    judged = f"{proven} of {count(len(report.lessons), 'lesson')} proven"
    outcome = judged if report.lessons else "no lesson to prove"
    return f"{_ENDINGS[report.exit_code]}: {outcome}, ${report.dollars:.2f} spent."


def _trial(trial: Trial) -> Iterator[str]:
    yield f"{trial.case}: {count(trial.runs, 'run')}, ${trial.dollars:.2f}"
    yield from _arm("without", trial.without, trial.with_lesson.actions)
    yield from _arm("with", trial.with_lesson, trial.without.actions)


def _arm(name: str, arm: Arm, other_actions: Sequence[str]) -> Iterator[str]:
    """With what was done in this arm alone."""
    if not (runs := arm.passed + arm.failed):
        return
    yield f"  {name}: {arm.passed} of {runs} passed. {clip(one_line(arm.detail), 400)}".rstrip()
    own = [action for action in arm.actions if action not in other_actions]
    yield from (f"    {clip(one_line(action), 160)}" for action in own[:_SHOWN_ACTIONS])
    if len(own) > _SHOWN_ACTIONS:
        yield f"    and {len(own) - _SHOWN_ACTIONS} more"


def _code(text: str) -> str:
    return f"`{one_line(text).replace('`', '')}`"
