"""A stand-in for GitHub's API, on loopback, over a real bare repository."""

import json
import os
import re
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.support.github_routes import ROUTES
from tests.support.github_schemas import example
from tests.support.github_state import BOT, NAME, Hub, Refusal

_TOKEN = "dummy-token-of-"
_PERMISSIONS = [
    ("check-", "checks"),
    ("actions/.*secrets", "secrets"),
    ("actions/.*variables", "actions_variables"),
    ("actions/permissions", "administration"),
    ("actions/", "actions"),
    (r"git/|branches/|contents/|pulls/\d+/merge", "contents"),
    ("pulls|issues/|/graphql", "pull_requests"),
]


@pytest.fixture
def github_api(project, tmp_path):
    """`project`, published to the stand-in. The environment is that of a workflow."""
    api = GitHubApi(project, tmp_path / "github")
    os.environ.update(api.environment())
    yield api
    api.close()


@dataclass
class Call:
    method: str
    path: str
    """Below the repository's own; from the root where it starts with `/`."""
    query: dict
    body: dict
    login: str
    url: str
    match: re.Match | None = None
    headers: dict = field(default_factory=dict)
    """The answer's."""


class GitHubApi(Hub):
    def __init__(self, project, folder):
        super().__init__(project.publish(folder / f"{NAME}.git"))
        self.requests = []
        self.page_size = 100
        self._routes = list(ROUTES)
        self._refusals = []
        self._faults = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def environment(self, login=BOT):
        return {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": NAME, "GITHUB_TOKEN": _TOKEN + login}

    def acting_as(self, login):
        return mock.patch.dict(os.environ, self.environment(login))

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        assert not self._faults, "\n".join(self._faults)

    def route(self, method, pattern, handler):
        """`handler(call)` returns JSON or bytes. A `location` in `call.headers` redirects."""
        self._routes.insert(0, (method, pattern, lambda api, call: handler(call)))

    def refuse(self, method, pattern, status, message="Refused", times=1, headers=None):
        self._refusals += [(method, pattern, Refusal(status, message, headers=headers))] * times

    def rate_limit(self, times=1):
        self.refuse(".*", ".*", 403, "You have exceeded a secondary rate limit.", times, {"retry-after": "0"})

    def page(self, call, items):
        """The items of the page that was asked for; links the answer to the next one."""
        size, page = min(int(call.query.get("per_page", 30)), self.page_size), int(call.query.get("page", 1))
        if page * size < len(items):
            call.headers["link"] = f'<{call.url}?{urlencode(call.query | {"page": page + 1})}>; rel="next"'
        return items[(page - 1) * size : page * size]

    def answer(self, call):
        with self._lock:
            self.requests.append((call.method, call.path, call.body))
            try:
                body = self._dispatch(call)
            except Refusal as refusal:
                call.headers |= refusal.headers
                return refusal.status, _complaint(refusal)
            except Exception:
                self._faults.append(f"{call.method} {call.path}: {traceback.format_exc()}")
                return 500, {"message": self._faults[-1][-400:]}
        created = call.method == "POST" and call.path != "/graphql"
        return 302 if "location" in call.headers else 201 if created else 200, body

    def _dispatch(self, call):
        for index, (method, pattern, _) in enumerate(self._refusals):
            if re.fullmatch(method, call.method) and re.fullmatch(pattern, call.path):
                raise self._refusals.pop(index)[2]
        self._count_against_limit(call)
        if not call.login and call.method != "GET":
            raise Refusal(401, "Requires authentication")
        if not call.login and self.settings.private and call.path != "/meta":
            raise Refusal(404, "Not Found")
        self._check_permission(call)
        self.notice_pushes()
        for method, pattern, handler in self._routes:
            call.match = re.fullmatch(pattern, call.path)
            if method == call.method and call.match:
                return handler(self, call)
        raise Refusal(404, "Not Found")

    def _count_against_limit(self, call):
        if self.settings.requests_left == 0:
            headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3000}
            raise Refusal(403, "API rate limit exceeded for installation.", headers=headers)
        if self.settings.requests_left:
            self.settings.requests_left -= 1
            call.headers["x-ratelimit-remaining"] = self.settings.requests_left

    def _check_permission(self, call):
        given = self.settings.fine_grained.get(call.login)
        name = next((name for pattern, name in _PERMISSIONS if re.match(pattern, call.path)), None)
        needed = f"{name}={'read' if call.method == 'GET' else 'write'}"
        if given is not None and name and needed not in given and f"{name}=write" not in given:
            headers = {"x-accepted-github-permissions": needed}
            raise Refusal(403, "Resource not accessible by personal access token", headers=headers)


def _complaint(refusal):
    if refusal.detail:
        return example(
            "ValidationError", message=refusal.message, errors=[{"code": "custom", "message": refusal.detail}]
        )
    return example("BasicError", message=refusal.message)


class _Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """A client that is killed hangs up mid-reply."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def _serve(self):
        api, url = self.server.api, urlsplit(self.path)
        sent = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        login = self.headers.get("authorization", "").partition(_TOKEN)[2]
        path = re.sub(f"^/repos/{NAME}(/|$)", "", url.path.removeprefix("/api/v3"))
        call = Call(self.command, path, dict(parse_qsl(url.query)), sent, login, api.url + url.path)
        status, body = api.answer(call)
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**call.headers, "content-length": len(payload)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = _serve
