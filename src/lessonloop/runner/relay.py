"""A run's only way out: it holds the real key, and passes on what a run's token may ask for."""

import contextlib
import json
import os
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx2
import msgspec

from lessonloop.core.config import Models
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.text import BYTES_PER_TOKEN
from lessonloop.models.backend import TIMEOUT_SECONDS
from lessonloop.models.spend import Budget, BudgetSpent, Usage, price_of
from lessonloop.runner.admission import NotAllowed, Request, admit
from lessonloop.runner.meter import Meter

SOCKET = "relay.sock"
MAX_REQUEST_BYTES = 32 * 1024 * 1024
_PATHS = ("/v1/messages", "/v1/messages?beta=true")
_HEADERS_UP = ("anthropic-version", "anthropic-beta", "user-agent", "x-app")
_HEADERS_DOWN = ("content-type", "request-id", "retry-after", "x-should-retry")


@dataclass
class Ticket:
    """One run's access to the model, and how that went."""

    budget: Budget
    token: str = field(default_factory=lambda: secrets.token_hex(24))
    answered: bool = False
    troubles: dict[str, CouldNotRun] = field(default_factory=dict)
    """By conversation, and until a retry succeeds: a subagent's error does not show in the run's result."""


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, key: str, models: Models, socket_folder: Path | None) -> None:
        """Listens in `socket_folder` for a sandbox, which has no network; otherwise on loopback."""
        self.model = models.agent
        self.meter = Meter(price_of(models.agent, models.prices))
        self.tickets: dict[str, Ticket] = {}
        self.api = httpx2.Client(
            base_url=os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com",
            headers={"x-api-key": key, "content-type": "application/json"},
            timeout=httpx2.Timeout(TIMEOUT_SECONDS, connect=10),
        )
        self.url = ""
        if socket_folder:
            self.address_family = socket.AF_UNIX
            folder = os.open(socket_folder, os.O_RDONLY)  # a socket's path may have only 107 bytes
            super().__init__(f"/proc/self/fd/{folder}/{SOCKET}", _Handler)  # type: ignore[arg-type]
            os.close(folder)
        else:
            super().__init__(("127.0.0.1", 0), _Handler)
            self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @contextlib.contextmanager
    def ticket(self, budget: Budget) -> Iterator[Ticket]:
        ticket = Ticket(budget)
        self.tickets[ticket.token] = ticket
        try:
            yield ticket
        finally:
            del self.tickets[ticket.token]

    def variables(self, ticket: Ticket, socket_folder: str) -> dict[str, str]:
        """What points the client here. `socket_folder` is as the client sees it."""
        way = {} if self.url else {"ANTHROPIC_UNIX_SOCKET": f"{socket_folder}/{SOCKET}"}
        return way | {"ANTHROPIC_API_KEY": ticket.token, "ANTHROPIC_BASE_URL": self.url or "http://localhost"}

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self.api.close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A run that is ended hangs up. Any other error reaches the client as a failed request."""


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
        ticket = self.server.tickets.get(self.headers.get("x-api-key", ""))
        if not ticket:
            return self._refuse(401, "this is not the token of a running case")
        if self.path not in _PATHS:
            return self._refuse(404, "a run may only ask for messages")
        try:
            request = admit(body, self.server.model)
        except NotAllowed as refusal:
            return self._refuse(400, str(refusal))
        return self._serve(ticket, request)

    def _serve(self, ticket: Ticket, request: Request) -> None:
        body = msgspec.json.encode(request)
        at_most = Usage(len(body) // BYTES_PER_TOKEN, request.max_tokens)
        # Taken back once the answer is whole, so it is there before the client can see a failure.
        ticket.troubles[request.conversation] = _api_trouble("broke off its answer")
        try:
            with self.server.meter.call(ticket.budget, at_most) as correct:
                self._forward(ticket, request.conversation, body, correct)
        except BudgetSpent as spent:
            ticket.troubles[request.conversation] = spent
            self._refuse(402, "the budget is spent")

    def _forward(self, ticket: Ticket, conversation: str, body: bytes, cost: Callable[[Usage], None]) -> None:
        headers = {name: self.headers[name] for name in _HEADERS_UP if name in self.headers}
        try:
            with self.server.api.stream("POST", self.path, content=body, headers=headers) as reply:
                if not reply.is_success:
                    cost(Usage())
                    ticket.troubles[conversation] = _api_trouble(f"answered with error {reply.status_code}")
                self._begin(reply.status_code, reply.headers)
                for piece, usage in _pieces(reply):
                    if usage:
                        cost(usage)
                        ticket.answered = True
                        ticket.troubles.pop(conversation, None)
                    self.wfile.write(piece)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            cost(Usage())
            ticket.troubles[conversation] = _api_trouble("cannot be reached")
            self._refuse(502, "the model API cannot be reached")

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name in _HEADERS_DOWN:
            if name in headers:
                self.send_header(name, headers[name])
        self.end_headers()

    def _refuse(self, status: int, reason: str) -> None:
        self._begin(status, {"content-type": "application/json", "x-should-retry": "false"})
        error = {"type": "invalid_request_error", "message": f"lessonloop: {reason}"}
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())


def _api_trouble(what: str) -> CouldNotRun:
    return CouldNotRun(f"The model API {what}.", "Check ANTHROPIC_API_KEY and `models.agent`, or try later.")


def _pieces(reply: httpx2.Response) -> Iterator[tuple[bytes, Usage | None]]:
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
