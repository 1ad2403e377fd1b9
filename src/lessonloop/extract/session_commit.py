"""Which pushed commit was nearest to a session's code at one moment. Nothing is fetched."""

import re
from datetime import datetime
from pathlib import Path

from lessonloop.core.git import Git, default_branch
from lessonloop.evidence.moment import Moment
from lessonloop.extract.extraction import Extraction

_COMMITTED = re.compile(r"(?m)^\[[^\]\n]+ ([0-9a-f]{7,64})\] ")
"""How `git commit` names the commit that it made."""


def pushed_commit_near(extraction: Extraction, moment: Moment) -> str:
    """Return a commit of the default branch's history, or "". It is never one that only this laptop has."""
    git = extraction.repo.git
    tip = default_branch(git, extraction.snapshot.config.share.remote)
    try:
        then = int(datetime.fromisoformat(moment.time).timestamp())
    except ValueError:
        return ""
    if not tip:
        return ""
    head = _from_reflog(git, moment.cwd, then) or _from_own_commits(extraction, moment, then)
    shared = head and git.maybe("merge-base", head, tip)
    return shared or git.maybe("rev-list", "-1", "--first-parent", f"--before=@{then}", tip) or ""


def _from_reflog(git: Git, cwd: str, then: int) -> str | None:
    """What the session's work tree had checked out, if it is still there and remembers."""
    folders = [folder for folder in git.worktrees() if Path(cwd).is_relative_to(folder)]
    if not folders:
        return None
    innermost = Git(max(folders, key=lambda folder: len(folder.parts)))
    log = innermost.maybe("reflog", "--no-show-signature", "--format=%H %gd", "--date=unix") or ""
    moves = re.findall(r"(?m)^(\w+) .*\{(\d+)\}$", log)
    return next((commit for commit, at in moves if int(at) <= then), None)


def _from_own_commits(extraction: Extraction, moment: Moment, then: int) -> str | None:
    """The session's last commit before that moment, or else the parent of its first one after it."""
    named = _COMMITTED.findall(extraction.history.printed_around(moment) or "")
    listing = ("rev-list", "--no-walk", "--ignore-missing", "--timestamp", *named, "--")
    lines = (extraction.repo.git.maybe(*listing) or "").splitlines() if named else []
    made = sorted((int(at), commit) for at, commit in map(str.split, lines))
    if before := [commit for at, commit in made if at <= then]:
        return before[-1]
    return f"{made[0][1]}^" if made else None
