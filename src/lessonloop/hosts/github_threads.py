"""The review threads of merged pull requests on GitHub, and whose words in them count."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

from lessonloop.core.formats import Commit
from lessonloop.hosts.github_api import GitHubClient, GitHubRefusal, Pull, Repository, User

Standing = Literal["collaborator", "bot", "stranger"]

_OF_THE_TEAM = ("OWNER", "MEMBER", "COLLABORATOR")
_LOGIN = re.compile(r"\w[\w.-]*")


class ReviewComment(Struct):
    """A comment on a pull request's code. The `original` fields are as they were when it was written."""

    id: int
    user: User | None
    author_association: str
    body: str
    created_at: datetime
    path: str
    diff_hunk: str
    original_commit_id: Commit
    original_line: int | None = None
    original_start_line: int | None = None
    side: str | None = None
    start_side: str | None = None
    subject_type: str | None = None
    in_reply_to_id: int | None = None


class _Permission(Struct):
    permission: str
    role_name: str = ""


@dataclass
class ReviewThreads:
    """Reads one repository's review threads."""

    github: GitHubClient
    _has_access: dict[str, bool] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    """The logins whose access this token may not look up. They are taken for strangers."""

    def merged_since(self, since: datetime) -> list[Pull]:
        """The pull requests that were merged since then, the latest first."""
        listed = self.github.pages("pulls", Pull, state="closed", sort="updated", direction="desc")
        recent = takewhile(lambda pull: pull.updated_at >= since, listed)
        merged = {pull.number: pull for pull in recent if pull.merged_at and pull.merged_at >= since}
        return sorted(merged.values(), key=lambda pull: (pull.merged_at, pull.number), reverse=True)

    def of(self, pull: Pull) -> list[list[ReviewComment]]:
        """Each thread's comments, in order. A thread whose first comment was deleted is left out."""
        threads = defaultdict(list)
        comments = {one.id: one for one in self.github.pages(f"pulls/{pull.number}/comments", ReviewComment)}
        for number, comment in sorted(comments.items()):
            threads[comment.in_reply_to_id or number].append(comment)
        return [thread for first, thread in threads.items() if thread[0].id == first]

    def has_commit(self, commit: str) -> bool:
        """False only where GitHub says that there is no such commit."""
        try:
            self.github.get(f"git/commits/{commit}", Struct)
        except GitHubRefusal as refusal:
            if refusal.status not in (404, 422):
                raise
            return False
        return True

    def standing(self, user: User | None, association: str) -> Standing:
        """A bot can comment only where it is installed.

        A workflow's token cannot see who is privately a member of the organisation, and GitHub then calls
        them a contributor, or nothing. So their access to the repository is looked up.
        """
        if not user:
            return "stranger"
        if user.type == "Bot":
            return "bot"
        if association not in _OF_THE_TEAM and user.login not in self._has_access:
            self._has_access[user.login] = bool(_LOGIN.fullmatch(user.login)) and self._look_up(user.login)
        return "collaborator" if association in _OF_THE_TEAM or self._has_access[user.login] else "stranger"

    def _look_up(self, login: str) -> bool:
        try:
            found = self.github.get(f"collaborators/{quote(login)}/permission", _Permission)
        except GitHubRefusal as refusal:
            if not refusal.is_hidden:
                raise
            if refusal.status == 403:
                self.unknown.add(login)
            return False
        # Everybody can read a public repository.
        is_invited = found.permission == "read" and (found.role_name == "triage" or self._is_private)
        return found.permission in ("admin", "write") or is_invited

    @cached_property
    def _is_private(self) -> bool:
        return self.github.get("", Repository).private
