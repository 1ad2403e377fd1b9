"""Writing into a person's work tree."""

import os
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


def how_to_unhide(git: Git, hidden: Iterable[str]) -> str:
    """Names the rules, since they may as well be in a global file as in .gitignore."""
    asked = os.fsencode("\0".join(hidden))
    said = git.output("--no-literal-pathspecs", "check-ignore", "-zv", "--stdin", stdin=asked)
    fields = os.fsdecode(said).split("\0")
    rules = {f"`{fields[at + 2]}` ({fields[at]}:{fields[at + 1]})" for at in range(0, len(fields) - 1, 4)}
    return (
        f"Delete or narrow the rule {' and '.join(sorted(rules))}, and commit them. "
        "Of lessonloop's files, only .claude/settings.local.json is personal."
    )


def warn_if_ignored(repo: Repo, paths: Iterable[str]) -> None:
    if hidden := ignored(repo.git, paths):
        warn("git ignores these files, so your team would never get them:")
        for path in hidden:
            warn(f"  {path}")
        warn(how_to_unhide(repo.git, hidden))
