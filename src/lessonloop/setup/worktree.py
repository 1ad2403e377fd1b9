"""Writing into a person's work tree."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from lessonloop.core.errors import Refused
from lessonloop.core.git import Git
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import warn


def refuse_links(repo: Repo, paths: Iterable[str]) -> None:
    """Through a link such as `.claude/rules -> ../standards`, a write would replace some other file."""
    for path in map(PurePosixPath, paths):
        for part in (path, *path.parents[:-1]):
            if (repo.root / part).is_symlink():
                raise Refused(
                    f"{part} is a link, and {path} has to be a real file.",
                    "Replace the link with a real file or folder; nothing was changed.",
                )


def ignored(git: Git, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that `git add` would pass over."""
    wanted = set(paths)
    tops = sorted({path.partition("/")[0] for path in wanted})
    hidden = git.entries("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *tops)
    return sorted(wanted.intersection(hidden)) if wanted else []


def warn_if_ignored(repo: Repo, paths: Iterable[str]) -> None:
    if hidden := ignored(repo.git, paths):
        warn("git ignores these files, so your team would never get them:")
        for path in hidden:
            warn(f"  {path}")
        warn("`git check-ignore -v FILE` names the rule. For `.claude/`, ignore only settings.local.json.")
