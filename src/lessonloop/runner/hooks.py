"""Asks the real hooks what they would do with an arm's lessons.

They are the installed program's own, so that a change cannot prove itself by editing `hooks/`.
"""

import compileall
import itertools
import json
import re
import threading
from pathlib import Path

from lessonloop.core import shipped
from lessonloop.core.errors import CouldNotRun
from lessonloop.core.files import Files, write_files
from lessonloop.core.tools import BASH
from lessonloop.lessons.case import EarlierCall, ReplayCall
from lessonloop.lessons.rules import RULES
from lessonloop.runner.processes import Processes, Worker
from lessonloop.runner.rule_index import RuleIndex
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

    A hook looks at every rule file on each call. So its folder holds only those that could match, and the
    cases of thousands of lessons take no longer each than those of a few.
    """

    def __init__(self, processes: Processes, folder: Path) -> None:
        write_files(folder, shipped.matching("hooks/*.py"))
        for kind in ("guards", "known-cases"):
            (folder / RULES / kind).mkdir(parents=True)
        self._folder = folder
        self._files: Files = {}
        self._index = RuleIndex()
        self._worker = Worker(processes, folder, _HOOK_WORKER, HOOK_SECONDS)
        self._lock = threading.Lock()
        self._sessions = itertools.count()

    def blocking(self, arm: Arm, call: ReplayCall) -> list[str]:
        """The ids of the guards that deny this call, in a new session that has made its earlier calls."""
        with self._lock:
            self._lay_out(arm, [call.input, *(earlier.input for earlier in call.after)])
            session = f"replay-{next(self._sessions)}"
            for earlier in call.after:
                result = self._denial(session, earlier) or _result_of(earlier)
                done = {"tool_name": earlier.tool, "tool_input": earlier.input, "tool_response": result}
                self._ask("recall", hook_event_name="PostToolBatch", session_id=session, tool_calls=[done])
            return _lesson_ids(self._denial(session, call))

    def recalled(self, arm: Arm, command: str, error: str) -> list[str]:
        """The ids of the known cases that this failure brings back."""
        call = {"tool_name": BASH, "tool_input": {"command": command}, "error": error}
        with self._lock:
            self._lay_out(arm, error)
            said = self._ask("recall", hook_event_name="PostToolUseFailure", **call)
        return _lesson_ids(said.get("additionalContext", ""))

    def close(self) -> None:
        self._worker.close()

    def _denial(self, session: str, call: ReplayCall | EarlierCall) -> str:
        """The result that the agent gets for a denied call; empty for any other."""
        about = {"session_id": session, "tool_name": call.tool, "tool_input": call.input}
        said = self._ask("guard", hook_event_name="PreToolUse", **about)
        if said.get("permissionDecision") != "deny":
            return ""
        return f"PreToolUse:{call.tool} hook error:\n{said['permissionDecisionReason']}"

    def _ask(self, hook: str, **payload: object) -> dict[str, str]:
        printed = self._worker.ask(hook, _as_json(payload))
        if printed is None:
            raise CouldNotRun(f"The {hook} hook did not answer.", "Run `lessonloop doctor`.")
        return dict(json.loads(printed or "{}").get("hookSpecificOutput", {}))

    def _lay_out(self, arm: Arm, searched: object) -> None:
        """Leave in the folder those of the arm's rules that could match this part of a payload."""
        files = self._index.possible(arm, _as_json(searched))
        for path, _ in self._files.items() - files.items():
            (self._folder / path).unlink()
        for path, content in files.items() - self._files.items():
            (self._folder / path).write_bytes(content)
        self._files = files


def copy_hooks(folder: Path) -> None:
    """Write the shipped hooks into `folder`, compiled now, since each agent's run works on a copy of them."""
    write_files(folder, shipped.matching("hooks/*.py"))
    compileall.compile_dir(folder / "hooks", quiet=2)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _result_of(call: EarlierCall) -> str:
    if not call.fails:
        return ""
    return "Exit code 1" if call.tool == BASH else "<tool_use_error>It failed.</tool_use_error>"


def _lesson_ids(text: str) -> list[str]:
    return re.findall(r"(?m)^\[lessonloop: (.+)\]$", text)
