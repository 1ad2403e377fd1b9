"""What `init` writes below `.github/`: the workflows, their shared action, its lock and the wheel."""

import re

from lessonloop.core import shipped
from lessonloop.core.files import unix_lines
from lessonloop.models.kinds import SECRETS, Family
from lessonloop.setup.package import SHIPPED_FOR_GITHUB, Package

ACTION = ".github/lessonloop/action.yml"

_VARIABLES: dict[Family, tuple[str, ...]] = {
    "anthropic": (
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        *("ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"),
    ),
    "bedrock": (
        *("CLAUDE_CODE_USE_BEDROCK", "AWS_REGION", "AWS_ROLE_ARN", "AWS_BEARER_TOKEN_BEDROCK"),
        *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "ANTHROPIC_BEDROCK_BASE_URL"),
    ),
    "vertex": (
        *("CLAUDE_CODE_USE_VERTEX", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
        *("GCP_WORKLOAD_IDENTITY_PROVIDER", "GCP_SERVICE_ACCOUNT", "ANTHROPIC_VERTEX_BASE_URL"),
    ),
    "foundry": (
        *("CLAUDE_CODE_USE_FOUNDRY", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_API_KEY"),
        *("AZURE_CLIENT_ID", "AZURE_TENANT_ID", "ANTHROPIC_FOUNDRY_BASE_URL"),
    ),
    "identity": (
        *("ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_SERVICE_ACCOUNT_ID"),
        *("ANTHROPIC_WORKSPACE_ID", "ANTHROPIC_BASE_URL"),
    ),
}

_SHIPPED_NAME = "|".join(_VARIABLES["anthropic"])
_CREDENTIAL_LINES = re.compile(rf"^( +)(?:{_SHIPPED_NAME}): .*\n(?:\1(?:{_SHIPPED_NAME}): .*\n)*", re.M)
_JOB = re.compile(r"^  [\w-]+:.*\n(?:(?:    .*)?\n)+", re.M)
_PERMISSIONS = re.compile(r"^    permissions:\n", re.M)
# Whatever a formatter has made of the value: other quotes, or a line of its own.
_SOURCE = re.compile(rb"""^( +LESSONLOOP_SOURCE:\s+)(["']?)[^\s"'$]+\2""", re.M)


def workflow_files(package: Package, credentials: Family) -> dict[str, bytes]:
    """The files, by path. Each step that calls a model gets the variables of `credentials`."""
    files = dict(package.files)
    for pattern in SHIPPED_FOR_GITHUB:
        for path, content in shipped.matching(pattern).items():
            text = _JOB.sub(lambda job: _with_credentials(job[0], credentials), unix_lines(content).decode())
            files[path] = with_package(text.encode(), package)
    return files


def with_package(content: bytes, package: Package) -> bytes:
    """The action, or a workflow of 0.1.0, as it installs `package`. The team's edits stay."""
    return _SOURCE.sub(lambda line: line[1] + line[2] + package.requirement.encode() + line[2], content)


def _with_credentials(job: str, credentials: Family) -> str:
    def lines(found: re.Match[str]) -> str:
        return "".join(f"{found[1]}{name}: {_value_of(name)}\n" for name in _VARIABLES[credentials])

    job, calls_a_model = _CREDENTIAL_LINES.subn(lines, job)
    if calls_a_model and credentials != "anthropic":
        return _PERMISSIONS.sub(
            r"\g<0>      id-token: write # to reach the model, and nothing on GitHub\n", job
        )
    return job


def _value_of(name: str) -> str:
    if name.startswith("CLAUDE_CODE_USE_"):
        return '"1"'
    # A setting that is no secret is still often stored as one.
    return f"${{{{ secrets.{name} }}}}" if name in SECRETS else f"${{{{ vars.{name} || secrets.{name} }}}}"
