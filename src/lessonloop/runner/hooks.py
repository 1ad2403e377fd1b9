"""Asks the real hooks what they would do with an arm's lessons.

They are the installed program's own, so that a change cannot prove itself by editing `hooks/`.
"""

import compileall
import json
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lessonloop.core import shipped
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, write_files
from lessonloop.core.tools import BASH
from lessonloop.lessons.rules import RULES
from lessonloop.runner.processes import Processes, Worker
from lessonloop.runner.run import Arm

HOOK_SECONDS = 30

# Starting Python costs ten times what a hook does, so one process calls the hook's `main` for each payload.
_HOOK_WORKER = """
import io, os, sys
sys.path.append(os.path.abspath("hooks"))
questions = sys.stdin  # or replacing it would close it
def answer(hook, payload):
    sys.stdin = io.TextIOWrapper(io.BytesIO(payload.encode()))
    __import__(hook).main()
"""


class Hooks:
    """Asks the real hooks what they would do with an arm's lessons.

    It keeps one folder, and changes it from arm to arm: they differ in a lesson or two, out of hundreds.
    """

    def __init__(self, processes: Processes, folder: Path) -> None:
        write_files(folder, shipped.matching("hooks/*.py"))
        (folder / RULES).mkdir(parents=True)
        self._folder = folder
        self._files: Files = {}
        self._worker = Worker(processes, folder, _HOOK_WORKER, HOOK_SECONDS)
        self._lock = threading.Lock()

    def blocking(self, arm: Arm, tool: str, tool_input: Mapping[str, Any]) -> list[str]:
        """The ids of the guards that deny this call."""
        said = self._ask(arm, "guard", hook_event_name="PreToolUse", tool_name=tool, tool_input=tool_input)
        return (
            _lesson_ids(said["permissionDecisionReason"]) if said.get("permissionDecision") == "deny" else []
        )

    def recalled(self, arm: Arm, command: str, error: str) -> list[str]:
        """The ids of the known cases that this failure brings back."""
        call = {"tool_name": BASH, "tool_input": {"command": command}, "error": error}
        said = self._ask(arm, "recall", hook_event_name="PostToolUseFailure", **call)
        return _lesson_ids(said.get("additionalContext", ""))

    def close(self) -> None:
        self._worker.close()

    def _ask(self, arm: Arm, hook: str, **payload: object) -> dict[str, str]:
        files = arm.generated()
        with self._lock:
            if files != self._files:
                self._lay_out(files)
            printed = self._worker.ask(hook, json.dumps(payload, ensure_ascii=False))
        if printed is None:
            raise CouldNotRun(f"The {hook} hook did not answer.", "Run `lessonloop doctor`.")
        return dict(json.loads(printed or "{}").get("hookSpecificOutput", {}))

    def _lay_out(self, files: Files) -> None:
        for path, _ in self._files.items() - files.items():
            (self._folder / path).unlink()
        write_files(self._folder, dict(files.items() - self._files.items()))
        self._files = files


def copy_hooks(folder: Path) -> None:
    """Write the shipped hooks into `folder`, compiled now, since each agent's run works on a copy of them."""
    write_files(folder, shipped.matching("hooks/*.py"))
    compileall.compile_dir(folder / "hooks", quiet=2)


def _lesson_ids(text: str) -> list[str]:
    return re.findall(r"(?m)^\[lessonloop: (.+)\]$", text)
