"""On GitHub, the history travels in the artifacts of earlier runs.

A job with a read-only token can write one, and a case cannot. An artifact counts only if its run used a
version of the workflow that the base has had, since any other could have written what it liked.
"""

import io
import tempfile
import zipfile
from datetime import datetime
from pathlib import Path

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import Git
from lessonloop.core.repo import Repo
from lessonloop.gate.history import FORMAT, Attempt, History, Past, read_past
from lessonloop.github.checks import GATE_WORKFLOW
from lessonloop.github.client import GitHub

ARTIFACT = "lessonloop-gate"


class _Origin(msgspec.Struct):
    id: int
    head_sha: str
    repository_id: int
    head_repository_id: int | None = None


class _Artifact(msgspec.Struct):
    id: int
    expired: bool
    created_at: datetime
    workflow_run: _Origin | None = None


class _Run(msgspec.Struct):
    path: str


class _File(msgspec.Struct):
    sha: str


def team_attempts(repo: Repo, trusted: str) -> list[Attempt]:
    """The workflow's history where the remote is GitHub, otherwise this laptop's. Oldest first."""
    if not (github := GitHub.for_repo(repo)):
        return History.of(repo).attempts()
    with tempfile.TemporaryDirectory() as scratch:
        history = History(Path(scratch, "history.json"))
        fetch_history(history, github, repo.git, trusted)
        return history.attempts()


def fetch_history(history: History, github: GitHub, git: Git, trusted: str) -> None:
    """Each artifact holds all that its run knew, so after the newest there is seldom another to read."""
    versions = _workflow_versions(git, trusted)
    known = history.read().artifacts
    for artifact in github.pages("actions/artifacts", _Artifact, key="artifacts", name=ARTIFACT):
        if artifact.id not in known and not artifact.expired:
            past = _download(github, artifact) if _is_trusted(github, artifact, versions) else Past(FORMAT)
            past.artifacts[artifact.id] = artifact.created_at
            known |= past.artifacts
            history.add(past)


def _workflow_versions(git: Git, trusted: str) -> set[str]:
    commits = git.run("rev-list", "--first-parent", trusted, "--", GATE_WORKFLOW).split()
    return {blob.sha for commit in commits for blob in git.blobs(commit, [GATE_WORKFLOW]).values()}


def _is_trusted(github: GitHub, artifact: _Artifact, versions: set[str]) -> bool:
    origin = artifact.workflow_run
    if not origin or origin.head_repository_id != origin.repository_id:
        return False
    run = github.find(f"actions/runs/{origin.id}", _Run)
    file = github.find(f"contents/{GATE_WORKFLOW}?ref={origin.head_sha}", _File)
    return bool(run and file and run.path.partition("@")[0] == GATE_WORKFLOW and file.sha in versions)


def _download(github: GitHub, artifact: _Artifact) -> Past:
    name = f"The artifact `{ARTIFACT}` with id {artifact.id}"
    try:
        with zipfile.ZipFile(io.BytesIO(github.download(f"actions/artifacts/{artifact.id}/zip"))) as archive:
            return read_past(name, archive.read(archive.namelist()[0]))
    except zipfile.BadZipFile:
        raise CouldNotRun(f"{name} is damaged.", "Run the job again, or delete that artifact.") from None
