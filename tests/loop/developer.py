"""A developer with a laptop and a clone of their own, who types into the real client."""

import contextlib
import json
import os
import subprocess
from unittest import mock

from tests.support.environment import CLAUDE, DUMMY_KEY, scratch_environment
from tests.support.terminal import Terminal

_OWN = ("HOME", "LESSONLOOP_HOME", "CLAUDE_CONFIG_DIR")


class Developer:
    def __init__(self, remote, folder):
        self.home = folder
        self.environment = {name: scratch_environment(folder)[name] for name in _OWN}
        self.project = remote.clone(folder / "shop")
        self.printed = self.run("install", "--yes", "--no-schedule")

    def run(self, *args):
        with mock.patch.dict(os.environ, self.environment):
            return self.project.run(*args).output

    @contextlib.contextmanager
    def session(self):
        """Yields a function that types a prompt, and waits for the words that end the agent's answer."""
        self._get_past_first_run_dialogs()
        environment = {**os.environ, **self.environment, "TERM": "xterm-256color"}
        options = "--permission-mode", "dontAsk", "--allowedTools", "Bash"
        with Terminal(CLAUDE, *options, cwd=self.project.root, env=environment, rows=120) as terminal:

            def say(prompt, until=""):
                for keys, shown in ((prompt, prompt.split()[-1]), ("\r", until)):
                    terminal.type(keys)
                    terminal.wait_for(shown, anywhere=True)

            terminal.wait_for("don't ask on", anywhere=True)
            yield say
            say("/exit")
            assert terminal.finish() == 0

    def headless(self, prompt, folder):
        command = [CLAUDE, "-p", "--permission-mode", "dontAsk", "--allowedTools", "Bash"]
        environment = {**os.environ, **self.environment}
        subprocess.run(command, input=prompt.encode(), cwd=folder, env=environment, check=True)

    def _get_past_first_run_dialogs(self):
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
            "projects": {str(self.project.root): {"hasTrustDialogAccepted": True}},
        }
        (self.home / ".claude").mkdir(exist_ok=True)
        (self.home / ".claude" / ".claude.json").write_text(json.dumps(answered))
