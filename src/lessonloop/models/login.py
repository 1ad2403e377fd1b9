"""The credential of `/login`, as the person's own `claude` hands it to a gateway.

For one request, a listener on loopback is that gateway. So the client alone reads the Keychain or its file,
and renews the login. What we get is the short-lived header, which stays in memory, and no refresh token.
"""

import contextlib
import secrets
import socketserver
import subprocess
import threading
from http.server import BaseHTTPRequestHandler

from lessonloop.models.backend import Misconfigured
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.client import ONE_ANSWER, find_claude, run_claude
from lessonloop.models.kinds import AUTH_HEADERS, LOGIN

_SECONDS = 60


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, refused: dict[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.refused = refused
        self.prefix = f"/{secrets.token_hex(16)}"  # so that no other program can slip us its own
        self.received: dict[str, str] = {}

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing: a client that hangs up has said all that is needed."""


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = _SECONDS

    def log_message(self, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        if not self.path.startswith(f"{self.server.prefix}/v1/messages"):
            return self.send_error(404)
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.received = {name: self.headers[name] for name in AUTH_HEADERS if name in self.headers}
        # The API's 401 is passed on, which makes the client renew the login. After a 402 it just ends.
        return self.send_error(401 if self.server.received == self.server.refused else 402)


def login_headers(settings: ClaudeSettings, refused: dict[str, str]) -> dict[str, str]:
    """The headers that carry the login. `refused` are the last ones, if the API has turned them down."""
    with _Listener(refused) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        direct = ",".join(filter(None, [settings.get("NO_PROXY") or settings.get("no_proxy"), "127.0.0.1"]))
        variables = {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{listener.server_address[1]}{listener.prefix}",
            "CLAUDE_CODE_MAX_RETRIES": "1",
            **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
        }
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                run_claude(find_claude() or "claude", ONE_ANSWER, settings, variables, "Hello.", _SECONDS)
        finally:
            listener.shutdown()
    if not listener.received:
        raise Misconfigured("`claude` did not give the relay its login.", LOGIN.check)
    return listener.received
