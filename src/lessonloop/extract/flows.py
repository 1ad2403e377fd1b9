"""Finds flows: the same three or more commands, in the same order, in two or more sessions."""

import itertools
import re
from collections import defaultdict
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
class _Done:
    """A flow as one session did it."""

    calls: Sequence[Success]
    first: int
    last: int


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
    runs: dict[Steps, dict[str, _Done]] = defaultdict(dict)
    for session, calls in itertools.groupby(successes, lambda success: success.session):
        for steps, done in _runs([call for call in calls if call.call.tool in {"Bash", *_EDITS}]):
            runs[steps][session] = done
    shared = {steps: sessions for steps, sessions in runs.items() if len(sessions) > 1}
    parts = {part for steps in shared for part in (steps[1:], steps[:-1])}
    return {
        steps: sessions
        for steps, sessions in shared.items()
        if steps not in parts and sum(not _EVERYDAY.fullmatch(step) for step in steps) > 1
    }


def _runs(calls: Sequence[Success]) -> Iterator[tuple[Steps, _Done]]:
    """Each run of steps in which none comes twice; a loop of building and testing is not a flow."""
    every = [
        (step, at) for at, c in enumerate(calls) if c.call.tool == "Bash" for step in steps_of(c.call.gist)
    ]
    taken = [next(same) for _, same in itertools.groupby(every, lambda pair: pair[0])]
    for start, (_, first) in enumerate(taken):
        steps: Steps = ()
        for step, last in taken[start : start + LONGEST]:
            if step in steps or last - first >= MOST_CALLS:
                break
            steps += (step,)
            if len(steps) >= SHORTEST:
                yield steps, _Done(calls, first, last)


def _moment(steps: Steps, done: _Done, cwd: str) -> Moment:
    """Like a detour, a flow is calls that worked, and is grouped across sessions by its signature."""
    start, text = done.calls[done.first], " → ".join(steps)
    calls = [success.call for success in done.calls[done.first : done.last + 1]]
    keys = [f"flow:{start.session}:{text}"]
    return Moment(start.session, "detour", text, start.time, keys, cwd, signature=f"flow: {text}", fix=calls)
