"""Guards that require a step first: the recall hook notes each success, and the guard hook asks for one."""

import functools

import hook_edits
from hook_line import Line
from hook_matching import Call
from hook_outcome import exited_well, was_run
from hook_payload import Json
from hook_session import Session

_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_SUBAGENTS = ("Task", "Agent")
_HEARD = "batch"
"""The note that results are being recorded in this session."""


class Steps:
    """The steps of one session, for the length of one event."""

    def __init__(self, session: Session, root: str, folder: str) -> None:
        self.session = session
        self.root = root
        self.folder = folder or root

    def concerns(self, call: Call, rule: Json) -> bool:
        return call.is_blocked_by(rule) or bool(self._line(call.tool, call.fields, rule).steps)

    def denies(self, lesson: str, call: Call, rule: Json) -> bool:
        """Whether to deny a call. Where a success could not be known of, none is denied."""
        line = self._line(call.tool, call.fields, rule)
        is_denied = (
            call.is_blocked_by(rule)
            and not line.is_covered(has_passed=False)
            and not ((not line.commands or line.is_covered(has_passed=True)) and self._has_passed(lesson))
            and self._is_recording(lesson)
        )
        if line.steps and not is_denied:
            self.session.keep(f"started-{lesson}")
        return is_denied

    def record(self, lesson: str, calls: list[Json], rule: Json) -> None:
        """Take in the results of a batch, in order."""
        if self.session.kept(_HEARD) is None:
            self.session.claim(_HEARD)
        has_passed = False
        for call in calls:
            tool, fields, result = call["tool_name"], call["tool_input"], str(call.get("tool_response", ""))
            if not isinstance(fields, dict) or not was_run(result):
                continue
            line = self._line(tool, fields, rule)
            if line.writes or self._is_edit(tool, fields):
                has_passed = False
                self.session.forget(f"passed-{lesson}")
            # The digest is taken after the whole batch, so it would not show what these change.
            if tool in _SUBAGENTS or line.edits(0, len(line.commands)):
                has_passed = False
            if line.steps and exited_well(result) and not fields.get("run_in_background"):
                has_passed = has_passed or line.passed(result)
        if has_passed:
            self.session.keep(f"passed-{lesson}", self._digest)

    def record_failure(self, lesson: str) -> None:
        """A failure is reported at once, before the rest of its batch has run."""
        self.session.forget(f"started-{lesson}")

    def _has_passed(self, lesson: str) -> bool:
        then = self.session.kept(f"passed-{lesson}")
        return then is not None and (not then or self._digest in ("", then))

    def _is_recording(self, lesson: str) -> bool:
        """False if the step was started and no result has ever come, or if no note can be kept."""
        is_deaf = self.session.kept(f"started-{lesson}") is not None and self.session.kept(_HEARD) is None
        return not is_deaf and self.session.keep("denied", lesson)

    def _is_edit(self, tool: str, fields: Json) -> bool:
        path = str(fields.get("file_path") or fields.get("notebook_path") or "")
        return tool in _EDITS and hook_edits.is_inside(path, self.folder, self.root)

    def _line(self, tool: str, fields: Json, rule: Json) -> Line:
        return Line(
            str(fields.get("command", "")) if tool.lower() == "bash" else "", rule, self.folder, self.root
        )

    @functools.cached_property
    def _digest(self) -> str:
        from hook_tree import digest

        return digest(self.root)
