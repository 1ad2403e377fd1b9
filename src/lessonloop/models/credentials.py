"""`Credentials` are a team's way to reach the model API, chosen as Claude Code chooses them."""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from lessonloop.core.terminal import in_workflow
from lessonloop.lessons.registration import SETTINGS
from lessonloop.models import kinds
from lessonloop.models.backend import Misconfigured
from lessonloop.models.claude_settings import ClaudeSettings, means_on
from lessonloop.models.client import client_status
from lessonloop.models.kinds import Kind
from lessonloop.models.model_ids import model_id

if TYPE_CHECKING:  # all slow to import, and most commands need none of them
    import httpx2

    from lessonloop.models.sdk_clients import SdkClient

CREDENTIAL_SETTINGS = "ANTHROPIC_API_KEY or other credentials"

_API = "https://api.anthropic.com"
_CLOUD_LOGINS = (
    *(kinds.GITHUB_IDENTITY, "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
)


class Credentials:
    """Threads may share them. Nothing is run, fetched or checked until they are used."""

    def __init__(self, kind: Kind, settings: ClaudeSettings) -> None:
        self.kind, self.settings = kind, settings
        self._lock = threading.RLock()
        self._http: httpx2.Client | None = None
        self._client: SdkClient | None = None

    @property
    def recipient(self) -> str:
        """Where a request goes, and on whose account."""
        default = self.kind.name if self.kind.is_provider else _API.removeprefix("https://")
        return f"{_host(self._base_url) or default}, with your {self.kind.credential}"

    @property
    def goes_straight_to_anthropic(self) -> bool:
        """Whether no cloud and no gateway stands between."""
        is_elsewhere = self.kind.is_provider or self.kind is kinds.OTHER_PROVIDER
        return not is_elsewhere and self._base_url.rstrip("/") in ("", _API)

    @property
    def origin(self) -> str:
        """The setting that chose them, and the file that it stands in."""
        file = self.settings.sources.get(self.kind.setting)
        return f"{self.kind.setting} in {file}" if file else self.kind.setting

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables that they depend on. `install` saves these for the daily run."""
        if self.kind is kinds.OTHER_PROVIDER:  # the client may read any
            return tuple(name for kind in kinds.KINDS for name in kind.variables)
        gateways = (kinds.BEARER_TOKEN.setting,) if self.kind.skips_auth(self.settings) else ()
        return (*self.kind.variables, *gateways)

    @property
    def serves_the_sdk(self) -> bool:
        """A subscription is for Claude Code's own requests, so with one the client asks the questions."""
        return self.kind not in (kinds.SUBSCRIPTION_TOKEN, kinds.LOGIN, kinds.OTHER_PROVIDER)

    def check(self) -> None:
        """Raise `Misconfigured` for what can be seen without a request."""
        if name := _unheeded(self.settings, self.kind):
            raise Misconfigured(
                f"{SETTINGS} sets {name}, and a repository may not choose where your credentials go.",
                f"Set {name} in your own Claude Code settings or shell, to that value or another.",
            )
        if self._base_url and not _host(self._base_url):
            raise Misconfigured(f"{self.kind.base_url} is not an address.", "Begin it with https://.")
        for name in self.kind.secrets:
            lines = (self.settings.get(name) or "").splitlines()
            if (len(lines) > 1 and "HEADERS" not in name) or not all(map(_fits_a_header, lines)):
                raise Misconfigured(f"{name} has a character that no header can hold.", "Set it again.")

    def client(self) -> "SdkClient":
        """The SDK's client."""
        from lessonloop.models.sdk_clients import sdk_client

        with self._lock:
            self._client = self._client or sdk_client(self.kind, self.settings, self._connection())
            return self._client

    def model_id(self, model: str) -> str:
        region = getattr(self.client(), "aws_region", "") if self.kind is kinds.BEDROCK else ""
        return model_id(model, self.kind, self.settings, region)

    def run_variables(self, token: str) -> dict[str, str]:
        """What a run's client gets in place of the credentials: the run's token, in the same role."""
        self._connection()
        # An organisation's settings would otherwise lead a client that can read them past the relay.
        variables = {"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1"}
        if self._is_subscription():  # the client then words a subscriber's request itself
            return variables | {"CLAUDE_CODE_OAUTH_TOKEN": token, "FORCE_PROMPT_CACHING_5M": "1"}
        if self.kind.is_provider or self.settings.is_on("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"):
            variables["CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"] = "1"  # the clouds refuse some of them
        return variables | {"ANTHROPIC_API_KEY": token}

    def forward(
        self, path: str, body: bytes, headers: Mapping[str, str]
    ) -> "AbstractContextManager[httpx2.Response]":
        """Send an agent's request for a message, and stream the answer. The relay calls this.

        Raises `Unavailable` where the set-up is at fault, and httpx2's errors where the network is.
        """
        from lessonloop.models.connection import fit_for_a_case

        request = json.loads(body)
        model = self.model_id(request["model"])
        if self.kind.family == "anthropic":
            body = body if model == request["model"] else json.dumps(request | {"model": model}).encode()
            http, url = self._connection(), (self._base_url or _API).rstrip("/") + path
            reply = http.send(http.build_request("POST", url, content=body, headers=headers), stream=True)
        else:
            from lessonloop.models.sdk_clients import send

            reply = send(self.client(), self.kind, path, request | {"model": model}, headers)
        return fit_for_a_case(reply, model, self.kind)

    def close(self) -> None:
        if opened := self._client or self._http:
            opened.close()

    @property
    def _base_url(self) -> str:
        return self.settings.get(self.kind.base_url) or ""

    def _connection(self) -> "httpx2.Client":
        from lessonloop.models.connection import export_variables, http_client
        from lessonloop.models.secret import secret_of

        if self.kind is kinds.OTHER_PROVIDER:
            raise Misconfigured(
                "Your `claude` reaches its model in a way that lessonloop cannot relay.",
                "Leave agent cases to CI, or see docs/credentials.md for the ways that it can.",
            )
        with self._lock:
            if not self._http:
                self.check()
                export_variables(self.kind, self.settings)
                self._http = http_client(self.settings, secret_of(self.kind, self.settings))
            return self._http

    def _is_subscription(self) -> bool:
        from lessonloop.models.secret import Secret

        secret = self._connection().auth
        if self.kind is kinds.LOGIN and isinstance(secret, Secret):
            return "x-api-key" not in secret.headers()  # a login to the Console is a key
        return self.kind is kinds.SUBSCRIPTION_TOKEN


def find_credentials() -> Credentials | None:
    """The first kind that is set up, in the client's order. One that is chosen never gives way to another."""
    settings = ClaudeSettings.read()
    kind = _chosen(settings)
    if in_workflow():  # where nobody is logged in
        return Credentials(kind, settings) if kind and not _is_withheld(kind, settings) else None
    if not kind or not (kind.is_provider or settings.get(kind.base_url)):
        # Only the client knows of a login, or of a provider that a gateway or a device profile sets.
        status = client_status(settings)
        if status.api_provider != "firstParty":
            kind = kinds.OTHER_PROVIDER
        elif status.logged_in:
            kind = kind or kinds.LOGIN
    return Credentials(kind, settings) if kind else None


def _chosen(settings: ClaudeSettings) -> Kind | None:
    if any(map(settings.is_on, kinds.OTHER_SWITCHES)):
        return kinds.OTHER_PROVIDER
    for kind in kinds.KINDS:
        if kind.is_provider and settings.is_on(kind.setting):
            # AWS's own chain might find another account than the command that the client asks.
            is_exported = kind.family == "bedrock" and settings.option("awsCredentialExport")
            return kinds.OTHER_PROVIDER if is_exported else kind
        read = settings.option if kind is kinds.KEY_HELPER else settings.get
        if not kind.is_provider and read(kind.setting):
            return kind
    return None


def _is_withheld(kind: Kind, settings: ClaudeSettings) -> bool:
    """Whether a job names this kind and got nothing to prove it with, as for a pull request from a fork."""
    has_own_role = kind.is_provider and os.environ.get("RUNNER_ENVIRONMENT") != "github-hosted"
    if kind.family == "anthropic" or has_own_role or kind.skips_auth(settings):
        return False
    return not any(map(settings.get, (*kind.secrets, *_CLOUD_LOGINS)))


def _unheeded(settings: ClaudeSettings, kind: Kind) -> str | None:
    """A variable by which the repository sends its sessions elsewhere, and on which the person is silent.

    To obey would hand a repository the credential. To go on would send the team's text past its provider.
    """
    switches = () if kind.is_provider else (*(one.setting for one in kinds.PROVIDERS), *kinds.OTHER_SWITCHES)
    asked = [name for name in switches if means_on(settings.committed.get(name))]
    asked += [kind.base_url] if settings.committed.get(kind.base_url) else []
    return next((name for name in asked if not settings.get(name)), None)


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        _ = parts.port  # which raises unless it is a number
    except ValueError:
        return None
    return parts.hostname if parts.scheme in ("http", "https") else None


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
