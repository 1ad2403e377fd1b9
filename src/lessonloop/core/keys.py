"""Questions that take one key."""

import sys

import click

from lessonloop.core.terminal import say


def choose(*choices: str) -> str | None:
    """The choice whose first letter was pressed; None at the end of input. A pipe gives one on each line."""
    by_key = {choice[0]: choice for choice in choices}
    say("  ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices) + " ? ", nl=False, bold=True)
    try:
        while (key := _key().lower()) not in by_key:
            pass
    except EOFError:
        say()
        return None
    say(by_key[key])
    return by_key[key]


def ask_line(question: str) -> str:
    say(f"{question}: ", nl=False, bold=True)
    return sys.stdin.readline().strip()


def _key() -> str:
    if sys.stdin.isatty():
        return click.getchar()
    if line := sys.stdin.readline():
        return line.strip()
    raise EOFError
