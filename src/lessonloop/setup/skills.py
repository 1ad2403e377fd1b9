"""Offers to make lessons of the skills that a repository has already."""

import re
import sys

import click

from lessonloop.adopt import adopt
from lessonloop.core.errors import Refused
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import count, say, warn
from lessonloop.lessons.instructions import NOTE_SKILL_PATH
from lessonloop.lessons.sync import is_generated


def offer_skills(repo: Repo, answer: bool | None, *, yes: bool) -> bool:
    """Adopt them if `answer` or the person says so, which `--yes` does not. Return whether any moved."""
    skills = [
        path.removesuffix("/SKILL.md")
        for path, content in repo.snapshot().files.items()
        if re.fullmatch(r"\.claude/skills/[^/]+/SKILL\.md", path)
        and path != NOTE_SKILL_PATH
        and not is_generated(path, content)
    ]
    if answer and not skills:
        say("There is no hand-written skill in .claude/skills to adopt.")
    if answer is False or not skills:
        return False
    if answer is None:
        say(
            f"\n.claude/skills has {count(len(skills), 'skill')}. As lessons, their edits would need a proof."
        )
        if yes or not sys.stdin.isatty() or not click.confirm("Adopt them, word for word?"):
            say("They load as before. `lessonloop init --adopt-skills` adopts them.")
            return False
    try:
        return adopt(repo, ".claude/skills", (), None, yes=True)
    except Refused as problem:
        warn(f"Left the skills as they are. {problem}")
        return False
