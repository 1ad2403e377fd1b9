"""`lessonloop demo`: the whole loop on two pretend laptops. Each step runs the product's own commands."""

import json
import os
import secrets
import shlex
import subprocess
import textwrap
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from string import Template

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import apply_changes
from lessonloop.core.git import ANONYMOUS
from lessonloop.core.layout import Layout
from lessonloop.core.state import download_cache
from lessonloop.core.terminal import say
from lessonloop.core.tools import BASH
from lessonloop.demo.starter import LESSONLOOP, Starter, open_starter
from lessonloop.evidence import read_transcript
from lessonloop.lessons.registration import hook_command

BUILD = "python3 tools/build.py"

SHOP = {
    ".gitignore": b"generated/\n__pycache__/\n",
    "schema.txt": b"id\nprice_cents\n",
    "tools/build.py": b"""\
import sys

sys.path.append("generated")
import shop_schema

print("built", shop_schema.FIELDS)
""",
    "tools/codegen.py": b"""\
from pathlib import Path

Path("generated").mkdir(exist_ok=True)
fields = Path("schema.txt").read_text().split()
Path("generated/shop_schema.py").write_text(f"FIELDS = {fields}")
""",
}
"""The files of the pretend project, whose build fails until its code has been generated."""

_USELESS_LESSON = {
    "known-cases/clean-before-codegen.md": b"""\
---
error: FileExistsError.*generated
fix: rm -rf generated
---
Code generation fails on its own earlier output. Delete `generated/` first.
""",
    "evals/clean-before-codegen/case.yaml": b"""\
repro:
  fails: python3 tools/codegen.py && python3 tools/codegen.py
  quiet: ["AssertionError: 2 != 3"]
""",
}

_GATE = ("gate", "--base", "main", "--no-sandbox")

# Enough to find programs. No key and no token is among them.
_INHERITED = ("PATH", "SYSTEMROOT", "LANG")


class _Laptop:
    """A pretend developer's machine: a scratch home, a clone, and an environment of its own."""

    starter: Starter | None = None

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
            "LESSONLOOP_MANAGED_SETTINGS": str(folder / "unmanaged"),
            "CLAUDE_PROJECT_DIR": str(self.clone),
        }

    def run(self, *command: str, stdin: str = "", exits: int = 0) -> str:
        done = subprocess.run(
            command, cwd=self.clone, env=self.environment, input=stdin, capture_output=True, encoding="utf-8"
        )
        return self._output_of(done, exits)

    def _output_of(self, done: subprocess.CompletedProcess[str], exits: int) -> str:
        if done.returncode != exits:
            cause = f"`{shlex.join(done.args)}` exited with {done.returncode}:\n{done.stdout}{done.stderr}"
            raise CouldNotRun(cause, f"The demo stopped there; its files are in {self.home.parent}.")
        return done.stdout or done.stderr

    def git(self, *args: str) -> str:
        return self.run("git", *args).strip()

    def begin(self, *args: str, exits: int = 0) -> Callable[[], str]:
        """Start a lessonloop command. What is returned waits for its output."""
        assert self.starter
        ending = self.starter.start(args, self.clone, self.environment)
        return lambda: self._output_of(ending(), exits)

    def demonstrate(self, *args: str) -> None:
        """Run a lessonloop command, and show it with its output."""
        self.prompt(shlex.join(["lessonloop", *args]))
        _show(self.begin(*args)())

    def prompt(self, command: str) -> None:
        say(f"  {self.name}$ {command}", fg="cyan")

    def hook(self, name: str, payload: Mapping[str, object]) -> str:
        """Run a hook through the command that `init` registers, as Claude Code calls it."""
        return self.run("sh", "-c", hook_command(name, Layout()), stdin=json.dumps(payload))

    def commit(self, message: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--message", message)


def run_demo(folder: Path) -> None:
    say(f"Two developers share a small project. There is no model here, and all is kept in {folder}.")
    first, second = _Laptop(folder / "laptop-1"), _Laptop(folder / "laptop-2")
    with open_starter(folder, first.environment) as starter:
        _set_up(first, second, str(folder / "shop.git"))  # while the starter loads
        first.starter = second.starter = starter
        _tell_the_story(first, second)
    say(f"\nThe lesson, its case and the generated files are in {second.clone}. Delete {folder} when done.")
    say("Next: `lessonloop scan` shows what keeps going wrong in your own sessions.")


def _tell_the_story(first: _Laptop, second: _Laptop) -> None:
    _step("1. Captured: the same failure, in a session on each laptop")
    task = _capture(first, "first")
    _capture(second, "second")
    _step("2. Redacted: the daily run writes a proposal, and its author sees all that would leave")
    _show(f"The first session began: {task}")
    extracted = second.begin("extract")  # the second laptop works meanwhile, and is shown in its turn
    first.demonstrate("extract")
    extracted()
    shared = second.begin("share", "--yes")
    first.demonstrate("share", "--yes")
    second.prompt("lessonloop extract && lessonloop share --yes")
    _show(shared().strip().splitlines()[-1])
    _step("3. Deduplicated and proposed: two proposals become one lesson, on a branch with its case")
    _guess(second)
    refused = second.begin(*_GATE, exits=1)
    branch = _propose(first)
    _step("4. Proven: the gate really runs the case, without the lesson and with it")
    first.demonstrate(*_GATE)
    _step("5. Refused: a plausible lesson whose case passes without it")
    second.prompt(shlex.join(["lessonloop", *_GATE]))
    _show(refused())
    second.git("switch", "main")
    _step("6. Recall: after the merge, the failure brings back its fix")
    first.git("push", "origin", f"{branch}:main")
    _recall(second)


def _show(output: str) -> None:
    say(textwrap.indent(output.strip("\n"), "    "))


def _step(title: str) -> None:
    say(f"\n{title}", bold=True)


def _set_up(first: _Laptop, second: _Laptop, remote: str) -> None:
    first.git("init", "--bare", "--initial-branch=main", remote)
    first.git("init", "--initial-branch=main")
    first.git("remote", "add", "origin", remote)
    apply_changes(first.clone, SHOP)
    first.run(*LESSONLOOP, "init", "--yes")
    first.commit("Start the shop, with lessonloop")
    first.git("push", "--set-upstream", "origin", "main")
    second.git("clone", remote, ".")
    for laptop in (first, second):
        laptop.run(*LESSONLOOP, "install", "--yes", "--no-schedule")


def _capture(laptop: _Laptop, name: str) -> str:
    """Put a bundled session where Claude Code would have, fire the hooks, and return its first prompt."""
    text = Template((files("lessonloop.demo") / "sessions" / f"{name}.jsonl").read_text("utf-8")).substitute(
        cwd=json.dumps(str(laptop.clone))[1:-1],
        minute=f"{datetime.now(UTC):%Y-%m-%dT%H:%M}",
        token="ghp_" + secrets.token_hex(18),
        email=f"orders-{secrets.token_hex(2)}@customer.test",
    )
    path = f".claude/projects/shop/demo-{name}.jsonl"
    apply_changes(laptop.home, {path: text.encode()})
    prompt, *later = read_transcript(laptop.home / path).moments
    session = {"session_id": prompt.session, "transcript_path": str(laptop.home / path), "cwd": prompt.cwd}
    for failure in (moment for moment in later if moment.kind == "failure"):
        laptop.hook("capture", {**session, **_failure_payload(failure.text), "tool_use_id": failure.call_id})
        _show(f"{laptop.name}: {BUILD} -> {failure.text.splitlines()[-1]}")
    laptop.hook("capture", {**session, "hook_event_name": "SessionEnd", "reason": "other"})
    return prompt.text


def _failure_payload(error: str) -> dict[str, object]:
    call = {"tool_name": BASH, "tool_input": {"command": BUILD}}
    return {"hook_event_name": "PostToolUseFailure", **call, "error": error}


def _propose(laptop: _Laptop) -> str:
    laptop.demonstrate("propose", "--no-sandbox")
    laptop.git("fetch")
    branch = laptop.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/lessonloop")
    laptop.git("switch", branch)
    for path in laptop.git("diff", "--name-only", "main", "--", "known-cases", "evals").splitlines()[::-1]:
        laptop.prompt(f"cat {path}")
        _show((laptop.clone / path).read_text("utf-8"))
    return branch


def _guess(laptop: _Laptop) -> None:
    laptop.git("switch", "--create", "a-guess")
    apply_changes(laptop.clone, _USELESS_LESSON)
    laptop.begin("sync")()
    laptop.commit("Add a guess")


def _recall(laptop: _Laptop) -> None:
    laptop.prompt(f"git pull && {BUILD}")
    laptop.git("pull")
    error = laptop.run(*BUILD.split(), exits=1)
    _show(error.splitlines()[-1])
    answer = json.loads(laptop.hook("recall", {"session_id": "demo-next", **_failure_payload(error)}))
    say("  The hook tells the agent:")
    _show(answer["hookSpecificOutput"]["additionalContext"])
