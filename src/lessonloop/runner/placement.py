"""Puts an arm's lessons into a workspace for the agent, and takes them out again before grading."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from shlex import quote

from lessonloop.capture.registration import LOCAL_SETTINGS, SETTINGS
from lessonloop.core.files import Files
from lessonloop.runner.arm import Arm
from lessonloop.runner.hooks import RULES
from lessonloop.runner.workspace import Workspace


@contextlib.contextmanager
def lessons_in_place(workspace: Workspace, arm: Arm) -> Iterator[str]:
    """Yields the team's settings file, which is set aside meanwhile."""
    files = {**arm.sources(), **arm.generated()}
    aside = quote(f"{workspace.box.own}/settings.json")
    yield _add(workspace, files, aside).removeprefix("\ufeff")
    _remove(workspace, files, aside)


def _add(workspace: Workspace, files: Files, aside: str) -> str:
    with workspace.given("lessons", files) as folder:
        script = f"""set -e
            if [ -e {SETTINGS} ]; then cat {SETTINGS}; mv {SETTINGS} {aside}; fi
            rm -rf {RULES} {LOCAL_SETTINGS}
            cp -R {quote(folder)}/. ."""
        return workspace.arrange(script, "Adding the lessons")


def _remove(workspace: Workspace, files: Files, aside: str) -> None:
    parents = {str(parent) for path in files for parent in PurePosixPath(path).parents[:-1]}
    deepest_first = sorted(parents | {".claude"}, reverse=True)
    lists = {"files": "\0".join(files).encode(), "folders": "\0".join(deepest_first).encode()}
    with workspace.given("lists", lists) as folder:
        script = f"""set -e
            xargs -0 rm -rf -- <{quote(folder)}/files
            xargs -0 rmdir -- <{quote(folder)}/folders || : some hold other files too
            if [ -e {aside} ]; then mkdir -p .claude; mv {aside} {SETTINGS}; fi"""
        workspace.arrange(script, "Removing the lessons")
