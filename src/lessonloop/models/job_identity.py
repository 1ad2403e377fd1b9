"""Logs a job in to a cloud with GitHub's OIDC token, so that no secret is stored.

GitHub's token lasts five minutes and a cloud's about an hour, while a job may take three. So each login
starts from a new one.
"""

import atexit
import contextlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

import httpx2

from lessonloop.core.files import remove_tree, write_atomically
from lessonloop.models import kinds
from lessonloop.models.backend import Misconfigured, Unavailable
from lessonloop.models.claude_settings import ClaudeSettings
from lessonloop.models.secret import bearer

RENEW_SECONDS = 120.0
GOOGLE_TOKENS = "https://sts.googleapis.com/v1/token"


def job_token(audience: str, job: Mapping[str, str] = os.environ) -> str:
    try:
        with httpx2.Client(timeout=30) as github:
            reply = github.get(
                httpx2.URL(job[kinds.GITHUB_IDENTITY]).copy_add_param("audience", audience),
                headers=bearer(job.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")),
            )
        return str(reply.raise_for_status().json()["value"])
    except (httpx2.HTTPError, ValueError, KeyError):
        remedy = "Run the job again. It needs the permission `id-token: write`."
        raise Unavailable("GitHub gave this job no identity token.", remedy) from None


def log_in_as_job(kind: kinds.Kind, settings: ClaudeSettings) -> None:
    """Point the library of AWS or Google at the job's token, where the job names a role and has no login."""
    if not os.environ.get(kinds.GITHUB_IDENTITY):
        return
    aws, google = "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"
    if kind.family == "bedrock" and settings.get("AWS_ROLE_ARN") and not settings.get(aws):
        os.environ[aws] = str(_token_file("sts.amazonaws.com"))
    provider = settings.get("GCP_WORKLOAD_IDENTITY_PROVIDER")
    if kind is kinds.VERTEX and provider and not settings.get(google):
        os.environ[google] = str(_google_login(provider, settings.get("GCP_SERVICE_ACCOUNT")))


def azure_token(settings: ClaudeSettings) -> str | None:
    """A token for Foundry; None unless this is a job that names an application."""
    tenant, application = settings.get("AZURE_TENANT_ID"), settings.get("AZURE_CLIENT_ID")
    if not (os.environ.get(kinds.GITHUB_IDENTITY) and tenant and application):
        return None
    authority = settings.get("AZURE_AUTHORITY_HOST") or "https://login.microsoftonline.com"
    request = {
        "grant_type": "client_credentials",
        "client_id": application,
        "scope": "https://cognitiveservices.azure.com/.default",
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": job_token("api://AzureADTokenExchange"),
    }
    try:
        reply = httpx2.post(f"{authority.rstrip('/')}/{tenant}/oauth2/v2.0/token", data=request, timeout=30)
        if reply.status_code in (400, 401):
            remedy = "Check AZURE_TENANT_ID, AZURE_CLIENT_ID and that application's federated credentials."
            raise Misconfigured("Microsoft Entra refused this job's identity.", remedy)
        return str(reply.raise_for_status().json()["access_token"])
    except (httpx2.HTTPError, ValueError, KeyError):
        raise Unavailable("Microsoft Entra gave this job no token.", "Run the job again.") from None


def _google_login(provider: str, service_account: str | None) -> Path:
    token = _token_file(f"https://iam.googleapis.com/{provider}")
    login = {
        "type": "external_account",
        "audience": f"//iam.googleapis.com/{provider}",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": GOOGLE_TOKENS,
        "credential_source": {"file": str(token)},
    }
    if service_account:
        accounts = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts"
        login["service_account_impersonation_url"] = f"{accounts}/{service_account}:generateAccessToken"
    token.with_name("login.json").write_text(json.dumps(login), encoding="utf-8")
    return token.with_name("login.json")


def _token_file(audience: str) -> Path:
    """A file that holds a valid token for as long as this process lives. No sandbox shows it."""
    token, job = job_token(audience), dict(os.environ)
    file = Path(tempfile.mkdtemp(prefix="lessonloop-")) / "token"
    atexit.register(remove_tree, file.parent)
    write_atomically(file, token.encode())

    def renew() -> None:
        while True:
            time.sleep(RENEW_SECONDS)
            with contextlib.suppress(Unavailable, OSError):  # the last token outlasts one failure
                write_atomically(file, job_token(audience, job).encode())

    threading.Thread(target=renew, daemon=True).start()
    return file
