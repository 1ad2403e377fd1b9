"""Artifacts, for the GitHub stand-in."""

import glob
import io
import zipfile
from datetime import UTC, datetime
from pathlib import Path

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

    def _file(self, call):
        sha = self.api.remote.git("rev-parse", f"{call.query['ref']}:{call.match[1]}")
        return example("ContentFile", path=call.match[1], sha=sha)
