"""Review comments in `try`: a few pull requests at a time, where the person is logged in to GitHub."""

from contextlib import suppress

from lessonloop.code_review.run import CodeReview
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import warn
from lessonloop.drafting.team import Team
from lessonloop.hosts.github_api import GitHubClient
from lessonloop.hosts.remote import Remote
from lessonloop.tryout.scratch import team_files

_MOST_PULLS = 50
TOKENS_PER_PULL = 800
"""A rough size, for the estimate alone."""
_FETCH_FROM = "lessonloop-reviewed"


def github_of(repo: Repo) -> GitHubClient | None:
    config = team_files(repo).config
    with suppress(CouldNotRun):
        github = GitHubClient.for_repo(repo, config.share.remote) if config.propose.review_comments else None
        return github if github and github.address.token() else None
    return None


def review_to_read(repo: Repo, github: GitHubClient, scratch: Team) -> CodeReview | None:
    """None where nothing is unread. Commits are fetched into the scratch clone, and not into `repo`."""
    url = repo.git.run("remote", "get-url", scratch.base.config.share.remote)
    scratch.remote.git.run("config", f"remote.{_FETCH_FROM}.url", url)
    remote = Remote(scratch.remote.repo, _FETCH_FROM, scratch.remote.prefix)
    review = CodeReview(scratch, github, remote, repo, _MOST_PULLS)
    try:
        return review if review.due else None
    except CouldNotRun as failure:
        warn(f"Review comments are left out. {failure}")
        return None
