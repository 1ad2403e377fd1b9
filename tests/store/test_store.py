import sqlite3
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
import time_machine

from lessonloop.core.state import Enrolment
from lessonloop.lessons.lesson import Provenance
from lessonloop.proposal import FORMAT, Proposal
from lessonloop.store import database
from lessonloop.store.counts import read_counts
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox
from lessonloop.store.pruning import prune
from tests.support.laptop import add_proposal
from tests.support.transcript import Transcript


@pytest.fixture
def enrolment(project):
    return Enrolment.create(project.repo)


@pytest.fixture
def outbox(enrolment):
    with open_store(enrolment) as store:
        yield Outbox(store)


def proposal(name, **fields):
    known = {"format": FORMAT, "destination": "standard", "provenance": Provenance(), "sessions": ("0" * 12,)}
    return Proposal(id=name, summary=f"Keep {name}.", **known, **fields)


def test_the_heaviest_waits_first(enrolment, outbox):
    add_proposal(enrolment, proposal("often", severity="low"), "abc")
    add_proposal(enrolment, proposal("grave", severity="high"), "a")
    assert [(waiting.id, len(waiting.sessions)) for waiting in outbox.waiting()] == [
        ("grave", 1),
        ("often", 3),
    ]


def test_a_shared_proposal_waits_again_when_its_evidence_grows_even_during_the_push(enrolment, outbox):
    sent = add_proposal(enrolment, proposal("cents"), "a")
    grown = add_proposal(enrolment, sent, "b")
    outbox.mark_shared([sent])
    assert outbox.waiting() == [grown]
    outbox.mark_shared([grown])
    assert outbox.waiting() == []
    assert [day.shared for day in read_counts(outbox.store).days.values()] == [1]


def test_a_dropped_proposal_stays_dropped(enrolment, outbox):
    outbox.drop(add_proposal(enrolment, proposal("cents")).id)
    assert add_proposal(enrolment, proposal("cents"), "more") is None


def test_words_that_are_edited_out_leave_the_id_until_it_is_shared(enrolment, outbox):
    first = add_proposal(enrolment, proposal("bluebird"))
    edited = outbox.edit(msgspec.structs.replace(first, summary="Keep this."), "keep-this")
    assert [waiting.id for waiting in outbox.waiting()] == [edited.id] == ["keep-this"]
    outbox.mark_shared([edited])
    assert outbox.edit(msgspec.structs.replace(edited, summary="Keep it short."), "short").id == "keep-this"


def test_a_newer_format_is_refused_and_left_alone(project, enrolment):
    project.run("note", "Count cents.")
    path = enrolment.folder / "store.sqlite"
    sqlite3.connect(path).execute(f"PRAGMA user_version = {database.FORMAT + 1}").connection.close()
    before = path.read_bytes()
    assert "Upgrade lessonloop" in project.run("extract", exits=3).output
    assert path.read_bytes() == before


def test_what_no_model_reads_is_given_up_aloud_and_at_last_forgotten(project, enrolment, outbox):
    def weeks_pass(weeks):
        for _ in range(weeks):
            clock.shift(timedelta(7))
            prune(outbox.store)

    transcript = Transcript(project.root).user("Add a price.").runs("make").save()
    project.run("extract")
    transcript.unlink()
    with time_machine.travel(datetime.now(UTC)) as clock:
        weeks_pass(12)
        assert "no model read it" not in project.run("status").output
        weeks_pass(1)
        assert "no model read it within 90 days" in project.run("status").output
        weeks_pass(26)
        assert project.run("extract").output == "Nothing new.\n"
    tables = ("items", "sessions", "successes", "lesson_sets")
    assert [outbox.store.value(f"SELECT count(*) FROM {table}") for table in tables] == [0] * 4
