"""Executes a workflow job's own `run` steps, as GitHub's runner would."""

import functools
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml

from lessonloop.core.repo import Repo
from lessonloop.models.kinds import SECRETS
from lessonloop.setup.parts import PARTS, connect_git, lock_sections
from tests.support.environment import PROJECT

WORKFLOWS = PROJECT / ".github" / "workflows"
ACTION = PROJECT / ".github" / "lessonloop"

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|&&|\|\||[=!]=|[!(),]|[\w.-]+\(?)")
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_STATUS_FUNCTION = re.compile(r"\b(always|success|failure|cancelled)\(")


@dataclass
class JobResult:
    code: int = 0
    """The exit code of the first step that failed."""
    log: str = ""
    step_logs: list = field(default_factory=list)
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    skipped: bool = False
    parts: list | None = None
    """What the job asked the shared action for; None if it did not use it."""


def read_workflow(file):
    """`file` is a name in this project's workflows, or a full path."""
    return yaml.load((WORKFLOWS / file).read_text(encoding="utf-8"), yaml.BaseLoader)


def run_job(file, job, cwd, context=None, env=None, uses=None, skip=r"Install "):
    """Run `job` in the checkout `cwd`, and return a `JobResult`.

    `context` gives values by dotted name; any other is empty, and `github.x` is also set as GITHUB_X.
    `uses` maps an action's name to a function of its `with` inputs, which may return a dict of outputs;
    other actions do nothing.
    Steps whose name matches `skip` are left out. That includes the shared action's "Install lessonloop":
    this environment then stands in, without the packages and the client that the job's `parts` leave out.
    """
    workflow = read_workflow(file)
    with tempfile.TemporaryDirectory() as temp:
        runner = _Runner(Path(cwd), Path(temp), context or {}, env or {}, uses or {})
        return runner.job(workflow.get("env", {}), workflow["jobs"][job], skip)


def _text(value):
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _assignments(text):
    return dict(line.split("=", 1) for line in text.splitlines())


@functools.cache
def _modules_outside(parts):
    """The top-level modules that the lock has only for other parts."""
    sections = lock_sections((ACTION / "requirements.txt").read_text(encoding="utf-8"))
    names = {part: {line.partition("==")[0] for line in lines} for part, lines in sections.items()}
    absent = set().union(*names.values()) - set().union(*(names.get(part, ()) for part in ("", *parts)))
    return sorted(
        module
        for module, owners in _owners().items()
        if {re.sub(r"[_.]", "-", owner.lower()) for owner in owners} <= absent
    )


_owners = functools.cache(packages_distributions)


class _Runner:
    def __init__(self, cwd, temp, context, env, uses):
        self.cwd, self.temp, self.uses = cwd, temp, uses
        self.context = {
            "runner.temp": str(temp),
            "github.workspace": str(cwd),
            "github.server_url": "https://github.invalid",
            # So that no job reaches a real API.
            **{f"vars.{name}": value for name, value in os.environ.items() if name.endswith("_BASE_URL")},
            **context,
        }
        defaults = {
            name.upper().replace(".", "_"): _text(value)
            for name, value in self.context.items()
            if re.fullmatch(r"(github|runner)\.\w+", name) and name != "github.token"
        }
        # A job has a key or a token only where its own `env` asks for one.
        inherited = {k: v for k, v in os.environ.items() if k not in (*SECRETS, "GITHUB_TOKEN")}
        self.env = {**inherited, "CI": "true", "GITHUB_ACTIONS": "true", **defaults, **env}
        self.client = self.env["LESSONLOOP_CLAUDE"]
        self.result = JobResult()

    def job(self, workflow_env, job, skip):
        needs = job.get("needs", [])
        needs = [needs] if isinstance(needs, str) else needs
        ready = all(self.context.get(f"needs.{name}.result", "success") == "success" for name in needs)
        if not self.wanted(job, ready):
            return JobResult(skipped=True)
        self.env |= self.expand_all(workflow_env | job.get("env", {}))
        self.steps(job["steps"], skip)
        self.result.outputs = self.expand_all(job.get("outputs", {}))
        return self.result

    def steps(self, steps, skip):
        for step in steps:
            if (skip and re.match(skip, step.get("name", ""))) or not self.wanted(step, not self.result.code):
                continue
            if step.get("uses") == "./.github/lessonloop":
                self.shared_action(self.expand(step.get("with", {}).get("parts", "")), skip)
            else:
                self.step(step)

    def shared_action(self, parts, skip):
        self.result.parts = parts.split()
        if skip and re.match(skip, "Install lessonloop"):
            self.stand_in_for_installing(tuple(parts.split()))
        else:
            self.context["inputs.parts"] = parts
            self.steps(read_workflow(self.cwd / ".github/lessonloop/action.yml")["runs"]["steps"], skip)

    def stand_in_for_installing(self, parts):
        assert set(parts) <= set(PARTS)
        (self.temp / "site").mkdir(exist_ok=True)
        hide = f"import sys\nsys.modules.update(dict.fromkeys({_modules_outside(parts)}))\n"
        (self.temp / "site" / "sitecustomize.py").write_text(hide)
        self.env["PYTHONPATH"] = str(self.temp / "site")
        self.env["LESSONLOOP_CLAUDE"] = self.client if "client" in parts else str(self.temp / "no-claude")
        connect_git(Repo.find(self.cwd), self.context["github.server_url"])

    def step(self, step):
        if "uses" in step:
            if action := self.uses.get(step["uses"].partition("@")[0]):
                outputs = action(self.expand_all(step.get("with", {})))
                for name, value in outputs.items() if isinstance(outputs, dict) else ():
                    self.context[f"steps.{step.get('id')}.outputs.{name}"] = value
            return
        files = {name: self.temp / f".{name}" for name in ("ENV", "PATH", "OUTPUT", "STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            [
                "bash",
                "-e",
                *(["-o", "pipefail"] if step.get("shell") == "bash" else []),
                "-c",
                self.expand(step["run"]),
            ],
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
        self.result.step_logs.append(done.stdout)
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
