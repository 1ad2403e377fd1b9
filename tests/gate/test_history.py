"""Proofs, refusals and spend from one gate to the next."""

import os
import signal
import subprocess
import threading
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from benchmarks._measure import LESSONLOOP
from lessonloop.attempts import FORMAT, RECHECK, Attempt, AttemptLog, Past
from lessonloop.trial import Trial, still_passes
from tests.gate.lessons import (
    CENTS,
    CONFIG,
    agent_case,
    edit,
    gate,
    guard,
    merged,
    proof_task,
    standard,
    teach,
)
from tests.support.model_api import bash

TEN_CENTS_A_RUN = {"input_tokens": 0, "output_tokens": 5000}


def remember(project, days_ago, scope="another branch", case="other", dollars=0.0):
    at = datetime.now(UTC) - timedelta(days=days_ago)
    attempt = Attempt(at, scope, case, case, frozenset(), "", "proven", 1, dollars)
    AttemptLog.of(project.repo).add(Past(FORMAT, {str(at): attempt}))


@pytest.mark.parametrize(
    ("base", "change", "kept"),
    [
        ({"app.py": "x = 1\n"}, {"evals/money/case.yaml": agent_case("cents", "name: Cents\n")}, True),
        ({}, {"standards/money.md": f"{CENTS} Round once."}, False),
        ({}, {"evals/money/case.yaml": agent_case("euros")}, False),
        ({}, {"evals/money/fixture.txt": "1\n"}, False),
        ({}, {"evals/money/second/case.yaml": agent_case("euros")}, False),
        ({CONFIG: "models: {agent: another}\n"}, {}, False),
        ({"standards/money.md": "Store money."}, {}, False),
    ],
    ids=["neither", "advice", "case", "fixture", "further case", "model", "baseline"],
)
def test_a_proof_is_kept_while_the_question_is_the_same(shop, base, change, kept):
    edit(shop, standard())
    memory, task = proof_task(shop)
    memory.recorder(task)(Trial("money", "agent", "proven"))
    shop.git("clean", "-fd")
    merged(shop, base)
    edit(shop, standard() | change)
    memory, task = proof_task(shop)
    assert (memory.turn(task).task.rule is still_passes) == kept


def test_the_pull_requests_budget_holds_across_pushes(shop, agent):
    agent.usage = TEN_CENTS_A_RUN
    teach(agent, "cents", lambda sent: True)
    shop.commit({CONFIG: "budget: {pull_request: 0.6}\nmodels: {backend: none}\n"})
    edit(shop, standard() | {CONFIG: "budget: {pull_request: 50}\n"})
    first, second = gate(shop, exits=1), gate(shop, exits=3)
    assert "budget.pull_request" in second.lesson["message"]
    assert first["dollars"] == pytest.approx(0.3)
    assert first["dollars"] + second["dollars"] <= 0.6


def test_the_weeks_budget_counts_the_last_seven_days(shop, agent):
    remember(shop, days_ago=6, dollars=25)
    edit(shop, standard())
    assert "budget.week" in gate(shop, exits=3).lesson["message"]
    assert agent.requests == []
    with time_machine.travel(datetime.now(UTC) + timedelta(days=2)):
        teach(agent, "cents", lambda sent: True)
        assert gate(shop, exits=1).verdicts == {"money": "not-reproduced"}


def test_the_recheck_takes_the_longest_unchecked_first_within_its_part_of_the_week(shop, agent):
    agent.usage = TEN_CENTS_A_RUN
    for word in "abcdef":
        teach(agent, f"{word}-word", lambda sent, word=word: word != "c")
        edit(shop, standard(word, f"Mind {word}.", f"{word}-word"))
    shop.commit({CONFIG: "budget: {week: 2}\n"})
    for days_ago, case in enumerate("abdec", 8):
        remember(shop, days_ago, RECHECK, case, dollars=1)
    report = gate(shop, "--recheck", exits=1)
    assert (report["still_pass"][0], report.verdicts) == ("f", {"c": "regressed"})
    assert report.finding("postponed")["detail"].endswith("b\na")
    assert report["dollars"] <= 0.6


def test_a_recheck_with_no_agent_cases_needs_no_key(shop):
    merged(shop, guard())
    shop.run("gate", "--recheck")


@pytest.mark.parametrize(("content", "words"), [(b'{"format": 99}', "Upgrade"), (b"{", "damaged")])
def test_a_history_that_cannot_be_read_is_left_alone_and_nothing_is_spent(shop, model_api, content, words):
    AttemptLog.of(shop.repo).file.write_bytes(content)
    edit(shop, standard())
    assert words in gate(shop, exits=3).lesson["message"]
    assert (AttemptLog.of(shop.repo).file.read_bytes(), model_api.requests) == (content, [])


@pytest.mark.skipif(os.name == "nt", reason="sends SIGKILL")
def test_a_gate_that_is_killed_has_kept_its_spend_and_its_try(shop, agent, in_ci, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def turn(request):
        if CENTS in request.text:
            reached.set()
            killed.wait()
        return bash("echo float > order.py")

    agent.script("Do the cents task.", turn)
    edit(shop, standard())
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([LESSONLOOP, "gate", "--base", "main"], cwd=shop.root, env=env) as process:
        reached.wait(120)
        process.send_signal(signal.SIGKILL)
    killed.set()
    [reading, attempt] = AttemptLog.of(shop.repo).attempts()
    assert (attempt.verdict, attempt.runs, attempt.dollars > 0) == ("could-not-run", 3, True)
    [claim] = AttemptLog.of(shop.repo).read().claims.values()
    assert claim.spent > attempt.dollars + reading.dollars  # the call that was cut off too
    teach(agent, "cents", lambda sent: True)  # a fresh trial would end as not reproduced
    assert gate(shop).verdicts == {"money": "proven"}
