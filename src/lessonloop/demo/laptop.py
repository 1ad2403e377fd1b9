"""A pretend laptop: a clone with a home of its own, on which the real commands and hooks run."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path

from lessonloop.capture.registration import hook_command
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import ANONYMOUS
from lessonloop.core.layout import Layout
from lessonloop.core.state import download_cache
from lessonloop.core.terminal import say

# Enough to find programs and to download the name model. No key and no token is among them.
_INHERITED = ("PATH", "SYSTEMROOT", "LANG", "SSL_CERT_", "HF_HUB_", "HF_ENDPOINT", "REQUESTS_CA_BUNDLE")


class Laptop:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.home = folder
        self.clone = folder / "shop"
        (folder / "tmp").mkdir(parents=True)
        self.clone.mkdir()
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_INHERITED) or name.upper().endswith("_PROXY")
        }
        self.environment = {
            **inherited,
            **ANONYMOUS,
            **dict.fromkeys(("HOME", "USERPROFILE"), str(folder)),
            **dict.fromkeys(("TMPDIR", "TEMP"), str(folder / "tmp")),
            "PYTHONUTF8": "1",
            "LESSONLOOP_HOME": str(folder / "state"),
            "LESSONLOOP_CACHE": str(download_cache()),
            "LESSONLOOP_CLAUDE": str(folder / "no-claude"),
            "CLAUDE_PROJECT_DIR": str(self.clone),
        }

    def run(self, *command: str, stdin: str = "", exits: int = 0) -> str:
        done = subprocess.run(
            command, cwd=self.clone, env=self.environment, input=stdin, capture_output=True, encoding="utf-8"
        )
        if done.returncode != exits:
            cause = f"`{shlex.join(command)}` exited with {done.returncode}:\n{done.stdout}{done.stderr}"
            raise CouldNotRun(cause, f"The demo stopped there; its files are in {self.home.parent}.")
        return done.stdout or done.stderr

    def git(self, *args: str) -> str:
        return self.run("git", *args).strip()

    def lessonloop(self, *args: str, stdin: str = "", exits: int = 0) -> str:
        return self.run(sys.executable, "-m", "lessonloop", *args, stdin=stdin, exits=exits)

    def demonstrate(self, *args: str, exits: int = 0) -> None:
        self.prompt(shlex.join(["lessonloop", *args]))
        show(self.lessonloop(*args, exits=exits))

    def prompt(self, command: str) -> None:
        say(f"  {self.name}$ {command}", fg="cyan")

    def hook(self, name: str, payload: Mapping[str, object]) -> str:
        """Through the command that `init` registers, as Claude Code calls it."""
        return self.run("sh", "-c", hook_command(name, Layout()), stdin=json.dumps(payload))

    def commit(self, message: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--message", message)


def show(output: str) -> None:
    say(textwrap.indent(output.strip("\n"), "    "))
