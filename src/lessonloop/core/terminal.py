"""Talking to the person. Styles are dropped for pipes and NO_COLOR, and no text can steer the terminal."""

import os
import re
import secrets
import sys
from typing import Any, Literal

import click

from lessonloop.core.errors import Refused, WrongUsage

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A workflow's runner obeys a line that starts with `::`, and `##[` anywhere.
_WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    """`text` with its control characters spelt out as escapes, since they could hide or rewrite output."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", *, nl: bool = True, err: bool = False, **style: Any) -> None:
    """Print `text` as text. `style` takes the options of `click.style`."""
    shown = printable(text)
    if in_workflow():
        shown = _WORKFLOW_COMMAND.sub(r"\g<0> ", shown)
    if style and not os.environ.get("NO_COLOR"):
        shown = click.style(shown, **style)
    click.echo(shown, nl=nl, err=err)


def warn(text: str) -> None:
    say(text, err=True, fg="yellow")


def progress(text: str) -> None:
    say(text, err=True, dim=True)


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, such as `1 run` or `1,200 runs`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def confirm(question: str, *, yes: bool) -> None:
    """Go on only with `--yes` or the person's consent."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise WrongUsage(f"There is no terminal to ask: {question}", "Pass --yes to agree.")
    if not click.confirm(question, default=True):
        raise Refused("Declined.", "Nothing was changed.")


def choose(*choices: str, keys: str = "") -> str | None:
    """Ask for one of `choices`, picked by its first letter, or of `keys`. None at the end of input."""
    by_key = {choice[0]: choice for choice in (*choices, *keys)}
    say("  ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices) + " ? ", nl=False, bold=True)
    try:
        while (key := _read_key().lower()) not in by_key:
            pass
    except EOFError:
        say()
        return None
    say(by_key[key])
    return by_key[key]


def ask_line(question: str) -> str:
    say(f"{question}: ", nl=False, bold=True)
    return sys.stdin.readline().strip()


def in_workflow() -> bool:
    """Whether this process runs in GitHub Actions."""
    return os.environ.get("GITHUB_ACTIONS") == "true"


def add_to_job_summary(markdown: str) -> None:
    """Append to the job's summary page on GitHub Actions. Does nothing elsewhere."""
    if page := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(page, "a", encoding="utf-8") as file:
            file.write(markdown)


def stop_workflow_commands(err: bool = False) -> str:
    """Have GitHub Actions obey nothing that this step prints from here on, until it prints the result."""
    token = secrets.token_hex(16)
    if in_workflow():
        click.echo(f"::stop-commands::{token}", err=err)
    return f"::{token}::"


def tell_runner(file: Literal["ENV", "OUTPUT", "PATH"], line: str) -> None:
    """Add a line to one of the files that steer a job's later steps. Does nothing outside Actions."""
    if path := os.environ.get(f"GITHUB_{file}"):
        with open(path, "a", encoding="utf-8") as told:
            told.write(f"{line}\n")


def _read_key() -> str:
    """One key press; from a pipe, one line."""
    if sys.stdin.isatty():
        return click.getchar()
    if line := sys.stdin.readline():
        return line.strip()
    raise EOFError
