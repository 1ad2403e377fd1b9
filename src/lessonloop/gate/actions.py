"""Speaking to GitHub Actions: annotations and the job summary, with no way in for an agent's text."""

import contextlib
import os
import secrets
from collections.abc import Iterator

import click

from lessonloop.core.terminal import add_to_job_summary, printable
from lessonloop.core.text import clip
from lessonloop.gate import render
from lessonloop.gate.report import Finding, Report

_LONGEST_ANNOTATION = 4000
_LONGEST_SUMMARY = 250_000  # characters of up to 4 bytes; over 1 MiB, GitHub drops it all
_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def in_workflow() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextlib.contextmanager
def commands_stopped(err: bool) -> Iterator[None]:
    """The runner obeys `##[...]` anywhere in a line, so no indenting would do."""
    if not in_workflow():
        yield
        return
    token = secrets.token_hex(16)
    click.echo(f"::stop-commands::{token}", err=err)
    try:
        yield
    finally:
        click.echo(f"::{token}::", err=err)


def note_rerun(report: Report) -> None:
    """GitHub deletes a run's artifact when it is started again, and with it any refusal."""
    attempt = os.environ.get("GITHUB_RUN_ATTEMPT", "1")
    for lesson in report.lessons if in_workflow() and attempt != "1" else ():
        if any(trial.basis == "agent" and trial.without.failed for trial in lesson.trials):
            message = f"`{lesson.id}` was tried afresh in attempt {attempt} of this run."
            remedy = "Look at the earlier attempts: retrying until green defeats the rule."
            report.findings.append(Finding("retried", lesson.path, message, remedy, refuses=False))


def publish(report: Report, err: bool) -> None:
    if not in_workflow():
        return
    for lesson in report.lessons:
        level = "error" if lesson.verdict != "proven" else "warning" if lesson.earlier_refusals else "notice"
        click.echo(
            _annotation(level, lesson.path, lesson.line, render.title(lesson), render.account(lesson)),
            err=err,
        )
    for each in report.findings:
        level = "error" if each.refuses else "warning"
        click.echo(
            _annotation(
                level, each.path, each.line, render.finding_title(each), render.finding_account(each)
            ),
            err=err,
        )
    add_to_job_summary(clip(render.as_markdown(report), _LONGEST_SUMMARY))


def _annotation(level: str, path: str, line: int, title: str, message: str) -> str:
    path, title = (printable(text).translate(_PROPERTY) for text in (path, title))
    text = clip(printable(message), _LONGEST_ANNOTATION).translate(_MESSAGE)
    return f"::{level} file={path},line={line},title={title}::{text}".replace("##[", "## [")
