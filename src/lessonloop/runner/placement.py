"""Puts an arm's lessons into a workspace for the agent, and takes them out again before grading."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from shlex import quote

from lessonloop.capture.registration import LOCAL_SETTINGS, SETTINGS
from lessonloop.runner.arm import Arm
from lessonloop.runner.hooks import RULES
from lessonloop.runner.workspace import Workspace


@contextlib.contextmanager
def lessons_in_place(workspace: Workspace, arm: Arm) -> Iterator[str]:
    """Yields the team's settings file, which is set aside meanwhile."""
    files = {**arm.sources(), **arm.generated()}
    aside = quote(f"{workspace.box.own}/settings.json")
    with workspace.given("lessons", files) as folder:
        steps = [
            f"{{ [ ! -e {SETTINGS} ] || {{ cat {SETTINGS} && mv {SETTINGS} {aside}; }}; }}",
            f"rm -rf {RULES} {LOCAL_SETTINGS}",
            f"cp -R {quote(folder)}/. .",
        ]
        team_settings = workspace.arrange(" && ".join(steps), "Adding the lessons")
    yield team_settings.removeprefix("\ufeff")
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents[:-1]} | {".claude"}
    lists = {"files": list(files), "folders": sorted(folders, reverse=True)}
    with workspace.given(
        "lists", {name: "\0".join(paths).encode() for name, paths in lists.items()}
    ) as folder:
        steps = [
            f"xargs -0 rm -rf -- <{quote(folder)}/files",
            f"{{ xargs -0 rmdir -- <{quote(folder)}/folders || true; }}",  # those that hold nothing else
            f"{{ [ ! -e {aside} ] || {{ mkdir -p .claude && mv {aside} {SETTINGS}; }}; }}",
        ]
        workspace.arrange(" && ".join(steps), "Removing the lessons")
