"""The kinds of credentials that Claude Code knows, and the variables of each."""

from dataclasses import dataclass
from typing import Literal

from lessonloop.models.claude_settings import ClaudeSettings

Family = Literal["anthropic", "bedrock", "vertex", "foundry", "identity"]
"""The kinds that one set of lines in a workflow serves. `init --credentials` takes these names."""


@dataclass(frozen=True)
class Kind:
    """One way to reach the model API."""

    name: str
    family: Family
    setting: str
    """What a person sets to choose it. For a provider that is a switch, to be set to 1."""
    needs: tuple[str, ...] = ()
    """The other variables that a team's workflow commonly gives it."""
    optional: tuple[str, ...] = ()
    """The rest of what it reads."""
    remedy: str = ""

    @property
    def variables(self) -> tuple[str, ...]:
        """Every environment variable that it reads."""
        own = (self.setting,) if self.setting.isupper() else ()
        return (*own, *self.needs, *self.optional)

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name in SECRETS)

    @property
    def is_provider(self) -> bool:
        return self.setting.startswith("CLAUDE_CODE_USE_")

    @property
    def base_url(self) -> str:
        """The variable that sends its requests to another address."""
        return next(name for name in self.variables if name.endswith("_BASE_URL"))

    @property
    def credential(self) -> str:
        """For messages, as in "with your API key"."""
        return f"credentials for {self.name}" if self.is_provider else self.name

    @property
    def check(self) -> str:
        """The remedy where it is refused."""
        return self.remedy or f"Check {self.setting}."

    def skips_auth(self, settings: ClaudeSettings) -> bool:
        """Whether a gateway stands before this provider, and holds the cloud's credentials."""
        return any(settings.is_on(name) for name in self.variables if name.startswith("CLAUDE_CODE_SKIP_"))


SECRETS = frozenset(
    {
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN"),
        *("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
        *("ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
        "ANTHROPIC_CUSTOM_HEADERS",  # a gateway's own token often stands there
    }
)
"""The variables that a workflow takes from `secrets`. The others may come from `vars`."""

AUTH_HEADERS = ("authorization", "x-api-key", "api-key")
GITHUB_IDENTITY = "ACTIONS_ID_TOKEN_REQUEST_URL"
"""Set in a job that has the permission `id-token: write`."""

_ROUTE = ("ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS")
_AWS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_DEFAULT_REGION", "AWS_PROFILE"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("AWS_CA_BUNDLE", "AWS_EC2_METADATA_DISABLED", "ANTHROPIC_CUSTOM_HEADERS"),
)
_LOG_IN = "Run `claude` once to check that you are logged in."
_CHECK_AWS = "Check your AWS credentials, or run `aws sso login`."
_GOOGLE = (
    *("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CONFIG"),
    "ANTHROPIC_CUSTOM_HEADERS",
)

BEDROCK = Kind(
    "Amazon Bedrock",
    "bedrock",
    "CLAUDE_CODE_USE_BEDROCK",
    ("AWS_REGION", "AWS_BEARER_TOKEN_BEDROCK"),
    (*_AWS, "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_REGION_PREFIX", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
    _CHECK_AWS,
)
FOUNDRY = Kind(
    "Microsoft Foundry",
    "foundry",
    "CLAUDE_CODE_USE_FOUNDRY",
    ("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_API_KEY"),
    (
        *("ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
        "ANTHROPIC_CUSTOM_HEADERS",
    ),
    "Check ANTHROPIC_FOUNDRY_API_KEY or ANTHROPIC_FOUNDRY_AUTH_TOKEN, or run `az login`.",
)
PLATFORM_ON_AWS = Kind(
    "Claude Platform on AWS",
    "bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    ("AWS_REGION", "ANTHROPIC_AWS_WORKSPACE_ID", "ANTHROPIC_AWS_API_KEY"),
    (*_AWS, "ANTHROPIC_AWS_BASE_URL", "CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH"),
    _CHECK_AWS,
)
MANTLE = Kind(
    "Amazon Bedrock (Mantle)",
    "bedrock",
    "CLAUDE_CODE_USE_MANTLE",
    ("AWS_REGION", "AWS_BEARER_TOKEN_BEDROCK"),
    (*_AWS, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "CLAUDE_CODE_SKIP_MANTLE_AUTH"),
    _CHECK_AWS,
)
VERTEX = Kind(
    "Google Vertex AI",
    "vertex",
    "CLAUDE_CODE_USE_VERTEX",
    ("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
    (*_GOOGLE, "ANTHROPIC_VERTEX_BASE_URL", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
    "Check GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`.",
)
BEARER_TOKEN = Kind("bearer token", "anthropic", "ANTHROPIC_AUTH_TOKEN", _ROUTE)
API_KEY = Kind("API key", "anthropic", "ANTHROPIC_API_KEY", _ROUTE)
KEY_HELPER = Kind("key helper", "anthropic", "apiKeyHelper", _ROUTE, ("CLAUDE_CODE_API_KEY_HELPER_TTL_MS",))
SUBSCRIPTION_TOKEN = Kind("subscription token", "anthropic", "CLAUDE_CODE_OAUTH_TOKEN", _ROUTE)
IDENTITY = Kind(
    "workload identity",
    "identity",
    "ANTHROPIC_FEDERATION_RULE_ID",
    ("ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_SERVICE_ACCOUNT_ID", "ANTHROPIC_WORKSPACE_ID"),
    ("ANTHROPIC_IDENTITY_TOKEN_FILE", "ANTHROPIC_IDENTITY_TOKEN", *_ROUTE),
)
"""In Actions it needs only `id-token: write` besides: it fetches GitHub's token itself."""
LOGIN = Kind("Claude Code login", "anthropic", "/login", _ROUTE, remedy=_LOG_IN)
OTHER_PROVIDER = Kind("provider in Claude Code", "anthropic", "its own settings", _ROUTE, remedy=_LOG_IN)
"""One that only the client can reach, so it answers questions and runs no agent case."""
OTHER_SWITCHES = ("CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD")

PROVIDERS = (BEDROCK, FOUNDRY, PLATFORM_ON_AWS, MANTLE, VERTEX)
"""The kinds that a switch chooses."""
KINDS = (*PROVIDERS, BEARER_TOKEN, API_KEY, KEY_HELPER, SUBSCRIPTION_TOKEN, IDENTITY, LOGIN)
"""In the client's order of choice."""
