"""Stores the flows that several sessions share, and asks a model which of them are skills."""

from typing import Literal

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.core.tools import BASH
from lessonloop.evidence.moment import Cost, Moment
from lessonloop.extract.digest import Entry, entries_of, json_line, shown_call
from lessonloop.extract.extraction import Asker, Extraction, work_through
from lessonloop.extract.extractor import KnownLessons, set_aside
from lessonloop.extract.flow_search import Errand, Steps, shared_flows, steps_of
from lessonloop.extract.proposing import BLANK_PROPOSAL, keep_proposal
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import Flow, Proposal, rewrite_texts

_CALLS_SHOWN = 30
_FLOWS_PER_RUN, _SESSIONS_SHOWN, _TROUBLES_SHOWN, _SKILLS_SHOWN, _SKILL_LENGTH = 3, 3, 6, 3, 4000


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
    unrequested = [one for one in extraction.moments.pending("flow") if not one.moment.task]
    with extraction.store.transaction():
        extraction.moments.settle(unrequested, "an earlier version found it, and kept no request for it")
    newest = extraction.sessions.newest_success()
    if newest == extraction.store.setting("flows sought up to"):
        return
    withheld = extraction.sessions.withheld()
    successes = (one for one in extraction.sessions.successes() if one.session not in withheld)
    flows = shared_flows(extraction.history.with_requests(successes))
    with extraction.store.transaction():
        for steps, errands in flows.items():
            for errand in errands:
                extraction.moments.add("flow", _flow_moment(steps, errand, str(extraction.repo.root)))
        extraction.store.set("flows sought up to", newest)


def harvest_skills(extraction: Extraction, asker: Asker) -> None:
    """Ask the model which of the costliest pending flows deserve a skill, and propose those."""

    def ask(batch: list[Entry]) -> None:
        [flow], known = batch, KnownLessons(extraction)
        skills, grounds = _nearest_skills(extraction, flow), _render_flow(extraction, flow)
        question = f"{known.render()}\n\nSkills that name these commands:\n{skills}\n\nFlow:\n{grounds}"
        answer = asker.ask("extractor", "harvest", question, Harvest)
        with extraction.store.transaction():
            _store_answer(extraction, answer, flow, grounds, known)

    flows = entries_of(extraction.moments, extraction.moments.pending("flow"))
    flows.sort(key=lambda flow: sum(one.moment.cost.effort for one in flow.alike), reverse=True)
    batches = ([flow] for flow in flows[:_FLOWS_PER_RUN])
    work_through(batches, ask, lambda flow, reason: set_aside(extraction, flow, reason))


def _flow_moment(steps: Steps, errand: Errand, cwd: str) -> Moment:
    """Make a moment of a flow. Its kind is `detour`: both are calls that worked, grouped by signature."""
    text, calls = " → ".join(steps), [success.call for success in errand.calls]
    taken = [at for at, call in enumerate(calls) if call.tool == BASH and steps_of(call.gist).keys() & steps]
    shown = range(taken[0], taken[-1] + 1)
    return Moment(
        errand.session,
        "detour",
        text,
        errand.calls[taken[0]].time,
        [f"flow:{errand.session}:{text}"],
        cwd,
        task=errand.request,
        signature=f"flow: {text}",
        fix=[calls[at] for at in (shown if len(shown) <= _CALLS_SHOWN else taken[:_CALLS_SHOWN])],
        cost=Cost(calls=len(taken)),
    )


def _render_flow(extraction: Extraction, flow: Entry) -> str:
    """Write a flow as JSON lines: its steps, then each session's request, calls, failures and corrections."""
    lines: list[dict[str, object]] = [{"flow": flow.moment.text, "in_sessions": len(flow.sessions)}]
    for number, stored in enumerate(flow.alike[-_SESSIONS_SHOWN:], 1):
        troubles = extraction.moments.troubles_near(stored.moment, _TROUBLES_SHOWN)
        fields = {
            "session": number,
            "request": stored.moment.task,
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
