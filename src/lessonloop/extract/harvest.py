"""Asks the model whether a flow should be a skill, or a step of one."""

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.extract import drafts
from lessonloop.extract.answers import Harvest
from lessonloop.extract.asking import Asker, work_through
from lessonloop.extract.digest import Entry, entries_of, json_line, shown_call
from lessonloop.extract.findings import set_aside
from lessonloop.extract.job import Job
from lessonloop.extract.known import Known
from lessonloop.extract.texts import rewrite
from lessonloop.lessons.lesson import Provenance
from lessonloop.records.proposal import Flow, Proposal

_FLOWS_PER_RUN, _SESSIONS_SHOWN, _TROUBLES_SHOWN, _SKILLS_SHOWN, _SKILL_LENGTH = 3, 3, 6, 3, 4000


def harvest_skills(job: Job, asker: Asker) -> None:
    def ask(batch: list[Entry]) -> None:
        [flow], known = batch, Known(job)
        skills, grounds = _nearest_skills(job, flow), _render(job, flow)
        question = f"{known.render()}\n\nSkills that name these commands:\n{skills}\n\nFlow:\n{grounds}"
        answer = asker.ask("extractor", "harvest", question, Harvest)
        with job.store.transaction():
            _record(job, answer, flow, grounds, known)

    flows = entries_of(job.items, job.items.pending("flow"))
    flows.sort(key=lambda flow: (len(flow.sessions), len(flow.moment.fix)), reverse=True)
    batches = ([flow] for flow in flows[:_FLOWS_PER_RUN])
    work_through(batches, ask, lambda flow, reason: set_aside(job, flow, reason))


def _render(job: Job, flow: Entry) -> str:
    lines: list[dict[str, object]] = [{"flow": flow.moment.text, "in_sessions": len(flow.sessions)}]
    for number, item in enumerate(flow.alike[-_SESSIONS_SHOWN:], 1):
        troubles = job.items.troubles_near(item.moment, _TROUBLES_SHOWN)
        fields = {
            "session": number,
            "worked": [shown_call(call, 200) for call in item.moment.fix],
            "failures": [label for kind, label in troubles if kind == "failure"],
            "corrections": [label for kind, label in troubles if kind == "human"],
        }
        lines.append(fields)
    rewrite(lines, job.redactor.all_for_model)
    return "\n".join(map(json_line, lines))


def _nearest_skills(job: Job, flow: Entry) -> str:
    """Hand-written skills under `.claude/` count too: what they cover needs no second skill."""
    skills = {
        path.split("/")[-2]: content.decode(errors="replace")
        for path, content in job.snapshot.files.items()
        if path.startswith(".claude/skills/") and path.lower().endswith("/skill.md")
    }
    skills |= {lesson.id: lesson.body for lesson in job.lessons.values() if lesson.destination == "skill"}
    named = {
        name: sum(step in text for step in flow.moment.text.split(" → ")) for name, text in skills.items()
    }
    nearest = sorted(filter(named.__getitem__, named), key=named.__getitem__, reverse=True)[:_SKILLS_SHOWN]
    texts = job.redactor.all_for_model([skills[name] for name in nearest])
    lines = (
        json_line({"skill": name, "text": clip(text, _SKILL_LENGTH)})
        for name, text in zip(nearest, texts, strict=True)
    )
    return "\n".join(lines) or "(none)"


def _record(job: Job, answer: Harvest, flow: Entry, grounds: str, known: Known) -> None:
    extends = answer.decision == "extends" and answer.known in job.lessons
    if (extends or answer.decision == "new") and answer.steps and answer.summary.strip():
        drafts.keep(
            job, _draft(answer, flow, answer.known if extends else ""), [flow], by_model=True, grounds=grounds
        )
    elif answer.decision != "no-skill":
        known.add_repeat(answer.known, [flow])
    job.items.settle(flow.alike, clip(one_line(answer.reason), 300))


def _draft(answer: Harvest, flow: Entry, extends: str) -> Proposal:
    return msgspec.structs.replace(
        drafts.UNNAMED,
        summary=one_line(answer.summary),
        destination="skill",
        destination_reason=answer.reason,
        what_happened="The same steps were worked out anew in several sessions.",
        correction_kind="missing-step" if extends else "workflow",
        quote="\n".join(call.gist for call in flow.moment.fix if call.tool == "Bash"),
        provenance=Provenance("repository", "flow", "inferred", None, (flow.moment.signature,)),
        task=answer.task,
        flow=Flow(
            tuple(answer.steps[:30]),
            tuple(answer.failure_modes[:10]),
            tuple(answer.anti_patterns[:10]),
            extends,
        ),
    )
