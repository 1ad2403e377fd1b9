"""The relay: a run's only way to the model. It holds the credentials, and pays for each call."""

import contextlib
import dataclasses
import json
import secrets
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx2
import msgspec

from lessonloop.core.config import Models
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.model_names import api_name
from lessonloop.core.text import one_line
from lessonloop.models.backend import TIMEOUT_SECONDS, Unavailable
from lessonloop.models.budget import Budget, BudgetSpent, PaidCall, Usage
from lessonloop.models.credentials import Credentials
from lessonloop.models.prices import has_a_price, price_of
from lessonloop.runner.estimates import Estimator
from lessonloop.runner.model_reply import ModelReply
from lessonloop.runner.model_request import ModelRequest, NotAllowed, admit
from lessonloop.runner.outage import Outage, Waiting, pause_asked
from lessonloop.runner.sandbox import RELAY_SOCKET

MAX_REQUEST_BYTES = 32 * 1024 * 1024

_PATHS = ("/v1/messages", "/v1/messages?beta=true")
_REQUEST_HEADERS = ("anthropic-version", "anthropic-beta", "user-agent", "x-app")
_REPLY_HEADERS = ("content-type", "request-id", "retry-after", "x-should-retry")

IsDecided = Callable[[set[str]], bool]
"""Whether a run's result is certain, once the tool calls with these ids have returned."""


@dataclass
class Ticket:
    """One run's access to the model, and how that went."""

    budget: Budget
    unseen: set[str] = field(default_factory=set)
    """Texts to watch for, each on one line. One is taken out once a request has held it."""
    is_decided: IsDecided | None = None
    token: str = field(default_factory=lambda: secrets.token_hex(24))
    answered: bool = False
    troubles: dict[str, CouldNotRun] = field(default_factory=dict)
    """The API's failures by conversation, each kept until a retry succeeds.

    They are noted here since a subagent's error does not show in the run's result.
    """
    failure: CouldNotRun | None = None
    """What no retry can mend: a budget has refused a call or cut an answer short, or the API is gone."""
    estimator: Estimator = field(default_factory=Estimator)
    waiting: Waiting = field(default_factory=Waiting)
    ended: threading.Event = field(default_factory=threading.Event)


class Relay(socketserver.ThreadingTCPServer):
    """An HTTP server that passes runs' requests on to the model API, and charges each run's budget."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, credentials: Credentials, models: Models, socket_folder: Path | None) -> None:
        """Listens in `socket_folder` for a sandbox, which has no network; otherwise on loopback."""
        self.model = models.agent
        self.price = price_of(models.agent, models.prices)
        self._is_priced = has_a_price(models.agent, models.prices)
        self.outage = Outage()
        self.has_reached_the_api = False
        self.tickets: dict[str, Ticket] = {}
        self.credentials = credentials
        self.url = ""
        if socket_folder:
            self.address_family = socket.AF_UNIX
            super().__init__(str(socket_folder / RELAY_SOCKET), _RelayHandler)  # type: ignore[arg-type]
        else:
            super().__init__(("127.0.0.1", 0), _RelayHandler)
            self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @contextlib.contextmanager
    def ticket(
        self, budget: Budget, watched: Iterable[str] = (), is_decided: IsDecided | None = None
    ) -> Iterator[Ticket]:
        """Give one run access to the model, for as long as the context lasts."""
        ticket = Ticket(budget, set(watched), is_decided)
        self.tickets[ticket.token] = ticket
        try:
            yield ticket
        finally:
            del self.tickets[ticket.token]
            ticket.ended.set()

    def variables(self, ticket: Ticket, socket_folder: str) -> dict[str, str]:
        """The environment that points the client here. `socket_folder` is as the client sees it."""
        way = {} if self.url else {"ANTHROPIC_UNIX_SOCKET": f"{socket_folder}/{RELAY_SOCKET}"}
        return (
            way
            | self.credentials.run_variables(ticket.token)
            | {"ANTHROPIC_BASE_URL": self.url or "http://localhost"}
        )

    def explained(self, failure: CouldNotRun) -> CouldNotRun:
        if isinstance(failure, BudgetSpent) and not self._is_priced:
            failure.remedy += f" `{self.model}` counts as the dearest model until it is in `models.prices`."
        return failure

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self.credentials.close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing: a run that is ended hangs up, and other errors reach the client as a failure."""


class _TryAgain(Exception):
    """The API failed before the client saw any of the answer, in a way that may pass."""

    def __init__(self, what: str, pause: float = 0) -> None:
        self.what, self.pause = what, pause


class _RelayHandler(BaseHTTPRequestHandler):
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
            request = admit(body, api_name(self.server.model))
        except NotAllowed as refusal:
            return self._refuse(400, str(refusal))
        return self._serve(ticket, request)

    def _serve(self, ticket: Ticket, request: ModelRequest) -> None:
        if ticket.failure:
            return self._refuse(402, "the run is over")
        if ticket.unseen:
            shown = one_line(request.text)
            ticket.unseen -= {text for text in tuple(ticket.unseen) if text in shown}
        if ticket.is_decided and not ticket.troubles and ticket.is_decided(request.newest_results):
            return self._refuse(402, "the result is certain")
        request.share_instructions()
        with contextlib.ExitStack() as self._waiting:
            self._waiting.enter_context(ticket.waiting.counted())
            try:
                return self._outwait(ticket, request)
            except CouldNotRun as failure:  # only the person is told why: it can name their account
                ticket.failure = self.server.explained(failure)
                return self._refuse(402, "the run is over")

    def _outwait(self, ticket: Ticket, request: ModelRequest) -> None:
        first_try = time.monotonic()
        while True:
            # Taken back once the answer is whole, so it is there before the client can see a failure.
            ticket.troubles[request.conversation] = _api_trouble("broke off its answer")
            estimate = ticket.estimator.estimate(request)
            try:
                with ticket.budget.call_cut_to_fit(estimate, self.server.price) as paid:
                    return self._forward(ticket, request, paid)
            except _TryAgain as failure:
                pause = self.server.outage.pause(first_try, failure.pause)
                if pause is None or ticket.ended.wait(pause):
                    raise _api_trouble(f"{failure.what}, for longer than a run waits") from None

    def _forward(self, ticket: Ticket, request: ModelRequest, paid: PaidCall) -> None:
        headers = {name: self.headers[name] for name in _REQUEST_HEADERS if name in self.headers}
        body, sent_at = msgspec.json.encode(request.cut_to(paid.max_tokens)), time.monotonic()
        try:
            with self.server.credentials.forward(self.path, body, headers) as response:
                self.server.has_reached_the_api = True
                if response.is_success:
                    return self._pass_on_answer(ticket, request, paid, response, sent_at)
                paid.correct(Usage())
                what = f"answered with error {response.status_code}"
                if (pause := pause_asked(response)) is not None:
                    raise _TryAgain(what, pause)
                ticket.troubles[request.conversation] = _api_trouble(what)
                self._send_head(response.status_code, response.headers)
                self.wfile.write(response.read())
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            paid.correct(Usage())
            # An address that has never answered is more likely wrong than down.
            raise (_TryAgain if self.server.has_reached_the_api else _api_trouble)(
                "cannot be reached"
            ) from None
        except Unavailable:
            paid.correct(Usage())
            raise

    def _pass_on_answer(
        self, ticket: Ticket, request: ModelRequest, paid: PaidCall, response: httpx2.Response, sent_at: float
    ) -> None:
        reply, has_head, is_settled = ModelReply(response), False, False
        try:
            for piece in reply.pieces():
                if reply.is_whole and not is_settled:
                    is_settled = ticket.answered = True
                    paid.correct(reply.usage)
                    ticket.estimator.note(request, reply.usage, sent_at)
                    ticket.troubles.pop(request.conversation, None)
                    if reply.stop_reason == "max_tokens" and paid.shortage:
                        ticket.failure = self.server.explained(paid.shortage)
                if not has_head:
                    has_head = True
                    self.server.outage.end()
                    self._waiting.close()
                    self._send_head(response.status_code, response.headers)
                self.wfile.write(piece)
        finally:
            if reply.error and not reply.has_begun:
                paid.correct(dataclasses.replace(reply.usage, output_tokens=0))
            elif reply.usage.prompt_tokens and not is_settled:  # how much it had written is never told
                paid.correct(dataclasses.replace(reply.usage, output_tokens=paid.max_tokens))
        if reply.may_work_later:
            raise _TryAgain("is overloaded")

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


def _api_trouble(what: str) -> CouldNotRun:
    return CouldNotRun(f"The model API {what}.", "Try again later. `lessonloop doctor` checks the set-up.")
