"""The gate's report in words: for the terminal, as JSON, and for GitHub Actions, which no text can steer."""

import contextlib
import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import click

from lessonloop.core.terminal import (
    add_to_job_summary,
    count,
    in_workflow,
    printable,
    say,
    stop_workflow_commands,
)
from lessonloop.core.text import clip, fenced, one_line
from lessonloop.gate.report import GateReport, Judgement
from lessonloop.hosts.github_runs import with_code
from lessonloop.lessons.screening import Finding
from lessonloop.runner.journal import STAYED_QUIET
from lessonloop.trial import ArmResult, Trial

_SHOWN_ACTIONS = 10
_NEVER_LOADED = (
    "The lesson was never loaded: nothing that the agent did met its `paths`, description or pattern."
)
_LONGEST_DETAIL = 2000
_ENDINGS = {0: "Passed", 1: "Refused", 3: "Could not run"}
_COLOURS = {"proven": "green", "could-not-run": "yellow"}

_LONGEST_ANNOTATION = 4000
_LONGEST_SUMMARY = 250_000  # characters of up to 4 bytes; over 1 MiB, GitHub drops it all
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def show_report(report: GateReport) -> None:
    for lesson in report.lessons:
        say(lesson_title(lesson), bold=True, fg=_COLOURS.get(lesson.verdict, "red"))
        say(textwrap.indent(f"{lesson.path}:{lesson.line}\n{_lesson_details(lesson)}", "  "))
    for finding in report.findings:
        say(_finding_title(finding), bold=True, fg="red" if finding.refuses else "yellow")
        say(textwrap.indent(f"{finding.path}:{finding.line}\n{_finding_details(finding)}", "  "))
    for line in _listing_lines(report):
        say(line)
    say(_closing_line(report), bold=True)


def report_as_json(report: GateReport) -> str:
    """Write the report as JSON, with `##[` escaped, since a workflow's runner obeys it in any output."""
    return json.dumps(asdict(report), indent=2).replace("##[", "#\\u0023[")


def lesson_title(lesson: Judgement) -> str:
    return f"{lesson.id}: {lesson.verdict} ({lesson.basis})"


@contextlib.contextmanager
def commands_stopped(err: bool) -> Iterator[None]:
    """Have GitHub Actions ignore workflow commands in what the block prints.

    The runner obeys `##[...]` anywhere in a line, so no indenting would do.
    """
    if not in_workflow():
        yield
        return
    resume = stop_workflow_commands(err)
    try:
        yield
    finally:
        click.echo(resume, err=err)


def annotate(report: GateReport, err: bool) -> None:
    """In GitHub Actions, put each verdict and finding beside its file, and all of them in the job summary."""
    if not in_workflow():
        return
    for lesson in report.lessons:
        level = "error" if lesson.verdict != "proven" else "warning" if lesson.attempt > 1 else "notice"
        click.echo(
            _annotation(level, lesson, lesson_title(lesson), _lesson_details(lesson), lesson.verdict), err=err
        )
    for each in report.findings:
        level = "error" if each.refuses else "warning"
        click.echo(_annotation(level, each, _finding_title(each), _finding_details(each), each.code), err=err)
    add_to_job_summary(clip(_as_markdown(report), _LONGEST_SUMMARY))


def _as_markdown(report: GateReport) -> str:
    """Write the report as Markdown, with all text from a lesson, a case or an agent in code blocks."""
    blocks = [
        (lesson_title(lesson), f"{lesson.path}\n{_lesson_details(lesson)}") for lesson in report.lessons
    ]
    blocks += [(_finding_title(each), f"{each.path}\n{_finding_details(each)}") for each in report.findings]
    parts = [
        f"## {_closing_line(report)}",
        *(f"### {_inline_code(head)}\n\n{fenced(body)}" for head, body in blocks),
    ]
    if lines := list(_listing_lines(report)):
        parts.append(fenced("\n".join(lines)))
    return printable("\n\n".join(parts)) + "\n"


def _finding_title(finding: Finding) -> str:
    return f"{'Refused' if finding.refuses else 'Note'}: {finding.code}"


def _lesson_details(lesson: Judgement) -> str:
    lines = [f"{lesson.message} {lesson.remedy}".strip()]
    if lesson.attempt > 1:
        more = count(lesson.attempt - 1, "more run")
        lines.append(f"This is attempt {lesson.attempt}, which asks for {more} in each arm than the first.")
    lines += [f"Earlier: {refusal}" for refusal in lesson.earlier_refusals]
    return "\n".join(
        [*lines, *(line for trial in lesson.trials if trial.runs for line in _trial_lines(trial))]
    )


def _finding_details(finding: Finding) -> str:
    return (
        f"{finding.message} {finding.remedy}".strip() + f"\n{clip(finding.detail, _LONGEST_DETAIL)}".rstrip()
    )


def _listing_lines(report: GateReport) -> Iterator[str]:
    if report.unproven:
        yield f"Adopted word for word, and unproven until they have a case: {', '.join(report.unproven)}"
    if report.removed:
        yield f"Removed: {', '.join(report.removed)}"
    if report.still_pass:
        yield f"Passing: {count(len(report.still_pass), 'other case')}"
    if report.reused:
        yield f"Passed before with the same inputs, and not run: {count(len(report.reused), 'case')}"


def _closing_line(report: GateReport) -> str:
    proven = sum(lesson.verdict == "proven" for lesson in report.lessons)
    judged = f"{proven} of {count(len(report.lessons), 'lesson')} proven"
    outcome = judged if report.lessons else "no lesson to prove"
    return f"{_ENDINGS[report.exit_code]}: {outcome}, ${report.dollars:.2f} spent."


def _trial_lines(trial: Trial) -> Iterator[str]:
    yield f"{trial.case}: {count(trial.runs, 'run')}, ${trial.dollars:.2f}"
    for name, arm, other in (
        ("without", trial.without, trial.with_lesson),
        ("with", trial.with_lesson, trial.without),
    ):
        # A proof is told by what differs. To mend a failure, one needs all that was done.
        yield from _arm_lines(name, arm, other.actions if trial.verdict == "proven" else (), trial.is_quiet)


def _arm_lines(name: str, arm: ArmResult, left_out: Sequence[str], is_quiet: bool) -> Iterator[str]:
    if not (runs := arm.passed + arm.failed):
        return
    yield f"  {name}: {arm.passed} of {runs} passed. {clip(one_line(arm.detail), 400)}".rstrip()
    if arm.never_loaded:
        yield f"    {STAYED_QUIET if is_quiet else _NEVER_LOADED}"
    yield from _list_lines([action for action in arm.actions if action not in left_out])
    if arm.changes:
        yield "    Changed on disk:"
        yield from (f"  {line}" for line in _list_lines(arm.changes))


def _list_lines(items: Sequence[str]) -> list[str]:
    """Indent a list. A long one loses its middle, since a run's end tells as much as its start."""
    lines, half = [f"    {clip(one_line(item), 160)}" for item in items], _SHOWN_ACTIONS // 2
    if len(lines) > _SHOWN_ACTIONS:
        lines[half:-half] = [f"    ({len(lines) - _SHOWN_ACTIONS} more)"]
    return lines


def _inline_code(text: str) -> str:
    return f"`{one_line(text).replace('`', '')}`"


def _annotation(level: str, about: Judgement | Finding, heading: str, message: str, code: str) -> str:
    path, heading = (printable(text).translate(_PROPERTY_ESCAPES) for text in (about.path, heading))
    text = with_code(clip(printable(message), _LONGEST_ANNOTATION), code).translate(_MESSAGE_ESCAPES)
    return f"::{level} file={path},line={about.line},title={heading}::{text}".replace("##[", "## [")
