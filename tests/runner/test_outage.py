"""A run waits for an API that is overloaded. The tests shorten its patience."""

import json
import os
import time

import httpx2
import pytest

from lessonloop.models.budget import Budget
from lessonloop.runner import outage
from tests.gate.lessons import CENTS, CONFIG, edit, gate, standard, teach
from tests.runner import cases
from tests.runner.test_spending import open_relay
from tests.support.model_api import Broken, Error


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE_SECONDS", 1)


def ask(relay):
    request = {"model": relay.model, "max_tokens": 9000, "messages": [{"role": "user", "content": "Hello"}]}
    with relay.ticket(Budget()) as ticket:
        headers = {"x-api-key": ticket.token}
        httpx2.post(
            f"{relay.url}/v1/messages", json=request | {"stream": True}, headers=headers, verify=False
        )
    return ticket


@pytest.mark.parametrize(
    "error", [Error(529), Error(429, retry_after=0.05), Error(503, retry_after=0), Broken()], ids=str
)
def test_an_error_that_passes_costs_nothing(model_api, error):
    replies = iter([error] * 5 + ["Done."])
    model_api.script("Hello", lambda _: next(replies))
    with open_relay() as relay:
        ticket = ask(relay)
    assert (ticket.answered, ticket.troubles) == (True, {})
    assert ticket.budget.dollars == pytest.approx(0.005)


@pytest.mark.parametrize(
    "error", [Error(400), Error(429, retry_after=3600), Broken("invalid_request_error")], ids=str
)
def test_an_error_that_waiting_cannot_mend_is_not_waited_for(model_api, error):
    model_api.script("Hello", error)
    with open_relay() as relay:
        assert ask(relay).troubles
    assert len(model_api.requests) == 1


def test_runs_share_their_patience_until_the_api_answers_again(model_api):
    replies = []
    model_api.script("Hello", lambda _: replies.pop() if replies else Error(529))
    with open_relay() as relay:
        assert ask(relay).failure
        tries = len(model_api.requests)
        assert ask(relay).failure
        assert len(model_api.requests) == tries + 1
        replies += "Done.", Error(529), "Done."
        assert [ask(relay).answered for _ in range(2)] == [True, True]


def test_the_real_patience_is_over_two_minutes_and_spares_the_api(monkeypatch):
    monkeypatch.undo()
    now, pauses, waiting = 0, [], outage.Outage()
    monkeypatch.setattr(time, "monotonic", lambda: now)
    while pause := waiting.pause(0, 0):
        pauses.append(pause)
        now += pause
    assert now > 120
    assert len(pauses) < 25


def test_the_wait_does_not_count_against_the_cases_time(project, model_api, monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE_SECONDS", 60)
    replies = iter([Error(429, retry_after=9), "Done."])
    model_api.script(cases.PROMPT, lambda _: next(replies))
    project.write(cases.standard() | cases.agent(execution={"timeout_seconds": 8}))
    project.run("run", "subject", "--no-sandbox")


def test_a_lasting_outage_could_not_run_and_the_next_gate_goes_on_from_the_finished_runs(project, model_api):
    os.environ["CI"] = "true"  # where attempts count, so that to begin anew would raise the bar
    project.commit({CONFIG: json.dumps({"models": {"backend": "none"}})})
    edit(project, standard())
    model_api.script("Do the cents task.", lambda request: Error(529) if CENTS in request.text else "No.")
    first = gate(project, "--no-sandbox", exits=3)
    assert (first.lesson["verdict"], first.lesson["runs"]) == ("could-not-run", 3)
    assert "error 529" in first.lesson["message"]
    model_api.requests.clear()
    teach(model_api, "cents", CENTS)
    assert gate(project, "--no-sandbox").verdicts == {"money": "proven"}
    assert all(CENTS in request.text for request in model_api.requests)
