"""The relay: a run's only way to the model. It holds the credentials, and passes on only what is allowed.

The agent's shell can read the run's token, so what is admitted here is the limit of what a case can ask.
"""

import contextlib
import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import httpx2
import msgspec

from lessonloop.core.config import Models
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.model_names import api_name
from lessonloop.core.text import BYTES_PER_TOKEN, one_line
from lessonloop.models.backend import TIMEOUT_SECONDS, Unavailable
from lessonloop.models.budget import Budget, BudgetSpent, Usage
from lessonloop.models.credentials import Credentials
from lessonloop.models.prices import price_of
from lessonloop.runner.sandbox import RELAY_SOCKET

MAX_OUTPUT_TOKENS = 16_000
MAX_REQUEST_BYTES = 32 * 1024 * 1024

_PATHS = ("/v1/messages", "/v1/messages?beta=true")
_REQUEST_HEADERS = ("anthropic-version", "anthropic-beta", "user-agent", "x-app")
_REPLY_HEADERS = ("content-type", "request-id", "retry-after", "x-should-retry")


@dataclass
class Ticket:
    """One run's access to the model, and how that went."""

    budget: Budget
    unseen: set[str] = field(default_factory=set)
    """Texts to watch for, each on one line. One is taken out once a request has held it."""
    token: str = field(default_factory=lambda: secrets.token_hex(24))
    answered: bool = False
    troubles: dict[str, CouldNotRun] = field(default_factory=dict)
    """The API's failures by conversation, each kept until a retry succeeds.

    They are noted here since a subagent's error does not show in the run's result.
    """


class Relay(socketserver.ThreadingTCPServer):
    """An HTTP server that passes runs' requests on to the model API, and charges each run's budget."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, credentials: Credentials, models: Models, socket_folder: Path | None) -> None:
        """Listens in `socket_folder` for a sandbox, which has no network; otherwise on loopback."""
        self.model = models.agent
        self.price = price_of(models.agent, models.prices)
        self.tickets: dict[str, Ticket] = {}
        self.credentials = credentials
        self.url = ""
        if socket_folder:
            self.address_family = socket.AF_UNIX
            super().__init__(str(socket_folder / RELAY_SOCKET), _Handler)  # type: ignore[arg-type]
        else:
            super().__init__(("127.0.0.1", 0), _Handler)
            self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @contextlib.contextmanager
    def ticket(self, budget: Budget, watched: Iterable[str] = ()) -> Iterator[Ticket]:
        """Give one run access to the model, for as long as the context lasts."""
        ticket = Ticket(budget, set(watched))
        self.tickets[ticket.token] = ticket
        try:
            yield ticket
        finally:
            del self.tickets[ticket.token]

    def variables(self, ticket: Ticket, socket_folder: str) -> dict[str, str]:
        """The environment that points the client here. `socket_folder` is as the client sees it."""
        way = {} if self.url else {"ANTHROPIC_UNIX_SOCKET": f"{socket_folder}/{RELAY_SOCKET}"}
        return (
            way
            | self.credentials.run_variables(ticket.token)
            | {"ANTHROPIC_BASE_URL": self.url or "http://localhost"}
        )

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self.credentials.close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing: a run that is ended hangs up, and other errors reach the client as a failure."""


class _NotAllowed(Exception):
    """A request that the relay does not pass on."""


class _ModelRequest(msgspec.Struct, omit_defaults=True):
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
        parts = (block.get(key) for block in _api_objects(told) for key in ("text", "content"))
        return "\n".join(part for part in parts if isinstance(part, str))

    @property
    def conversation(self) -> str:
        """A key for the conversation: its opening words, which each retry and later turn repeats."""
        opening = self.messages[0].get("content")
        blocks = [{"text": opening}] if isinstance(opening, str) else _api_objects(opening)
        return "".join(str(block.get("text", "")) for block in blocks)


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    timeout = TIMEOUT_SECONDS

    def log_message(self, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        if not 0 <= length <= MAX_REQUEST_BYTES:
            return self._refuse(413, "the request is too large")
        body = self.rfile.read(length)
        token = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        ticket = self.server.tickets.get(token)
        if not ticket:
            return self._refuse(401, "this is not the token of a running case")
        if self.path not in _PATHS:
            return self._refuse(404, "a run may only ask for messages")
        try:
            request = _admit(body, api_name(self.server.model))
        except _NotAllowed as refusal:
            return self._refuse(400, str(refusal))
        return self._serve(ticket, request)

    def _serve(self, ticket: Ticket, request: _ModelRequest) -> None:
        body = msgspec.json.encode(request)
        if ticket.unseen:
            shown = one_line(request.text)
            ticket.unseen -= {text for text in tuple(ticket.unseen) if text in shown}
        at_most = Usage(len(body) // BYTES_PER_TOKEN, request.max_tokens)
        # Taken back once the answer is whole, so it is there before the client can see a failure.
        ticket.troubles[request.conversation] = _api_trouble("broke off its answer")
        try:
            with ticket.budget.call(at_most, self.server.price) as correct:
                self._forward(ticket, request.conversation, body, correct)
        except BudgetSpent as spent:
            ticket.troubles[request.conversation] = spent
            self._refuse(402, "the budget is spent")

    def _forward(
        self, ticket: Ticket, conversation: str, body: bytes, correct: Callable[[Usage], None]
    ) -> None:
        headers = {name: self.headers[name] for name in _REQUEST_HEADERS if name in self.headers}
        try:
            with self.server.credentials.forward(self.path, body, headers) as reply:
                if not reply.is_success:
                    correct(Usage())
                    ticket.troubles[conversation] = _api_trouble(f"answered with error {reply.status_code}")
                self._send_head(reply.status_code, reply.headers)
                for piece, usage in _reply_pieces(reply):
                    if usage:
                        correct(usage)
                        ticket.answered = True
                        ticket.troubles.pop(conversation, None)
                    self.wfile.write(piece)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            correct(Usage())
            ticket.troubles[conversation] = _api_trouble("cannot be reached")
            self._refuse(502, "the model API cannot be reached")
        except Unavailable as failure:  # only the person is told why: it can name their account
            correct(Usage())
            ticket.troubles[conversation] = failure
            self._refuse(402, "the credentials do not work")

    def _send_head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name in _REPLY_HEADERS:
            if name in headers:
                self.send_header(name, headers[name])
        self.end_headers()

    def _refuse(self, status: int, reason: str) -> None:
        self._send_head(status, {"content-type": "application/json", "x-should-retry": "false"})
        error = {"type": "invalid_request_error", "message": f"lessonloop: {reason}"}
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())


def _admit(body: bytes, model: str) -> _ModelRequest:
    """Decode a request, or raise `_NotAllowed` if it asks for more than a run may."""
    try:
        request = msgspec.json.decode(body, type=_ModelRequest)
    except (ValueError, RecursionError):
        raise _NotAllowed("this is no request for a message") from None
    if request.model != model:
        raise _NotAllowed(f"a run may use only the model {model}")
    if not (request.messages and 0 < request.max_tokens <= MAX_OUTPUT_TOKENS):
        raise _NotAllowed(f"a request needs a message, and may ask for {MAX_OUTPUT_TOKENS} tokens at most")
    blocks = list(_api_objects([request.system, request.messages]))
    added_later = (block["definition"] for block in blocks if "definition" in block)
    if any(_type_of(tool) not in (None, "custom") for tool in (*request.tools, *added_later)):
        raise _NotAllowed("a run may not use the API's own tools")
    if any(_type_of(block.get("source")) not in (None, "base64", "text", "content") for block in blocks):
        raise _NotAllowed("a run may not have the API fetch an address or a stored file")
    return request


def _type_of(value: object) -> object:
    return value.get("type") if isinstance(value, dict) else None


def _api_objects(root: object) -> Iterator[dict[str, Any]]:
    """Every object that the API acts on. A tool's input and its schema are only data to it."""
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            yield value
            waiting += (part for key, part in value.items() if key not in ("input", "input_schema"))


def _api_trouble(what: str) -> CouldNotRun:
    return CouldNotRun(f"The model API {what}.", "Try again later. `lessonloop doctor` checks the set-up.")


def _reply_pieces(reply: httpx2.Response) -> Iterator[tuple[bytes, Usage | None]]:
    """The reply as it arrives. The piece that completes an answer comes with the answer's usage."""
    if "event-stream" not in reply.headers.get("content-type", ""):
        yield reply.read(), Usage.of(reply.json()["usage"]) if reply.is_success else None
        return
    counted: dict[str, object] = {}
    unfinished = b""
    for piece in reply.iter_bytes():
        *lines, unfinished = (unfinished + piece).split(b"\n")
        events = [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]
        for event in events:
            usage = event.get("message", event).get("usage") or {}
            counted |= {name: number for name, number in usage.items() if number is not None}
        yield piece, Usage.of(counted) if any(e.get("type") == "message_stop" for e in events) else None
