"""Puts an arm's lessons into a workspace for as long as the agent works, where git does not notice them."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from shlex import join, quote

from lessonloop.core.files import Files
from lessonloop.core.layout import Layout
from lessonloop.lessons.paths import LOADED_FOLDERS
from lessonloop.lessons.registration import LOCAL_SETTINGS, SETTINGS
from lessonloop.lessons.rules import RULES
from lessonloop.runner.run import Arm
from lessonloop.runner.workspace import Workspace

_SET_ASIDE = (SETTINGS, LOCAL_SETTINGS)


def lesson_folders(layout: Layout) -> list[str]:
    """Every folder that may hold a lesson during a run."""
    return [*layout.lesson_folders, *LOADED_FOLDERS]


@contextlib.contextmanager
def lessons_in_place(workspace: Workspace, arm: Arm) -> Iterator[str]:
    """Put the arm's lessons into the workspace for the agent, and take them out again before grading.

    Yields the text of the team's settings file, which is set aside meanwhile.
    """
    files = {**arm.sources(), **arm.generated()}
    hidden, _, settings = _add_lessons(workspace, files).partition("\n")
    yield settings.removeprefix("\ufeff")
    _remove_lessons(workspace, [*files, *hidden.split()])


def _add_lessons(workspace: Workspace, files: Files) -> str:
    """Returns a line with the `.gitignore` files that it wrote, and then the team's settings."""
    own, git = quote(workspace.box.own), quote(workspace.git)
    # The prompt quotes `git status`, and an agent may commit. The nearest `.gitignore` overrules the team's.
    # Both arms get these, and so the same folders.
    with workspace.given("lessons", files) as folder:
        script = f"""set -e
            rm -rf {RULES}/guards {RULES}/known-cases
            for folder in {join(lesson_folders(workspace.layout))}; do
                mkdir -p "./$folder"
                [ ! -e "./$folder/.gitignore" ] || continue
                echo '*' >"./$folder/.gitignore"; printf '%s ' "$folder/.gitignore"
            done
            echo
            [ ! -e {SETTINGS} ] || cat {SETTINGS}
            for file in {join(_SET_ASIDE)}; do
                [ -e $file ] || continue
                {git} --git-dir=.git update-index --skip-worktree $file >/dev/null 2>&1 || : it is not tracked
                mv $file {own}
            done
            cp -R {quote(folder)}/. ."""
        return workspace.arrange(script, "Adding the lessons")


def _remove_lessons(workspace: Workspace, paths: list[str]) -> None:
    own, git = quote(workspace.box.own), quote(workspace.git)
    parents = {str(parent) for path in paths for parent in PurePosixPath(path).parents[:-1]}
    lists = {"files": "\0".join(paths).encode(), "folders": "\0".join(sorted(parents, reverse=True)).encode()}
    with workspace.given("lists", lists) as folder:
        script = f"""set -e
            xargs -0 rm -rf -- <{quote(folder)}/files
            xargs -0 rmdir -- <{quote(folder)}/folders || : some hold other files too
            for file in {join(_SET_ASIDE)}; do
                [ -e {own}/"${{file##*/}}" ] || continue
                mkdir -p .claude; mv {own}/"${{file##*/}}" $file
                {git} --git-dir=.git update-index --no-skip-worktree $file || : it is not tracked
            done"""
        workspace.arrange(script, "Removing the lessons")
