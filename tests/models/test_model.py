import os
import threading
from types import SimpleNamespace
from typing import Literal

import msgspec
import pytest

from lessonloop.core.config import Models
from lessonloop.models.backend import BadAnswer, Unavailable
from lessonloop.models.budget import Budget, BudgetSpent
from lessonloop.models.model import Model, open_model
from tests.support.model_api import Error, Stop


class Fruit(msgspec.Struct):
    colour: Literal["red", "green"]


class Basket(msgspec.Struct):
    fruit: list[Fruit]


@pytest.fixture(params=["sdk", "claude"])
def model(request, model_api):
    return open_model(Models(backend=request.param), Budget("budget.week", dollars=1))


def ask(model, text="What is in it?"):
    return model.ask("extractor", "Describe the basket.", text, Basket)


def test_an_answer_is_typed_and_paid_for(model, model_api):
    model_api.answer("Basket", {"fruit": [{"colour": "red"}]})
    assert ask(model) == Basket([Fruit("red")])
    assert model.budget.tokens == 1050
    assert model.budget.dollars == pytest.approx(0.000125)


def test_text_cannot_attach_a_file_or_run_a_command_and_no_tool_acts(model, model_api, tmp_path):
    (tmp_path / "diary.txt").write_text("the contents of a private file")
    model_api.answer("Basket", {"fruit": []})
    ask(model, f"/clear @{tmp_path / 'diary.txt'}")
    [request] = model_api.requests
    assert "private file" not in request.text
    assert set(request.tools) <= {"StructuredOutput"}


@pytest.mark.parametrize(
    "reply", [Stop("refusal"), Stop("max_tokens", '{"fru'), "Sorry.", {"fruit": 3}, Error(400)], ids=str
)
def test_a_failed_question_is_a_bad_answer(model, model_api, reply):
    model_api.answer("Basket", reply)
    with pytest.raises(BadAnswer):
        ask(model)


@pytest.mark.parametrize(
    "error", [Error(401), Error(429), Error(400, "Your credit balance is too low")], ids=str
)
def test_a_back_end_that_can_answer_nothing_is_unavailable(model, model_api, error):
    model_api.answer("Basket", error)
    with pytest.raises(Unavailable):
        ask(model)


def test_a_logged_out_client_is_unavailable(model_api):
    del os.environ["ANTHROPIC_API_KEY"]
    with pytest.raises(Unavailable, match="logged in"):
        ask(open_model(Models(), Budget()))


@pytest.mark.parametrize(("end", "is_charged"), [(KeyboardInterrupt(), True), (Unavailable("", ""), False)])
def test_an_interrupted_question_stays_charged_and_a_refused_one_does_not(end, is_charged):
    def send(question):
        raise end

    model = Model(Models(), Budget(), SimpleNamespace(send=send))
    with pytest.raises(type(end)):
        ask(model)
    assert model.budget.tokens > 12_000 if is_charged else model.budget.tokens == 0


def test_a_call_that_might_not_fit_the_budget_is_not_made(model_api):
    with pytest.raises(BudgetSpent, match="tokens_per_day"):
        ask(open_model(Models(), Budget("extract.tokens_per_day", tokens=4000)))
    assert model_api.requests == []


def test_a_question_that_times_out_is_sent_once_and_stays_charged(model_api, monkeypatch):
    monkeypatch.setattr("lessonloop.models.sdk.QUESTION_SECONDS", 0.2)
    model, given_up = open_model(Models(), Budget()), threading.Event()
    model_api.answer("Basket", lambda request: given_up.wait() and {"fruit": []})
    with pytest.raises(Unavailable, match="in time"):
        ask(model)
    given_up.set()
    assert len(model_api.requests) <= 1
    assert model.budget.tokens > 12_000


def test_dense_text_does_not_take_a_budget_past_its_limit(model_api):
    with pytest.raises(BudgetSpent):
        ask(open_model(Models(), Budget(tokens=20_000)), "3f9a0c1e" * 3000)


def test_an_answer_that_was_cut_off_is_asked_for_once_more_at_most(model, model_api):
    model_api.usage = lambda request: {"input_tokens": 10, "output_tokens": request.body["max_tokens"]}
    model_api.answer("Basket", Stop("max_tokens", '{"fru'))
    with pytest.raises(BadAnswer):
        ask(model)
    assert len(model_api.requests) <= 2
    assert model.budget.tokens == 12_010 * len(model_api.requests)


def test_with_no_key_and_no_client_there_is_no_model():
    assert open_model(Models(), Budget()) is None


def test_an_overloaded_api_is_waited_out(model, model_api, monkeypatch):
    waited = []
    monkeypatch.setattr("lessonloop.models.model.time", SimpleNamespace(sleep=waited.append))
    model_api.answer("Basket", lambda request: Error(529) if sum(waited) < 5 else {"fruit": []})
    assert ask(model) == Basket([])
    assert model.budget.tokens == 1050


def test_a_short_answer_has_room_to_think(model, model_api):
    def think_first(request):
        return {"fruit": []} if request.body["max_tokens"] > 6000 else Stop("max_tokens")

    model_api.answer("Basket", think_first)
    assert model.ask("skeptic", "Describe the basket.", "Well?", Basket, 1000) == Basket([])
    assert model_api.requests[0].body["output_config"]["effort"] == "medium"


@pytest.mark.parametrize("part", ["format", "effort"])
def test_a_provider_without_structured_output_or_effort_is_asked_without(model_api, part):
    def refuse(request):
        if part in request.body.get("output_config", {}):
            return Error(400, f"output_config.{part}: Extra inputs are not permitted")
        return '```json\n{"fruit": []}\n```' if '"colour"' in request.text else {"fruit": []}

    model_api.answer("Basket", refuse)
    model_api.script("Well?", refuse)
    model = open_model(Models(), Budget())
    assert [model.ask("judge", "Describe it.", "Well?", Basket) for _ in range(2)] == [Basket([])] * 2
    assert len(model_api.requests) == 3
