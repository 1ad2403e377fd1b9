"""What can be drafted with no model: notes, and failures that a working command followed."""

import re

from lessonloop.extract import drafts
from lessonloop.extract.digest import entries_of
from lessonloop.extract.grounding import is_dictated
from lessonloop.extract.job import Job
from lessonloop.records.proposal import Proposal

_FORCE = re.compile(
    r"--no-verify|--no-gpg-sign|--force\b|--insecure|--break-system-packages|\bsudo |\|\| *true"
    r"|\bgit (?:add|push) -f\b|://|\| *(?:ba|z)?sh\b"
)


def draft_unaided(job: Job) -> None:
    """All else stays pending, for the day when there is a model."""
    items = job.items.pending("note", "failure", "detour")
    with job.store.transaction():
        for entry in entries_of(job.items, items):
            if entry.item.kind == "note":
                drafts.keep(job, drafts.from_note(entry), [entry], by_model=False)
            elif entry.item.kind == "detour" and not is_dictated(entry.moment):
                draft = drafts.from_detour(entry)
                if draft.right and not _forces_its_way(draft):
                    drafts.keep(job, draft, [entry], by_model=False)


def _forces_its_way(draft: Proposal) -> bool:
    """Switching a check off, or fetching code, works too. Whether that was right takes a skeptic."""
    return bool(set(_FORCE.findall(draft.right)) - set(_FORCE.findall(draft.wrong)))
