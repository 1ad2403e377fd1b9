"""Finds flows: the same three or more commands, in the same order, in two or more sessions."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lessonloop.extract.job import Job
from lessonloop.transcripts.detours import only_looks
from lessonloop.transcripts.moment import Moment, Success

SHORTEST, LONGEST, MOST_CALLS = 3, 20, 30
_EDITS = {"Edit", "MultiEdit", "Write"}
_NOT_COMMANDS = re.compile(r"""<<.*|"[^"]*"|'[^']*'""", re.DOTALL)
_STEP = re.compile(
    r"[\s(]*(?:\w+=\S*\s+|sudo\s+)*"
    r"((?:(?:uv run|poetry run|bundle exec|npx|(?:npm|pnpm|yarn|bun) run|docker compose|python3? -m)\s+)*"
    r"(?:(?:python3?|node|ruby|bash|sh)\s+(?=[\w.]))?[\w.:/-]+(?: [a-z][a-z:_-]*(?!\S))?)"
)
_EVERYDAY = re.compile(
    r"git (add|commit|push|pull|fetch|checkout|switch|stash|restore|reset|rm|mv)"
    r"|(mkdir|rm|cp|mv|touch|chmod|export|source|kill|pkill|sed|curl|cat|echo|for|do|done|if|then|fi)( .*)?"
    r"|python3?|node"
)

Steps = tuple[str, ...]


@dataclass(frozen=True)
class _Step:
    name: str
    calls: Sequence[Success]
    """All of its session's."""
    at: int


_Done = tuple[_Step, _Step]
"""A flow as one session did it: its first step and its last."""


def find_flows(job: Job) -> None:
    newest = job.history.newest_success()
    if newest == job.store.setting("flows sought up to"):
        return
    flows = _shared_flows(job.history.successes())
    with job.store.transaction():
        for steps, sessions in flows.items():
            for done in sessions.values():
                job.items.add("flow", _moment(steps, done, str(job.repo.root)))
        job.store.set("flows sought up to", newest)


def steps_of(command: str) -> list[str]:
    """What a command line does, without its arguments: `make release V=2 && git tag v2` has two steps."""
    parts = re.split(r"&&|\|\||[;\n]", _NOT_COMMANDS.sub("''", command))
    return [
        " ".join(found[1].split()) for part in parts if not only_looks(part) and (found := _STEP.match(part))
    ]


def _shared_flows(successes: Iterable[Success]) -> dict[Steps, dict[str, _Done]]:
    """Only the longest: a part of a flow is no flow of its own."""
    taken = {
        session: _steps_taken([call for call in calls if call.call.tool in {"Bash", *_EDITS}])
        for session, calls in itertools.groupby(successes, lambda success: success.session)
    }
    sessions_with = Counter(name for steps in taken.values() for name in {step.name for step in steps})
    runs: dict[Steps, dict[str, _Done]] = defaultdict(dict)
    for session, steps_taken in taken.items():
        # What only one session did in between does not break a flow.
        for steps, done in _runs([step for step in steps_taken if sessions_with[step.name] > 1]):
            runs[steps][session] = done
    shared = {steps: sessions for steps, sessions in runs.items() if len(sessions) > 1}
    parts = {part for steps in shared for part in (steps[1:], steps[:-1])}
    return {
        steps: sessions
        for steps, sessions in shared.items()
        if steps not in parts and sum(not _EVERYDAY.fullmatch(step) for step in steps) > 1
    }


def _steps_taken(calls: Sequence[Success]) -> list[_Step]:
    commands = ((at, success.call.gist) for at, success in enumerate(calls) if success.call.tool == "Bash")
    return [_Step(name, calls, at) for at, command in commands for name in steps_of(command)]


def _runs(every: Sequence[_Step]) -> Iterator[tuple[Steps, _Done]]:
    """Each run of steps in which none comes twice; a loop of building and testing is not a flow."""
    taken = [next(same) for _, same in itertools.groupby(every, lambda step: step.name)]
    for start, first in enumerate(taken):
        steps: Steps = ()
        for step in taken[start : start + LONGEST]:
            if step.name in steps or step.at - first.at >= MOST_CALLS:
                break
            steps += (step.name,)
            if len(steps) >= SHORTEST:
                yield steps, (first, step)


def _moment(steps: Steps, done: _Done, cwd: str) -> Moment:
    """Like a detour, a flow is calls that worked, and is grouped across sessions by its signature."""
    first, last = done
    start, text = first.calls[first.at], " → ".join(steps)
    calls = [success.call for success in first.calls[first.at : last.at + 1]]
    keys = [f"flow:{start.session}:{text}"]
    return Moment(start.session, "detour", text, start.time, keys, cwd, signature=f"flow: {text}", fix=calls)
