"""GitHub's API for one repository: typed answers, paging, rate limits and clear refusals."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar

import httpx2
import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress
from lessonloop.core.text import clip, one_line
from lessonloop.github.address import Address

T = TypeVar("T")

RETRIES = 3
LONGEST_WAIT = 300
SECONDS_BETWEEN_WRITES = 1
_LOG_IN = "Run `gh auth login`, or set GITHUB_TOKEN."
_REMEDIES = {
    401: _LOG_IN,
    403: "Check the token's permissions; `lessonloop doctor` checks the repository's settings.",
    404: f"Check that the token can see this repository. {_LOG_IN}",
}


class GitHubRefusal(CouldNotRun):
    def __init__(self, what: str, status: int, said: str) -> None:
        remedy = _REMEDIES.get(status, "Run the command again once that has changed.")
        super().__init__(f"GitHub refused {what} ({status}): {said.rstrip('.')}.", remedy)
        self.status = status
        self.said = said


class GitHub:
    """A `path` is below the repository's own, or below the API's root if it starts with `/`."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.name = address.name
        self._next_write = 0.0

    @classmethod
    def for_repo(cls, repo: Repo, remote: str = "origin") -> "GitHub | None":
        url = repo.git.maybe("remote", "get-url", "--push", remote)
        address = Address.of_remote(url) if url else None
        return cls(address) if address else None

    def get(self, path: str, kind: type[T], **query: str | int) -> T:
        return _decode(self._call("GET", self._url(path), params=query or None).content, kind)

    def find(self, path: str, kind: type[T]) -> T | None:
        """None where there is no such thing, or the token may not see it."""
        try:
            return self.get(path, kind)
        except GitHubRefusal as refusal:
            if refusal.status in (403, 404) and "rate limit" not in refusal.said.lower():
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
        if _decode(response.content, _Complaint).errors:
            raise GitHubRefusal("the change", 422, _said(response))

    @cached_property
    def _http(self) -> httpx2.Client:
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "lessonloop"}
        if token := self.address.token():
            headers["Authorization"] = f"Bearer {token}"
        # A redirect to another host is followed without the token.
        return httpx2.Client(headers=headers, timeout=30, follow_redirects=True)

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
            if response.is_success:
                return response
            wait = _seconds_to_wait(response, attempt)
            if wait is None or attempt == RETRIES:
                break
            if wait > LONGEST_WAIT:
                raise CouldNotRun("GitHub's rate limit is spent.", f"Try again in {wait / 60:.0f} minutes.")
            progress(f"GitHub is busy; waiting {wait:.0f} s.")
            time.sleep(wait)
        raise GitHubRefusal(f"{method} {httpx2.URL(url).path}", response.status_code, _said(response))

    def _request(self, method: str, url: str, **options: Any) -> httpx2.Response:
        try:
            return self._http.request(method, url, **options)
        except httpx2.HTTPError as error:
            # Only the error's kind: its text can quote a header, and so the token.
            cause = f"GitHub at {self.address.api} cannot be reached ({type(error).__name__})."
            raise CouldNotRun(cause, "Run the command again when you are online.") from None


def _seconds_to_wait(response: httpx2.Response, attempt: int) -> float | None:
    """None where asking again cannot help, or could write twice."""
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


class _Detail(msgspec.Struct):
    message: str = ""
    code: str = ""


class _Complaint(msgspec.Struct):
    message: str = ""
    errors: list[_Detail | str] = []


def _said(response: httpx2.Response) -> str:
    try:
        complaint = msgspec.json.decode(response.content, type=_Complaint)
    except msgspec.DecodeError:
        return response.reason_phrase
    details = [each if isinstance(each, str) else each.message or each.code for each in complaint.errors]
    return clip(one_line(": ".join(filter(None, [complaint.message, *details]))), 500)


def _decode(content: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        cause = f"GitHub's answer cannot be read: {error}."
        raise CouldNotRun(cause, "Check GITHUB_API_URL and any proxy.") from None
