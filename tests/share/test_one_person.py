"""A person's clones and laptops are one person, and a session counts once."""

import json
import os
import shutil
import uuid
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lessonloop.core.config import Share
from lessonloop.core.marks import NOTES_OF
from lessonloop.core.state import Enrolment
from lessonloop.counts import FORMAT, Counts, Day, LessonDay, SessionCounts, added_up
from lessonloop.hosts.remote import Remote
from lessonloop.inbox import read_inbox
from lessonloop.propose.intake import Support
from tests.support.laptop import add_proposal
from tests.support.proposals import proposal
from tests.support.transcript import Transcript


@pytest.fixture
def bare(project, tmp_path):
    return project.publish(tmp_path / "remote.git")


def shares(clone, *sessions, wording="Keep money in cents"):
    add_proposal(Enrolment.create(clone.repo), proposal(wording), sessions)
    clone.run("share", "--yes")


def evidence(project):
    found = Support(read_inbox(Remote.of(project.repo, Share())).proposals).evidence
    return found.sessions, found.people


def on_another_laptop(folder):
    os.environ.update(LESSONLOOP_HOME=str(folder / "state"), CLAUDE_CONFIG_DIR=str(folder / "claude"))


def test_cloning_again_with_the_state_wiped_doubles_nothing(project, bare):
    error = "ModuleNotFoundError: No module named 'shop.gen'"
    session = Transcript(project.root).user("Start the API.").fails("python -m shop", error)
    session.runs("make gen").runs("python -m shop").save()
    for _ in range(2):
        for command in ("install --yes --no-schedule", "extract", "share --yes"):
            project.run(*command.split())
        shutil.rmtree(project.root)
        shutil.rmtree(os.environ["LESSONLOOP_HOME"])
        bare.clone(project.root)
    assert len(bare.git("for-each-ref", "refs/lessonloop/inbox").splitlines()) == 2
    assert evidence(project) == (1, 1)
    report = json.loads(project.run("report", "--json").stdout)
    assert (report["sessions"], report["laptops"], report["funnel"]["captured"]) == (1, 1, 3)
    assert (report["funnel"]["proposed"], report["funnel"]["shared"]) == (1, 1)
    assert session.session not in bare.git("log", "--all", "--patch")


def test_other_sessions_in_another_clone_or_after_a_wipe_are_the_same_person(project, bare, tmp_path):
    shares(project, "a")
    shares(bare.clone(tmp_path / "second"), "a", "b", wording="Store money as cents")
    shares(bare.clone(tmp_path / "third"), "c")
    shutil.rmtree(os.environ["LESSONLOOP_HOME"])
    shares(project, "d")
    assert evidence(project) == (4, 1)


def test_laptops_are_one_person_by_their_login_and_nothing_of_it_leaves(project, bare, tmp_path):
    login = str(uuid.uuid4())
    for name, account in (("desk", login), ("travel", login), ("colleague", str(uuid.uuid4()))):
        on_another_laptop(tmp_path / name)
        clone = bare.clone(tmp_path / name / "shop")
        state = Path(os.environ["CLAUDE_CONFIG_DIR"], ".claude.json")
        state.parent.mkdir()
        state.write_text(json.dumps({"oauthAccount": {"accountUuid": account}}))
        shares(clone, name, NOTES_OF + "2027-01-01")
    assert evidence(project) == (5, 2)
    refs = bare.git("for-each-ref", "--format=%(refname):counts.json", "refs/lessonloop").split()
    assert login[:8] not in bare.git("show", *refs)


def test_one_address_on_two_laptops_gives_nothing_to_compare(project, bare, tmp_path):
    shares(project, "a")
    on_another_laptop(tmp_path / "other")
    shares(bare.clone(tmp_path / "second"), "b")
    assert evidence(project) == (2, 2)


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=6),
    st.lists(st.sets(st.integers(0, 5), min_size=1), min_size=2, max_size=4),
)
def test_inboxes_add_up_to_their_sessions_however_they_overlap(failures, read):
    def counts(numbers):
        each = {
            f"{number:012x}": SessionCounts(1, failures=failures[number % len(failures)])
            for number in numbers
        }
        failed, loaded = sum(one.failures for one in each.values()), {"cents": LessonDay(loaded=len(each))}
        return Counts(FORMAT, {date.max: Day(len(each), failures=failed, lessons=loaded, by_session=each)})

    [total], [right] = (
        one.days.values() for one in (added_up([*map(counts, read)]), counts(set().union(*read)))
    )
    assert (total.sessions, total.failures, total.lessons) == (right.sessions, right.failures, right.lessons)
