"""A run uses its budget to the end, and no further."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from lessonloop.core.config import Models
from lessonloop.models.budget import Budget, RunBudget
from lessonloop.models.credentials import find_credentials
from lessonloop.runner.relay import Relay
from tests.runner.cases import PROMPT, agent, command, settings, standard
from tests.support.meter import Meter, billed
from tests.support.model_api import Stop, bash

LONG_OUTPUT = bash("seq 1500")
MARK = {"cache_control": {"type": "ephemeral"}}


def test_a_run_uses_nearly_all_of_its_budget_and_books_the_list_price(project, model_api):
    model_api.usage = Meter()
    model_api.script(PROMPT, *[LONG_OUTPUT] * 40)
    limits = settings(models={"agent": "opus"}, budget={"run": 0.5})
    project.write(standard() | agent(execution={"max_turns": 50}) | limits)
    said = project.run("run", "subject", "--no-sandbox", exits=3).stderr
    assert 0.85 * 0.5 < billed(model_api.requests) <= 0.5
    assert f"(${billed(model_api.requests):.2f})" in said
    assert "Raise `budget.run`" in said


def test_an_answer_that_the_budget_cut_short_is_no_failure(bench, model_api):
    model_api.usage = lambda request: {
        "input_tokens": 1,
        "output_tokens": 15_000 * len(model_api.requests[1:]),
    }
    model_api.script(PROMPT, bash("true"), bash("touch done"))
    run = bench.run(standard() | agent(command("test -e done")) | settings(budget={"run": 0.1}))
    assert (run.outcome, run.stop) == ("could-not-run", "case-too-dear")
    assert len(model_api.requests) == 2
    assert 0.09 < run.dollars == pytest.approx(billed(model_api.requests))
    assert run.dollars <= 0.1


def test_the_judge_thinks_within_what_the_run_has_left(bench, model_api):
    model_api.answer("Ruling", {"reason": "It is.", "passed": True})
    run = bench.run(standard() | agent({"type": "llm", "criteria": "Done."}) | settings(budget={"run": 0.1}))
    assert run.outcome == "pass", run.detail
    assert 4000 < model_api.asked("Ruling")[0].body["max_tokens"] < 5000


def test_a_ruling_that_the_budget_cut_short_names_the_budget(bench, model_api):
    model_api.usage = lambda request: {"input_tokens": 1, "output_tokens": 5000 if request.schema else 1}
    model_api.answer("Ruling", Stop("max_tokens"))
    run = bench.run(standard() | agent({"type": "llm", "criteria": "Done."}) | settings(budget={"run": 0.1}))
    assert (run.outcome, run.stop) == ("could-not-run", "case-too-dear"), run.detail


def test_an_answer_that_was_too_long_anyway_is_the_agents_own(bench, model_api):
    model_api.script(PROMPT, Stop("max_tokens", "I will"))
    assert bench.run(standard() | agent(command("false"))).outcome == "fail"


def test_cases_share_the_cache_of_the_teams_instructions(bench, model_api):
    model_api.usage = Meter()
    for prompt in ("One task.", "Another task."):
        bench.run(standard() | agent(prompt=prompt) | {"CLAUDE.md": "Mind the shop.\n" * 2000})
    first, second = (request.usage["cache_creation_input_tokens"] for request in model_api.requests)
    assert second < 5000 < 20_000 < first


@contextlib.contextmanager
def open_relay(model="opus"):
    with contextlib.closing(Relay(find_credentials(), Models(agent=model), None)) as relay:
        yield relay


def converse(relay, budget, opening="Hello", turn="x" * 5000, **fields):
    """Takes turns until the relay refuses one."""
    said = [{"type": "text", "text": opening}]
    with (
        relay.ticket(budget) as ticket,
        httpx2.Client(verify=False, headers={"x-api-key": ticket.token}) as http,
    ):
        while True:
            messages = [{"role": "user", "content": [block]} for block in (*said[:-1], said[-1] | MARK)]
            request = {"model": relay.model, "max_tokens": 16_000, "messages": messages, **fields}
            if not http.post(f"{relay.url}/v1/messages", json=request).is_success:
                return ticket
            said.append(turn if isinstance(turn, dict) else {"type": "text", "text": turn})


@pytest.mark.parametrize(("model", "limit"), [("opus", 1), ("claude-sonnet-5-5", 0.3)])
@pytest.mark.parametrize(("bytes_per_token", "output"), [(2.8, 500), (1, 500), (2.8, 4000)])
def test_no_text_and_no_answer_overspends_a_run(model_api, model, limit, bytes_per_token, output):
    model_api.usage, budget = Meter(bytes_per_token, output), RunBudget(limit, Budget())
    with open_relay(model) as relay:
        converse(relay, budget)
    assert budget.dollars == pytest.approx(billed(model_api.requests))
    assert 0.8 * limit < budget.dollars <= limit


@pytest.mark.parametrize("keeps_cache", [lambda turn: False, lambda turn: turn % 5])
def test_a_cache_that_is_seen_to_fail_is_not_counted_on(model_api, keeps_cache):
    meter, budget = Meter(1), RunBudget(1, Budget())

    def usage(request):
        if not keeps_cache(len(model_api.requests)):
            meter.cache.clear()
        return meter(request)

    model_api.usage = usage
    with open_relay() as relay:
        converse(relay, budget)
    assert 0.7 < billed(model_api.requests) <= 1


def test_runs_at_once_do_not_overspend_what_they_share_even_if_the_cache_goes_at_the_end(model_api):
    meter, shared = Meter(1), Budget("budget.pull_request", 2)

    def usage(request):
        if billed(model_api.requests) > 1.5:
            meter.cache.clear()
        return meter(request)

    model_api.usage = usage
    with open_relay() as relay, ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: converse(relay, RunBudget(1, shared), name), "abc"))
    assert shared.dollars == pytest.approx(billed(model_api.requests))
    assert 1.6 < shared.dollars <= 2


def test_an_image_counts_as_an_image_and_not_as_its_bytes(model_api):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 300_000}}
    model_api.usage = {"input_tokens": 5000, "output_tokens": 4000}
    with open_relay() as relay:
        converse(relay, RunBudget(0.3, Budget()), turn=image)
    assert len(model_api.requests) == 2


def test_a_budget_for_thinking_is_lowered_with_the_answer(model_api):
    model_api.usage = {"input_tokens": 1000, "output_tokens": 2000}
    with open_relay("claude-opus-4-5") as relay:
        converse(relay, RunBudget(0.3, Budget()), thinking={"type": "enabled", "budget_tokens": 15_999})
    assert model_api.requests
    for request in model_api.requests:
        assert 1024 <= request.body["thinking"]["budget_tokens"] < request.body["max_tokens"] < 16_000


def test_a_model_with_no_price_is_named_as_the_cause(model_api):
    with open_relay("our-deployment") as relay:
        assert "`models.prices`" in str(converse(relay, RunBudget(0.01, Budget())).failure)
