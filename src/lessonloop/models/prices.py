"""What each model's tokens cost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lessonloop.core.config import Price
from lessonloop.core.model_names import api_name

CACHE_WRITE, CACHE_WRITE_FOR_AN_HOUR = 1.25, 2
"""Times the price of input, for every model."""

LONG_PROMPT_TOKENS = 100_000


@dataclass(frozen=True)
class Rates:
    """One model's dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    long_prompt: float = 1
    """What multiplies all of them, for a call whose prompt has over `LONG_PROMPT_TOKENS`."""


_MODELS_AT = {
    Rates(0.1, 0.5, 0.01, long_prompt=5): "haiku-5-5",
    Rates(0.8, 4, 0.08): "3-5-haiku",
    Rates(1, 5, 0.1): "haiku-4-5",
    Rates(2, 10, 0.1): "sonnet-5-6 sonnet-5-5",
    Rates(2, 10, 0.2): "sonnet-5",
    Rates(3, 15, 0.3): "sonnet-4-6 sonnet-4-5 sonnet-4 3-7-sonnet",
    Rates(4, 20, 0.2): "opus-5-6 opus-5-5",
    Rates(5, 25, 0.5): "opus-5 opus-4-8 opus-4-7 opus-4-6 opus-4-5",
    Rates(8, 40, 0.2): "fable-5-2 mythos-5-2",
    Rates(10, 50, 0.25): "fable-5-1 mythos-5-1",
    Rates(10, 50, 1): "fable-5 mythos-5",
    Rates(15, 75, 1.5): "opus-4-1 opus-4",  # which only some clouds still serve
}
LIST_PRICES = {f"claude-{name}": rates for rates, names in _MODELS_AT.items() for name in names.split()}

_DEAREST_IN_THE_API = LIST_PRICES["claude-fable-5"]
_WITHIN_AN_ID = re.compile(r"claude-(?:\d[-.])*[a-z]+(?:[-.][1-9]\d?(?![a-z\d]))*")


def price_of(model: str, own_prices: Mapping[str, Price]) -> Rates:
    """A model's price. An unknown model gets the highest, so that a budget errs on the safe side."""
    listed = LIST_PRICES.get(_plain_name(model))
    if not (own := _own_price(model, own_prices)):
        return listed or _DEAREST_IN_THE_API
    like = listed or _DEAREST_IN_THE_API
    cache_read = own.input * like.cache_read / like.input if own.cache_read is None else own.cache_read
    return Rates(own.input, own.output, cache_read, like.long_prompt)


def has_a_price(model: str, own_prices: Mapping[str, Price]) -> bool:
    return _plain_name(model) in LIST_PRICES or _own_price(model, own_prices) is not None


def _own_price(model: str, own_prices: Mapping[str, Price]) -> Price | None:
    by_id = {api_name(name): price for name, price in own_prices.items()}
    return own_prices.get(model) or by_id.get(api_name(model)) or by_id.get(_plain_name(model))


def _plain_name(model: str) -> str:
    """Anthropic's undated name within a provider's id, such as `eu.anthropic.claude-opus-4-6-v1`."""
    found = _WITHIN_AN_ID.search(api_name(model).lower())
    return found[0].replace(".", "-") if found else model
