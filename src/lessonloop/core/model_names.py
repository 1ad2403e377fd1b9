"""The names that Claude Code accepts for a model, and the id that it sends for each."""

import re

ALIASES = {
    "haiku": "claude-haiku-5-5",
    **dict.fromkeys(("sonnet", "opusplan"), "claude-sonnet-5-6"),
    **dict.fromkeys(("opus", "best", "default"), "claude-opus-5-6"),
    "fable": "claude-fable-5-2",
}
"""As in Claude Code 2.1.358. They are fixed here, so that a laptop and CI mean the same model."""

_LONG_CONTEXT = re.compile(r"\[1m\]$", re.IGNORECASE)


def api_name(model: str) -> str:
    """The id that the API knows: no alias, and no `[1m]`."""
    name = _LONG_CONTEXT.sub("", model.strip())
    return ALIASES.get(name.lower(), name)


def client_name(model: str) -> str:
    """The same with its `[1m]` kept, which tells the client how long a conversation may grow."""
    return api_name(model) + ("[1m]" if _LONG_CONTEXT.search(model.strip()) else "")
