"""What a run's token may ask of the API. The agent's shell can read that token, so this is the limit."""

from collections.abc import Iterator
from typing import Any

import msgspec

MAX_OUTPUT_TOKENS = 16_000


class NotAllowed(Exception):
    pass


class Request(msgspec.Struct, omit_defaults=True):
    """Any other field is dropped: some reach other hosts (`mcp_servers`), or cost more (`speed`)."""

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
    def conversation(self) -> str:
        """Its opening words, which every retry and later turn repeats."""
        opening = self.messages[0].get("content")
        blocks = [{"text": opening}] if isinstance(opening, str) else _objects(opening)
        return "".join(str(block.get("text", "")) for block in blocks)


def admit(body: bytes, model: str) -> Request:
    try:
        request = msgspec.json.decode(body, type=Request)
    except (ValueError, RecursionError):
        raise NotAllowed("this is no request for a message") from None
    if request.model != model:
        raise NotAllowed(f"a run may use only the model {model}")
    if not (request.messages and 0 < request.max_tokens <= MAX_OUTPUT_TOKENS):
        raise NotAllowed(f"a request needs a message, and may ask for {MAX_OUTPUT_TOKENS} tokens at most")
    blocks = list(_objects([request.system, request.messages]))
    added_later = (block["definition"] for block in blocks if "definition" in block)
    if any(_type(tool) not in (None, "custom") for tool in (*request.tools, *added_later)):
        raise NotAllowed("a run may not use the API's own tools")
    if any(_type(block.get("source")) not in (None, "base64", "text", "content") for block in blocks):
        raise NotAllowed("a run may not have the API fetch an address or a stored file")
    return request


def _type(value: object) -> object:
    return value.get("type") if isinstance(value, dict) else None


def _objects(root: object) -> Iterator[dict[str, Any]]:
    """Every object that the API acts on. A tool's input and its schema are only data to it."""
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            yield value
            waiting += (part for key, part in value.items() if key not in ("input", "input_schema"))
