"""Who can read the inbox."""

from typing import Literal

from lessonloop.core.errors import CouldNotRun
from lessonloop.github.client import GitHub, GitHubRefusal
from lessonloop.github.payloads import Repository
from lessonloop.github.remote import Remote

Audience = Literal["you", "private", "public", "unknown"]

READERS: dict[Audience, str] = {
    "you": "This repository has no remote, so the inbox stays in this clone.",
    "private": "Everyone who can read this private repository can read the inbox.",
    "public": "This repository is PUBLIC: anyone on the internet can read the inbox.",
    "unknown": "Everyone who can read the repository can read the inbox. It may be public: I cannot tell.",
}


def audience_of(remote: Remote) -> Audience:
    if not remote.name:
        return "you"
    try:
        github = GitHub.for_repo(remote.repo, remote.name)
        if github is None or len(push_urls(remote)) > 1:
            return "unknown"
        return "private" if github.get("", Repository).private else "public"
    except GitHubRefusal as refusal:
        # GitHub shows a public repository to everybody, logged in or not.
        return "private" if refusal.status == 404 else "unknown"
    except CouldNotRun:
        return "unknown"


def push_urls(remote: Remote) -> list[str]:
    return (remote.git.maybe("remote", "get-url", "--push", "--all", remote.name) or "").splitlines()
