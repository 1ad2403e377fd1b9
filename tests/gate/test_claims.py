"""The week's one pot: what jobs claim, what they are given, and what stays on record when they die."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest import mock

import msgspec
import pytest
import time_machine
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks._measure import LESSONLOOP
from lessonloop.attempts import FORMAT, AttemptLog, Claim, Past
from lessonloop.claims import Pot
from lessonloop.core.config import Budgets
from lessonloop.hosts.github_runs import GATE_WORKFLOW
from tests.gate.lessons import CENTS, CONFIG, edit, gate, merged, standard, teach
from tests.gate.pull import WEEKLY
from tests.support.model_api import bash

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends SIGKILL, and the steps are for Ubuntu")

KEPT = {"gate": 10, "propose": 5, "recheck": 2.5, "audit": 2.5}
A_CALL = 0.05
NO_JUDGE = "models: {backend: none}\n"


@pytest.fixture
def dear(agent):
    agent.usage = {"input_tokens": 0, "output_tokens": 5000}
    return agent


def billed(agent):
    """A call that is cut to fit the budget writes fewer tokens, and so costs less."""
    return sum(A_CALL * min(1, one.body["max_tokens"] / 5000) for one in agent.requests)


def spend(repo, job, part=1):
    """Run a job that spends this part of what it is given."""
    with Pot(repo, "HEAD", Budgets(pull_request=100), job).budget() as budget:
        dollars = (budget.max_dollars - budget.dollars) * part
        budget.charge(dollars, 0)
    return dollars


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from([*KEPT]), st.floats(0, 1)), max_size=6), st.permutations([*KEPT]))
def test_no_mix_of_jobs_overdraws_the_week_or_starves_one(shop, first, last):
    repo, spent = shop.repo, dict.fromkeys(KEPT, 0)
    with tempfile.TemporaryDirectory() as state, mock.patch.dict(os.environ, LESSONLOOP_HOME=state):
        for job, part in [*first, *((job, 1) for job in last)]:
            spent[job] += spend(repo, job, part)
    assert sum(spent.values()) == pytest.approx(25, abs=1e-4)
    assert [job for job in KEPT if spent[job] < KEPT[job] - 1e-4] == []


def test_the_commands_count_each_other(shop, agent):
    merged(shop, standard())
    assert spend(shop.repo, "propose") == 10
    teach(agent, "cents", CENTS)
    assert "of this week's $2.50" in shop.run("audit").stdout
    assert spend(shop.repo, "gate") == 10
    edit(shop, standard("dates", "Write dates in UTC.", "utc"))
    assert "budget.week" in gate(shop, exits=3).lesson["message"]


def test_last_weeks_late_run_takes_nothing_from_this_weeks(shop):
    monday = datetime(2030, 1, 7, 6, tzinfo=UTC)
    with time_machine.travel(monday):
        assert (spend(shop.repo, "propose"), spend(shop.repo, "gate")) == (10, 10)
    with time_machine.travel(monday + timedelta(days=6, hours=12)):
        assert spend(shop.repo, "propose") == 0
    with time_machine.travel(monday + timedelta(days=6, hours=23)):
        assert (spend(shop.repo, "gate"), spend(shop.repo, "propose")) == (0, 10)


def test_two_gates_at_once_on_a_laptop_share_one_budget(shop, dear):
    shop.commit({CONFIG: "budget: {pull_request: 0.6}\n" + NO_JUDGE})
    edit(shop, standard())
    is_waiting = threading.Event()
    teach(dear, "cents", lambda sent: is_waiting.wait(60))

    def run():
        words = [LESSONLOOP, "gate", "--base", "main"]
        with subprocess.Popen(words, cwd=shop.root, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                if "waiting" in line:
                    is_waiting.set()
        return process.returncode

    with ThreadPoolExecutor() as pool:
        assert sorted(each.result() for each in [pool.submit(run), pool.submit(run)]) == [1, 3]
    assert is_waiting.is_set()
    recorded = sum(claim.dollars for claim in AttemptLog.of(shop.repo).read().spending())
    assert 0.3 <= billed(dear) <= recorded + 1e-9 <= 0.6


@pytest.fixture
def doomed(dear, tmp_path):
    """The environment of a job whose `lessonloop` is killed, once, while a call of its is being billed."""
    program, pid, once = tmp_path / "bin" / "lessonloop", tmp_path / "pid", threading.Lock()
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho $$ > "{pid}"\nexec "{LESSONLOOP}" "$@"\n')
    program.chmod(0o755)

    def kill(request):
        if once.acquire(blocking=False):
            os.kill(int(pid.read_text()), signal.SIGKILL)
        return "Done."

    dear.script("Do the cents task.", bash("echo float > order.py"), kill)
    return {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(tmp_path)}


def test_a_dead_runners_claim_counts_in_full_and_as_an_attempt(pull, artifacts, dear, doomed):
    pull.onto_main({CONFIG: "budget: {pull_request: 2}\n" + NO_JUDGE})
    pull.push(standard())
    run = pull.begin()
    assert pull.cases(run, after_upload=lambda name: False, env=doomed).code
    assert 0 < billed(dear) < pull.spent == 2

    dear.requests.clear()
    artifacts.rerun(run)
    job = pull.cases(run)
    assert (job.code, dear.requests) == (3, []), job.log
    assert "budget.pull_request" in job.summary
    assert "This is attempt 2" in job.summary


def test_a_killed_weekly_job_settles_what_it_was_billed(pull, artifacts, dear, doomed):
    pull.onto_main(standard())
    job = pull.job("draft", run := pull.begin(path=WEEKLY), {"github.event_name": "push"}, env=doomed)
    assert job.code, job.log
    [claim] = pull.past.claims.values()
    assert (claim.job, claim.asked, claim.is_settled) == ("audit", 7.5, True)
    assert 0 < billed(dear) <= claim.spent < 1
    reported = json.loads(pull.project.run("report", "--json").stdout)["spend"]["by_job"]
    assert reported["audit"] == round(claim.spent, 2)

    artifacts.rerun(run)  # and cancelled at once
    with mock.patch.dict(os.environ, GITHUB_ACTIONS="true"):
        assert spend(pull.project.repo, "audit") == pytest.approx(7.5 - claim.spent)


def test_simultaneous_claims_are_served_in_the_order_of_their_artifacts(pull, dear):
    """The gate may have $0.60 of this week, and each of the two asks for all of it."""
    pull.onto_main({CONFIG: "budget: {week: 1}\n" + NO_JUDGE})
    pulls = [pull, pull.another(8)]
    for each, word in zip(pulls, ("cents", "utc"), strict=True):
        each.push(standard(word, f"Mind {word}.", word))
        teach(dear, word, lambda sent: True)
    both, order = threading.Barrier(2, timeout=120), []

    def run(each):
        def meet(name):
            if "claim" in name:
                order.append(each)
                both.wait()
            return True

        return each.cases(after_upload=meet)

    with ThreadPoolExecutor() as pool:
        jobs = list(pool.map(run, pulls))
    first, second = (jobs[pulls.index(each)] for each in order)
    assert (first.code, second.code) == (1, 3), first.log + second.log
    assert "budget.week" in second.summary
    assert [claim.asked for claim in pull.past.claims.values()] == [0.6, 0.6]
    assert 0.3 <= billed(dear) <= pull.spent + 1e-9 <= 0.6


def test_shards_prove_their_own_lessons_from_their_parts_of_one_budget(pull, agent):
    pull.onto_main({CONFIG: NO_JUDGE})
    for word in ("cents", "utc"):
        teach(agent, word, lambda sent: True)
        pull.push(standard(word, f"Mind {word}.", word))
    run, both = pull.begin(), threading.Barrier(2, timeout=120)
    checkouts = {1: pull, 2: pull.another(pull.number)}
    checkouts[2].project.git("reset", "--hard", run.head)
    meet = {"after_upload": lambda name: "claim" not in name or both.wait() >= 0}
    with ThreadPoolExecutor() as pool:
        jobs = list(pool.map(lambda shard: checkouts[shard].cases(run, shard, **meet), checkouts))
    assert [job.code for job in jobs] == [1, 1], jobs
    assert sorted((a.lesson, a.number, a.runs) for a in pull.past.oldest_first()) == [
        ("cents", 1, 3),
        ("utc", 1, 3),
    ]
    assert [claim.asked for claim in pull.past.claims.values()] == [2.5, 2.5]


def test_a_claim_that_was_not_published_gets_no_money(pull, agent):
    pull.onto_main(standard())
    with (
        mock.patch.dict(os.environ, GITHUB_ACTIONS="true", LESSONLOOP_CLAIM="1.1.1"),
        mock.patch("time.sleep"),
    ):
        assert "not among the artifacts" in pull.project.run("gate", "--recheck", exits=3).stderr
    assert agent.requests == []


def test_a_forged_record_frees_no_money_and_a_forks_takes_none(pull, artifacts):
    def record(name, **more):
        claim = Claim(datetime.now(UTC), "gate", "pull request 7", **({"asked": 5} | more))
        return msgspec.json.encode(Past(FORMAT, claims={name: claim}))

    honest = artifacts.begin(pull.push({"app.py": "x = 1\n"}))
    artifacts.add(honest, "lessonloop-claim-1", record(f"{honest.id}.1.1"))
    fork = pull.begin(fork=True)
    pull.push({GATE_WORKFLOW: pull.project.read(GATE_WORKFLOW) + "# edited\n"})
    edited = pull.begin()
    for run in (fork, edited):
        artifacts.add(run, "lessonloop-gate-1", record(f"{honest.id}.1.1", is_settled=True))
        artifacts.add(run, "lessonloop-gate-2", record(f"{run.id}.1.2", is_settled=True, spent=-5))
        artifacts.add(run, "lessonloop-claim-3", record(f"{run.id}.1.3", asked=1, is_local=True))
    assert {name: claim.dollars for name, claim in pull.past.claims.items()} == {
        f"{honest.id}.1.1": 5,
        f"{edited.id}.1.3": 1,
    }
