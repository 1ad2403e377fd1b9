"""A second model tries to reject each draft that is next in line."""

import json
from collections.abc import Iterator

import msgspec

from lessonloop.core.text import clip, one_line
from lessonloop.extract.answers import Verdict
from lessonloop.extract.asking import Asker, work_through
from lessonloop.extract.digest import json_line
from lessonloop.extract.guard_trial import with_trial
from lessonloop.extract.job import Job
from lessonloop.extract.known import Known
from lessonloop.extract.promotion import places_left
from lessonloop.extract.texts import rewrite
from lessonloop.store.ideas import Draft

_SHOWN = (
    "summary",
    "destination",
    "what_happened",
    "should_have",
    "quote",
    "wrong",
    "right",
    "guard",
    "flow",
)


def doubt_drafts(job: Job, asker: Asker) -> None:
    drafts = job.ideas.drafts()
    approved = {draft.idea for draft in drafts if draft.approved}

    def next_in_line() -> Iterator[list[Draft]]:
        for draft in drafts:
            if not draft.approved and len(approved) < places_left(job):
                yield [draft]

    def ask(batch: list[Draft]) -> None:
        [draft] = batch
        answer = asker.ask("skeptic", "skeptic", _question(job, draft), Verdict)
        if answer.verdict == "keep":
            job.ideas.approve(draft.idea)
            approved.add(draft.idea)
        else:
            job.ideas.set_aside(
                draft.idea, f"{answer.verdict}, says the skeptic: {clip(one_line(answer.reason), 300)}"
            )

    work_through(next_in_line(), ask, lambda draft, reason: job.ideas.set_aside(draft.idea, reason))


def _question(job: Job, draft: Draft) -> str:
    proposal = with_trial(job, draft.proposal)
    shown = {name: getattr(proposal, name) for name in _SHOWN}
    shown |= {"source": proposal.provenance.source, "sessions": draft.sessions}
    lines = [json.loads(line) for line in (msgspec.json.encode(shown).decode(), *draft.grounds.split("\n"))]
    rewrite(lines, job.redactor.all_for_model)
    proposed, *evidence = map(json_line, lines)
    known = Known(job, with_ideas=False).render()
    return "\n".join([known, "", "Proposal:", proposed, "", "Evidence:", *evidence])
