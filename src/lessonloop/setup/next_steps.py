"""What a person still has to do after the first `init`."""

from lessonloop.core.layout import Layout
from lessonloop.models.kinds import Family

_CREDENTIALS: dict[Family, tuple[str, ...]] = {
    "anthropic": (
        "add one secret: ANTHROPIC_API_KEY, CLAUDE_CODE_OAUTH_TOKEN (from `claude setup-token`)",
        "or ANTHROPIC_AUTH_TOKEN. For a gateway, add ANTHROPIC_BASE_URL and any ANTHROPIC_CUSTOM_HEADERS.",
    ),
    "bedrock": (
        "add the variable AWS_REGION, and one of: the variable AWS_ROLE_ARN, the secret",
        "AWS_BEARER_TOKEN_BEDROCK, or the secrets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        "For a gateway, add ANTHROPIC_BEDROCK_BASE_URL.",
    ),
    "vertex": (
        "add the variables CLOUD_ML_REGION, ANTHROPIC_VERTEX_PROJECT_ID and GCP_WORKLOAD_IDENTITY_PROVIDER,",
        "and GCP_SERVICE_ACCOUNT if the pool acts as one. For a gateway, add ANTHROPIC_VERTEX_BASE_URL.",
    ),
    "foundry": (
        "add the variable ANTHROPIC_FOUNDRY_RESOURCE, and the secret ANTHROPIC_FOUNDRY_API_KEY",
        "or the variables AZURE_CLIENT_ID and AZURE_TENANT_ID.",
        "For a gateway, add ANTHROPIC_FOUNDRY_BASE_URL.",
    ),
    "identity": (
        "add the variables ANTHROPIC_FEDERATION_RULE_ID, ANTHROPIC_ORGANIZATION_ID,",
        "ANTHROPIC_SERVICE_ACCOUNT_ID and ANTHROPIC_WORKSPACE_ID. For a gateway, add ANTHROPIC_BASE_URL.",
    ),
}


def next_steps(layout: Layout, credentials: Family) -> str:
    steps = (
        "Run your formatter if you have one, commit these files, and merge them by pull request.",
        credentials_step(credentials),
        'In Settings > Actions > General, turn on "Allow GitHub Actions to create and approve pull requests".'
        "\nWhere your organisation forbids that, add the secret LESSONLOOP_GITHUB_TOKEN (a personal token),\n"
        "or the variable LESSONLOOP_APP_ID and the secret LESSONLOOP_APP_KEY (a GitHub App).",
        "In Settings > Rules, if your plan has them, require the check `lessonloop gate`.",
        f"Name the reviewers under `propose.rota` in {layout.config}.",
        "Each developer runs `lessonloop install`. `lessonloop doctor` says what is still missing.",
    )
    numbered = (f"  {number}. " + step.replace("\n", "\n     ") for number, step in enumerate(steps, 1))
    return "\n".join(["\nNext:", *numbered])


def credentials_step(credentials: Family) -> str:
    return "\n".join(
        ["On GitHub, in Settings > Secrets and variables > Actions,", *_CREDENTIALS[credentials]]
    )
