"""Finds flows: the steps that followed a like request in several sessions, where they may be a skill."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from lessonloop.core.shortlist import stems
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.jobs import is_a_look, jobs_of
from lessonloop.evidence.moment import Success

Steps = tuple[str, ...]

_FEWEST_STEPS, _MOST_STEPS = 3, 20
_LIKENESS = 0.4
"""The share of their words that two requests have in common, from which they count as alike."""
_STEP = re.compile(r"[\w.:/ -]+")
_EVERYDAY = re.compile(
    r"git(?! tag| submodule| lfs| bisect)\b.*|gh (?:pr|repo|run|auth)\b.*"
    r"|(?:mkdir|rm|cp|mv|ln|touch|chmod|export|source|p?kill|sed|awk|curl|cat|echo|printf|date|mktemp|jq|xargs"
    r"|for|while|do|done|if|then|else|fi|read|set|basename|dirname"
    r"|python3?|node|bash|sh|npm|pnpm|yarn|make)"
    r"|(?:.* )?(?:build|install|ci|\w*fmt|format|prettier|go (?:mod|run|doc|env|list|get))"
)
"""Steps that any agent finds unaided, as it does the checks."""
_SMALL_TALK = (
    "a about again ahead all also an and any are as at be but by can could do does fine for from go "
    "good great have here how if in is it its just keep let ll look me more my no not now of ok okay on "
    "one or our please re right should so some sounds sure thanks that the them then there these "
    "this those to too up us ve was we what when which will with would yeah yep yes you your"
)


@dataclass
class Errand:
    """The commands and edits that served one request."""

    request: str
    words: set[str]
    calls: list[Success] = field(default_factory=list)
    steps: dict[str, bool] = field(default_factory=dict)
    """Its steps in the order in which they first ran, and whether each is special to this project."""

    @property
    def session(self) -> str:
        return self.calls[0].session


def shared_flows(successes: Iterable[Success]) -> dict[Steps, list[Errand]]:
    """Return each flow's steps, and one errand of each session that took them.

    The two oldest errands decide the steps, so that a flow stays the same as later sessions join it.
    """
    errands = [one for one in _errands(successes) if _may_be_a_flow(one.steps)]
    flows: dict[Steps, list[Errand]] = defaultdict(list)
    lone: list[Errand] = []
    for errand in sorted(errands, key=lambda one: one.calls[0].time):
        joined = (steps for steps, members in flows.items() if _belongs(errand, steps, members))
        pairs = ((one, steps) for one in lone if (steps := _common_steps(one, errand)))
        if known := next(joined, None):
            flows[known].append(errand)
        elif pair := next(pairs, None):
            lone.remove(pair[0])
            flows[pair[1]] += [pair[0], errand]
        else:
            lone.append(errand)
    likely = {steps: members for steps, members in flows.items() if _is_likely(steps, members)}
    return {steps: list({one.session: one for one in members}.values()) for steps, members in likely.items()}


def steps_of(line: str) -> dict[str, bool]:
    """Return what a shell line does, without arguments, and whether each step is special to the project."""
    jobs = [job for job in jobs_of(line) if not (job.command.is_piped_into or is_a_look(job.command))]
    named = {" ".join(filter(None, (job.runner, job.name))): job for job in jobs}
    return {
        step: not (job.is_check or _EVERYDAY.fullmatch(step))
        for step, job in named.items()
        if _STEP.fullmatch(step)
    }


def _errands(successes: Iterable[Success]) -> Iterator[Errand]:
    """Split calls by request. "Yes, do that" goes on with the one before, and `/name` is a skill already."""
    small_talk = _words(_SMALL_TALK)
    for _, of_session in itertools.groupby(successes, lambda success: success.session):
        errands: list[Errand] = []
        for request, calls in itertools.groupby(of_session, lambda success: success.task):
            words = _words(request) - small_talk
            if words or not errands:
                errands.append(Errand(request, words))
            for success in (one for one in calls if one.call.tool in {BASH, *EDITS}):
                errands[-1].calls.append(success)
                errands[-1].steps |= steps_of(success.call.gist) if success.call.tool == BASH else {}
        yield from (one for one in errands if one.words and not re.match(r"/[\w:-]+(\s|\Z)", one.request))


def _words(text: str) -> set[str]:
    return stems(re.sub(r"(?<=\w{3})s\b", "", text))


def _may_be_a_flow(steps: dict[str, bool]) -> bool:
    return len(steps) >= _FEWEST_STEPS and any(steps.values())


def _is_likely(steps: Steps, members: Sequence[Errand]) -> bool:
    """Whether to ask about a flow. With only one special step, two sessions may be chance."""
    special = sum(members[0].steps[step] for step in steps)
    return special > 1 or len({one.session for one in members}) > 2


def _are_alike(one: Errand, other: Errand) -> bool:
    return len(one.words & other.words) >= _LIKENESS * math.sqrt(len(one.words) * len(other.words))


def _common_steps(first: Errand, second: Errand) -> Steps:
    """Return the steps of two sessions' like requests, if these may be a flow."""
    if first.session == second.session or not _are_alike(first, second):
        return ()
    common = {step: is_special for step, is_special in first.steps.items() if step in second.steps}
    return tuple(common)[:_MOST_STEPS] if _may_be_a_flow(common) else ()


def _belongs(errand: Errand, steps: Steps, members: Sequence[Errand]) -> bool:
    shares_steps = any(errand.steps.get(step) for step in steps)
    return shares_steps and any(_are_alike(errand, one) for one in members)
