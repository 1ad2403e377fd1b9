"""A run's request to the model, as far as the relay passes it on.

The agent's shell may find the run's token, so what is admitted here is the limit of what a case can ask.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import msgspec

MAX_OUTPUT_TOKENS = 16_000

_CACHE_MARK, _MOST_CACHE_MARKS = {"type": "ephemeral"}, 4


class NotAllowed(Exception):
    """A request that the relay does not pass on."""


class ModelRequest(msgspec.Struct, omit_defaults=True):
    """The fields of a request that are passed on.

    Any other is dropped: some reach other hosts (`mcp_servers`), or cost more (`speed`).
    """

    model: str
    max_tokens: int
    messages: list[dict[str, Any]]
    system: str | list[dict[str, Any]] = ""
    tools: list[dict[str, Any]] = []
    tool_choice: Any = None
    stream: bool = False
    stop_sequences: Any = None
    temperature: Any = None
    thinking: Any = None
    output_config: Any = None
    context_management: Any = None

    @property
    def text(self) -> str:
        """What the model is told: the system prompt, the user's messages and the tools' results."""
        told = [{"content": self.system}, *(one for one in self.messages if one.get("role") != "assistant")]
        parts = (block.get(key) for block in api_objects(told) for key in ("text", "content"))
        return "\n".join(part for part in parts if isinstance(part, str))

    @property
    def conversation(self) -> str:
        """A key for the conversation: its opening words, which each retry and later turn repeats."""
        opening = self.messages[0].get("content")
        blocks = [{"text": opening}] if isinstance(opening, str) else api_objects(opening)
        return "".join(str(block.get("text", "")) for block in blocks)

    @property
    def newest_results(self) -> set[str]:
        """The ids of the tool calls whose results it is the first to hold."""
        newest = itertools.takewhile(lambda one: one.get("role") != "assistant", reversed(self.messages))
        return {str(block["tool_use_id"]) for block in api_objects(list(newest)) if "tool_use_id" in block}

    @property
    def cache_marks(self) -> list[Any]:
        blocks = api_objects([self.tools, self.system, self.messages])
        return [block["cache_control"] for block in blocks if block.get("cache_control")]

    @property
    def has_thinking_budget(self) -> bool:
        """Whether it is for an older model, which is told how many tokens to think for."""
        return isinstance(self.thinking, dict) and isinstance(self.thinking.get("budget_tokens"), int)

    def cut_to(self, max_tokens: int) -> "ModelRequest":
        thinking = self.thinking
        if self.has_thinking_budget and max_tokens < self.max_tokens:
            thinking = thinking | {"budget_tokens": min(thinking["budget_tokens"], max_tokens - 1)}
        return msgspec.structs.replace(self, max_tokens=max_tokens, thinking=thinking)

    def share_instructions(self) -> None:
        """Have the API cache the first block apart. It holds the team's instructions, which cases share.

        The model sees no difference, and the block is written to the cache with the rest in any case.
        """
        opening, marks = self.messages[0].get("content"), self.cache_marks
        has_room = 0 < len(marks) < _MOST_CACHE_MARKS and all(mark == _CACHE_MARK for mark in marks)
        if has_room and isinstance(opening, list) and len(opening) > 1 and _type_of(opening[0]) == "text":
            opening[0]["cache_control"] = _CACHE_MARK


def admit(body: bytes, model: str) -> ModelRequest:
    """Decode a request, or raise `NotAllowed` if it asks for more than a run may."""
    try:
        request = msgspec.json.decode(body, type=ModelRequest)
    except (ValueError, RecursionError):
        raise NotAllowed("this is no request for a message") from None
    if request.model != model:
        raise NotAllowed(f"a run may use only the model {model}")
    if not (request.messages and 0 < request.max_tokens <= MAX_OUTPUT_TOKENS):
        raise NotAllowed(f"a request needs a message, and may ask for {MAX_OUTPUT_TOKENS} tokens at most")
    blocks = list(api_objects([request.system, request.messages]))
    added_later = (block["definition"] for block in blocks if "definition" in block)
    if any(_type_of(tool) not in (None, "custom") for tool in (*request.tools, *added_later)):
        raise NotAllowed("a run may not use the API's own tools")
    if any(_type_of(block.get("source")) not in (None, "base64", "text", "content") for block in blocks):
        raise NotAllowed("a run may not have the API fetch an address or a stored file")
    return request


def _type_of(value: object) -> object:
    return value.get("type") if isinstance(value, dict) else None


def api_objects(root: object) -> Iterator[dict[str, Any]]:
    """Every object that the API acts on. A tool's input and its schema are only data to it."""
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            yield value
            waiting += (part for key, part in value.items() if key not in ("input", "input_schema"))
