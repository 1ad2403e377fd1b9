"""What every workspace starts from: the export, with what the team's `setup` installed."""

from pathlib import Path
from shlex import quote

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.layout import Layout
from lessonloop.core.repo import Repo
from lessonloop.core.terminal import progress
from lessonloop.runner.export import export
from lessonloop.runner.folders import write_files
from lessonloop.runner.sandbox import HOME, PROJECT, Sandbox

SETUP_SECONDS = 1800


def build_base(
    repo: Repo, commit: str | None, layout: Layout, setup: str, sandbox: Sandbox, base: Path
) -> Path:
    export(repo, commit, layout, base / PROJECT)
    # The agent's prompt quotes `git status`, and an agent may commit: neither may show the arm's lessons.
    hidden = "".join(f"/{folder}/\n" for folder in (".claude", *layout.lesson_folders))
    write_files(base / HOME, {".config/git/ignore": hidden.encode()})
    if setup.strip():
        progress("Running `gate.setup`")
        with sandbox.in_base(base) as box:
            script = f'exec "$(command -v bash || echo sh)" -ec {quote(setup)}'
            done = box.shell.run(script, "`gate.setup`", SETUP_SECONDS)
        if done.code:
            raise CouldNotRun(f"`gate.setup` failed ({done.ending}).", f"Correct it in {layout.config}.")
    return base
