"""The pinned Codex, Gemini CLI and Copilot CLI, each with a scripted model on loopback.

A script is a list of `Use`, in the client's own names for tools. `.ci/run` installs the clients.
"""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.environment import DUMMY_KEY, NOWHERE, PROJECT
from tests.support.model_api import ModelApi, Use

PROGRAMS = PROJECT / ".cache" / "agents" / "node_modules" / ".bin"
NODE = shutil.which("node")
SECONDS = 120


class Client:
    name = ""

    def __init__(self, home):
        if not (NODE and (PROGRAMS / self.name).exists()):
            pytest.skip(f"needs the pinned {self.name}")
        self.home = home

    def session(self, folder, prompt, *turns):
        """Run one session in which the model makes these calls. Return the text of each of its requests."""
        with self.model(prompt, turns) as model:
            done = self.run(folder, *self.arguments(prompt), url=model.url)
        assert done.returncode == 0, done.stdout + done.stderr
        return model.texts

    def run(self, folder, *arguments, url=NOWHERE):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": SECONDS}
        environment = self.environment(url)
        return subprocess.run([PROGRAMS / self.name, *arguments], cwd=folder, env=environment, **options)

    def environment(self, url):
        """Whatever else a client would reach for leads nowhere."""
        proxies = {"HTTPS_PROXY": NOWHERE, "HTTP_PROXY": NOWHERE, "NO_PROXY": "127.0.0.1"}
        path = os.pathsep.join([os.environ["PATH"], str(Path(NODE).parent)])
        # Copilot CLI does not start without the system's certificates.
        inherited = {name: value for name, value in os.environ.items() if name != "SSL_CERT_DIR"}
        return {**inherited, **proxies, "PATH": path, **self.set_up(url)}


class Codex(Client):
    name = "codex"

    def __init__(self, home):
        super().__init__(home)
        self.config = home / ".codex" / "config.toml"
        self.config.parent.mkdir(exist_ok=True)
        self.config.write_text(
            'model = "gpt-5.5"\nmodel_provider = "stand_in"\ncheck_for_update_on_startup = false\n'
            'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\n"
        )

    def shell(self, line):
        return Use("exec_command", {"cmd": line})

    def write(self, path, text):
        added = "".join(f"+{line}\n" for line in text.splitlines())
        return Use("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n")

    def edit(self, path, old, new):
        return Use(
            "apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        )

    def trust(self, folder):
        self._add(f'[projects.{json.dumps(str(folder))}]\ntrust_level = "trusted"\n')

    def hooks(self, folder):
        """What Codex says of each hook that it finds there."""
        asked = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
        ]
        command = [PROGRAMS / self.name, *self._options(NOWHERE), "app-server"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            command, cwd=folder, env=self.environment(NOWHERE), text=True, **pipes
        ) as server:
            print(*map(json.dumps, asked), sep="\n", file=server.stdin, flush=True)
            answer = next(one for one in map(json.loads, server.stdout) if one.get("id") == 2)
        return answer["result"]["data"][0]["hooks"]

    def approve(self, folder):
        """Approve the hooks there in this scratch home, as a person does with `/hooks`."""
        for hook in self.hooks(folder):
            self._add(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def _add(self, table):
        self.config.write_text(self.config.read_text() + table)

    def _options(self, url):
        provider = f'{{name="stand-in", base_url="{url}/v1", env_key="STAND_IN_KEY", wire_api="responses"}}'
        return "-c", f"model_providers.stand_in={provider}"

    def run(self, folder, *arguments, url=NOWHERE):
        return super().run(folder, *self._options(url), *arguments, url=url)

    def arguments(self, prompt):
        return "exec", prompt

    def set_up(self, url):
        return {"STAND_IN_KEY": DUMMY_KEY}

    def model(self, prompt, turns):
        def reply(path, body):
            taken = sum(item.get("type", "").endswith("_call_output") for item in body["input"])
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Done."}],
            }
            if taken < len(turns):
                use = turns[taken]
                item = {"type": "custom_tool_call", "input": use.input}
                if isinstance(use.input, dict):
                    item = {"type": "function_call", "arguments": json.dumps(use.input)}
                item |= {"name": use.tool, "call_id": f"call_{taken}"}
            response = {"response": {"id": f"resp_{taken}"}}
            events = {"created": response, "output_item.done": {"item": item}, "completed": response}
            return [{"type": f"response.{name}", **fields} for name, fields in events.items()]

        return _Streams(reply)


class Gemini(Client):
    name = "gemini"

    def __init__(self, home):
        super().__init__(home)
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        (home / ".gemini").mkdir(exist_ok=True)
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings))

    def shell(self, line):
        return Use("run_shell_command", {"command": line})

    def write(self, path, text):
        return Use("write_file", {"file_path": path, "content": text})

    def edit(self, path, old, new):
        return Use(
            "replace", {"file_path": path, "old_string": old, "new_string": new, "instruction": "Edit"}
        )

    def arguments(self, prompt):
        return "--yolo", "--model", "gemini-2.5-pro", "--prompt", prompt

    def set_up(self, url):
        return {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "HTTPS_PROXY": "",  # it would send its model's requests there too
            "HTTP_PROXY": "",
        }

    def model(self, prompt, turns):
        def reply(path, body):
            taken = sum("functionResponse" in part for one in body["contents"] for part in one["parts"])
            part = {"text": "Done."}
            if taken < len(turns):
                part = {"functionCall": {"name": turns[taken].tool, "args": turns[taken].input}}
            return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]

        return _Streams(reply)


class Copilot(Client):
    name = "copilot"

    def shell(self, line):
        return Use("bash", {"command": line, "description": "Run it"})

    def write(self, path, text):
        return Use("create", {"path": path, "file_text": text})

    def edit(self, path, old, new):
        return Use("edit", {"path": path, "old_str": old, "new_str": new})

    def arguments(self, prompt):
        return "--prompt", prompt

    def set_up(self, url):
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_ALLOW_ALL": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }

    def model(self, prompt, turns):
        api = _Messages()
        api.script(prompt, *turns)
        return api


CLIENTS = (Codex, Gemini, Copilot)


class _Messages(ModelApi):
    @property
    def texts(self):
        return [_all_text(request.body) for request in self.requests]

    def __exit__(self, *_):
        self.close()


class _Streams(ThreadingHTTPServer):
    """Answers each request with the server-sent events that `reply` gives."""

    daemon_threads = True

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _StreamHandler)
        self.url, self.reply, self.texts = f"http://127.0.0.1:{self.server_port}", reply, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _StreamHandler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.texts.append(_all_text(body))
        payload = "".join(
            f"data: {json.dumps(one)}\n\n" for one in self.server.reply(self.path, body)
        ).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)


def _all_text(value):
    if isinstance(value, dict | list):
        return "\n".join(map(_all_text, value.values() if isinstance(value, dict) else value))
    return str(value)
