"""Who can read the inbox."""

from typing import Literal

from msgspec import Struct

from lessonloop.core.errors import CouldNotRun
from lessonloop.github.client import GitHub, GitHubRefusal
from lessonloop.github.payloads import Repository
from lessonloop.github.remote import Remote

Audience = Literal["you", "private", "public", "unknown"]

READERS: dict[Audience, str] = {
    "you": "This repository has no remote, so the inbox stays in this clone.",
    "private": "Everyone who can read this private repository can read the inbox.",
    "public": "This repository is PUBLIC: anyone on the internet can read the inbox.",
    "unknown": "Everyone who can read the repository can read the inbox. It is not known to be private.",
}


class _Meta(Struct):
    verifiable_password_authentication: bool


def audience_of(remote: Remote) -> Audience:
    if not remote.name:
        return "you"
    try:
        github = GitHub.for_repo(remote.repo, remote.name)
        if github is None or len(push_urls(remote)) > 1:
            return "unknown"
        return "private" if _is_private(github) else "public"
    except CouldNotRun:
        return "unknown"


def _is_private(github: GitHub) -> bool:
    try:
        return github.get("", Repository).private
    except GitHubRefusal as refusal:
        if refusal.status != 404:
            raise
    # GitHub shows a public repository to everybody, logged in or not. So make sure that the 404 was GitHub's.
    github.get("/meta", _Meta)
    return True


def push_urls(remote: Remote) -> list[str]:
    return (remote.git.maybe("remote", "get-url", "--push", "--all", remote.name) or "").splitlines()
