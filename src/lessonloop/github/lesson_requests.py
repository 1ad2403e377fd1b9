"""Chooses where lesson requests live."""

from lessonloop.github.branches import Branches
from lessonloop.github.client import GitHub
from lessonloop.github.pull_requests import PullRequests
from lessonloop.github.remote import Remote


def for_remote(remote: Remote) -> PullRequests | Branches:
    github = GitHub.for_repo(remote.repo, remote.name)
    return PullRequests(remote, github) if github else Branches(remote)
