"""Tries a proposed guard, with the real hook's matching, on the calls that worked for its author."""

import re

import msgspec

from lessonloop.extract.job import Job
from lessonloop.lessons.lesson import Guard, Lesson
from lessonloop.lessons.matching import would_block
from lessonloop.lessons.patterns import pattern_problems
from lessonloop.records.proposal import GuardTrial, Proposal


def with_trial(job: Job, proposal: Proposal) -> Proposal:
    return msgspec.structs.replace(proposal, guard=proposal.guard and _tried(job, proposal.guard))


def _tried(job: Job, rule: GuardTrial) -> GuardTrial | None:
    """None for a pattern that is broken, matches everything or could hang: the drafter then writes one."""
    guard = Lesson("trial", "guard", "", "", Guard(rule.tool, rule.match), "")
    if pattern_problems(guard):
        return None
    calls = [
        success.call for success in job.history.successes() if re.fullmatch(rule.tool, success.call.tool)
    ]
    blocked = sum(would_block(guard, call.tool, call.input, job.repo.root) for call in calls)
    return GuardTrial(rule.tool, rule.match, len(calls), blocked)
