"""The lines that `init` writes for each kind, from a repository's secrets and variables to the model."""

import json
import os
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from lessonloop.core.files import write_files
from lessonloop.models import job_identity
from lessonloop.models.credentials import find_credentials
from lessonloop.setup.package import Package
from lessonloop.setup.workflows import workflow_files
from tests.models.test_credentials import doctor
from tests.support import providers
from tests.support.providers import BEARER, SECRET
from tests.support.workflow import run_job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the steps are for Ubuntu")

SHOW = b'#!/bin/sh\n[ "$1" != propose ] || env -0'
POOL = "projects/1/locations/global/workloadIdentityPools/ci/providers/github"
ROLE = f"""<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
    <AccessKeyId>DUMMY</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>
    <SessionToken>{SECRET}-2</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
    </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""


class _Clouds(providers._Handler):
    """Also GitHub's tokens for any audience, and the token services of AWS and Azure."""

    def do_GET(self):
        self.server.identity_tokens += 1
        token = f"jwt-{self.server.identity_tokens}-for-{parse_qs(urlsplit(self.path).query)['audience'][0]}"
        return self._send(200, "application/json", json.dumps({"value": token}))

    def do_POST(self):
        if not self.path.startswith(("/sts", "/tenant/oauth2/v2.0/token")):
            return super().do_POST()
        self.server.exchanges.append(self.rfile.read(int(self.headers["content-length"])).decode())
        if self.path.startswith("/sts"):
            return self._send(200, "text/xml", ROLE)
        return self._send(
            self.server.exchange_status, "application/json", json.dumps({"access_token": SECRET})
        )


@pytest.fixture
def become_the_job(api, project, tmp_path, monkeypatch):
    """Gives this process the environment of the weekly job's step that calls a model."""
    api.RequestHandlerClass = _Clouds
    monkeypatch.setattr(job_identity, "GOOGLE_TOKENS", f"{api.url}/google/token")

    def become(family, context, demands=BEARER):
        api.provider, api.demands = "anthropic" if family == "identity" else family, demands
        url = "ANTHROPIC_BASE_URL" if api.provider == "anthropic" else f"ANTHROPIC_{family.upper()}_BASE_URL"
        context = context | {f"vars.{url}": f"{api.url}/{api.provider}{'/v1' * (family == 'vertex')}"}
        write_files(tmp_path, workflow_files(Package("."), family) | {"bin/lessonloop": SHOW})
        env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "RUNNER_ENVIRONMENT": "github-hosted"}
        job = run_job(
            tmp_path / ".github/workflows/lessonloop-weekly.yml", "draft", project.root, context, env
        )
        os.environ |= dict(one.split("=", 1) for one in job.log.split("\0")[:-1])
        os.environ |= {"HTTPS_PROXY": api.url, "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
        os.environ |= {"AWS_ENDPOINT_URL_STS": f"{api.url}/sts", "AZURE_AUTHORITY_HOST": api.url}
        if family != "anthropic":
            os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"] = f"{api.url}/github/token"

    return become


@pytest.mark.parametrize(
    ("family", "context", "demands"),
    [
        ("anthropic", {"secrets.ANTHROPIC_API_KEY": SECRET}, {"x-api-key": SECRET}),
        (
            "anthropic",
            {"secrets.ANTHROPIC_AUTH_TOKEN": SECRET, "secrets.ANTHROPIC_CUSTOM_HEADERS": "A: 1\nB: 2"},
            BEARER | {"a": "1", "b": "2"},
        ),
        ("bedrock", {"secrets.AWS_BEARER_TOKEN_BEDROCK": SECRET, "secrets.AWS_REGION": "eu-west-1"}, BEARER),
        ("foundry", {"secrets.ANTHROPIC_FOUNDRY_API_KEY": SECRET}, {"x-api-key": SECRET}),
    ],
)
def test_a_secret_reaches_the_model(become_the_job, api, project, family, context, demands):
    become_the_job(family, context, demands)
    assert doctor(project).startswith("ok")
    assert (api.exchanges, api.refused) == ([], [])


@pytest.mark.parametrize(
    ("family", "variables", "audience"),
    [
        (
            "identity",
            {"ANTHROPIC_FEDERATION_RULE_ID": "fdrl_1", "ANTHROPIC_ORGANIZATION_ID": "org"},
            "https://api.anthropic.com",
        ),
        (
            "bedrock",
            {"AWS_REGION": "eu-west-1", "AWS_ROLE_ARN": "arn:aws:iam::1:role/lessons"},
            "sts.amazonaws.com",
        ),
        (
            "vertex",
            {"CLOUD_ML_REGION": "europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop"}
            | {"GCP_WORKLOAD_IDENTITY_PROVIDER": POOL},
            f"https://iam.googleapis.com/{POOL}",
        ),
        ("foundry", {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "app"}, "api://AzureADTokenExchange"),
    ],
)
def test_a_job_logs_in_with_githubs_token(become_the_job, api, project, family, variables, audience):
    context = {f"vars.{name}": value for name, value in variables.items()}
    api.signed_for = "bedrock" if family == "bedrock" else None
    become_the_job(family, context, {} if api.signed_for else BEARER)
    assert doctor(project).startswith("ok")
    assert f"jwt-1-for-{audience}" in api.exchanges[0] + str(parse_qs(api.exchanges[0]))


def test_the_token_is_renewed_for_a_login_late_in_the_job(become_the_job, monkeypatch):
    become_the_job("bedrock", {"vars.AWS_REGION": "eu-west-1", "vars.AWS_ROLE_ARN": "arn:aws:iam::1:role/a"})
    monkeypatch.setattr(job_identity, "RENEW_SECONDS", 0.01)
    find_credentials().client()
    file, deadline = Path(os.environ["AWS_WEB_IDENTITY_TOKEN_FILE"]), time.monotonic() + 10
    while file.read_text().startswith("jwt-1-"):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_refused_identity_is_a_set_up_error(become_the_job, api, project):
    become_the_job("foundry", {"vars.AZURE_TENANT_ID": "tenant", "vars.AZURE_CLIENT_ID": "app"})
    api.exchange_status = 401
    assert "refused this job's identity" in doctor(project)
