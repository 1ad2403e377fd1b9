"""GitHub's API for one repository: its address and token, paging, rate limits and the answers we read."""

import math
import os
import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec
from msgspec import Struct

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import NoAnswer, remote_seconds
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line

RETRIES = 3
LONGEST_WAIT = 300
SECONDS_BETWEEN_WRITES = 1

_REMOTE_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?(?:[^/]*@)?(?P<host>\w[\w.-]+)(?(scheme)(?::\d+)?/|:(?!//))(?P<path>.*)"
)
_REPOSITORY_NAME = re.compile(r"\w[\w.-]*/\.?\w[\w.-]*")
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_NEEDED_PERMISSIONS = "x-accepted-github-permissions"
_LOG_IN = "Run `gh auth login`, or set GITHUB_TOKEN."
_REMEDIES = {
    401: _LOG_IN,
    403: "Check the token's permissions; `lessonloop doctor` checks the repository's settings.",
    404: f"Check that the token can see this repository. {_LOG_IN}",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Address:
    """Which GitHub a repository is on, and its name there."""

    api: str
    name: str
    """The repository, as `owner/name`."""

    @classmethod
    def of_remote(cls, url: str) -> "Address | None":
        """The address that a git remote's URL stands for; None where that is not on GitHub."""
        host, path = _host_and_path(url)
        api = os.environ.get("GITHUB_API_URL", "").rstrip("/")
        named = os.environ.get("GITHUB_REPOSITORY", "")
        # Actions and Codespaces set these for every process, also for one in another repository.
        if api and not host and named and f"/{path}".lower().endswith(f"/{named}".lower()):
            return cls(api, named)
        if not _REPOSITORY_NAME.fullmatch(path):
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
    def is_enterprise_server(self) -> bool:
        return self.api.endswith("/api/v3")

    @property
    def graphql(self) -> str:
        return f"{self.api.removesuffix('/v3')}/graphql"

    def thread_url(self, pull: int, comment: int) -> str:
        return f"https://{_site(self.api)}/{self.name}/pull/{pull:d}#discussion_r{comment:d}"

    def token(self) -> str:
        """The person's token for this host, from the environment or `gh`; empty if they are not logged in."""
        given = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
        return (given or _output_of("gh", "auth", "token", "--hostname", _site(self.api))).strip()


class GitHubRefusal(CouldNotRun):
    """An error status from the API. `said` is GitHub's own message."""

    def __init__(self, what: str, status: int, said: str, permissions: str = "") -> None:
        remedy = _REMEDIES.get(status, "Run the command again once that has changed.")
        if status == 403 and permissions:
            remedy = f"Check that the token has these permissions here: {permissions.replace(';', ', or')}."
        super().__init__(f"GitHub refused {what} ({status}): {said.rstrip('.')}.", remedy)
        self.status = status
        self.said = said

    @property
    def is_hidden(self) -> bool:
        """Whether there is no such thing, or the token or the plan does not allow it."""
        return self.status in (403, 404) and "rate limit" not in self.said.lower()


class GitHubClient:
    """A client of one repository's API.

    A `path` is below the repository's own, or below the API's root if it starts with `/`.
    """

    def __init__(self, address: Address, token: str = "") -> None:
        self.address = address
        self._token = token
        self.name = address.name
        self.requests_left = math.inf
        """Of the hourly limit, as GitHub last said."""
        self._next_write = 0.0
        self._silence: NoAnswer | None = None

    @classmethod
    def for_repo(cls, repo: Repo, remote: str = "origin") -> "GitHubClient | None":
        url = repo.git.maybe("remote", "get-url", "--push", remote)
        address = Address.of_remote(url) if url else None
        return cls(address) if address else None

    def get(self, path: str, kind: type[T], **query: str | int) -> T:
        return _decode(self._call("GET", self._url(path), params=query or None).content, kind)

    def find(self, path: str, kind: type[T]) -> T | None:
        """Like `get`, but None where there is no such thing, or the token may not see it."""
        try:
            return self.get(path, kind)
        except GitHubRefusal as refusal:
            if refusal.is_hidden:
                return None
            raise

    def pages(self, path: str, kind: type[T], key: str = "", **query: str | int) -> Iterator[T]:
        """Each item of a list, fetched as needed. `key` names the list where it comes wrapped."""
        url = str(httpx2.URL(self._url(path), params={"per_page": 100, **query}))
        while url:
            response = self._call("GET", url)
            page = _decode(response.content, dict[str, msgspec.Raw])[key] if key else response.content
            yield from (_decode(item, kind) for item in _decode(page, list[msgspec.Raw]))
            url = self._next_page(response)

    def download(self, path: str) -> bytes:
        return self._call("GET", self._url(path)).content

    def send(self, method: str, path: str, kind: type[T], /, **body: object) -> T:
        return _decode(self._write(method, self._url(path), body).content or b"{}", kind)

    def post(self, path: str, /, **body: object) -> None:
        self._write("POST", self._url(path), body)

    def graphql(self, query: str, **variables: object) -> None:
        """Run a mutation, for what REST cannot do."""
        response = self._write("POST", self.address.graphql, {"query": query, "variables": variables})
        if _decode(response.content, _ErrorBody).errors:
            raise GitHubRefusal("the change", 422, _error_message(response))

    @cached_property
    def login(self) -> str:
        """Whose token this is; empty for a workflow's or an App's, which GitHub does not tell."""
        user = self.find("/user", User)
        return user.login if user and user.type != "Bot" else ""

    @cached_property
    def _http(self) -> httpx2.Client:
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "lessonloop"}
        if token := self._token or self.address.token():
            headers["Authorization"] = f"Bearer {token}"
        # A redirect to another host is followed without the token.
        return httpx2.Client(headers=headers, timeout=remote_seconds(), follow_redirects=True)

    def _next_page(self, response: httpx2.Response) -> str:
        url: str = response.links.get("next", {}).get("url", "")
        if url and not url.startswith(f"{self.address.api}/"):
            cause = "GitHub's next page is on another host, where the token does not belong."
            raise CouldNotRun(cause, "Check GITHUB_API_URL and any proxy.")
        return url

    def _url(self, path: str) -> str:
        below = path if path.startswith("/") else f"/repos/{self.name}/{path}"
        return self.address.api + below.rstrip("/")

    def _write(self, method: str, url: str, body: dict[str, object]) -> httpx2.Response:
        if not self.address.is_loopback:
            time.sleep(max(0, self._next_write - time.monotonic()))
        try:
            return self._call(method, url, json=body or None)
        finally:
            self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES

    def _call(self, method: str, url: str, **options: Any) -> httpx2.Response:
        for attempt in range(RETRIES + 1):
            response = self._request(method, url, **options)
            if (left := response.headers.get("x-ratelimit-remaining", "")).isdecimal():
                self.requests_left = int(left)
            if response.is_success:
                return response
            wait = _seconds_to_wait(response, attempt)
            if wait is None or attempt == RETRIES:
                break
            if wait > LONGEST_WAIT:
                self.requests_left = 0
                raise CouldNotRun("GitHub's rate limit is spent.", f"Try again in {wait / 60:.0f} minutes.")
            progress(f"GitHub is busy; waiting {wait:.0f} s.")
            time.sleep(wait)
        what, needed = f"{method} {httpx2.URL(url).path}", response.headers.get(_NEEDED_PERMISSIONS, "")
        raise GitHubRefusal(what, response.status_code, _error_message(response), needed)

    def _request(self, method: str, url: str, **options: Any) -> httpx2.Response:
        if self._silence:  # or a command would wait once for each of its questions
            raise self._silence
        try:
            return self._http.request(method, url, **options)
        except httpx2.TimeoutException:
            self._silence = NoAnswer(f"GitHub at {self.address.api}", remote_seconds())
            raise self._silence from None
        except httpx2.HTTPError as error:
            # Only the error's kind: its text can quote a header, and so the token.
            cause = f"GitHub at {self.address.api} cannot be reached ({type(error).__name__})."
            raise CouldNotRun(cause, "Run the command again when you are online.") from None


# The parts of GitHub's answers that we read, under GitHub's own field names.


class User(Struct):
    login: str
    type: str = "User"


class Repository(Struct):
    id: int
    private: bool = False
    default_branch: str = ""
    # Shown only to those who can push.
    allow_auto_merge: bool | None = None
    allow_squash_merge: bool = True
    allow_merge_commit: bool = True
    allow_rebase_merge: bool = True


class Side(Struct):
    """The head or the base of a pull request."""

    ref: str
    sha: str
    repo: Repository | None = None


class Pull(Struct):
    number: int
    node_id: str
    html_url: str
    state: str
    title: str
    body: str | None
    head: Side
    base: Side
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None
    user: User | None = None
    auto_merge: dict[str, object] | None = None
    author_association: str = ""


class Issue(Struct):
    closed_by: User | None = None


class Remark(Struct):
    """A comment or a review."""

    user: User | None
    body: str = ""
    state: str = ""
    commit_id: str | None = None


class WorkflowRun(Struct):
    id: int
    path: str
    status: str | None
    conclusion: str | None
    html_url: str = ""


class Annotation(Struct):
    title: str | None
    message: str | None


class RequiredChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []


class Protection(Struct):
    required_status_checks: RequiredChecks | None = None


class Branch(Struct):
    protection: Protection


class _ErrorDetail(Struct):
    message: str = ""
    code: str = ""


class _ErrorBody(Struct):
    message: str = ""
    errors: list[_ErrorDetail | str] = []


def _site(api: str) -> str:
    return (urlsplit(api).hostname or "").removeprefix("api.")


def _host_and_path(url: str) -> tuple[str, str]:
    """The host and the path in a remote's URL. The host is empty for a folder."""
    found = _REMOTE_URL.fullmatch(url)
    path = (found["path"] if found else url.replace("\\", "/")).strip("/").removesuffix(".git")
    if not found:
        return "", path
    host = found["host"] if found["scheme"] in ("http", "https") else _behind_ssh_alias(found["host"])
    return re.sub(r"^(ssh|www)\.(?=github\.com$)", "", host.lower()), path


def _behind_ssh_alias(host: str) -> str:
    found = re.search(r"^hostname (\S+)", _output_of("ssh", "-G", host), re.MULTILINE)
    return found[1] if found else host


def _output_of(*command: str) -> str:
    """What a program prints; empty where it is missing, fails or takes too long."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")


def _seconds_to_wait(response: httpx2.Response, attempt: int) -> float | None:
    """How long to wait before a retry; None where asking again cannot help, or could write twice."""
    headers, status = response.headers, response.status_code
    outage = status in (502, 503, 504) and response.request.method == "GET"
    if status not in (403, 429) and not outage:
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0, int(headers["x-ratelimit-reset"]) - time.time()) + 1
    if status == 429 or "rate limit" in response.text.lower():
        return 60 * 2.0**attempt
    return 2.0**attempt if outage else None


def _error_message(response: httpx2.Response) -> str:
    try:
        body = msgspec.json.decode(response.content, type=_ErrorBody)
    except msgspec.DecodeError:
        return response.reason_phrase
    details = [each if isinstance(each, str) else each.message or each.code for each in body.errors]
    return clip(one_line(": ".join(filter(None, [body.message, *details]))), 500)


def _decode(content: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        cause = f"GitHub's answer cannot be read: {error}."
        raise CouldNotRun(cause, "Check GITHUB_API_URL and any proxy.") from None
