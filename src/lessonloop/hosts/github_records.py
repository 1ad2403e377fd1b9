"""What our workflows' jobs leave on GitHub, although their token can only read: artifacts and annotations.

A case can write neither. A fork's count for nothing. Those of a run whose workflow or shared action the base
has never had are marked as untrusted, since that run could have written what it liked.
"""

import io
import zipfile
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple, Self

from msgspec import Struct

from lessonloop.core.git import Git
from lessonloop.core.repo import Repo
from lessonloop.hosts.github_api import Annotation, GitHubClient, GitHubRefusal
from lessonloop.hosts.github_runs import GATE_WORKFLOW, RECEIPT
from lessonloop.hosts.github_settings import WEEKLY_WORKFLOW

ARTIFACT = "lessonloop-gate"
"""The artifact of 0.1.0. Today's bear the number of their shard, since a run can use a name only once."""

_WORKFLOWS = (GATE_WORKFLOW, f".github/workflows/{WEEKLY_WORKFLOW}")
_ACTION = ".github/lessonloop/action.yml"
_RERUNS_WITHIN = timedelta(days=31)
_MAX_RECORD_BYTES = 64 << 20

Start = tuple[int, int]
"""A workflow run's id, and which start of that run."""


class NoReceipt(Exception):
    """A run was started, and GitHub cannot tell what came of it."""


class JobRecord(NamedTuple):
    """An artifact of one of our workflows."""

    id: int
    """Higher for one that was uploaded later."""
    created: datetime
    content: bytes | None = None
    """None where it counts for nothing. Empty where it is damaged."""
    run: int = 0
    is_trusted: bool = False


class _ArtifactOrigin(Struct):
    id: int
    repository_id: int
    head_repository_id: int | None = None


class _Artifact(Struct):
    id: int
    expired: bool
    created_at: datetime
    workflow_run: _ArtifactOrigin | None = None


class _Numbered(Struct):
    id: int


class _RunFacts(Struct):
    id: int
    path: str
    head_sha: str
    status: str | None
    conclusion: str | None
    repository: _Numbered
    head_repository: _Numbered | None = None
    run_attempt: int = 1


class _JobStep(Struct):
    name: str


class _WorkflowJob(Struct):
    id: int
    steps: list[_JobStep] = []


class _File(Struct):
    sha: str


@dataclass
class JobRecords:
    """One repository's records. `trusted` is the base commit."""

    github: GitHubClient
    git: Git
    trusted: str

    @classmethod
    def find(cls, repo: Repo, trusted: str) -> Self | None:
        """None off GitHub. CI calls its remote `origin`, whatever `share.remote` says."""
        github = GitHubClient.for_repo(repo, "origin")
        return cls(github, repo.git, trusted) if github else None

    def artifacts(self, known: Container[int], shards: int) -> Iterator[JobRecord]:
        """The artifacts, newest first. Each is downloaded only if it is not `known` when its turn comes."""
        names = [f"lessonloop-{kind}-{n}" for kind in ("claim", "gate") for n in range(1, shards + 1)]
        listed = [
            artifact
            for name in (*names, ARTIFACT)
            for artifact in self.github.pages("actions/artifacts", _Artifact, key="artifacts", name=name)
        ]
        for artifact in sorted(listed, key=lambda artifact: -artifact.id):
            if artifact.id not in known and not artifact.expired:
                yield self._record(artifact)

    def earlier_starts(self) -> Iterator[Start]:
        """The starts that a re-run has followed. GitHub may have dropped their artifacts."""
        since = f">={datetime.now(UTC) - _RERUNS_WITHIN:%Y-%m-%d}"
        for name in (path.rpartition("/")[2] for path in _WORKFLOWS):
            try:
                path = f"actions/workflows/{name}/runs"
                runs = list(self.github.pages(path, _RunFacts, "workflow_runs", created=since))
            except GitHubRefusal as refusal:
                if refusal.status != 404:  # a team may do without one of the two
                    raise
                continue
            for run in (run for run in runs if run.head_repository == run.repository):
                yield from ((run.id, number) for number in range(1, run.run_attempt))

    def receipts(self, start: Start, only_if_claimed: bool = False) -> list[str]:
        """A start's receipts; none if it ran no job. They are annotations, since those outlive a re-run."""
        path = f"actions/runs/{start[0]}/attempts/{start[1]}"
        try:
            jobs = list(self.github.pages(f"{path}/jobs", _WorkflowJob, "jobs"))
            if only_if_claimed:  # saves a request for each job; a step with no name is named by its command
                jobs = [job for job in jobs if any("claim" in step.name.lower() for step in job.steps)]
            notes = [
                n for job in jobs for n in self.github.pages(f"check-runs/{job.id}/annotations", Annotation)
            ]
        except GitHubRefusal as refusal:  # a workflow from 0.1.0 lacks `checks: read`
            if refusal.status not in (403, 404) or "rate limit" in refusal.said.lower():
                raise
            raise NoReceipt from None
        receipts = [note.message or "" for note in notes if note.title == RECEIPT]
        if jobs and not receipts:
            run = self.github.find(path, _RunFacts)
            if not run or "action_required" not in (run.status, run.conclusion):
                raise NoReceipt
        return receipts

    def is_running(self, start: Start) -> bool:
        run = self.github.find(f"actions/runs/{start[0]}", _RunFacts)
        return bool(run and run.run_attempt == start[1] and run.status != "completed")

    def is_trusted(self, run_id: int) -> bool:
        run = self._our_run(run_id)
        return bool(run and self._ran_our_code(run))

    def _record(self, artifact: _Artifact) -> JobRecord:
        origin = artifact.workflow_run
        run = origin and origin.head_repository_id == origin.repository_id and self._our_run(origin.id)
        if not run:
            return JobRecord(artifact.id, artifact.created_at)
        content = _unpacked(self.github.download(f"actions/artifacts/{artifact.id}/zip"))
        return JobRecord(artifact.id, artifact.created_at, content, run.id, self._ran_our_code(run))

    def _our_run(self, run_id: int) -> _RunFacts | None:
        run = self.github.find(f"actions/runs/{run_id}", _RunFacts)
        return run if run and run.path.partition("@")[0] in _WORKFLOWS else None

    def _ran_our_code(self, run: _RunFacts) -> bool:
        """The action comes from the change's checkout. A branch that is older than it gets the base's."""
        workflow = run.path.partition("@")[0]
        found = {
            path: self.github.find(f"contents/{path}?ref={run.head_sha}", _File)
            for path in (workflow, _ACTION)
        }
        return bool(found[workflow]) and all(
            file.sha in self._versions[path] for path, file in found.items() if file
        )

    @cached_property
    def _versions(self) -> dict[str, set[str]]:
        """The git object names of every version of the workflows and the action that the base has had."""
        versions: dict[str, set[str]] = {path: set() for path in (*_WORKFLOWS, _ACTION)}
        for commit in self.git.run("rev-list", "--first-parent", self.trusted, "--", *versions).split():
            for path, blob in self.git.blobs(commit, list(versions)).items():
                versions[path].add(blob.sha)
        return versions


def _unpacked(packed: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive, archive.open(archive.infolist()[0]) as file:
            return file.read(_MAX_RECORD_BYTES)
    except (zipfile.BadZipFile, IndexError):
        return b""
