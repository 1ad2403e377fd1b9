"""The shipped hooks in a project, run through their registered commands."""

import json
import os
import subprocess

from lessonloop.core.layout import Layout
from lessonloop.core.state import Enrolment
from lessonloop.lessons.registration import SETTINGS, hook_command, hook_files, with_hooks

NO_PIP = "---\ntool: Bash\nmatch: {command: '^pip3? install'}\n---\nUse `uv add`.\n"
LINT_FIRST = (
    "---\ntool: Bash\nmatch: {command: '^git commit'}\nrequires: '^make lint'\n---\nRun `make lint` first.\n"
)
STALE_SCHEMA = "---\nerror: schema is stale\nfix: make schema\n---\nThe schema is generated.\n"
LESSONS = {"hooks/guards/no-pip.md": NO_PIP, "known-cases/stale-schema.md": STALE_SCHEMA}


def payload(event, **fields):
    common = {"session_id": "one", "transcript_path": "/nowhere/one.jsonl", "cwd": "/nowhere"}
    return json.dumps({**common, "hook_event_name": event, **fields}, ensure_ascii=False).encode()


def call(command="", tool="Bash", **tool_input):
    return payload("PreToolUse", tool_name=tool, tool_input=tool_input or {"command": command})


def failure(error="Exit code 1\nschema is stale", **fields):
    about = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "use-1", "error": error}
    return payload("PostToolUseFailure", **about | fields)


class Hooks:
    def __init__(self, project, lessons=LESSONS):
        self.project = project
        project.write({**hook_files(Layout()), SETTINGS: with_hooks(b"", Layout()), **lessons})
        project.run("sync")
        project.commit()

    def enrol(self):
        return Enrolment.create(self.project.repo)

    def start(self, name, folder=None, **environment):
        folder = folder or self.project.root
        return subprocess.Popen(
            ["/bin/sh", "-c", hook_command(name, Layout())],
            cwd=folder,
            env={**os.environ, "CLAUDE_PROJECT_DIR": str(folder), **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def fire(self, name, stdin, folder=None, **environment):
        """The hook's answer. Every use checks that it ended well and quietly."""
        with self.start(name, folder, **environment) as process:
            output, errors = process.communicate(stdin, timeout=60)
        assert (process.returncode, errors) == (0, b"")
        return json.loads(output) if output else {}

    def denial(self, stdin, **options):
        answer = self.fire("guard", stdin, **options).get("hookSpecificOutput", {})
        assert not answer or answer["permissionDecision"] == "deny"
        return answer.get("permissionDecisionReason", "")

    def recalled(self, stdin, **options):
        return (
            self.fire("recall", stdin, **options).get("hookSpecificOutput", {}).get("additionalContext", "")
        )
