"""An agent's turn as a request that can be written out, and its answer as the blocks of a message."""

import json
import re
import threading
from collections import Counter

from benchmarks.lesson_yield.answers import Request, key_of

_CALL = {
    "type": "object",
    "properties": {"tool": {"type": "string"}, "input": {"type": "object"}},
    "required": ["tool", "input"],
    "additionalProperties": False,
}
_TURN = {
    "title": "Turn",
    "description": "The assistant's next message only. Its calls are run for it. With none, the work ends.",
    "type": "object",
    "properties": {"text": {"type": "string"}, "calls": {"type": "array", "items": _CALL}},
    "required": ["text", "calls"],
    "additionalProperties": False,
}
# What the client tells the model about the day, the machine, the workspace's commit and its own folder.
_VARIES = re.compile(r"\d{4}-\d\d-\d\d|OS Version: .*|\b[0-9a-f]{7,}\b")


class AgentTurns:
    def __init__(self):
        self._runs = Counter()
        self._lock = threading.Lock()

    def request(self, body):
        tools = json.dumps(body.get("tools", []), indent=1, ensure_ascii=False)
        system = f"{text_of(body.get('system', ''))}\n\nTools:\n{tools}"
        text = "\n\n".join(f"[{one['role']}]\n{text_of(one['content'])}" for one in body["messages"])
        own = [at for at, one in enumerate(body["messages"]) if one["role"] == "assistant"]
        calls = _call_ids(body["messages"])
        follows = calls[-1].split("_")[1] if calls else ""
        news = "\n\n".join(text_of(one["content"]) for one in body["messages"][own[-1] + 1 :]) if own else ""
        return Request(self._key(body, calls, system + text), system, text, _TURN, follows, news)

    def _key(self, body, calls, whole_text):
        if calls:
            # Tools print times and durations, so a later turn is known by the turn that it follows.
            return key_of(calls)
        opening = key_of(body["model"], _VARIES.sub("", whole_text))
        with self._lock:  # Runs are numbered, or one answer would count as all the runs of a proof.
            self._runs[opening] += 1
            return key_of(opening, self._runs[opening])


def blocks_of(request, answer):
    calls = [
        {
            "type": "tool_use",
            "id": f"toolu_{request.key}_{key_of(answer, n)}",
            "name": call["tool"],
            "input": call["input"],
        }
        for n, call in enumerate(answer["calls"])
    ]
    text = answer["text"] or ("" if calls else "Done.")
    return [{"type": "text", "text": text}, *calls] if text else calls


def text_of(content):
    return "\n".join(map(_block_text, _blocks(content)))


def _call_ids(messages):
    """Each holds the key of the request that it answered."""
    blocks = (block for one in messages for block in _blocks(one["content"]))
    return [block["id"] for block in blocks if block["type"] == "tool_use"]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _block_text(block):
    match block["type"]:
        case "text":
            return block["text"]
        case "tool_use":
            return f"[call of {block['name']}] {json.dumps(block['input'], ensure_ascii=False)}"
        case "tool_result":
            return f"[{'error' if block.get('is_error') else 'result'}]\n{text_of(block.get('content', ''))}"
    return f"[{block['type']}]"
