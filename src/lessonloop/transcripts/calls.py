"""The agent's tool calls, kept undecoded until one matters."""

import msgspec

from lessonloop.transcripts.moment import Call
from lessonloop.transcripts.rows import object_of

MAX_FIELD = 2000


class Issued(msgspec.Struct, gc=False):
    tool: str
    input: msgspec.Raw
    number: int

    def decoded(self) -> Call:
        return call_of(self.tool, object_of(self.input))

    def shortened(self) -> "Issued":
        return Issued(self.tool, msgspec.Raw(msgspec.json.encode(self.decoded().input)), self.number)


def call_of(tool: str, tool_input: dict[str, object]) -> Call:
    said = {
        name: head(value, MAX_FIELD)
        for name, value in tool_input.items()
        if isinstance(value, str) and name != "description"
    }
    return Call(tool, said)


def call_key(session: str, call_id: str) -> str:
    """Anthropic's ids are unique, and survive a fork. Some gateways count from 1 in each session."""
    return call_id if len(call_id) >= 20 else f"{session}:{call_id}"


def head(text: str, limit: int) -> str:
    """Cut between words, since half a secret is one that the redactor may not know."""
    if len(text) <= limit:
        return text
    end = limit
    while end and text[end].isascii() and not text[end].isspace():
        end -= 1
    return text[:end] + "…"
