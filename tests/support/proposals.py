"""Proposals as laptops share them, and the answers that the weekly job's prompts ask for."""

import hashlib
import re

from lessonloop.core.text import slug
from lessonloop.evidence.failures import signature
from lessonloop.evidence.moment import Call
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import send_to_inbox
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import FORMAT, Proposal, Trigger
from tests.support.project import dedent


def _digest(text, length):
    return hashlib.sha256(str(text).encode()).hexdigest()[:length]


def proposal(summary, sessions=2, source="correction", trust="reported", signatures=(), **fields):
    """`sessions` is how many sessions showed it."""
    defaults = {"id": slug(summary) or _digest(summary, 8), "destination": "standard"}
    return Proposal(
        format=FORMAT,
        summary=summary,
        provenance=Provenance("repository", source, trust, fields.pop("expires", None), tuple(signatures)),
        sessions=tuple(_digest((summary, number), 12) for number in range(sessions)),
        **defaults | fields,
    )


def known_case(summary, call, error, fix="", instead="", **fields):
    """A failure and the detour that worked, as `extract` proposes it with no model."""
    trigger = Trigger("Bash", call, error, fix, instead)
    facts = {"source": "detour", "trust": "verified", "signatures": [signature(Call("Bash", {}), error)]}
    return proposal(summary, destination="known-case", trigger=trigger, **facts | fields)


def share(project, person, *proposals, counts=None):
    """Put these in the inbox of `person`, who is any name or number."""
    repo = project.repo
    send_to_inbox(Remote.of(repo, repo.snapshot().config.share), _digest(person, 16), proposals, counts)


def judge(topic=lambda summary: summary, opposed=()):
    """Answers `Matches`: the same where `topic` is equal, a contradiction where the two are in `opposed`."""
    opposite = dict(opposed) | {second: first for first, second in opposed}

    def reply(request):
        first, matches = {}, []
        for label, summary in re.findall(r"(?m)^([KN]\d+) (.*)", request.question):
            about = topic(summary)
            same, against = first.get(about), first.get(opposite.get(about))
            if label.startswith("N"):
                relation = "same" if same else "contradicts" if against else "different"
                matches.append({"item": label, "relation": relation, "other": same or against or ""})
            first.setdefault(about, label)
        return {"matches": matches}

    return reply


def drafted(
    body="",
    case="",
    front_matter="",
    scaffold="",
    quiet=None,
    after_line=0,
    decline="",
    name="",
    destination=None,
):
    """Answers `Drafted`. `case` and `quiet` are the text of a case.yaml."""
    return {
        "decline": decline,
        "destination": destination,
        "name": name,
        "front_matter": dedent(front_matter),
        "body": dedent(body),
        "after_line": after_line,
        "case": {"spec": dedent(case), "scaffold": dedent(scaffold)},
        "quiet_case": quiet and {"spec": dedent(quiet), "scaffold": dedent(scaffold)},
        "own_task": "",
        "on_todays_code": False,
        "look": [],
    }
