"""Follows each moment to its end: what the agent found and changed, what that cost, and the reply."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from lessonloop.core.shortlist import likeness
from lessonloop.core.text import BYTES_PER_TOKEN, head
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.failures import telling_line
from lessonloop.evidence.jobs import Job, is_a_look, jobs_of
from lessonloop.evidence.moment import Call, Cost, Ending, IssuedCall, Moment

_MOST_CALLS = 40
"""How many calls one miss is followed for. Longer work is mostly the task itself."""
_FIRST_REACTION = 6
"""Of a failure that was never cured, only so many later steps are taken to be about it."""
_AT_LENGTH = 8
"""From so many calls on, what the agent found with nobody's prompt is a discovery."""
_MOST_CHANGES, _MOST_FINDINGS, _CALLS_PER_FINDING = 4, 5, 10
_MAX_SCORED, _MAX_SAID, _MAX_CHANGE, _MAX_REPLY = 1000, 700, 400, 400  # characters

_EXPLAINS = re.compile(
    r"root cause|because|culprit|turn(?:s|ed) out|(?:issue|problem|bug|cause|fix|reason)(?: is| was|:)"
    r"|i see|found (?:it|the)|instead|rather than|requires|must |only |caused|that's why|which means"
    r"|doesn't|does not|didn't|isn't|can't|never|you're right|my mistake|should have|convention"
)
"""Words with which the agent explains, and does not just narrate. They only rank what it said."""


class Step(msgspec.Struct, gc=False):
    """Something that the agent said, or a call of its that has ended."""

    said: str = ""
    call: IssuedCall | None = None
    size: int = 0
    """The bytes that a call added to the session."""
    worked: bool = False


@dataclass
class _Episode:
    """A moment that is still being followed, and the steps since."""

    moment: Moment
    steps: list[Step] = field(default_factory=list)
    calls: int = 0
    passed: Call | None = None
    turns: int = 0
    """How often the person has spoken since."""


class Episodes:
    """Gives each moment its `cost` and, if `with_endings`, its `ending`. Tell it what happens, in order."""

    def __init__(self, with_endings: bool) -> None:
        self._with_endings = with_endings
        self._turn: _Episode | None = None
        self._failures: list[_Episode] = []
        self._reviews: list[_Episode] = []
        self._unanswered: list[Ending] = []
        self.found: list[Moment] = []
        """The discoveries and review comments, which are moments only once it is known how they ended."""

    @property
    def has_turn(self) -> bool:
        return self._turn is not None

    def begin_turn(self, moment: Moment) -> None:
        """End the agent's turn. `moment` is the person's words, or what a discovery in the next would be."""
        self._end_turn()
        is_new_request = moment.via in ("prompt", "command")
        for episode in [one for one in self._failures if is_new_request or one.passed]:
            self._end_failure(episode)
        for episode in list(self._reviews):
            episode.turns += 1
            if episode.turns > 1 or _has_edit(episode.steps):  # the person may say "fix them" first
                self._end_review(episode)
        for ending in self._unanswered if moment.kind == "human" else ():
            ending.reply = head(moment.text, _MAX_REPLY)
        self._turn, self._unanswered = _Episode(moment), []

    def follow_failure(self, moment: Moment) -> None:
        """Follow a failure, unless it is the one that the agent is still working on."""
        if all(one.passed or one.moment.signature != moment.signature for one in self._failures):
            self._failures.append(_Episode(moment))

    def follow_review(self, moment: Moment) -> None:
        self._reviews.append(_Episode(moment))

    def add(self, step: Step) -> None:
        if self._turn:
            self._turn.steps.append(step)
        for episode in self._reviews:
            episode.steps.append(step)
        if self._failures:
            self._add_to_failures(step)

    def finish(self) -> None:
        self._end_turn()
        for episode in list(self._failures):
            self._end_failure(episode)
        for episode in list(self._reviews):
            self._end_review(episode)

    def _add_to_failures(self, step: Step) -> None:
        for episode in list(self._failures):
            failed = episode.moment.call
            if episode.passed:  # only the agent's conclusion still belongs to it
                episode.steps += [step] * (not step.call)
                self._end_failure(episode)
                continue
            episode.steps.append(step)
            episode.calls += bool(step.call)
            if step.worked and step.call and failed and step.call.tool == failed.tool:
                later = step.call.decoded()
                episode.passed = later if tries_again(failed, later) else None
            if episode.calls >= _MOST_CALLS and not episode.passed:
                self._end_failure(episode)

    def _end_failure(self, episode: _Episode) -> None:
        self._failures.remove(episode)
        moment, steps = episode.moment, episode.steps
        if episode.passed:
            moment.cost = _cost_of(steps)
            self._set_ending(moment, steps, latest=True, passed=episode.passed)
        else:
            moment.cost = Cost(1, len(moment.text) // BYTES_PER_TOKEN)
            self._set_ending(moment, steps[:_FIRST_REACTION])

    def _end_review(self, episode: _Episode) -> None:
        self._reviews.remove(episode)
        if _has_edit(episode.steps):
            episode.moment.cost = _cost_of(_until_first_edit(episode.steps)) + Cost(turns=1)
            self._set_ending(episode.moment, episode.steps)
            self.found.append(episode.moment)

    def _end_turn(self) -> None:
        if not self._turn:
            return
        moment, steps, self._turn = self._turn.moment, self._turn.steps, None
        if moment.kind == "human":
            # What follows the first edit is mostly the task going on.
            moment.cost = _cost_of(_until_first_edit(steps)) + Cost(turns=1)
            self._set_ending(moment, steps)
        elif self._with_endings and _has_edit(steps):
            self._set_ending(moment, steps)
            if moment.ending and moment.ending.search.calls >= _AT_LENGTH:
                moment.cost, moment.text = moment.ending.search, moment.ending.said[-1]
                self.found.append(moment)

    def _set_ending(
        self, moment: Moment, steps: Sequence[Step], latest: bool = False, passed: Call | None = None
    ) -> None:
        """`latest` picks the last changes, which are those that cured a failure, over the first."""
        if not (self._with_endings and steps):
            return
        findings = _findings(steps, about=telling_line(moment.text) if moment.signature else "")
        told = [at for at, step in enumerate(steps) if step.said]
        said = [_shortened(steps[at].said) for at in sorted({*told[:1], *findings, *told[-1:]})]
        changes = [
            call
            for call in _changes(steps[::-1] if latest else steps)
            if not passed or call.gist != passed.gist
        ]
        # A closing summary repeats what was found earlier, if anything was.
        search = _cost_of(steps[: max({*findings} - {*told[-1:]} or findings, default=0)])
        moment.ending = Ending(said, changes[::-1] if latest else changes, passed, search=search)
        self._unanswered.append(moment.ending)


def tries_again(failed: Call, later: Call) -> bool:
    """Whether `later` runs what `failed` ended in, on some of the same things. Its options may differ."""
    if failed.tool != BASH:
        return failed.gist == later.gist
    return any(
        was.name == now.name and (not _targets(now) or not _targets(was).isdisjoint(_targets(now)))
        for was in jobs_of(failed.gist)[-1:]
        if all(map(later.gist.__contains__, was.name.split()))  # which spares parsing most lines
        for now in jobs_of(later.gist)
    )


def _targets(job: Job) -> set[str]:
    """The files and folders that a job is given; none where it is given the whole project."""
    return {word.strip("./") for word in job.arguments if "/" in word} - {""}


def _findings(steps: Sequence[Step], about: str) -> list[int]:
    """The places of the messages that explain most, above all `about`: more where the work was longer.

    In any language, the one before the first edit tends to say why it is made.
    """
    scores = {at: _how_telling(step.said[:_MAX_SCORED], about) for at, step in enumerate(steps) if step.said}
    first_edit = len(_until_first_edit(steps)) if _has_edit(steps) else 0
    if before := [at for at in scores if at < first_edit]:
        scores[before[-1]] += 0.8
    most = min(_MOST_FINDINGS, 2 + (len(steps) - len(scores)) // _CALLS_PER_FINDING)
    return [at for at in sorted(scores, key=scores.__getitem__, reverse=True)[:most] if scores[at] > 1.1]


def _how_telling(said: str, about: str) -> float:
    """One for each way in which a message explains, up to two for its length, and more if it is `about`."""
    on_topic = 20 * likeness(said, about) if about else 0
    return len(set(_EXPLAINS.findall(said.lower()))) + min(len(said), 600) / 300 + on_topic


def _changes(steps: Sequence[Step]) -> Iterator[Call]:
    """The first few edits, and commands that did more than look; of each file or command, one.

    Past the first, a check is left out: it tells nothing of what was changed.
    """
    calls = (step.call.decoded() for step in steps if step.worked and step.call and _may_change(step.call))
    seen: set[str] = set()
    for call in itertools.islice(calls, 5 * _MOST_CHANGES):
        jobs = jobs_of(call.gist) if call.tool == BASH else ()
        is_idle = jobs and all(is_a_look(job.command) or (seen and job.is_check) for job in jobs)
        if call.gist not in seen and not is_idle:
            seen.add(call.gist)
            yield _in_short(call)
        if len(seen) == _MOST_CHANGES:
            return


def _in_short(call: Call) -> Call:
    """Of an edit, the start of what it adds; every character that is kept has to be redacted."""
    if call.tool not in EDITS:
        return Call(call.tool, {name: head(text, 2 * _MAX_CHANGE) for name, text in call.input.items()})
    fields = {name: text for name, text in call.input.items() if name != "old_string"}
    fields |= {"new_string": call.written} if "new_string" in fields else {}
    return Call(call.tool, {name: head(text, _MAX_CHANGE) for name, text in fields.items()})


def _may_change(call: IssuedCall) -> bool:
    return call.tool == BASH or call.tool in EDITS or call.tool.startswith("mcp__")


def _is_edit(step: Step) -> bool:
    return step.worked and step.call is not None and step.call.tool in EDITS


def _has_edit(steps: Sequence[Step]) -> bool:
    return any(map(_is_edit, steps))


def _until_first_edit(steps: Sequence[Step]) -> Sequence[Step]:
    return steps[: next((at + 1 for at, step in enumerate(steps) if _is_edit(step)), len(steps))]


def _cost_of(steps: Sequence[Step]) -> Cost:
    calls = [step for step in steps if step.call][:_MOST_CALLS]
    return Cost(len(calls), sum(step.size for step in calls) // BYTES_PER_TOKEN)


def _shortened(said: str) -> str:
    """The start of a message, and its last line, which may ask the person something."""
    if len(said) <= _MAX_SAID:
        return said
    return f"{head(said, _MAX_SAID)}\n{head(said.rstrip().rpartition(chr(10))[2], 200)}"
