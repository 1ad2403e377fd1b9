"""A credential as headers on each request, fetched again when it is old or refused."""

import math
import subprocess
import threading
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import httpx2

from lessonloop.lessons.registration import LOCAL_SETTINGS
from lessonloop.models.backend import Misconfigured
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.kinds import (
    API_KEY,
    AUTH_HEADERS,
    BEARER_TOKEN,
    KEY_HELPER,
    LOGIN,
    SUBSCRIPTION_TOKEN,
    Kind,
)
from lessonloop.models.login import login_headers

Headers = dict[str, str]

RENEW_SECONDS = 240
"""Both `claude` and `az` renew a token in its last five minutes, so one that is younger than this is good."""
REPLACED = "replaced-by-the-secret"
"""Given to the SDK where a `Secret` sets the credential. Given none, it would look for one itself."""
_HELPER_SECONDS = 300  # the client's default
_COMMAND_SECONDS = 120


class Secret(httpx2.Auth):
    """Threads may share one. `fetch` is given the headers that the API has just refused, if any."""

    def __init__(self, fetch: Callable[[Headers], Headers], seconds: float = math.inf) -> None:
        self._fetch, self._seconds = fetch, seconds
        self._lock = threading.Lock()
        self._headers: Headers = {}
        self._until = -math.inf

    def headers(self, refused: Headers | None = None) -> Headers:
        with self._lock:
            if time.time() >= self._until or refused == self._headers:  # the wall clock counts sleep too
                self._headers = self._fetch(refused or {})
                self._until = time.time() + self._seconds
            return self._headers

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        sent = self.headers()
        reply = yield _signed(request, sent)
        if reply.status_code == 401 and (renewed := self.headers(refused=sent)) != sent:
            yield _signed(request, renewed)


def secret_of(kind: Kind, settings: ClaudeSettings) -> Secret | None:
    """The credential in the headers that the client would use; None where the SDK signs requests itself."""
    custom = {name: value for name, value in settings.custom_headers.items() if name in AUTH_HEADERS}
    if kind is LOGIN:
        return Secret(lambda refused: login_headers(settings, refused), RENEW_SECONDS)
    if kind is KEY_HELPER:
        lifetime = settings.get("CLAUDE_CODE_API_KEY_HELPER_TTL_MS") or ""
        seconds = int(lifetime) / 1000 if lifetime.isdecimal() else _HELPER_SECONDS
        return Secret(lambda _: _from_helper(settings) | custom, seconds)
    if kind is API_KEY:
        return Secret(lambda _: {"x-api-key": settings.get(kind.setting) or ""} | custom)
    if kind in (BEARER_TOKEN, SUBSCRIPTION_TOKEN):
        return Secret(lambda _: bearer(settings.get(kind.setting)) | custom)
    if kind.skips_auth(settings):  # a gateway holds the cloud's credentials, and may want its own
        if settings.option(KEY_HELPER.setting) and not settings.get(BEARER_TOKEN.setting):
            return secret_of(KEY_HELPER, settings)
        return secret_of(BEARER_TOKEN, settings)
    return None


def bearer(token: str | None) -> Headers:
    return {"authorization": f"Bearer {token}"} if token else {}


def token_from(
    command: str | Sequence[str], name: str, remedy: str, settings: ClaudeSettings, folder: Path
) -> str:
    """The token that a command prints. Nothing else of its output is shown, since that may hold one."""
    try:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=settings.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        raise Misconfigured(f"{name} could not be started, or did not end.", remedy) from None
    if done.returncode:
        raise Misconfigured(f"{name} failed (exit code {done.returncode}).", remedy)
    token = done.stdout.decode(errors="replace").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Misconfigured(f"{name} did not print one token and nothing else.", remedy)
    return token


def _from_helper(settings: ClaudeSettings) -> Headers:
    name, file = KEY_HELPER.setting, settings.sources[KEY_HELPER.setting]
    # A relative path in the person's settings for all projects must not reach a repository's script.
    folder = file.parents[1] if file.match(LOCAL_SETTINGS) else Path.home()
    key = token_from(settings.option(name) or "", f"`{name}`", f"Correct it in {file}.", settings, folder)
    return bearer(key) | {"x-api-key": key}


def _signed(request: httpx2.Request, headers: Headers) -> httpx2.Request:
    for name in AUTH_HEADERS:
        if REPLACED in request.headers.get(name, ""):
            del request.headers[name]
    request.headers.update(headers)
    return request
