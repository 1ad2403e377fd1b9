"""The environment variables that the daily run needs, and which of them no file may hold."""

import os
import re
from collections.abc import Mapping

from lessonloop.core import state
from lessonloop.evidence.other_formats import HOME_VARIABLES
from lessonloop.models import kinds
from lessonloop.models.credentials import Credentials
from lessonloop.setup.system_keyring import KEYRING_VARIABLES

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_SAVED_PREFIXES = ("ANTHROPIC_", "LESSONLOOP_", "CLAUDE_CODE_USE_", "SSL_CERT_", "XDG_CONFIG_")
_SAVED_NAMES = {
    *("PATH", "HOME", "LANG", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    *(*_PROXIES, "NO_PROXY", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GITHUB_API_URL", "AWS_PROFILE", "AWS_REGION", "CLOUD_ML_REGION"),
    *HOME_VARIABLES.values(),
    *KEYRING_VARIABLES,
}
_KNOWN = _SAVED_NAMES.union(*(kind.variables for kind in kinds.KINDS))

_CREDENTIAL = re.compile(r".*(KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE)")
_ADDRESS = re.compile(r".*_(URL|ENDPOINT)")
_SETTING = re.compile(
    r".*_(FILE|DIRS?|HOME|CACHE|SOCKET|MODEL|REGION|LOCATION|PROJECT|PROFILE|WORKSPACE_ID|BETAS|LOG)"
    r"|.*_(TIMEOUT|MS)"
    r"|ANTHROPIC_DEFAULT_\w+_MODEL_\w+|LESSONLOOP_(CLAUDE|MANAGED_SETTINGS|PRIVATE_NAMES)"
)
_PLAIN_STEP = re.compile(r"(?:[a-z]{0,14}|[A-Z][a-z]{1,13}|[A-Z]{1,4})\d{0,4}|v\d(?:alpha|beta)\d?")
"""A word, number or version in an address's path, as in `/api/v1/anthropic`."""
_LONGEST_STEP = 24
_SWITCH = re.compile(r"\d{1,3}|true|false|yes|no|on|off", re.IGNORECASE)


def needed_variables(credentials: Credentials | None) -> dict[str, str]:
    """Those of this process's variables that the daily run needs, secrets included."""
    names = _SAVED_NAMES.union(credentials.variables if credentials else ())
    reads_any = credentials is not None and credentials.kind is kinds.OTHER_PROVIDER

    def is_for_other_work(name: str) -> bool:
        may_be_read = reads_any and name.startswith("ANTHROPIC_")
        return not may_be_read and (name in kinds.SECRETS or bool(_CREDENTIAL.fullmatch(name)))

    kept = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in names or (name.startswith(_SAVED_PREFIXES) and not is_for_other_work(name))
    }
    return kept | {"LESSONLOOP_HOME": str(state.home()), "LESSONLOOP_CACHE": str(state.download_cache())}


def split_secrets(variables: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The variables that a file may hold, and the others."""
    secrets = {name: value for name, value in variables.items() if _is_secret(name.upper(), value.strip())}
    return {name: value for name, value in variables.items() if name not in secrets}, secrets


def bears_on_the_model(name: str) -> bool:
    """Whether a question might go another way, or on another account, without this variable."""
    return name.upper() in (*_PROXIES, *kinds.SECRETS) or name.startswith(("ANTHROPIC_", "CLAUDE_CODE_"))


def _is_secret(name: str, value: str) -> bool:
    """A prefix sweeps in variables that nobody here knows, so what is not known to be harmless is secret."""
    if name in kinds.SECRETS or _CREDENTIAL.fullmatch(name):
        return bool(value)
    if name in _PROXIES or _ADDRESS.fullmatch(name):
        return _may_hold_a_token(value)
    return bool(value) and not (name in _KNOWN or _SETTING.fullmatch(name) or _SWITCH.fullmatch(value))


def _may_hold_a_token(address: str) -> bool:
    """It is not parsed as a URL, since a password may hold what no URL allows."""
    steps = address.split("://", 1)[-1].split("/")[1:]
    is_plain = all(
        len(step) <= _LONGEST_STEP and all(map(_PLAIN_STEP.fullmatch, re.split(r"[-_.]", step)))
        for step in steps
    )
    return bool(re.search(r"[@?#]", address)) or not is_plain
