"""Artifacts, for the GitHub stand-in."""

import glob
import io
import re
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote

from lessonloop.hosts.github import GATE_WORKFLOW
from tests.support.github_schemas import example


class Artifacts:
    """Each belongs to a run with the same id."""

    def __init__(self, api):
        self.api, self.stored = api, []
        api.route("GET", "actions/artifacts", self._list)
        api.route("GET", r"actions/artifacts/(\d+)/zip", lambda call: self._of(call)["zip"])
        api.route(
            "GET", r"actions/runs/(\d+)", lambda call: example("WorkflowRun", path=self._of(call)["path"])
        )
        api.route("GET", "contents/(.+)", self._file)
        self.starts = {}
        """The workflow commands of each earlier start of a run; None for one that awaited approval."""
        api.route("GET", r"actions/runs/\d+/attempts/(\d+)", self._start)
        api.route("GET", r"actions/runs/\d+/attempts/(\d+)/jobs", self._jobs)
        api.route("GET", r"check-runs/900(\d+)/annotations", self._annotations)

    def contents(self, name):
        archives = (io.BytesIO(each["zip"]) for each in self.stored if each["body"]["name"] == name)
        return [zipfile.ZipFile(archive).read("history.json") for archive in archives]

    def add(self, name, content, head, path=GATE_WORKFLOW, fork=False):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("history.json", content)
        number = len(self.stored) + 1
        run = {"id": number, "head_sha": head, "repository_id": 1, "head_repository_id": 1 + fork}
        body = example(
            "Artifact", id=number, name=name, created_at=datetime.now(UTC).isoformat(), workflow_run=run
        )
        self.stored.append({"body": body, "zip": packed.getvalue(), "path": path})

    def uploader(self, head):
        """What actions/upload-artifact does in a run on `head`."""

        def upload(inputs):
            for file in glob.glob(inputs["path"]):
                self.add(inputs["name"], Path(file).read_bytes(), head)

        return upload

    def _of(self, call):
        return self.stored[int(call.match[1]) - 1]

    def _list(self, call):
        bodies = [each["body"] for each in self.stored[::-1] if each["body"]["name"] == call.query["name"]]
        page = self.api.page(call, bodies)
        return example(
            "ReposOwnerRepoActionsArtifactsGetResponse200", total_count=len(bodies), artifacts=page
        )

    def _start(self, call):
        waited = self.starts[int(call.match[1])] is None
        return example("WorkflowRun", conclusion="action_required" if waited else "failure")

    def _jobs(self, call):
        kind = "ReposOwnerRepoActionsRunsRunIdAttemptsAttemptNumberJobsGetResponse200"
        return example(kind, total_count=1, jobs=[example("Job", id=int(f"900{call.match[1]}"))])

    def _annotations(self, call):
        found = (
            re.fullmatch(r"::\w+ .*?title=(.*?)::(.*)", line) for line in self.starts[int(call.match[1])]
        )
        return [example("CheckAnnotation", title=unquote(one[1]), message=unquote(one[2])) for one in found]

    def _file(self, call):
        sha = self.api.remote.git("rev-parse", f"{call.query['ref']}:{call.match[1]}")
        return example("ContentFile", path=call.match[1], sha=sha)
