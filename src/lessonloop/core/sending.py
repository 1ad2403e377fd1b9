"""The person's choice of whether other agents' sessions may go to the model, for the whole laptop."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable

import click

from lessonloop.core import state
from lessonloop.core.agents import Agent, by_agent
from lessonloop.core.files import read_or_empty, write_atomically
from lessonloop.core.terminal import say

_FILE = "other-agents"
_CHOICES = {b"on": True, b"off": False}


def may_be_sent() -> bool | None:
    """None until the person has chosen. A damaged file is no consent."""
    return _CHOICES.get(read_or_empty(state.home() / _FILE).strip())


def choose(send: bool) -> None:
    write_atomically(state.private_folder() / _FILE, b"on\n" if send else b"off\n")


def ask_once(given: bool | None, sessions: Callable[[], Counter[Agent]], *, yes: bool) -> None:
    """Keep the choice that was `given`, or else ask for it where it matters. `--yes` is no answer to this."""
    if given is not None:
        choose(given)
    elif may_be_sent() is None and not yes and sys.stdin.isatty() and (others := _others(sessions())):
        say(f"This repository has sessions with other agents: {by_agent(others)}.", bold=True)
        say("lessonloop can learn from them too, if its model, Claude, may see a redacted digest of them.")
        say("Your answer holds for all other agents, in all repositories. `--other-agents` changes it.")
        choose(click.confirm("Send other agents' sessions to the model?", default=False))


def describe(agents: Iterable[Agent], command: str) -> str:
    """Say what becomes of these sessions, given by their agents, and how `command` changes that."""
    sessions, sent = Counter(agents), may_be_sent()
    what = "Other agents' sessions" + (f" ({by_agent(sessions)})" if sessions else "")
    fate = "go to the model too" if sent else "are kept from the model, and yield no lesson"
    return f"{what} {fate}. To change that: `lessonloop {command} --other-agents {'off' if sent else 'on'}`."


def _others(sessions: Counter[Agent]) -> Counter[Agent]:
    return Counter({agent: number for agent, number in sessions.items() if agent != "claude-code"})
