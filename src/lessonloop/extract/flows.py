"""Flows: three or more commands in the same order in several sessions. A model says which are skills."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from lessonloop.core.shell import shell_commands
from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.detours import is_a_look
from lessonloop.evidence.moment import Moment, Success
from lessonloop.extract.digest import Entry, entries_of, json_line, shown_call
from lessonloop.extract.extraction import Asker, Extraction, work_through
from lessonloop.extract.extractor import KnownLessons, set_aside
from lessonloop.extract.proposing import BLANK_PROPOSAL, keep_proposal
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import Flow, Proposal, rewrite_texts

_FEWEST_STEPS, _MOST_STEPS, _MOST_CALLS = 3, 20, 30
_STEP = re.compile(
    r"(?:\w+=\S*\s+|sudo\s+)*"
    r"((?:(?:uv run|poetry run|bundle exec|npx|(?:npm|pnpm|yarn|bun) run|docker compose|python3? -m)\s+)*"
    r"(?:(?:python3?|node|ruby|bash|sh)\s+(?=[\w.]))?[\w.:/-]+(?: [a-z][a-z:_-]*(?!\S))?)"
)
"""The part of a command that names a step: any launcher, the program, and its subcommand."""
_EVERYDAY = re.compile(
    r"git (add|commit|push|pull|fetch|checkout|switch|stash|restore|reset|rm|mv)"
    r"|(mkdir|rm|cp|mv|touch|chmod|export|source|kill|pkill|sed|curl|cat|echo|for|do|done|if|then|fi)( .*)?"
    r"|python3?|node"
)
"""Steps that are too common to make a flow worth a skill."""

_Steps = tuple[str, ...]

_FLOWS_PER_RUN, _SESSIONS_SHOWN, _TROUBLES_SHOWN, _SKILLS_SHOWN, _SKILL_LENGTH = 3, 3, 6, 3, 4000


@dataclass(frozen=True)
class _Step:
    """One command of a session, without its arguments."""

    name: str
    calls: Sequence[Success]
    """All the commands and edits of its session."""
    at: int
    """The index in `calls` of the call that ran it."""


_Occurrence = tuple[_Step, _Step]
"""A flow as one session did it: its first step and its last."""


# The model's answer about one flow.
class Harvest(msgspec.Struct):
    reason: str
    decision: Literal["new", "extends", "covered", "no-skill"]
    known: str
    summary: str
    task: str
    steps: list[str]
    failure_modes: list[str]
    anti_patterns: list[str]


def find_flows(extraction: Extraction) -> None:
    """Store each flow that several sessions share as moments, if there are new calls to search."""
    newest = extraction.sessions.newest_success()
    if newest == extraction.store.setting("flows sought up to"):
        return
    flows = _shared_flows(extraction.sessions.successes())
    with extraction.store.transaction():
        for steps, sessions in flows.items():
            for occurrence in sessions.values():
                extraction.moments.add("flow", _flow_moment(steps, occurrence, str(extraction.repo.root)))
        extraction.store.set("flows sought up to", newest)


def harvest_skills(extraction: Extraction, asker: Asker) -> None:
    """Ask the model which of the most common pending flows deserve a skill, and propose those."""

    def ask(batch: list[Entry]) -> None:
        [flow], known = batch, KnownLessons(extraction)
        skills, grounds = _nearest_skills(extraction, flow), _render_flow(extraction, flow)
        question = f"{known.render()}\n\nSkills that name these commands:\n{skills}\n\nFlow:\n{grounds}"
        answer = asker.ask("extractor", "harvest", question, Harvest)
        with extraction.store.transaction():
            _store_answer(extraction, answer, flow, grounds, known)

    flows = entries_of(extraction.moments, extraction.moments.pending("flow"))
    flows.sort(key=lambda flow: (len(flow.sessions), len(flow.moment.fix)), reverse=True)
    batches = ([flow] for flow in flows[:_FLOWS_PER_RUN])
    work_through(batches, ask, lambda flow, reason: set_aside(extraction, flow, reason))


def steps_of(line: str) -> list[str]:
    """Return what a shell line does, without arguments: `make release V=2 && git tag v2` has two steps."""
    doing = (one for one in shell_commands(line) if not (one.is_piped_into or is_a_look(one)))
    texts = (" ".join(word if len(word.split()) == 1 else "''" for word in one.words) for one in doing)
    return [found[1] for text in texts if (found := _STEP.match(text))]


def _shared_flows(successes: Iterable[Success]) -> dict[_Steps, dict[str, _Occurrence]]:
    """Find the flows of several sessions, and where each session did them. A part of one does not count."""
    taken = {
        session: _steps_taken([call for call in calls if call.call.tool in {BASH, *EDITS}])
        for session, calls in itertools.groupby(successes, lambda success: success.session)
    }
    sessions_with = Counter(name for steps in taken.values() for name in {step.name for step in steps})
    runs: dict[_Steps, dict[str, _Occurrence]] = defaultdict(dict)
    for session, steps_taken in taken.items():
        # What only one session did in between does not break a flow.
        for steps, occurrence in _step_sequences(
            [step for step in steps_taken if sessions_with[step.name] > 1]
        ):
            runs[steps][session] = occurrence
    shared = {steps: sessions for steps, sessions in runs.items() if len(sessions) > 1}
    parts = {part for steps in shared for part in (steps[1:], steps[:-1])}
    return {
        steps: sessions
        for steps, sessions in shared.items()
        if steps not in parts and sum(not _EVERYDAY.fullmatch(step) for step in steps) > 1
    }


def _steps_taken(calls: Sequence[Success]) -> list[_Step]:
    commands = ((at, success.call.gist) for at, success in enumerate(calls) if success.call.tool == BASH)
    return [_Step(name, calls, at) for at, command in commands for name in steps_of(command)]


def _step_sequences(every: Sequence[_Step]) -> Iterator[tuple[_Steps, _Occurrence]]:
    """Yield each sequence of steps in which none comes twice: a loop of build and test is no flow."""
    taken = [next(same) for _, same in itertools.groupby(every, lambda step: step.name)]
    for start, first in enumerate(taken):
        steps: _Steps = ()
        for step in taken[start : start + _MOST_STEPS]:
            if step.name in steps or step.at - first.at >= _MOST_CALLS:
                break
            steps += (step.name,)
            if len(steps) >= _FEWEST_STEPS:
                yield steps, (first, step)


def _flow_moment(steps: _Steps, occurrence: _Occurrence, cwd: str) -> Moment:
    """Make a moment of a flow. Its kind is `detour`: both are calls that worked, grouped by signature."""
    first, last = occurrence
    start, text = first.calls[first.at], " → ".join(steps)
    calls = [success.call for success in first.calls[first.at : last.at + 1]]
    keys = [f"flow:{start.session}:{text}"]
    return Moment(start.session, "detour", text, start.time, keys, cwd, signature=f"flow: {text}", fix=calls)


def _render_flow(extraction: Extraction, flow: Entry) -> str:
    """Write a flow as JSON lines: its steps, then each session's calls, failures and corrections."""
    lines: list[dict[str, object]] = [{"flow": flow.moment.text, "in_sessions": len(flow.sessions)}]
    for number, stored in enumerate(flow.alike[-_SESSIONS_SHOWN:], 1):
        troubles = extraction.moments.troubles_near(stored.moment, _TROUBLES_SHOWN)
        fields = {
            "session": number,
            "worked": [shown_call(call, 200) for call in stored.moment.fix],
            "failures": [label for kind, label in troubles if kind == "failure"],
            "corrections": [label for kind, label in troubles if kind == "human"],
        }
        lines.append(fields)
    rewrite_texts(lines, extraction.redactor.all_for_model)
    return "\n".join(map(json_line, lines))


def _nearest_skills(extraction: Extraction, flow: Entry) -> str:
    """Write the skills that name most of a flow's steps as JSON lines.

    Hand-written skills under `.claude/` count too: what they cover needs no second skill.
    """
    skills = {
        path.split("/")[-2]: content.decode(errors="replace")
        for path, content in extraction.snapshot.files.items()
        if path.startswith(".claude/skills/") and path.lower().endswith("/skill.md")
    }
    skills |= {
        lesson.id: lesson.body for lesson in extraction.lessons.values() if lesson.destination == "skill"
    }
    named = {
        name: sum(step in text for step in flow.moment.text.split(" → ")) for name, text in skills.items()
    }
    nearest = sorted(filter(named.__getitem__, named), key=named.__getitem__, reverse=True)[:_SKILLS_SHOWN]
    texts = extraction.redactor.all_for_model([skills[name] for name in nearest])
    lines = (
        json_line({"skill": name, "text": clip(text, _SKILL_LENGTH)})
        for name, text in zip(nearest, texts, strict=True)
    )
    return "\n".join(lines) or "(none)"


def _store_answer(
    extraction: Extraction, answer: Harvest, flow: Entry, grounds: str, known: KnownLessons
) -> None:
    extends = answer.decision == "extends" and answer.known in extraction.lessons
    if (extends or answer.decision == "new") and answer.steps and answer.summary.strip():
        keep_proposal(
            extraction,
            _skill_proposal(answer, flow, answer.known if extends else ""),
            [flow],
            by_model=True,
            grounds=grounds,
        )
    elif answer.decision != "no-skill":
        known.add_repeat(answer.known, [flow])
    extraction.moments.settle(flow.alike, clip(one_line(answer.reason), 300))


def _skill_proposal(answer: Harvest, flow: Entry, extends: str) -> Proposal:
    return msgspec.structs.replace(
        BLANK_PROPOSAL,
        summary=one_line(answer.summary),
        destination="skill",
        destination_reason=answer.reason,
        what_happened="The same steps were worked out anew in several sessions.",
        correction_kind="missing-step" if extends else "workflow",
        quote="\n".join(call.gist for call in flow.moment.fix if call.tool == BASH),
        provenance=Provenance("repository", "flow", "inferred", None, (flow.moment.signature,)),
        task=answer.task,
        flow=Flow(
            tuple(answer.steps[:30]),
            tuple(answer.failure_modes[:10]),
            tuple(answer.anti_patterns[:10]),
            extends,
        ),
    )
