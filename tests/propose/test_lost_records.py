"""The team's refs are deleted or rewound, and a rejected lesson must stay away."""

import pytest

from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.hosts.remote import RefStore
from lessonloop.ledger import FORMAT, Ledger, Setback, Theme
from tests.propose.shop import BUILD, build_failure, ledger, open_requests, propose, remote_of, states
from tests.support.proposals import share

LEDGER, REQUESTS, REVIEWS = (f"refs/lessonloop/{name}" for name in ("ledger", "requests", "reviews"))


@pytest.fixture
def bare(shop, tmp_path):
    """The remote of a team whose only lesson, with four sessions, is open."""
    bare = shop.publish(tmp_path / "remote.git")
    share(shop, 1, build_failure(sessions=4))
    propose(shop)
    return bare


def reject(project):
    project.run("review", "--no-sandbox", stdin="r\nNot for us\n")


def delete(bare, *refs):
    for ref in refs:
        bare.git("update-ref", "-d", ref)


def stays_rejected(project):
    output = propose(project)
    assert (states(project), open_requests(project)) == ({BUILD: "rejected"}, {})
    assert ledger(project).themes[BUILD].rejection == Setback(4, "Not for us")
    return output


def test_a_clones_copies_are_put_back_and_doctor_and_report_tell(shop, bare):
    early = bare.git("rev-parse", REQUESTS)
    reject(shop)
    delete(bare, LEDGER, REVIEWS)
    bare.git("update-ref", REQUESTS, early)
    [found] = result_of(Installation(shop.repo), "team's records").findings
    assert f"{LEDGER}, {REQUESTS}, {REVIEWS}" in found.problem
    assert "from a copy" in shop.run("report", "--json").stdout
    assert stays_rejected(shop).count("restored from a copy") == 3
    assert result_of(Installation(shop.repo), "team's records").status == "ok"


def test_a_mirror_push_leaves_copies_that_a_fresh_clone_finds(shop, bare, tmp_path):
    reject(shop)
    shop.git("push", "--mirror")
    assert bare.git("for-each-ref", "refs/lessonloop") == ""
    share(shop, 1, build_failure(sessions=4))
    stays_rejected(bare.clone(tmp_path / "fresh"))


@pytest.mark.parametrize("also", [REQUESTS, REVIEWS])
def test_with_no_copy_either_record_of_the_rejection_is_enough(shop, bare, tmp_path, also):
    reject(shop)
    delete(bare, LEDGER, also)
    bare.git("gc", "--prune=now")
    assert f"There is no {LEDGER}" in stays_rejected(bare.clone(tmp_path / "fresh"))


def test_with_nothing_left_it_is_said_and_a_copy_that_turns_up_is_merged_in(shop, bare, tmp_path):
    reject(shop)
    propose(shop)
    delete(bare, LEDGER, REQUESTS, REVIEWS)
    assert "rejected lesson can come back" in propose(bare.clone(tmp_path / "fresh"))
    assert "was rejected before" in shop.run("review", "--no-sandbox", stdin="s\n").output


def test_a_rejection_while_the_inbox_is_lost_keeps_its_weight(shop, bare):
    delete(bare, bare.git("for-each-ref", "--format=%(refname)", "refs/lessonloop/inbox"))
    propose(shop)
    reject(shop)
    share(shop, 1, build_failure(sessions=4))
    stays_rejected(shop)


def test_rewinding_past_damage_is_not_undone_and_no_copy_goes_to_another_remote(shop, bare, tmp_path):
    good = bare.git("rev-parse", LEDGER)
    RefStore(remote_of(shop), "ledger").update(lambda _: {"ledger.json": b"{"}, "Damage")
    bare.git("update-ref", LEDGER, good)
    assert states(shop) == {BUILD: "open"}
    shop.git("remote", "remove", "origin")
    shop.publish(tmp_path / "public.git")
    assert "from an earlier remote" in propose(shop)
    assert states(shop) == {}


def test_two_ledgers_become_one_in_which_decisions_stand():
    def of(*themes):
        return Ledger(FORMAT, themes={one.id: one for one in themes})

    no = Setback(2, "No")
    current = of(Theme("regrouped", "", "guard", members={"a/1": 2, "b/1": 1}), Theme("new", "", "guard"))
    current.take_over(
        of(
            Theme("old", "", "guard", state="rejected", rejection=no, members={"a/1": 2}),
            Theme("new", "Earlier words", "guard"),
            Theme("other", "", "guard", members={"c/1": 1}),
        )
    )
    assert {name: (one.state, one.summary, list(one.members)) for name, one in current.themes.items()} == {
        "new": ("waiting", "", []),
        "old": ("rejected", "", ["a/1", "b/1"]),
        "other": ("waiting", "", ["c/1"]),
    }
