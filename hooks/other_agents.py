"""Serves Codex, Gemini CLI, Copilot CLI and Cursor from the hooks that Claude Code uses.

It puts their calls into Claude Code's words, and the answers into theirs. Codex and Gemini CLI have no folder
of rules, so it also gives them the standards.
"""

import time

import hook_base
from guard import guard
from hook_base import Clone, Json, Session, as_json, compiled, parse, read, system
from recall import recall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from re import Match
    from typing import Any

    from hook_base import Hook

_TOOLS = {
    **dict.fromkeys(("bash", "Shell", "run_shell_command"), "Bash"),
    **dict.fromkeys(("create", "write_file"), "Write"),
    **dict.fromkeys(("edit", "replace", "str_replace", "insert", "Delete"), "Edit"),
    **dict.fromkeys(("view", "read_file"), "Read"),
    **dict.fromkeys(("grep", "rg", "grep_search", "search_file_content"), "Grep"),
    "glob": "Glob",
    "powershell": "PowerShell",
    "web_fetch": "WebFetch",
}
_FILE_FIELDS = {
    "path": "file_path",
    "absolute_path": "file_path",
    "file_text": "content",
    "old_str": "old_string",
    "new_str": "new_string",
}
_PATCH = "*** Begin Patch"
_WHOLE_PATCH = r"(?ms)\*\*\* Begin Patch.*?(?:^\*\*\* End Patch|\Z)"
_PATCHED_FILE = (
    r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?((?:(?!\*\*\* \w+ File).*\n)*)"
)
_SIDES = ((" ", "-"), (" ", "+"))
_EXIT_CODES = {
    "gemini": r"(?m)^Exit Code: (\d+)\n(?:(?:Signal|Background PIDs|Process Group PGID): .*\n?)*\Z",
    "copilot": r"<(?:shellId: \S+ completed|exited) with exit code (\d+)>\s*\Z",
}
_GEMINI_FRAME = r"\AOutput: (?:\(empty\))?|(?m:^Process Group PGID: .*\s*\Z)"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TRANSCRIPT_END = 4 * 1024 * 1024

Call = tuple[str, Json]
"""A tool and its input."""


def calls_of(tool: str, fields: "Json | str", folder: str = "") -> list[Call]:
    """What another agent's call amounts to in Claude Code's tools. A patch is a call for each file."""
    fields = fields if isinstance(fields, dict) else parse(fields.encode()) or {"input": fields}
    if tool == "str_replace_editor":
        tool = fields.get("command", "")
    name = _TOOLS.get(tool, tool)
    if name in ("Write", "Edit", "Read"):
        fields = {_FILE_FIELDS.get(key, key): value for key, value in fields.items()}
        return [(name, {**fields, "file_path": _from(folder, str(fields.get("file_path", "")))})]
    texts = [text for text in fields.values() if isinstance(text, str) and _PATCH in text]
    patches = [text for text in texts if tool == "apply_patch" or (name == "Bash" and "apply_patch" in text)]
    edits = [
        edit
        for text in patches
        for patch in compiled(_WHOLE_PATCH).finditer(text)
        for edit in _edits_in(patch[0], _folder_after(text[: patch.start()], folder))
    ]
    return edits if edits and tool == "apply_patch" else [(name, fields), *edits]


def _folder_after(line: str, folder: str) -> str:
    """Where the shell stands after `line`, as in `cd api && apply_patch`."""
    if "cd" in line or "pushd" in line:  # a bare patch is spared the imports
        from hook_shell import commands_in_order
        from hook_steps import folder_after

        for command in commands_in_order(line):
            folder = folder_after(command, folder)
    return folder


def _edits_in(patch: str, folder: str) -> list[Call]:
    calls: list[Call] = []
    for action, path, moved_to, body in compiled(_PATCHED_FILE).findall(patch.replace("\r\n", "\n") + "\n"):
        old, new = (
            "".join(f"{line[1:]}\n" for line in body.split("\n") if line[:1] in signs) for signs in _SIDES
        )
        for file in filter(None, (path, moved_to)):
            change = {"content": new} if action == "Add" else {"old_string": old, "new_string": new}
            calls.append(
                ("Write" if action == "Add" else "Edit", {"file_path": _from(folder, file.strip()), **change})
            )
    return calls


class Event:
    def __init__(self, agent: str, clone: Clone, payload: bytes) -> None:
        self.agent, self.clone = agent, clone
        self.fields = fields = parse(payload)
        self.session = Session(str(self._first("session_id", "sessionId", "conversation_id")))
        self.folder = str(fields.get("cwd") or clone.root)
        self.calls = calls_of(
            self._first("tool_name", "toolName"), self._first("tool_input", "toolArgs"), self.folder
        )
        self.warnings: list[str] = []

    def start(self) -> Json:
        """A resumed Codex session has its standards already. Gemini CLI does not save them with a session."""
        has_them = self.agent == "codex" and self.fields.get("source") == "resume"
        standards = {} if has_them else self._standards()
        return self._context([_named(name, one) for name, one in standards.items() if not one["paths"]])

    def before(self) -> Json:
        reasons = [
            self._ask(guard, "PreToolUse", tool_name=tool, tool_input=fields).get("permissionDecisionReason")
            for tool, fields in self.calls
        ]
        if not (reason := "\n\n".join(dict.fromkeys(filter(None, reasons)))):
            return {}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        answers: dict[str, Json] = {
            "codex": {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}},
            "gemini": {"decision": "deny", "reason": reason},
            "copilot": denial,
            "cursor": {"permission": "deny", "agent_message": reason, "user_message": reason},
        }
        return answers[self.agent]

    def after(self) -> Json:
        """As in Claude Code, a failure is told by itself, and then each result in a batch."""
        text, code = self._result()
        tool, fields = self.calls[0]
        said = []
        if code:
            text = (
                f"Exit code {code}\n{text}"
                if tool in hook_base.SHELLS
                else f"<tool_use_error>{text}</tool_use_error>"
            )
            said.append(
                self._ask(recall, "PostToolUseFailure", tool_name=tool, tool_input=fields, error=text)
            )
        elif code is None and "command" in fields:  # as after `;`, only its output can tell how it ended
            self.calls[0] = tool, {"command": f"{fields['command']}\n:"}
        done = [{"tool_name": name, "tool_input": given, "tool_response": text} for name, given in self.calls]
        said.append(self._ask(recall, "PostToolBatch", tool_calls=done))
        return self._context([*(one.get("additionalContext", "") for one in said), *self._scoped_standards()])

    def _ask(self, hook: "Hook", event: str, **fields: object) -> Json:
        about = {"session_id": self.session.id, "agent_id": self._first("agent_id"), "cwd": self.folder}
        answer = hook(self.clone, as_json({**about, "hook_event_name": event, **fields}).encode()) or {}
        self.warnings += [answer["systemMessage"]] if "systemMessage" in answer else []
        return dict(answer.get("hookSpecificOutput", {}))

    def _context(self, parts: list[str]) -> Json:
        if not (text := "\n\n".join(filter(None, parts))):
            return {}
        if self.agent in ("codex", "gemini"):
            return {
                "hookSpecificOutput": {
                    "hookEventName": self.fields["hook_event_name"],
                    "additionalContext": text,
                }
            }
        return {"additional_context" if self.agent == "cursor" else "additionalContext": text}

    def _result(self) -> "tuple[str, int | None]":
        """A call's output, and its exit code where that is known."""
        if error := self._first("error", "error_message"):
            return str(error), 1
        result = self._first("tool_response", "toolResult", "tool_output")
        if self.agent == "cursor":
            shell = parse(str(result).encode())
            return f"{shell.get('stdout', '')}{shell.get('stderr', '')}", shell.get("exitCode", 0)
        is_shell = self.calls[0][0] in hook_base.SHELLS
        if self.agent == "codex":
            return str(result), self._codex_exit_code() if is_shell else 0
        text = str(result.get("llmContent") or result.get("textResultForLlm") or "")
        if self.agent == "gemini":
            text = text.removeprefix("<untrusted_context>\n").removesuffix("</untrusted_context>")
        ending = compiled(_EXIT_CODES[self.agent]).search(text) if is_shell else None
        text = compiled(_GEMINI_FRAME).sub("", text[: ending.start()] if ending else text)
        if ending and int(ending[1]):
            return text, int(ending[1])
        if result.get("error") or result.get("resultType", "success") != "success":
            return text, 1
        # Gemini CLI names the exit code only of a failure. A command that has not ended has none either.
        is_running = (
            is_shell and not ending and (self.agent == "copilot" or self.calls[0][1].get("is_background"))
        )
        return "Command did not complete" if is_running else text, 0

    def _codex_exit_code(self) -> "int | None":
        """Codex tells it only to its transcript, which another thread writes."""
        path, call = self.fields.get("transcript_path"), self._first("tool_use_id")
        for wait in (0, 0.01, 0.05) if path and hook_base.exists(path) else ():
            time.sleep(wait)
            with open(self.fields["transcript_path"], "rb") as file:
                file.seek(max(0, system.fstat(file.fileno()).st_size - _TRANSCRIPT_END))
                text = file.read()
            at = len(text)
            while (at := text.rfind(as_json(call).encode(), 0, at)) >= 0:
                row = parse(text[text.rfind(b"\n", 0, at) + 1 :].partition(b"\n")[0]).get("payload", {})
                if isinstance(code := row.get("item", row).get("exit_code"), int):
                    return code
        return None

    def _standards(self) -> dict[str, Json]:
        folder = f"{self.clone.rules}/standards"
        names = sorted(system.listdir(folder)) if hook_base.exists(folder) else []
        found = {name.removesuffix(".json"): parse(read(f"{folder}/{name}")) for name in names}
        return {name: one for name, one in found.items() if self.agent in one.get("agents", ())}

    def _scoped_standards(self) -> list[str]:
        """Each comes once, after the first call that names a file among its `paths`."""
        scoped = {name: one for name, one in self._standards().items() if one["paths"]}
        paths = self._paths() if scoped else []
        return [
            _named(name, one)
            for name, one in scoped.items()
            if any(_is_among(path, one["paths"]) for path in paths)
            and self.session.claim(f"{self._first('agent_id')}-standard-{name}")
        ]

    def _paths(self) -> list[str]:
        from hook_rules import Call, path_from_root

        named = []
        for tool, fields in self.calls:
            folder = _from(self.folder, str(fields.get("dir_path") or "."))
            words = []
            for command in Call(tool, fields, self.clone.root).commands:
                folder = _from(folder, command.words[-1]) if command.words[:1] == ["cd"] else folder
                words += [_from(folder, word) for word in command.words[1:] if "\0" not in word]
            named += [word for word in words if hook_base.exists(word)] + [fields.get("file_path", "")]
        return [path_from_root(path, self.clone.root) for path in named if path]

    def _first(self, *names: str) -> "Any":
        return next((self.fields[name] for name in names if self.fields.get(name)), "")


def _is_among(path: str, globs: list[str]) -> bool:
    """As in a .gitignore, where the last glob that matches decides."""
    matching = [glob for glob in globs if path and compiled(_pattern_of(glob.removeprefix("!"))).match(path)]
    return bool(matching) and not matching[-1].startswith("!")


def _pattern_of(glob: str) -> str:
    def piece(found: "Match[str]") -> str:
        is_set = len(found[0]) > 1 and found[0][0] == "["
        return _WILDCARDS.get(found[0]) or (found[0].replace("[!", "[^") if is_set else f"\\{found[0]}")

    start = "" if "/" in glob.rstrip("/") else "(?:.*/)?"
    return start + compiled(r"\*\*/?|\[[^]\\]+\]|[^\w/]").sub(piece, glob.strip("/")) + r"(?:/|\Z)"


def _named(lesson: str, standard: Json) -> str:
    return f"[lessonloop: {lesson}]\n{standard['text']}"


def _from(folder: str, path: str) -> str:
    return hook_base.from_folder(folder, path) if folder and path else path


def main(agent: str, stage: str) -> None:
    def serve(clone: Clone, payload: bytes) -> Json:
        event = Event(agent, clone, payload)
        answer = {"start": event.start, "before": event.before, "after": event.after}[stage]()
        return {**answer, "systemMessage": " ".join(event.warnings)} if event.warnings else answer

    hook_base.run(agent, serve)
