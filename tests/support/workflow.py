"""Executes a workflow job's own `run` steps, as GitHub's runner would."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.environment import PROJECT

WORKFLOWS = PROJECT / ".github" / "workflows"

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|&&|\|\||[=!]=|[!(),]|[\w.-]+\(?)")
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_STATUS_FUNCTION = re.compile(r"\b(always|success|failure|cancelled)\(")


@dataclass
class JobResult:
    code: int = 0
    """The exit code of the first step that failed."""
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    skipped: bool = False


def read_workflow(file):
    """`file` is a name in this project's workflows, or a full path."""
    return yaml.load((WORKFLOWS / file).read_text(encoding="utf-8"), yaml.BaseLoader)


def run_job(file, job, cwd, context=None, env=None, uses=None, skip=r"Install "):
    """Run `job` in the checkout `cwd`, and return a `JobResult`.

    `context` gives values by dotted name; any other is empty, and `github.x` is also set as GITHUB_X.
    `uses` maps an action's name to a function of its `with` inputs; other actions do nothing.
    Steps whose name matches `skip` are left out.
    """
    workflow = read_workflow(file)
    with tempfile.TemporaryDirectory() as temp:
        runner = _Runner(Path(cwd), Path(temp), context or {}, env or {}, uses or {})
        return runner.job(workflow.get("env", {}), workflow["jobs"][job], skip)


def _text(value):
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _assignments(text):
    return dict(line.split("=", 1) for line in text.splitlines())


class _Runner:
    def __init__(self, cwd, temp, context, env, uses):
        self.cwd, self.temp, self.uses = cwd, temp, uses
        self.context = {"runner.temp": str(temp), "github.workspace": str(cwd), **context}
        defaults = {
            name.upper().replace(".", "_"): _text(value)
            for name, value in self.context.items()
            if re.fullmatch(r"(github|runner)\.\w+", name) and name != "github.token"
        }
        # A job has a key or a token only where its own `env` asks for one.
        inherited = {k: v for k, v in os.environ.items() if k not in ("ANTHROPIC_API_KEY", "GITHUB_TOKEN")}
        self.env = {**inherited, "CI": "true", "GITHUB_ACTIONS": "true", **defaults, **env}
        self.result = JobResult()

    def job(self, workflow_env, job, skip):
        needs = job.get("needs", [])
        needs = [needs] if isinstance(needs, str) else needs
        ready = all(self.context.get(f"needs.{name}.result", "success") == "success" for name in needs)
        if not self.wanted(job, ready):
            return JobResult(skipped=True)
        self.env |= self.expand_all(workflow_env | job.get("env", {}))
        for step in job["steps"]:
            if not (skip and re.match(skip, step.get("name", ""))) and self.wanted(
                step, not self.result.code
            ):
                self.step(step)
        self.result.outputs = self.expand_all(job.get("outputs", {}))
        return self.result

    def step(self, step):
        if "uses" in step:
            if action := self.uses.get(step["uses"].partition("@")[0]):
                action(self.expand_all(step.get("with", {})))
            return
        files = {name: self.temp / f".{name}" for name in ("ENV", "PATH", "OUTPUT", "STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            ["bash", "-e", "-c", self.expand(step["run"])],
            cwd=self.cwd / self.expand(step.get("working-directory", "")),
            env=self.env
            | self.expand_all(step.get("env", {}))
            | {f"GITHUB_{k}": str(v) for k, v in files.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.take_up(step, done, {name: file.read_text(encoding="utf-8") for name, file in files.items()})

    def take_up(self, step, done, written):
        self.result.log += done.stdout
        self.result.summary += written["STEP_SUMMARY"]
        if step.get("continue-on-error") != "true":
            self.result.code = self.result.code or done.returncode
        self.env |= _assignments(written["ENV"])
        self.env["PATH"] = os.pathsep.join([*reversed(written["PATH"].splitlines()), self.env["PATH"]])
        self.context[f"steps.{step.get('id')}.outcome"] = "failure" if done.returncode else "success"
        for name, value in _assignments(written["OUTPUT"]).items():
            self.context[f"steps.{step.get('id')}.outputs.{name}"] = value

    def wanted(self, part, succeeded):
        condition = part.get("if", "success()").strip().removeprefix("${{").removesuffix("}}")
        return (succeeded or _STATUS_FUNCTION.search(condition)) and self.evaluate(condition, succeeded)

    def expand_all(self, values):
        return {name: self.expand(value) for name, value in values.items()}

    def expand(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: _text(self.evaluate(found[1])), text)

    def evaluate(self, expression, succeeded=True):
        functions = {
            "always": lambda: True,
            "cancelled": lambda: False,
            "success": lambda: succeeded,
            "failure": lambda: not succeeded,
            "format": str.format,
            "fromJSON": json.loads,
        }
        return eval(" ".join(map(self.as_python, _TOKEN.findall(expression))), functions)

    def as_python(self, token):
        if token.startswith("'"):
            return repr(token[1:-1].replace("''", "'"))
        if token in ("true", "false"):
            return token.title()
        if token.startswith("env."):
            return repr(self.env.get(token.removeprefix("env."), ""))
        if token[0].isalpha() and not token.endswith("("):
            return repr(self.context.get(token, ""))
        return _OPERATORS.get(token, token)
