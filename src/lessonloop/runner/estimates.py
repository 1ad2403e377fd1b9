"""The most that a run's next request can use, worked out from the turn before it.

Text that the API has not counted yet is taken at a token a byte, which no text exceeds.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from lessonloop.models.budget import Estimate, Usage
from lessonloop.runner.model_request import ModelRequest, api_objects

_LEAST_OUTPUT = 1025  # the API's least budget for thinking, and a token to answer with
_ADDED_BY_THE_API = 1000  # its own words on how to call tools
_MOST_FOR_AN_IMAGE = 8000
_CACHE_SECONDS = 240  # of its five minutes
_CACHE_LOOKS_BACK = 20  # blocks


class _Piece(NamedTuple):
    """One block of a prompt."""

    digest: int
    most_tokens: int


@dataclass(frozen=True)
class _Counted:
    """A request whose tokens the API has told."""

    pieces: list[_Piece]
    usage: Usage
    sent_at: float


class Estimator:
    """Remembers the last turn of each of a run's conversations."""

    def __init__(self) -> None:
        self._last: dict[str, _Counted] = {}
        self._answer_sizes: list[int] = []
        self._cache_has_failed = False

    def estimate(self, request: ModelRequest) -> Estimate:
        pieces, last = _pieces_of(request), self._last.get(request.conversation)
        tokens = sum(piece.most_tokens for piece in pieces) + _ADDED_BY_THE_API
        if last:
            added = (Counter(pieces) - Counter(last.pieces)).elements()
            # The last answer counts in full, since its thinking comes back in a form that we cannot measure.
            tokens = min(tokens, last.usage.tokens + sum(piece.most_tokens for piece in added))
        cached = min(tokens, self._cached(request, pieces, time.monotonic()))
        for_an_hour = any(isinstance(mark, dict) and mark.get("ttl") == "1h" for mark in request.cache_marks)

        def usage(read: int) -> Usage:
            return Usage(0, request.max_tokens, tokens - read, read, (tokens - read) * for_an_hour)

        # An answer that is cut off is wasted, so there must be room for one as short as the shortest so far.
        least = max(_LEAST_OUTPUT, min(self._answer_sizes, default=0))
        return Estimate(usage(0), usage(cached), min(least, request.max_tokens))

    def note(self, request: ModelRequest, usage: Usage, sent_at: float) -> None:
        pieces = _pieces_of(request)
        if usage.cache_read_input_tokens < self._cached(request, pieces, sent_at):
            self._cache_has_failed = True
        self._last[request.conversation] = _Counted(pieces, usage, sent_at)
        self._answer_sizes.append(usage.output_tokens)

    def _cached(self, request: ModelRequest, pieces: list[_Piece], now: float) -> int:
        """How many of its tokens the API is sure to find in the cache, by the rules that it publishes."""
        last = self._last.get(request.conversation)
        # To cut such a request short changes its thinking, and so empties the cache.
        if not last or self._cache_has_failed or request.has_thinking_budget:
            return 0
        goes_on = pieces[: len(last.pieces)] == last.pieces
        is_near = len(pieces) - len(last.pieces) < _CACHE_LOOKS_BACK and now - last.sent_at < _CACHE_SECONDS
        is_marked = any(block.get("cache_control") for block in api_objects(request.messages[-2:]))
        return last.usage.cached_tokens if goes_on and is_near and is_marked else 0


def _pieces_of(request: ModelRequest) -> list[_Piece]:
    settings = (request.thinking, request.output_config, request.tool_choice, request.context_management)
    system = [one for one in _blocks(request.system) if "x-anthropic-billing-header" not in str(one)[:80]]
    blocks = (block for message in request.messages for block in _blocks(message.get("content")))
    return [_piece(one) for one in (settings, *request.tools, *system, *blocks)]


def _blocks(content: Any) -> Iterator[Any]:
    """The blocks, without the cache marks that move on with each turn."""
    for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
        yield {**block, "cache_control": None} if isinstance(block, dict) else block


def _piece(block: Any) -> _Piece:
    encoded = msgspec.json.encode(block, order="sorted")
    images = [one.get("source") for one in api_objects(block) if one.get("type") == "image"]
    instead = sum(_MOST_FOR_AN_IMAGE - len(msgspec.json.encode(image)) for image in images)
    return _Piece(hash(encoded), len(encoded) + instead)
