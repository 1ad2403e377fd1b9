"""Rolling again: what a second try at a lesson gets in CI, on a plain git host, and on a laptop."""

import os
from contextlib import ExitStack
from datetime import timedelta

import pytest
from msgspec.structs import replace

from lessonloop.attempts import AttemptLog
from lessonloop.claims import Pot
from lessonloop.core.config import Budgets, Share
from lessonloop.gate.earlier import EarlierGates, claim_marks
from lessonloop.gate.gate import gate_here
from lessonloop.gate.shared_attempts import sharing_attempts
from lessonloop.hosts.remote import Remote
from lessonloop.trial import ArmResult, Trial
from tests.gate.lessons import CENTS, agent_case, edit, gate, merged, proof_task, standard, teach, without
from tests.support.model_api import Error, bash

OTHER_WORDS = "Keep amounts whole."


def test_a_refusal_stands_until_something_changes_and_then_the_rule_is_stricter(shop, agent, in_ci):
    teach(agent, "cents", lambda sent: True)
    edit(shop, standard())
    gate(shop, exits=1)
    teach(agent, "cents", CENTS)
    agent.requests.clear()
    edit(shop, without(standard()) | standard("cash") | {"app.py": "x = 1\n"})
    lesson = gate(shop, exits=1).lesson
    assert (lesson["verdict"], lesson["runs"], agent.requests) == ("not-reproduced", 0, [])

    edit(shop, standard("cash", f"{CENTS} Floats drift."))
    lesson = gate(shop).lesson
    assert (lesson["verdict"], lesson["attempt"], lesson["runs"]) == ("proven", 2, 8)


def test_an_outage_costs_nothing(shop, agent, in_ci):
    agent.script("Do the cents task.", lambda sent: Error(401) if CENTS in sent.text else bash("echo float"))
    edit(shop, standard())
    gate(shop, exits=3)
    teach(agent, "cents", CENTS)
    agent.requests.clear()
    lesson = gate(shop).lesson
    assert (lesson["attempt"], lesson["runs"], lesson["earlier_refusals"]) == (1, 6, [])
    assert all(CENTS in request.text for request in agent.requests)


def test_a_rehearsal_runs_afresh_and_does_not_count_where_a_plain_host_merges(shop, agent):
    shop.git("switch", "-c", "lesson")
    merged(shop, standard())
    teach(agent, "cents", lambda sent: True)
    for _ in range(2):
        lesson = gate(shop, exits=1).lesson
        assert (lesson["runs"], lesson["attempt"], lesson["earlier_refusals"]) == (3, 1, [])
    for is_run in (True, False):
        agent.requests.clear()
        assert gate_here(shop.repo, "main", "lesson", True).codes == ("not-reproduced",)
        assert bool(agent.requests) == is_run
    teach(agent, "cents", CENTS)
    assert gate(shop).lesson["runs"] == 6


def record(shop, verdict, failed=3):
    memory, task = proof_task(shop)
    turn = memory.turn(task)
    memory.recorder(task, turn.number)(Trial("any", "agent", verdict, ArmResult(0, failed)))
    return turn.number


@pytest.mark.parametrize(
    ("files", "number"),
    [
        (standard("money", OTHER_WORDS, "euros"), 2),
        (standard("cash", CENTS, "euros"), 2),
        (standard("cash", OTHER_WORDS), 2),
        (
            standard("cash", OTHER_WORDS)
            | {"evals/cash/case.yaml": agent_case("cents").replace("Do", "Try")},
            2,
        ),
        (standard("cash", OTHER_WORDS, "euros") | {"evals/cash/z/case.yaml": agent_case("cents")}, 2),
        (standard("dates", "Write dates in UTC.", "utc"), 1),
    ],
    ids=["same id", "same advice", "same case", "same graders", "another case chosen", "another lesson"],
)
def test_a_lesson_is_recognised_in_another_pull_request(shop, files, number):
    edit(shop, standard())
    record(shop, "does-not-help")
    shop.git("clean", "-fd")
    edit(shop, files)
    memory, task = proof_task(shop, scope="another")
    assert memory.turn(task).number == number


def test_a_lesson_that_replaces_a_refused_one_in_the_same_pull_request_is_its_next_attempt(shop):
    edit(shop, standard())
    record(shop, "does-not-help")
    edit(shop, without(standard()) | standard("cash", OTHER_WORDS, "euros"))
    assert record(shop, "proven") == 2


def test_what_uses_up_an_attempt(shop):
    endings = [("proven", 3), ("could-not-run", 0), ("could-not-run", 1), ("does-not-help", 3), ("proven", 3)]
    numbers = []
    for version, ending in enumerate([*endings, endings[0]]):
        edit(shop, standard(text=f"{CENTS} Version {version}."))
        numbers.append(record(shop, *ending))
    assert numbers == [1, 1, 1, 2, 3, 3]


def test_a_failing_verdict_shows_common_actions_and_a_lesson_that_was_never_loaded(shop, agent, tmp_path):
    teach(agent, "cents", CENTS)
    edit(shop, standard(text=f"---\npaths: ['billing/**']\n---\n{CENTS}"))
    shown = shop.run("gate", "--base", "main", "--traces", tmp_path / "traces", exits=1).stdout
    assert (shown.count("Bash: echo float"), shown.count("never loaded")) == (2, 1)
    arms = sorted(name.rsplit(".", 2)[0] for name in os.listdir(tmp_path / "traces"))
    assert arms == ["money.with", *["money.without"] * 3]


def test_a_refusal_counts_however_long_ago_it_was(shop):
    edit(shop, standard())
    record(shop, "does-not-help")
    with AttemptLog.of(shop.repo).changing() as past:
        past.attempts |= {
            name: replace(a, at=a.at - timedelta(days=400)) for name, a in past.attempts.items()
        }
    edit(shop, standard(text=OTHER_WORDS))
    assert record(shop, "proven") == 2


def test_gates_that_run_at_once_are_attempts_one_after_another(shop):
    edit(shop, standard())
    _, task = proof_task(shop)
    rules, numbers = shop.repo.snapshot(), []
    marks = claim_marks([(task.lesson, [task.case])])
    with ExitStack() as running:
        for failed in (0, 1, 0):
            pot = Pot(shop.repo, "main", Budgets(week=500), "gate", f"branch {len(numbers)}", proofs=marks)
            running.enter_context(pot.budget())
            memory = EarlierGates.of(pot, rules, [task.lesson])
            numbers.append(memory.turn(task).number)
            memory.recorder(task, numbers[-1])(Trial("any", "agent", "could-not-run", ArmResult(0, failed)))
    assert numbers == [1, 2, 3]


def test_on_a_plain_host_the_reviewers_count_attempts_together(shop, tmp_path):
    other = shop.publish(tmp_path / "remote.git").clone(tmp_path / "other")
    edit(shop, standard())
    with sharing_attempts(Remote.of(shop.repo, Share())):
        record(shop, "does-not-help")
    edit(other, standard("cash", OTHER_WORDS))
    with sharing_attempts(Remote.of(other.repo, Share())):
        assert record(other, "proven") == 2
