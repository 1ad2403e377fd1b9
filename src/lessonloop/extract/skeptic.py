"""A second model tries to reject each draft that is next in line."""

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
    fields = {name: msgspec.to_builtins(getattr(proposal, name)) for name in _SHOWN}
    shown = json_line({**fields, "source": proposal.provenance.source, "sessions": draft.sessions})
    texts = job.redactor.all_for_model([shown, draft.grounds])
    return "{}\n\nProposal:\n{}\n\nEvidence:\n{}".format(Known(job, with_ideas=False).render(), *texts)
