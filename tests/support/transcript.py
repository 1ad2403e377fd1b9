"""Builds transcripts in the client's format, a call for each thing that happens."""

import json
import os
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

DECLINED = "The user doesn't want to proceed with this tool use."


class Transcript:
    """`fields` go into every row, such as `entrypoint="sdk-cli"`; None leaves a field out."""

    def __init__(self, cwd="/work/shop", session=None, start=None, **fields):
        self.cwd = str(cwd)
        self.session = session or str(uuid.uuid4())
        self.time = start or datetime.now(UTC)
        self.fields = {"version": "2.1.358", "entrypoint": "cli", "isSidechain": False, **fields}
        self.rows = []

    def row(self, kind, **fields):
        self.time += timedelta(milliseconds=7)
        stamp = self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        common = {"uuid": str(uuid.uuid4()), "timestamp": stamp, "sessionId": self.session, "cwd": self.cwd}
        row = {"type": kind, **common, **self.fields, **fields}
        self.rows.append({name: value for name, value in row.items() if value is not None})
        return self

    def user(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def agent(self, text):
        return self.row(
            "assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]}
        )

    def call(self, tool, tool_input, output="ok", *, failed=False, **fields):
        self.last_call_id = f"toolu_{uuid.uuid4().hex[:24]}"
        use = {"type": "tool_use", "id": self.last_call_id, "name": tool, "input": tool_input}
        self.row("assistant", message={"role": "assistant", "content": [use]})
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": output, "is_error": failed}
        return self.user([result], **fields)

    def runs(self, command, output="ok", **fields):
        return self.call("Bash", {"command": command}, output, **fields)

    def fails(self, command, error, **fields):
        return self.runs(command, f"Exit code 1\n{error}", failed=True, **fields)

    def declines(self, command, feedback):
        said = f"{DECLINED} To tell you how to proceed, the user said:\n{feedback}"
        return self.runs(command, said, failed=True)

    def loads(self, *paths):
        files = [{"path": f"{self.cwd}/{path}"} for path in paths]
        return self.row("attachment", attachment={"type": "instructions", "files": files})

    def fork(self):
        """The same history under a new session id."""
        copy = Transcript(self.cwd, start=self.time, **self.fields)
        copy.rows = [{**row, "sessionId": copy.session} for row in self.rows]
        return copy

    def save(self, path=None):
        """By default where the client would put it, under the scratch CLAUDE_CONFIG_DIR."""
        folder = re.sub("[^A-Za-z0-9]", "-", self.cwd)
        path = path or Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", folder, f"{self.session}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in self.rows)
        path.write_bytes("".join(lines).encode())
        return path
