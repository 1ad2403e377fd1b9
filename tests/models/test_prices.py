import json
import subprocess
from typing import get_args

import anthropic
import pytest

from lessonloop.core.config import Models, Price
from lessonloop.core.model_names import ALIASES, api_name
from lessonloop.models.budget import Usage
from lessonloop.models.prices import LIST_PRICES, has_a_price, price_of
from tests.runner.cases import agent, settings, standard
from tests.support.environment import CLAUDE

SDK_MODELS = get_args(get_args(anthropic.types.Model)[0])
# No two rates can be mistaken for each other, and the second prompt is a long one.
USAGES = [
    {
        "input_tokens": 101,
        "output_tokens": 1009,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": 5000,
        "cache_creation": {"ephemeral_5m_input_tokens": 3001, "ephemeral_1h_input_tokens": 1999},
    }
    for read in (20_011, 95_003)
]


def said(words):
    return {"type": "user", "message": {"role": "user", "content": words}}


def test_every_model_of_the_sdk_and_every_alias_costs_what_the_client_says(model_api, tmp_path):
    options = "-p --safe-mode --tools= --input-format=stream-json --output-format=stream-json --verbose"
    pipe, total = subprocess.PIPE, 0
    with subprocess.Popen([CLAUDE, *options.split()], stdin=pipe, stdout=pipe, cwd=tmp_path) as client:

        def send(row, answer):
            client.stdin.write(json.dumps(row).encode() + b"\n")
            client.stdin.flush()
            return next(row for row in map(json.loads, client.stdout) if row["type"] == answer)

        for model in (*SDK_MODELS, *ALIASES, "Opus[1m]", "claude-sonnet-4-5"):
            choice = {"subtype": "set_model", "model": model}
            send({"type": "control_request", "request_id": model, "request": choice}, "control_response")
            for model_api.usage in USAGES:
                before, total = total, send(said("Hello"), "result")["total_cost_usd"]
                assert model_api.requests[-1].body["model"] == api_name(model)
                ours = Usage.of(model_api.usage).dollars(price_of(model, {}))
                assert has_a_price(model, {})
                assert ours == pytest.approx(total - before), model


@pytest.mark.parametrize(
    ("model", "listed"),
    [
        ("us.anthropic.claude-sonnet-5-6", "claude-sonnet-5-6"),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
        ("eu.anthropic.claude-opus-4-6-v1[1m]", "claude-opus-4-6"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5", "claude-sonnet-5"),
        ("claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("claude-opus-5-20260724", "claude-opus-5"),
        ("claude-sonnet-4-0", "claude-sonnet-4"),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku"),
        ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6"),
    ],
)
def test_a_dated_id_or_a_providers_has_the_models_price(model, listed):
    assert has_a_price(model, {})
    assert price_of(model, {}) == LIST_PRICES[listed]


@pytest.mark.parametrize("model", ["our-deployment", "claude-sonnet-5-9", "claude-haiku-6"])
def test_an_unknown_model_is_as_dear_as_any_of_the_sdk(model):
    assert not has_a_price(model, {})
    for usage in map(Usage.of, USAGES):
        assert usage.dollars(price_of(model, {})) == max(usage.dollars(price_of(m, {})) for m in SDK_MODELS)


@pytest.mark.parametrize(
    ("model", "key", "price", "cache_read"),
    [
        ("ours", "ours", Price(1, 7), 0.1),
        ("ours", "ours", Price(1, 7, 0), 0),
        ("opus[1m]", "opus[1m]", Price(1, 7), 0.05),
        ("opus", "claude-opus-5-6", Price(1, 7), 0.05),
        ("eu.anthropic.claude-sonnet-5-6", "sonnet", Price(1, 7, 0.3), 0.3),
    ],
)
def test_a_teams_own_price_goes_first(model, key, price, cache_read):
    models = Models(judge=model, prices={key: price})
    rates = price_of(models.judge, models.prices)
    assert (rates.input, rates.output, rates.cache_read) == (1, 7, pytest.approx(cache_read))


def test_a_command_takes_an_alias_and_a_suffix_for_the_agent_and_for_questions(project, model_api):
    model_api.answer("Ruling", {"reason": "It is.", "passed": True})
    project.write(standard() | agent({"type": "llm", "criteria": "It is done."}))
    for model, sent in (("sonnet", "claude-sonnet-5-6"), ("claude-sonnet-4-6[1m]", "claude-sonnet-4-6")):
        project.write(settings(models={"agent": model, "judge": "opus[1m]"}))
        project.run("run", "subject", "--no-sandbox")
        turn, ruling = model_api.requests[-2:]
        assert (turn.body["model"], ruling.body["model"]) == (sent, "claude-opus-5-6")
    assert "context-1m" in turn.headers["anthropic-beta"]
