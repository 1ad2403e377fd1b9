"""The HTTP client for the model API, and the relay's requests on it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import httpx2

from lessonloop.models.backend import TIMEOUT_SECONDS, Misconfigured, failure_of
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.kinds import Kind
from lessonloop.models.secret import Secret

_NETWORK = (
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
)
_PLAIN_HEADERS = ("anthropic-beta", "anthropic-version", "content-type", "accept", "host", "user-agent")
_SHORTEST_SECRET = 8


def export_variables(kind: Kind, settings: ClaudeSettings) -> None:
    """Put the kind's variables into this process, and take out the empty ones.

    The libraries of AWS and Google can read them only there, and would take an empty one for a value.
    """
    for name in (*kind.variables, *_NETWORK):
        if not (value := settings.get(name)):
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value


def http_client(settings: ClaudeSettings, secret: Secret | None) -> httpx2.Client:
    """A client that follows no redirect, which would take the credential along."""
    trusted = httpx2.create_ssl_context()
    if (extra := settings.get("NODE_EXTRA_CA_CERTS")) and Path(extra).is_file():
        with contextlib.suppress(OSError):  # as Node does
            trusted.load_verify_locations(extra)
    return httpx2.Client(
        auth=secret,
        verify=trusted,
        headers={"content-type": "application/json", **settings.custom_headers},
        timeout=httpx2.Timeout(TIMEOUT_SECONDS, connect=10),
    )


@contextlib.contextmanager
def fit_for_a_case(reply: httpx2.Response, model: str, kind: Kind) -> Iterator[httpx2.Response]:
    """The reply as a case may see it. Gateways and AWS quote a request's headers in their errors."""
    with contextlib.closing(reply):
        if reply.is_success:
            yield reply
            return
        said = reply.read().decode(errors="replace")
        if isinstance(failure := failure_of(reply.status_code, said, model, kind), Misconfigured):
            raise failure
        for name, value in reply.request.headers.items():
            for word in value.split():
                if name not in _PLAIN_HEADERS and len(word) >= _SHORTEST_SECRET:
                    said = said.replace(word, "[hidden]")
        kept = {name: value for name, value in reply.headers.items() if not name.startswith("content-")}
        kept["content-type"] = "application/json"
        yield httpx2.Response(reply.status_code, headers=kept, content=said.encode(), request=reply.request)
