"""Workflow runs with their artifacts and annotations, for the GitHub stand-in."""

import glob
import io
import itertools
import os
import re
import tempfile
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

from lessonloop.hosts.github_runs import GATE_WORKFLOW
from tests.support.environment import PROJECT
from tests.support.github_schemas import example
from tests.support.github_state import Refusal
from tests.support.workflow import read_workflow, run_job


@dataclass
class Run:
    id: int
    head: str
    path: str = GATE_WORKFLOW
    fork: bool = False
    attempt: int = 1
    running: int = 0
    notes: dict = field(default_factory=dict)
    """The workflow commands of each start; None for one that awaited approval."""


class Artifacts:
    def __init__(self, api):
        self.api, self.stored, self.runs, self._ids = api, [], {}, itertools.count(1001)
        for pattern, handler in {
            "actions/artifacts": self._list,
            r"actions/artifacts/(\d+)/zip": self._zip,
            r"actions/runs/(\d{4,})": lambda call: self._body(self.runs[int(call.match[1])]),
            r"actions/workflows/([\w.-]+)/runs": self._runs,
            r"actions/runs/(\d{4,})/attempts/(\d+)": self._start,
            r"actions/runs/(\d{4,})/attempts/(\d+)/jobs": self._jobs,
            r"check-runs/(\d{4,})(\d\d)/annotations": self._annotations,
            r"contents/(\.github/.+)": self._file,
        }.items():
            api.route("GET", pattern, handler)

    def begin(self, head, path=GATE_WORKFLOW, fork=False):
        run = Run(next(self._ids), head, path, fork)
        self.runs[run.id] = run
        return run

    def rerun(self, run):
        """ "Re-run all jobs" drops the run's artifacts."""
        run.attempt += 1
        self.stored = [each for each in self.stored if each["run"] is not run]

    def job(self, run, name, checkout, context, env=None, uses=None, after_upload=lambda name: True):
        """Run a job on a runner of its own. Once `after_upload` returns False, nothing more is uploaded."""
        is_alive, others = True, (uses or {}).get("actions/upload-artifact")

        def upload(inputs):
            nonlocal is_alive
            if others and inputs["name"] == "lessonloop-drafts":
                others(inputs)
            elif is_alive and (files := glob.glob(inputs["path"])):
                self.stored = [
                    each for each in self.stored if (each["run"], each["name"]) != (run, inputs["name"])
                ]
                self.add(run, inputs["name"], *(Path(file).read_bytes() for file in files))
                is_alive = after_upload(inputs["name"])

        context = {"github.run_id": run.id, "github.run_attempt": run.attempt} | context
        context.setdefault("github.token", os.environ["GITHUB_TOKEN"])
        uses = (uses or {}) | {"actions/upload-artifact": upload}
        run.running += 1
        with tempfile.TemporaryDirectory() as state:
            env = {"LESSONLOOP_HOME": state} | (env or {})
            job = run_job(PROJECT / run.path, name, checkout.root, context, env, uses)
        commands = [line for log in job.step_logs for line in obeyed(log)]  # a stop ends with its step
        run.notes.setdefault(run.attempt, []).extend(commands if is_alive else commands[:1])
        run.running -= 1
        return job

    def contents(self, name):
        archives = [zipfile.ZipFile(io.BytesIO(each["zip"])) for each in self.stored if each["name"] == name]
        return [archive.read(file) for archive in archives for file in archive.namelist()]

    def add(self, run, name, *contents):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for number, content in enumerate(contents):
                archive.writestr(str(number), content)
        origin = {"id": run.id, "head_sha": run.head, "repository_id": 1, "head_repository_id": 1 + run.fork}
        now = datetime.now(UTC).isoformat()
        body = example("Artifact", id=next(self._ids), name=name, created_at=now, workflow_run=origin)
        self.stored.append({"body": body, "zip": packed.getvalue(), "run": run, "name": name})

    def _zip(self, call):
        return next(each["zip"] for each in self.stored if each["body"]["id"] == int(call.match[1]))

    def _list(self, call):
        bodies = [each["body"] for each in self.stored[::-1] if each["name"] == call.query["name"]]
        page = self.api.page(call, bodies)
        return example(
            "ReposOwnerRepoActionsArtifactsGetResponse200", total_count=len(bodies), artifacts=page
        )

    def _body(self, run, **more):
        status = "in_progress" if run.running else "completed"
        facts = {"id": run.id, "path": run.path, "head_sha": run.head, "run_attempt": run.attempt}
        repositories = {
            "repository": example("MinimalRepository", id=1),
            "head_repository": example("MinimalRepository", id=1 + run.fork),
        }
        return example("WorkflowRun", status=status, **facts, **repositories, **more)

    def _runs(self, call):
        runs = [self._body(run) for run in [*self.runs.values()] if run.path.endswith(call.match[1])]
        kind = "ReposOwnerRepoActionsWorkflowsWorkflowIdRunsGetResponse200"
        return example(kind, total_count=len(runs), workflow_runs=self.api.page(call, runs[::-1]))

    def _notes(self, call):
        return self.runs[int(call.match[1])].notes.get(int(call.match[2]), [])

    def _start(self, call):
        conclusion = "action_required" if self._notes(call) is None else "failure"
        return self._body(self.runs[int(call.match[1])], conclusion=conclusion)

    def _jobs(self, call):
        jobs = read_workflow(PROJECT / self.runs[int(call.match[1])].path)["jobs"].values()
        names = [
            step.get("name") or f"Run {step.get('run') or step['uses']}" for j in jobs for step in j["steps"]
        ]
        steps = [{"name": name, "number": 1, "status": "completed", "conclusion": None} for name in names]
        number = int(f"{call.match[1]}{call.match[2]:0>2}")
        job = example("Job", id=number, steps=steps if self._notes(call) else [])
        kind = "ReposOwnerRepoActionsRunsRunIdAttemptsAttemptNumberJobsGetResponse200"
        return example(kind, total_count=1, jobs=[job])

    def _annotations(self, call):
        found = (re.fullmatch(r"::\w+ .*?title=(.*?)::(.*)", line) for line in self._notes(call) or [])
        return [example("CheckAnnotation", title=unquote(one[1]), message=unquote(one[2])) for one in found]

    def _file(self, call):
        if not (listed := self.api.remote.git("ls-tree", call.query["ref"], call.match[1])):
            raise Refusal(404, "Not Found")
        return example("ContentFile", path=call.match[1], sha=listed.split()[2])


def obeyed(log):
    """The lines that GitHub's runner would take as commands."""
    commands, resume = [], None
    for line in log.splitlines():
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            commands.append(line)
    return commands
