"""A scripted stand-in for the Anthropic Messages API, on loopback."""

import itertools
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_serial = itertools.count(1)


@dataclass
class Use:
    """A reply that calls a tool."""

    tool: str
    input: dict


def bash(command):
    return Use("Bash", {"command": command})


@dataclass
class Stop:
    """A reply that ends for an unusual reason, such as `refusal` or `max_tokens`."""

    reason: str
    text: str = ""


@dataclass
class Error:
    status: int
    message: str = "scripted error"
    retry_after: float | None = None


@dataclass
class Broken:
    """A stream that opens well, and then holds only an error of this type."""

    error: str = "overloaded_error"


def _words(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or _words(block.get("content", "")) for block in content)


@dataclass
class Request:
    body: dict
    headers: dict
    usage: dict | None = None
    """What it was billed for, if it was answered."""

    @property
    def text(self):
        """The system prompt and every message, tool results included."""
        parts = [self.body.get("system", ""), *(message["content"] for message in self.body["messages"])]
        return "\n".join(_words(part) for part in parts)

    @property
    def question(self):
        """The user's messages alone."""
        return "\n".join(_words(m["content"]) for m in self.body["messages"] if m["role"] == "user")

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def answer_type(self):
        """The last word of the name of the answer's class."""
        return re.sub(r".*(?=[A-Z])", "", self.schema.get("title", ""))

    @property
    def schema(self):
        """The answer's schema, from either back end; empty for an agent's request."""
        for tool in self.body.get("tools", []):
            if tool["name"] == "StructuredOutput":
                return tool["input_schema"]
        return self.body.get("output_config", {}).get("format", {}).get("schema", {})


def reading(**marked):
    """The judge's answer on a lesson's sentences. `explains="because"` gives a kind to those with that text.

    Any other sentence is `kept` if the old version has it word for word, and otherwise `exercised`.
    """

    def answer(request):
        asked = json.JSONDecoder().raw_decode(request.question[request.question.index('{\n "lesson"') :])[0]
        old = {one["text"] for one in (asked["old_version"] or {}).get("sentences", [])}
        first, last = map(int, asked["account_for"].split(" to "))

        def account(number, text, **_):
            kinds = (kind for kind, words in marked.items() if words in text)
            return {"number": number, "why": "", "kind": next(kinds, "kept" if text in old else "exercised")}

        return {
            "rule": "",
            "sentences": [account(**one) for one in asked["lesson"]["sentences"][first - 1 : last]],
        }

    return answer


class ModelApi(ThreadingHTTPServer):
    """A reply is text, `Use`, a list of those, a dict (a typed answer), `Stop`, `Error`, or a function
    from the `Request` to one of them. Replies depend on the request alone, so parallel runs work."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.usage = {"input_tokens": 1000, "output_tokens": 50}
        """Or a function from the `Request` to that, such as a `Meter`."""
        self._scripts = {}
        self._answers = {"Reading": reading()}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, prompt, *turns):
        """The agent's turns after a user message that holds `prompt`."""
        self._scripts[prompt] = turns

    def answer(self, answer_type, reply):
        """The reply to each question that asks for the struct of this name."""
        self._answers[answer_type] = reply

    def asked(self, answer_type):
        return [request for request in self.requests if request.answer_type == answer_type]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that is killed hangs up mid-reply."""

    def reply_to(self, request):
        if request.schema:
            reply = self._answers.get(request.answer_type, Error(404, "no answer is scripted"))
        else:
            reply = self._next_turn(request.body["messages"])
        return reply(request) if callable(reply) else reply

    def _next_turn(self, messages):
        taken = 0
        for message in reversed(messages):
            taken += message["role"] == "assistant"
            content = message["content"]
            typed = content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
            prompts = [prompt for prompt in self._scripts if message["role"] == "user" and prompt in typed]
            if prompts:
                turns = self._scripts[max(prompts, key=typed.rfind)]
                return turns[taken] if taken < len(turns) else "Done."
        return "Done."


def _block(part):
    if isinstance(part, Use):
        return {
            "type": "tool_use",
            "id": f"toolu_{next(_serial):024}",
            "name": part.tool,
            "input": part.input,
        }
    return {"type": "text", "text": part}


def _message(request, reply, usage):
    if isinstance(reply, dict):
        reply = Use("StructuredOutput", reply) if "StructuredOutput" in request.tools else json.dumps(reply)
    if isinstance(reply, Stop):
        content, reason = [_block(reply.text)], reply.reason
    else:
        content = [_block(part) for part in (reply if isinstance(reply, list) else [reply])]
        reason = "tool_use" if any("input" in block for block in content) else "end_turn"
    return {
        "id": f"msg_{next(_serial):024}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": reason,
        "stop_sequence": None,
        "usage": usage,
    }


def event_stream(message):
    """The message as the API streams it."""
    return "".join(
        f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in _events(message)
    )


def _events(message):
    opening = {
        **message,
        "content": [],
        "stop_reason": None,
        "usage": {**message["usage"], "output_tokens": 1},
    }
    yield "message_start", {"message": opening}
    for index, block in enumerate(message["content"]):
        if "input" in block:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        else:
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        yield "content_block_start", {"index": index, "content_block": block | empty}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self._fail(Error(404))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        self.server.requests.append(request)
        reply = self.server.reply_to(request)
        if isinstance(reply, Error):
            return self._fail(reply)
        if isinstance(reply, Broken):
            event = json.dumps({"type": "error", "error": {"type": reply.error, "message": "scripted error"}})
            return self._send(200, "text/event-stream", f"event: error\ndata: {event}\n\n")
        usage = self.server.usage(request) if callable(self.server.usage) else self.server.usage
        if usage["output_tokens"] > body["max_tokens"] and not request.schema:
            reply, usage = Stop("max_tokens", "I will"), usage | {"output_tokens": body["max_tokens"]}
        request.usage = usage
        message = _message(request, reply, usage)
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(message))
        return self._send(200, "text/event-stream", event_stream(message))

    def _fail(self, error):
        body = {"type": "error", "error": {"type": "api_error", "message": error.message}}
        self._send(error.status, "application/json", json.dumps(body), error.retry_after)

    def _send(self, status, content_type, text, retry_after=None):
        payload = text.encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(payload)))
        self.send_header("x-should-retry", "false")
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.end_headers()
        self.wfile.write(payload)
