"""The SDK's client for each kind of credentials, and its errors in our words."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import anthropic
import httpx2
from anthropic.lib.credentials import WorkloadIdentityCredentials, WorkloadIdentityError

from lessonloop.models import kinds
from lessonloop.models.backend import Misconfigured, Unavailable
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.job_identity import azure_token, job_token, log_in_as_job
from lessonloop.models.kinds import Kind
from lessonloop.models.secret import RENEW_SECONDS, REPLACED, Secret, bearer, token_from

SdkClient = (
    anthropic.Anthropic
    | anthropic.AnthropicBedrock
    | anthropic.AnthropicBedrockMantle
    | anthropic.AnthropicVertex
)

_AUDIENCE = "https://api.anthropic.com"
_AZURE_TOKEN = (
    *("account", "get-access-token", "--resource", "https://cognitiveservices.azure.com"),
    *("--query", "accessToken", "--output", "tsv"),
)
_CLIENTS_VERSIONS = {kinds.BEDROCK: "bedrock-2023-05-31", kinds.VERTEX: "vertex-2023-10-16"}
_NOT_IN_BEDROCKS_BODY = ("claude-code-", "effort-")
"""The betas that the client leaves out there. Bedrock refuses any that it does not know."""


def sdk_client(kind: Kind, settings: ClaudeSettings, http: httpx2.Client) -> SdkClient:
    """The clients read their own variables, so those must have been exported."""
    shared: dict[str, Any] = {"http_client": http, "timeout": http.timeout}
    log_in_as_job(kind, settings)
    with in_our_words(kind):
        return _MAKERS.get(kind, _direct)(settings, shared)


def send(
    client: SdkClient, kind: Kind, path: str, request: dict[str, Any], headers: Mapping[str, str]
) -> httpx2.Response:
    """Pass on a request in the form of the Claude API, and return the reply in that form too."""
    headers = dict(headers)
    if kind in _CLIENTS_VERSIONS:
        request = request | {"anthropic_version": _CLIENTS_VERSIONS[kind]}
    if kind is kinds.BEDROCK:
        betas = headers.get("anthropic-beta", "").split(",")
        headers["anthropic-beta"] = ",".join(
            one for one in betas if not one.startswith(_NOT_IN_BEDROCKS_BODY)
        )
    options: anthropic.RequestOptions = {"headers": headers, "max_retries": 0}  # the run's client retries
    try:
        with in_our_words(kind):
            return client.post(
                path,
                cast_to=httpx2.Response,
                body=request,
                options=options,
                stream=bool(request.get("stream")),
            )
    except anthropic.APIStatusError as error:
        return error.response
    except anthropic.APIConnectionError as error:
        cause = error.__cause__
        raise cause if isinstance(cause, httpx2.HTTPError) else httpx2.ConnectError(error.message) from None


@contextlib.contextmanager
def in_our_words(kind: Kind) -> Iterator[None]:
    """Turn a failure to get credentials into `Unavailable`. Errors of the model API itself pass."""
    try:
        yield
    except anthropic.APIError as error:
        if isinstance(error.__cause__, Unavailable):  # raised by a `Secret`, and wrapped on its way out
            raise error.__cause__ from None
        raise
    except WorkloadIdentityError as error:
        status = error.status_code or 400
        if status == 429 or status >= 500:
            raise Unavailable(f"The API's token service is down ({status}).", "Try again later.") from None
        remedy = "Check the federation rule, and its events under Workload identity in the Console."
        raise Misconfigured(f"The API refused your workload identity ({status}).", remedy) from None
    except Exception as error:
        # botocore and google-auth are imported only where they are used, so their errors go by module.
        is_theirs = type(error).__module__.startswith(("botocore", "google", "anthropic"))
        if not (is_theirs or type(error) in (RuntimeError, ValueError)):
            raise
        said = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")[:200]
        raise Misconfigured(f"Your {kind.credential} cannot be used: {said}.", kind.check) from None


def _direct(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    return anthropic.Anthropic(api_key=REPLACED, **shared)


def _with_key(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    """The SDK sends a key as a bearer token. The `Secret` adds the client's header, which gateways expect."""
    return anthropic.Anthropic(api_key=settings.get(kinds.API_KEY.setting), **shared)


def _identity(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    provider = WorkloadIdentityCredentials(
        identity_token_provider=lambda: _identity_token(settings),
        federation_rule_id=_needed(settings, kinds.IDENTITY, kinds.IDENTITY.setting),
        organization_id=_needed(settings, kinds.IDENTITY, "ANTHROPIC_ORGANIZATION_ID"),
        service_account_id=settings.get("ANTHROPIC_SERVICE_ACCOUNT_ID"),
        workspace_id=settings.get("ANTHROPIC_WORKSPACE_ID"),
    )
    return anthropic.Anthropic(credentials=provider, **shared)


def _identity_token(settings: ClaudeSettings) -> str:
    """A new token for each exchange: GitHub's lasts five minutes, and a job much longer."""
    if file := settings.get("ANTHROPIC_IDENTITY_TOKEN_FILE"):
        try:
            return Path(file).read_text("utf-8").strip()
        except OSError:
            raise Misconfigured(f"{file} cannot be read.", "Check ANTHROPIC_IDENTITY_TOKEN_FILE.") from None
    if not os.environ.get(kinds.GITHUB_IDENTITY) or settings.get("ANTHROPIC_IDENTITY_TOKEN"):
        return _needed(settings, kinds.IDENTITY, "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_IDENTITY_TOKEN_FILE")
    return job_token(_AUDIENCE)


def _bedrock(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    return anthropic.AnthropicBedrock(
        aws_region=_aws_region(settings, kinds.BEDROCK),
        api_key=REPLACED if kinds.BEDROCK.skips_auth(settings) else None,
        # With any middleware, the SDK turns AWS's binary event stream into the API's usual events.
        middleware=[lambda request, call_next: call_next(request)],
        **shared,
    )


def _mantle(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    region, skip = _aws_region(settings, kinds.MANTLE), kinds.MANTLE.skips_auth(settings)
    return anthropic.AnthropicBedrockMantle(aws_region=region, skip_auth=skip, **shared)


def _platform_on_aws(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    kind = kinds.PLATFORM_ON_AWS
    return anthropic.AnthropicAWS(
        aws_region=_aws_region(settings, kind),
        workspace_id=_needed(settings, kind, "ANTHROPIC_AWS_WORKSPACE_ID"),
        skip_auth=kind.skips_auth(settings),
        **shared,
    )


def _aws_region(settings: ClaudeSettings, kind: Kind) -> str:
    if region := settings.get("AWS_REGION") or settings.get("AWS_DEFAULT_REGION"):
        return region
    import boto3  # type: ignore[import-untyped]

    return str(boto3.Session().region_name or _needed(settings, kind, "AWS_REGION"))


def _vertex(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    kind = kinds.VERTEX
    return anthropic.AnthropicVertex(
        region=_needed(settings, kind, "CLOUD_ML_REGION"),
        project_id=_needed(settings, kind, "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"),
        access_token=REPLACED if kind.skips_auth(settings) else None,
        **shared,
    )


def _foundry(settings: ClaudeSettings, shared: dict[str, Any]) -> SdkClient:
    kind, url = kinds.FOUNDRY, settings.get("ANTHROPIC_FOUNDRY_BASE_URL")
    resource = None if url else _needed(settings, kind, "ANTHROPIC_FOUNDRY_RESOURCE")
    key, token = settings.get("ANTHROPIC_FOUNDRY_API_KEY"), settings.get("ANTHROPIC_FOUNDRY_AUTH_TOKEN")
    http: httpx2.Client = shared["http_client"]
    if token:
        http.auth = Secret(lambda _: bearer(token))
    elif key:
        http.auth = Secret(lambda _: {"x-api-key": key, "api-key": key})
    elif not kind.skips_auth(settings):
        http.auth = Secret(lambda _: bearer(azure_token(settings) or _token_from_az(settings)), RENEW_SECONDS)
    return anthropic.AnthropicFoundry(api_key=REPLACED, base_url=url, resource=resource, **shared)  # type: ignore[call-overload, no-any-return]


def _token_from_az(settings: ClaudeSettings) -> str:
    remedy = "Run `az login`, or set ANTHROPIC_FOUNDRY_API_KEY."
    return token_from([shutil.which("az") or "az", *_AZURE_TOKEN], "`az`", remedy, settings, Path.home())


def _needed(settings: ClaudeSettings, kind: Kind, *names: str) -> str:
    """The first of these variables that is set. A region is never guessed: it says where the text goes."""
    if value := next(filter(None, map(settings.get, names)), None):
        return value
    raise Misconfigured(f"{kind.setting} is set, but {names[0]} is not.", f"Set {' or '.join(names)}.")


_MAKERS: dict[Kind, Callable[[ClaudeSettings, dict[str, Any]], SdkClient]] = {
    kinds.BEDROCK: _bedrock,
    kinds.MANTLE: _mantle,
    kinds.PLATFORM_ON_AWS: _platform_on_aws,
    kinds.VERTEX: _vertex,
    kinds.FOUNDRY: _foundry,
    kinds.API_KEY: _with_key,
    kinds.IDENTITY: _identity,
}
