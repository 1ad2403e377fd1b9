import contextlib

import httpx2
import pytest

from lessonloop.core.config import Models
from lessonloop.models.budget import Budget
from lessonloop.models.credentials import find_credentials
from lessonloop.runner.relay import Relay

HELLO = {"model": Models().agent, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


@pytest.fixture
def relay(model_api):
    with contextlib.closing(Relay(find_credentials(), Models(), None)) as opened:
        yield opened


def post(relay, ticket, **fields):
    headers = {"x-api-key": ticket.token, "authorization": "Bearer other"}
    return httpx2.post(f"{relay.url}/v1/messages", json=HELLO | fields, headers=headers, verify=False)


def holding(block):
    return {"messages": [{"role": "user", "content": [block]}]}


@pytest.mark.parametrize(
    "fields",
    [
        holding({"type": "image", "source": {"type": "url", "url": "https://example.invalid/"}}),
        holding({"type": "tool_result", "content": [{"type": "document", "source": {"type": "file"}}]}),
        holding({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}),
        {"max_tokens": -1},
        {"messages": "Hello"},
    ],
)
def test_a_request_that_would_make_the_api_act_is_refused(relay, model_api, fields):
    with relay.ticket(Budget()) as ticket:
        assert post(relay, ticket, **fields).status_code == 400
    assert model_api.requests == []


def test_only_known_fields_and_headers_are_passed_on(relay, model_api):
    harmless = holding({"type": "tool_use", "input": {"source": {"type": "url"}}})
    with relay.ticket(Budget()) as ticket:
        post(relay, ticket, mcp_servers=[{"url": "https://example.invalid/"}], speed="fast", **harmless)
    [request] = model_api.requests
    assert request.body == HELLO | harmless
    assert "authorization" not in request.headers


@pytest.mark.parametrize("stream", [True, False])
def test_an_answer_is_charged_at_its_real_cost_and_a_token_ends_with_its_run(relay, model_api, stream):
    model_api.usage = {"input_tokens": 10, "output_tokens": 20, "cache_read_input_tokens": 1000}
    with relay.ticket(Budget()) as ticket:
        assert "Done." in post(relay, ticket, stream=stream).text
    assert ticket.budget.dollars == pytest.approx((10 * 2 + 1000 * 0.1 + 20 * 10) / 1e6)
    assert post(relay, ticket).status_code == 401
