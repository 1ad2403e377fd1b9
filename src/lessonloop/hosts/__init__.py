"""Hosts: where the team keeps its refs, and where requests wait for a reviewer."""

from lessonloop.hosts.github import GitHub
from lessonloop.hosts.host import Host
from lessonloop.hosts.plain_git import PlainGit
from lessonloop.hosts.remote import Remote

HOSTS: tuple[type[Host], ...] = (GitHub, PlainGit)
"""The kinds of host, in the order in which they are tried. The last serves any remote."""


def host_of(remote: Remote) -> Host:
    return next(filter(None, (kind.find(remote) for kind in HOSTS)))
