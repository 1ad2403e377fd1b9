"""Token counts for the model stand-in that follow the size of each request, with a perfect prompt cache."""

import json
import threading
from hashlib import sha256

LIST_PRICES = {
    "claude-haiku-5-5": (0.1, 0.5, 0.01),
    "claude-sonnet-5-5": (2, 10, 0.1),
    "claude-sonnet-5-6": (2, 10, 0.1),
    "claude-opus-5-6": (4, 20, 0.2),
}
"""Input, output and cache reads. Kept apart from the package's list, which they check."""


class Meter:
    """A prompt is cached up to each `cache_control` mark, at once and for good, for any later request."""

    def __init__(self, bytes_per_token=2.8, output_tokens=500):
        self.bytes_per_token, self.output_tokens = bytes_per_token, output_tokens
        self.cache = set()
        self._lock = threading.Lock()

    def __call__(self, request):
        prefix, size, read, written = sha256(request.body["model"].encode()), 0, 0, 0
        with self._lock:
            for block in _blocks(request.body):
                text = json.dumps(
                    block | {"cache_control": None}, ensure_ascii=False, sort_keys=True
                ).encode()
                prefix.update(text)
                size += len(text) - len('"cache_control": null, ')
                tokens = round(size / self.bytes_per_token)
                if prefix.digest() in self.cache:
                    read = tokens
                elif block.get("cache_control"):
                    self.cache.add(prefix.digest())
                    written = tokens
        return {
            "input_tokens": tokens - max(read, written),
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": max(0, written - read),
            "output_tokens": self.output_tokens,
        }


def _blocks(body):
    yield from body.get("tools", [])
    for content in (body.get("system", []), *(message["content"] for message in body["messages"])):
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if not block.get("text", "").startswith("x-anthropic-billing-header"):  # not part of the prompt
                yield block


def billed(requests):
    """The dollars that the stand-in's answers would cost at list price."""
    total = 0
    for request in requests:
        if usage := request.usage:
            input_, output, read = LIST_PRICES[request.body["model"]]
            total += input_ * (usage["input_tokens"] + 1.25 * usage.get("cache_creation_input_tokens", 0))
            total += output * usage["output_tokens"] + read * usage.get("cache_read_input_tokens", 0)
    return total / 1e6
