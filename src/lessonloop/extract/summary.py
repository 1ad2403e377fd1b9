"""What a run that worked tells the person."""

from collections.abc import Sequence

from lessonloop.core.terminal import count, say
from lessonloop.extract.job import Job
from lessonloop.records.proposal import Proposal
from lessonloop.store.health import read_health


def summarise(job: Job, captured: int, proposals: Sequence[Proposal]) -> None:
    health, drafts = read_health(job.store), len(job.ideas.drafts())
    if captured or proposals:
        say(f"{count(captured, 'new moment')}, {count(len(proposals), 'new proposal')}.", bold=True)
    else:
        say("Nothing new.")
    for proposal in proposals:
        say(f"  {proposal.destination}: {proposal.summary}")
    if drafts:
        say(f"Waiting for a later day's places: {count(drafts, 'draft')}.")
    if health.pending:
        say(f"Waiting for a model: {count(health.pending, 'moment')}.")
    if health.unshared:
        say(f"Waiting for you: {count(health.unshared, 'proposal')}. Run `lessonloop share`.")
    if captured:
        say("`lessonloop status` shows what became of everything.", dim=True)
