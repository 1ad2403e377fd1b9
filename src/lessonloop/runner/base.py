"""What every workspace starts from: the export, with what the team's `setup` installed."""

import os
from pathlib import Path
from shlex import join, quote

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
            script = f'exec env {join(_proxies())} "$(command -v bash || echo sh)" -ec {quote(setup)}'
            done = box.shell.run(script, "`gate.setup`", SETUP_SECONDS)
        if done.code:
            raise CouldNotRun(f"`gate.setup` failed ({done.ending}).", f"Correct it in {layout.config}.")
    return base


def _proxies() -> list[str]:
    """A network may be reachable only through these. One that holds a password is a secret."""
    proxies = (name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "no_proxy"))
    return [f"{name}={os.environ[name]}" for name in proxies if "@" not in os.environ[name]]
