"""Builds sessions in the formats of Codex, Gemini CLI and Copilot CLI, as they are in a terminal.

The rows are those of the pinned clients, less the fields that nobody reads.
"""

import hashlib
import json
import os
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path


class OtherTranscript:
    def __init__(self, cwd="/work/shop"):
        self.cwd, self.session, self.time, self.rows = str(cwd), str(uuid.uuid4()), datetime.now(UTC), []
        self.begin()

    def now(self):
        self.time += timedelta(milliseconds=7)
        return self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def fails(self, command, error):
        return self.runs(command, error, 1)

    @property
    def content(self):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows).encode()

    def save(self, path=None):
        """By default where the client would put it."""
        path = path or self.place()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.content)
        return path


def new_id():
    return f"call_{uuid.uuid4().hex[:24]}"


class CodexTranscript(OtherTranscript):
    agent, variable = "codex", "CODEX_HOME"

    def place(self):
        home = Path(os.environ.get(self.variable, Path.home() / ".codex"))
        return home / "sessions" / f"{self.time:%Y/%m/%d/rollout-%Y-%m-%dT00-00-00}-{self.session}.jsonl"

    def row(self, kind, /, **payload):
        self.rows.append({"timestamp": self.now(), "type": kind, "payload": payload})
        return self

    def message(self, role, text):
        return self.row("response_item", type="message", role=role, content=[{"text": text}])

    def item(self, **item):
        return self.row("event_msg", type="item_completed", item=item)

    def begin(self):
        self.row("session_meta", id=self.session, cwd=self.cwd, originator="codex-tui", source="cli")
        self.message(
            "user", "# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>\nBe kind.\n</INSTRUCTIONS>"
        )
        self.message("user", "<environment_context>\n<shell>bash</shell>\n</environment_context>")

    def user(self, text):
        self.row("event_msg", type="task_started", turn_id=new_id()).message("user", text)
        return self.item(type="UserMessage", id=new_id(), content=[{"type": "text", "text": text}])

    def says(self, text):
        return self.message("assistant", text)

    def call(self, name, arguments, output):
        self.last_call_id = call_id = new_id()
        self.row(
            "response_item", type="function_call", name=name, arguments=json.dumps(arguments), call_id=call_id
        )
        return self.row("response_item", type="function_call_output", call_id=call_id, output=output)

    def runs(self, command, output="ok", code=0, **fields):
        framed = f"Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return self.call("exec_command", {"cmd": command, **fields}, framed)

    def stops(self, command, words):
        self.call("exec_command", {"cmd": command}, "Wall time: 2.4 seconds\naborted by user")
        return self.row("event_msg", type="turn_aborted", reason="interrupted").user(words)


class GeminiTranscript(OtherTranscript):
    agent, variable = "gemini", "GEMINI_CLI_HOME"

    @property
    def project_hash(self):
        return hashlib.sha256(self.cwd.encode()).hexdigest()

    def project(self, name):
        """The project's folder, with the log that only the interactive client keeps."""
        folder = Path(os.environ.get(self.variable, Path.home())) / ".gemini" / "tmp" / name
        folder.mkdir(parents=True, exist_ok=True)
        log = folder / "logs.json"
        earlier = json.loads(log.read_text()) if log.exists() else []
        log.write_text(json.dumps([*earlier, {"sessionId": self.session}]))
        return folder

    def place(self):
        folder = self.project(f"shop-{self.project_hash[:4]}")
        (folder / ".project_root").write_text(self.cwd)
        return folder / "chats" / f"session-{self.session[:8]}.jsonl"

    def save_as_document(self):
        """As older versions did."""
        messages = list({row["id"]: row for row in self.rows if "id" in row}.values())
        path = self.project(self.project_hash) / "chats" / f"session-{self.session[:8]}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({**self.rows[0], "messages": messages}, indent=2))
        return path

    def row(self, kind, content, **fields):
        self.rows.append(
            {"id": new_id(), "timestamp": self.now(), "type": kind, "content": content, **fields}
        )
        self.rows.append({"$set": {"lastUpdated": self.now()}})
        return self

    def begin(self):
        self.rows.append(
            {"sessionId": self.session, "projectHash": self.project_hash, "startTime": self.now()}
        )
        context = {"id": "1", "type": "user", "content": [{"text": "<session_context>\n</session_context>"}]}
        self.rows.append({"$set": {"messages": [context]}})

    def user(self, text):
        return self.row("user", [{"text": text}])

    def says(self, text):
        return self.row("gemini", text, model="gemini-2.5-pro")

    def call(self, name, arguments, status="success", **response):
        call_id = new_id()
        result = [{"functionResponse": {"id": call_id, "name": name, "response": response}}]
        call = {"id": call_id, "name": name, "args": arguments, "result": result, "status": status}
        self.says("").rows.append({**self.rows[-2], "toolCalls": [call]})
        return self.row("user", result)

    def runs(self, command, output="ok", code=0, **fields):
        framed = f"Output: {output}\n" + f"Exit Code: {code}\n" * bool(code) + "Process Group PGID: 7"
        said = f"<untrusted_context>\n{framed}\n</untrusted_context>"
        return self.call("run_shell_command", {"command": command, **fields}, output=said)

    def stops(self, command, words):
        error = "[Operation Cancelled] Reason: Operation cancelled by user"
        return self.call("run_shell_command", {"command": command}, "cancelled", error=error).user(words)


class CopilotTranscript(OtherTranscript):
    agent, variable = "copilot", "COPILOT_HOME"

    def place(self):
        home = Path(os.environ.get(self.variable, Path.home() / ".copilot"))
        return home / "session-state" / self.session / "events.jsonl"

    def row(self, kind, **data):
        self.rows.append({"type": kind, "data": data, "id": new_id(), "timestamp": self.now()})
        return self

    def begin(self):
        self.row("session.start", sessionId=self.session, context={"cwd": self.cwd})

    def user(self, text, **fields):
        self.row("user.message", content=text, **{"delivery": "idle", **fields})
        if len(self.rows) == 2:
            self.row("system.message", role="system", content="You are an interactive tool.")
        return self

    def says(self, text):
        return self.row("assistant.message", content=text)

    def call(self, name, arguments, output="", **error):
        call_id = new_id()
        self.row("tool.execution_start", toolCallId=call_id, toolName=name, arguments=arguments)
        ending = {"error": error} if error else {"result": {"content": output}}
        return self.row("tool.execution_complete", toolCallId=call_id, success=not error, **ending)

    def runs(self, command, output="ok", code=0):
        return self.call(
            "bash", {"command": command}, f"{output}\n<shellId: 0 completed with exit code {code}>"
        )

    def stops(self, command, words):
        said = f"The user rejected this tool call. User feedback: {words}"
        return self.call("bash", {"command": command}, message=said, code="denied")


OTHER_TRANSCRIPTS = (CodexTranscript, GeminiTranscript, CopilotTranscript)
