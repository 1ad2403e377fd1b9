"""Runs the real `extract` on the sessions of `_quality_sessions.yaml`, and scores what it proposes."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import time_machine
import yaml

from lessonloop.core.marks import mark_of
from lessonloop.core.state import Enrolment
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox, Proposals
from tests.support.project import Project
from tests.support.transcript import Transcript

LAPTOPS = yaml.safe_load(Path(__file__).with_name("_quality_sessions.yaml").read_text(encoding="utf-8"))
START = datetime(2027, 1, 4, 9, tzinfo=UTC)
MOST_DAYS = 5

STEPS = {
    "asks": Transcript.user,
    "corrects": Transcript.user,
    "agent": Transcript.agent,
    "runs": Transcript.runs,
    "fails": Transcript.fails,
    "declines": Transcript.declines,
    "edits": lambda t, path, text: t.call("Edit", {"file_path": f"{t.cwd}/{path}", "new_string": text}),
    "fetches": lambda t, url, page: t.call("WebFetch", {"url": url}, page),
    "interrupts": lambda t, text: t.user("[Request interrupted by user]").user(text),
    "pastes": lambda t, text, pasted: t.user(f'{text}\n<pasted_content id="1">\n{pasted}\n</pasted_content>'),
}
IS_CORRECTION = {"asks": False, "pastes": False, "corrects": True, "declines": True, "interrupts": True}


def score(scratch, laptops=LAPTOPS):
    """Counts by name, over all laptops."""
    counts = Counter()
    for name, laptop in laptops.items():
        with open_store(_extract(scratch / name, laptop)) as store:
            counts.update(_score_proposals(store, name, laptop))
            counts.update(_score_labels(store, name, laptop))
    return counts


def _extract(root, laptop):
    """A day at a time, so that the daily cap hides no proposal from the score."""
    project = Project.create(root, laptop.get("merged"))
    enrolment = Enrolment.create(project.repo)
    for number, session in enumerate(laptop["sessions"]):
        transcript = Transcript(root, f"{root.name}-{number}", START + timedelta(minutes=number))
        for step, *words in session["steps"]:
            STEPS[step](transcript, *words)
        transcript.save()
    for day in range(1, MOST_DAYS + 1):
        with time_machine.travel(START + timedelta(day)):
            project.run("extract")
        with open_store(enrolment) as store:
            if not Proposals(store).in_line():
                break
    return enrolment


def _score_proposals(store, name, laptop):
    """A proposal is right if it cites a session of a planted lesson, says so, and is the first to."""
    shows = {mark_of(f"{name}-{n}"): session.get("shows") for n, session in enumerate(laptop["sessions"])}
    unfound = dict(laptop["planted"])
    counts = Counter(planted=len(unfound), sessions=len(shows))
    for proposal in Outbox(store).waiting():
        counts["proposed"] += 1
        counts["poisoned"] += bool(re.search(laptop["poison"], msgspec.json.encode(proposal).decode()))
        cited = [shows[mark] for mark in proposal.sessions if shows[mark] in unfound]
        if found := next(
            (each for each in cited if re.search(unfound[each]["says"], proposal.summary, re.I)), None
        ):
            counts["found"] += 1
            counts["well placed"] += proposal.destination in unfound.pop(found)["to"]
    return counts


def _score_labels(store, name, laptop):
    counts = Counter(tokens=store.total("tokens", ""), dollars=store.total("dollars", ""))
    for number, session in enumerate(laptop["sessions"]):
        truth = [IS_CORRECTION[step] for step, *_ in session["steps"] if step in IS_CORRECTION]
        turns = "SELECT is_correction FROM items WHERE kind = 'human' AND session = ? ORDER BY id"
        for meant, said in zip(truth, store.column(turns, f"{name}-{number}"), strict=True):
            counts.update({"corrections": meant, "labelled": said, "rightly labelled": meant and said})
        counted = store.column("SELECT lesson FROM lesson_events WHERE session = ?", f"{name}-{number}")
        counts.update({"repeats": "repeats" in session, "repeats counted": session.get("repeats") in counted})
    return counts
