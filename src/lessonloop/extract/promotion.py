"""The only way to become a proposal: through the daily cap and the full redaction."""

import json

import msgspec

from lessonloop.extract.drafts import SET_BY_CODE, within_limits
from lessonloop.extract.guard_trial import with_trial
from lessonloop.extract.job import Job
from lessonloop.extract.texts import rewrite
from lessonloop.records.proposal import Proposal
from lessonloop.store.naming import id_of


def places_left(job: Job) -> int:
    return max(0, job.snapshot.config.extract.proposals_per_day - job.ideas.proposed_today())


def promote(job: Job, *, has_model: bool) -> list[Proposal]:
    """With no model there is no skeptic, and only what code drafted can go on without one."""
    ready = [draft for draft in job.ideas.drafts() if draft.approved or not (has_model or draft.by_model)]
    return [
        job.ideas.propose(draft.idea, _for_team(job, draft.proposal)) for draft in ready[: places_left(job)]
    ]


def _for_team(job: Job, draft: Proposal) -> Proposal:
    plain = json.loads(msgspec.json.encode(draft))
    rewrite(plain, job.redactor.for_team, SET_BY_CODE)
    proposal = with_trial(job, within_limits(plain))
    return msgspec.structs.replace(proposal, id=id_of(proposal))
