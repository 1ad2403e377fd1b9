"""Which repository on which GitHub a remote is, and the token that belongs to that host."""

import os
import re
import subprocess
from dataclasses import dataclass
from urllib.parse import urlsplit

from lessonloop.core.errors import CouldNotRun

_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?(?:[^/]*@)?(?P<host>\w[\w.-]+)(?(scheme)(?::\d+)?/|:(?!//))(?P<path>.*)"
)
_NAME = re.compile(r"\w[\w.-]*/\.?\w[\w.-]*")
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Address:
    api: str
    name: str
    """`owner/name`"""

    @classmethod
    def of_remote(cls, url: str) -> "Address | None":
        host, path = _split(url)
        api = os.environ.get("GITHUB_API_URL", "").rstrip("/")
        named = os.environ.get("GITHUB_REPOSITORY", "")
        # Actions and Codespaces set these for every process, also for one in another repository.
        if api and not host and named and f"/{path}".lower().endswith(f"/{named}".lower()):
            return cls(api, named)
        if not _NAME.fullmatch(path):
            return None
        if api and host == _site(api):
            return cls(api, path)
        if host != "github.com" and not host.endswith(".ghe.com"):
            return None
        if api:
            raise CouldNotRun(
                f"GITHUB_API_URL names {_site(api)}, but this repository is on {host}.",
                "Unset it, and any GITHUB_TOKEN that belongs to the other host.",
            )
        return cls(f"https://api.{host}", path)

    def __post_init__(self) -> None:
        if not self.api.startswith("https://") and not self.is_loopback:
            raise CouldNotRun("GITHUB_API_URL would carry a token unencrypted.", "Use an https:// address.")

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.api).hostname in _LOOPBACK

    @property
    def graphql(self) -> str:
        return f"{self.api.removesuffix('/v3')}/graphql"

    def token(self) -> str:
        """Empty where the person is not logged in."""
        given = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
        return (given or _output("gh", "auth", "token", "--hostname", _site(self.api))).strip()


def _site(api: str) -> str:
    return (urlsplit(api).hostname or "").removeprefix("api.")


def _split(url: str) -> tuple[str, str]:
    """The host, which is empty for a folder, and the path."""
    found = _URL.fullmatch(url)
    path = (found["path"] if found else url.replace("\\", "/")).strip("/").removesuffix(".git")
    if not found:
        return "", path
    host = found["host"] if found["scheme"] in ("http", "https") else _behind_ssh_alias(found["host"])
    return re.sub(r"^(ssh|www)\.(?=github\.com$)", "", host.lower()), path


def _behind_ssh_alias(host: str) -> str:
    found = re.search(r"^hostname (\S+)", _output("ssh", "-G", host), re.MULTILINE)
    return found[1] if found else host


def _output(*command: str) -> str:
    """Empty where the program is missing or has no answer."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")
