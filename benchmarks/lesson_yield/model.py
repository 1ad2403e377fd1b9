"""Where the model's questions go: to the live API, or to a loopback one that replays answers."""

import json
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import click

from benchmarks.lesson_yield.agent_turns import AgentTurns, blocks_of, text_of
from benchmarks.lesson_yield.answers import Answers, Request, key_of
from tests.support.environment import DUMMY_KEY, LIVE
from tests.support.model_api import event_stream

BYTES_PER_TOKEN = 4
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class LiveApi:
    key: str

    def url_for(self, asker):
        return "https://api.anthropic.com"

    def is_open_for(self, asker):
        return False


class ReplayApi(ThreadingHTTPServer):
    """A Messages API on loopback. The first part of a URL's path says which step asks."""

    key = DUMMY_KEY
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answers, wait):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.wait = answers, wait
        self.agent_turns = AgentTurns()
        self._last_question = {}
        self.replayed = set()
        self.too_long = set()
        """Answers that the live API would have cut off at the request's `max_tokens`."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def url_for(self, asker):
        return f"http://127.0.0.1:{self.server_port}/{quote(asker, safe='')}"

    def is_open_for(self, asker):
        return any(who == asker for who, _ in list(self.answers.open.values()))

    def following(self, request, asker):
        """The question, with what it adds where it goes on from the asker's last one."""
        last, self._last_question[asker] = self._last_question.get(asker), request
        if last and request.text != last.text and request.text.startswith(last.text):
            return replace(request, follows=last.key, news=request.text.removeprefix(last.text))
        return request


def open_api(answers, wait):
    """A context with the live API where it has a key, otherwise with one that replays `answers`."""
    if key := LIVE.get("ANTHROPIC_API_KEY"):
        return nullcontext(LiveApi(key))
    return ReplayApi(Answers(answers, click.echo if wait else lambda line: None), wait)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            self._serve(body, unquote(self.path.split("/")[1]))
        except ConnectionError:
            return  # The asker ran out of time or was stopped, and its step says so.

    def _serve(self, body, asker):
        api, is_stream = self.server, body.get("stream")
        schema = (body.get("output_config") or {}).get("format", {}).get("schema")
        request = api.following(_question(body, schema), asker) if schema else api.agent_turns.request(body)
        answer = api.answers.look_up(request, asker)
        if answer is None and not api.wait:
            # Statuses that are neither retried nor taken for a fault of the question.
            self._begin(500 if schema else 402, "application/json")
            self._write(
                json.dumps({"type": "error", "error": {"type": "api_error", "message": "No answer yet."}})
            )
            return
        self._begin(200, "text/event-stream" if is_stream else "application/json")
        while answer is None:
            # The SDK's timeout is on silence, and JSON may start with white space. Running the step again
            # instead would cut its batches elsewhere, and so ask other questions than a replay does.
            self._write(": waiting\n\n" if is_stream else " ")
            time.sleep(_POLL_SECONDS)
            answer = api.answers.look_up(request, asker)
        blocks = [{"type": "text", "text": _json(answer)}] if schema else blocks_of(request, answer)
        message = _message(body["model"], request, answer, blocks)
        api.replayed.add(request.key)
        if message["usage"]["output_tokens"] > body["max_tokens"]:
            api.too_long.add(request.key)
        self._write(event_stream(message) if is_stream else json.dumps(message))

    def _begin(self, status, content_type):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("x-should-retry", "false")
        self.end_headers()

    def _write(self, text):
        self.wfile.write(text.encode())


def _question(body, schema):
    """The schema holds class names, so it is not hashed. Each replay checks the answer against it."""
    system = text_of(body.get("system", ""))
    text = "\n\n".join(text_of(message["content"]) for message in body["messages"])
    return Request(key_of(body["model"], system, text), system, text, schema)


def _message(model, request, answer, blocks):
    asked = request.system + request.text + _json(request.schema)
    return {
        "id": f"msg_{request.key}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": _tokens(asked), "output_tokens": _tokens(_json(answer))},
    }


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _tokens(text):
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN
