"""GitHub as a host: a request is a pull request, and the gate is a workflow."""

import io
import re
import time
import zipfile
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice, takewhile
from typing import ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from lessonloop.core.config import Config
from lessonloop.core.errors import CouldNotRun, Refused
from lessonloop.core.formats import Record, decode, encode
from lessonloop.core.git import Git
from lessonloop.core.terminal import say
from lessonloop.core.text import clip
from lessonloop.hosts.github_api import (
    Annotation,
    CheckRun,
    GitHubClient,
    GitHubRefusal,
    Issue,
    Pull,
    Remark,
    Repository,
    User,
    WorkflowRun,
)
from lessonloop.hosts.github_settings import (
    REQUIRED_CHECK,
    WEEKLY_WORKFLOW,
    check_settings,
    failed_run,
    gate_is_required,
)
from lessonloop.hosts.host import (
    BRANCHES,
    Audience,
    GateRecord,
    GateStatus,
    Host,
    NoReceipt,
    Request,
    RequestState,
    SettingProblem,
    as_written,
    inert,
)
from lessonloop.hosts.remote import Move, Moved, RefStore, Remote
from lessonloop.lessons.lesson import ID

FORMAT = 1
MAX_BODY = 65_000
FIRST_LOOK = 1000
"""How many closed pull requests to look through where lessonloop has never opened one."""

GATE_WORKFLOW = ".github/workflows/lessonloop-gate.yml"
ARTIFACT = "lessonloop-gate"
"""The name of the artifact in which a gate run leaves its attempts."""

RECEIPT = "lessonloop: a record for re-runs"
"""The title of the annotation in which one start of a gate run leaves its attempts."""

ACCEPTED = "Accepted with `lessonloop review`."
"""The text of the review that accepts a request, by which it is recognised later."""

_LAG_SECONDS = 5
_PROPOSED_MARK = re.compile(r"\s*<!-- lessonloop proposed ([0-9a-f]{40,64}) -->\s*\Z")
_CLOSING_COMMENT = re.compile(r"(Rejected|Withdrawn):\n(`{3,})text\n(.*)\n\2\s*", re.DOTALL)
_CODE_LINE = re.compile(r"\n\[code: ([a-z-]+)\]\Z")
_AUTO_MERGE = """mutation($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) {
    clientMutationId
  }
}"""
_NO_AUTO_MERGE = """mutation($id: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId }
}"""


class _ClosedRequests(Record):
    """The closed requests, so that a busy repository's whole past is not listed on every run."""

    format: int
    until: datetime
    requests: dict[int, Request]


class _ArtifactOrigin(Struct):
    id: int
    head_sha: str
    repository_id: int
    head_repository_id: int | None = None


class _Artifact(Struct):
    id: int
    expired: bool
    created_at: datetime
    workflow_run: _ArtifactOrigin | None = None


class _WorkflowJob(Struct):
    id: int


class _RunPath(Struct):
    path: str


class _File(Struct):
    sha: str


class _Meta(Struct):
    """GitHub's answer at `/meta`, read only to make sure that it is GitHub that answers."""

    verifiable_password_authentication: bool


@dataclass
class GitHub(Host):
    """A repository on GitHub. Auto-merge is trusted to wait for the gate only if that is a required check."""

    github: GitHubClient
    _closed_cache: _ClosedRequests | None = None

    runs_jobs: ClassVar[bool] = True

    @classmethod
    def find(cls, remote: Remote) -> Self | None:
        github = GitHubClient.for_repo(remote.repo, remote.name)
        return cls(remote, github) if github else None

    def all(self) -> list[Request]:
        # Open ones first: one that closes between the two lists is then in both, rather than in neither.
        requests = {request.number: request for request in self.waiting()}
        before = self._known_closed().requests
        closed = self._refresh_closed().requests
        requests |= {n: each for n, each in closed.items() if n not in requests or each != before.get(n)}
        return [requests[number] for number in sorted(requests)]

    def waiting(self) -> list[Request]:
        pulls = [pull for pull in self.github.pages("pulls", Pull, state="open") if _is_ours(pull)]
        tips = self._tips()  # newer than the API, which lags behind a push
        requests = (_request_of(pull, "open") for pull in sorted(pulls, key=lambda pull: pull.number))
        return [replace(request, head=tips[request.id]) for request in requests if request.id in tips]

    def gate(self, request: Request) -> GateStatus:
        return _gate_status(self.github, request)

    def ask_review(self, request: Request, login: str) -> str:
        try:
            self.github.post(f"pulls/{request.number}/requested_reviewers", reviewers=[login.lstrip("@")])
        except CouldNotRun as refusal:
            return refusal.cause
        return ""

    def fetch(self, request: Request) -> bool:
        return super().fetch(request) or self.remote.ref(f"refs/pull/{request.number}/head") == request.head

    def audience(self) -> Audience:
        try:
            return "private" if self.github.get("", Repository).private else "public"
        except GitHubRefusal as refusal:
            if refusal.status != 404:
                raise
        # GitHub shows a public repository to everybody, logged in or not. So make sure that the 404 was its.
        self.github.get("/meta", _Meta)
        return "private"

    def gate_records(self, trusted: str, known: Container[int]) -> Iterator[GateRecord]:
        """The artifacts of earlier gate runs: a job with a read-only token can write one, and a case cannot.

        One counts only if its run used a version of the workflow that the base has had, since any other could
        have written what it liked.
        """
        versions = _workflow_versions(self.remote.git, trusted)
        for artifact in self.github.pages("actions/artifacts", _Artifact, key="artifacts", name=ARTIFACT):
            if artifact.id not in known and not artifact.expired:
                name = f"The artifact `{ARTIFACT}` with id {artifact.id}"
                is_trusted = _is_trusted_artifact(self.github, artifact, versions)
                content = _download_artifact(self.github, artifact, name) if is_trusted else None
                yield GateRecord(artifact.id, artifact.created_at, name, content)

    def gate_receipts(self, run: int, start: int) -> list[str]:
        """A receipt is an annotation, since those outlive a re-run, and no case can write one."""
        path = f"actions/runs/{run}/attempts/{start}"
        if (earlier := self.github.find(path, WorkflowRun)) and _needs_approval(earlier):
            return []
        try:
            jobs = list(self.github.pages(f"{path}/jobs", _WorkflowJob, "jobs"))
            notes = [
                n for job in jobs for n in self.github.pages(f"check-runs/{job.id}/annotations", Annotation)
            ]
        except GitHubRefusal:  # a workflow from 0.1.0 lacks `checks: read`
            raise NoReceipt from None
        receipts = [note.message or "" for note in notes if note.title == RECEIPT]
        if jobs and not receipts:
            raise NoReceipt
        return receipts

    def setting_problems(self, config: Config) -> list[SettingProblem]:
        return check_settings(self.github, config)

    def weekly_job_problems(self, lateness: str) -> Iterator[SettingProblem]:
        if lateness:
            yield SettingProblem(
                lateness, f"Run `gh workflow run {WEEKLY_WORKFLOW} --repo {self.github.name}`."
            )
        yield from failed_run(self.github)

    def accept(self, request: Request) -> None:
        pull, gate = self._checked_pull(request), self.gate(request)
        if gate.state == "failed":
            remedy = f"Edit or reject it. If the gate could not run, start it again at {request.url}/checks."
            raise Refused("Nothing merges past a red gate.", remedy)
        self._start_runs(request)
        self._approve(request)
        say(f"Accepted. {self._merge(request, pull, gate)}", fg="green")

    def resume_accepted(self, request: Request, gate: GateStatus) -> bool:
        if gate.state not in ("running", "passed") or not self._has_accepted(request):
            return False
        say(f"You have accepted {request.id}. {self._merge(request, self._checked_pull(request), gate)}")
        return True

    def push_edit(self, request: Request, commit: str) -> None:
        pull = self._pull(request)
        if pull.auto_merge:  # it outlives a push, and would merge an edit that nobody has accepted
            self.github.graphql(_NO_AUTO_MERGE, id=pull.node_id)
        super().push_edit(request, commit)

    def _create(self, lesson_id: str, branch: Move, proposed: str, title: str, body: str) -> Request:
        files = {"closed.json": encode(self._known_closed())}
        self._store.update(
            lambda _: files, f"Open {lesson_id}", {f"refs/heads/{BRANCHES}{lesson_id}": branch}
        )
        pull = self.github.send(
            "POST",
            "pulls",
            Pull,
            head=BRANCHES + lesson_id,
            base=self.remote.default_branch,
            title=clip(title, 250),
            body=f"{clip(body, MAX_BODY)}\n\n<!-- lessonloop proposed {proposed} -->",
        )
        return _request_of(pull, "open")

    def _close(self, request: Request, state: RequestState, reason: str) -> None:
        if self.remote.ref(request.ref) != request.head:
            raise Moved(request.branch)
        # The reason first, so that a closed request never lacks it.
        comment = f"{state.capitalize()}:\n{inert(clip(reason, 4000))}"
        self.github.post(f"issues/{request.number}/comments", body=comment)
        self.github.send("PATCH", f"pulls/{request.number}", Pull, state="closed")

    @property
    def _store(self) -> RefStore:
        return RefStore(self.remote, "pulls")

    def _known_closed(self) -> _ClosedRequests:
        if self._closed_cache is None and (stored := self._store.read().get("closed.json")):
            self._closed_cache = decode(self._store.ref, stored, _ClosedRequests, FORMAT)
        return self._closed_cache or _ClosedRequests(FORMAT, datetime.fromtimestamp(0, UTC), {})

    def _refresh_closed(self) -> _ClosedRequests:
        """The closed requests, with those added that GitHub has updated since they were last listed."""
        known = self._known_closed()
        listed = self.github.pages("pulls", Pull, state="closed", sort="updated", direction="desc")
        recent = takewhile(lambda pull: pull.updated_at >= known.until, listed)
        pulls = list(islice(recent, None if self._closed_cache else FIRST_LOOK))
        requests = {pull.number: self._closed_request(pull) for pull in pulls if _is_ours(pull)}
        until = max((pull.updated_at for pull in pulls), default=known.until)
        self._closed_cache = _ClosedRequests(FORMAT, until, known.requests | requests)
        return self._closed_cache

    def _closed_request(self, pull: Pull) -> Request:
        if pull.merged_at:
            return _request_of(pull, "merged")
        closer = self.github.get(f"issues/{pull.number}", Issue).closed_by
        said = self._last_comment(pull, closer.login) if closer else ""
        ours = _CLOSING_COMMENT.fullmatch(said)
        withdrawn = (closer and closer.type == "Bot") or (ours and ours[1] == "Withdrawn")
        request = _request_of(pull, "withdrawn" if withdrawn else "rejected")
        return replace(request, reason=clip(as_written(ours[3]) if ours else said, 4000))

    def _last_comment(self, pull: Pull, login: str) -> str:
        """What `login`, who closed the request, last wrote. In a public repository anybody can comment."""
        for path in (f"issues/{pull.number}/comments", f"pulls/{pull.number}/reviews"):
            remarks = self.github.pages(path, Remark)
            if said := [
                each.body for each in remarks if each.user and each.user.login == login and each.body
            ]:
                return said[-1].replace("\r\n", "\n").strip()
        return ""

    def _pull(self, request: Request) -> Pull:
        return self.github.get(f"pulls/{request.number}", Pull)

    def _checked_pull(self, request: Request) -> Pull:
        """The pull request, provided that it is what was shown and that its gate is the team's own."""
        if self.remote.ref(request.ref) != request.head:
            raise Moved(request.branch)
        paths = self.remote.git.changed(f"{self.remote.base()}...{request.head}")
        if any(path.lower().startswith(".github/") for path in paths):
            raise Refused(
                "It changes .github/, and so can rewrite its own gate.", f"Review it at {request.url}."
            )
        for _ in range(_LAG_SECONDS):  # the API learns of a push a moment late
            pull = self._pull(request)
            if (pull.state, pull.base.ref) != ("open", self.remote.default_branch):
                raise Refused("It is closed, or not aimed at the default branch.", f"See {request.url}.")
            if pull.head.sha == request.head:
                return pull
            time.sleep(1)
        raise Moved(request.branch)

    def _start_runs(self, request: Request) -> None:
        """Start every workflow run that waits for approval: the team's others may be required checks too."""
        for run in filter(_needs_approval, _runs_of(self.github, request)):
            try:
                self.github.post(f"actions/runs/{run.id}/approve")
            except GitHubRefusal as refusal:
                if refusal.status != 403:
                    raise
                # Where only a fork's run can be approved, a person's re-run does the same.
                self.github.post(f"actions/runs/{run.id}/rerun")

    def _approve(self, request: Request) -> None:
        path = f"pulls/{request.number}/reviews"
        try:
            self.github.post(path, event="APPROVE", commit_id=request.head, body=ACCEPTED)
        except GitHubRefusal as refusal:
            if "your own pull request" not in refusal.said:
                raise
            self.github.post(path, event="COMMENT", commit_id=request.head, body=ACCEPTED)

    def _has_accepted(self, request: Request) -> bool:
        reviews = self.github.pages(f"pulls/{request.number}/reviews", Remark)
        own = [review for review in reviews if review.user and review.user.login == self._login]
        return any(
            (each.body, each.commit_id) == (ACCEPTED, request.head) and each.state != "DISMISSED"
            for each in own[-1:]
        )

    def _merge(self, request: Request, pull: Pull, gate: GateStatus) -> str:
        """Merge now, or turn auto-merge on where that is safe. Returns a sentence that says what happened."""
        if gate.state == "passed" and self._merge_now(request):
            return "Merged."
        later = "Once the gate has passed, the next `lessonloop review` merges it."
        if gate.state != "passed" and not gate_is_required(self.github, self.remote.default_branch):
            return f"`{REQUIRED_CHECK}` is not a required check, so auto-merge would not wait for it. {later}"
        try:
            if not pull.auto_merge:
                self.github.graphql(
                    _AUTO_MERGE, id=pull.node_id, head=request.head, method=self._merge_method.upper()
                )
        except GitHubRefusal as refusal:
            return f"Auto-merge was refused ({refusal.said}). {later}"
        return "It merges by itself once the gate, and any other required check, has passed."

    def _merge_now(self, request: Request) -> bool:
        """Try to merge at once. False where another check, a review or a merge queue comes first."""
        path = f"pulls/{request.number}/merge"
        try:
            self.github.send("PUT", path, object, sha=request.head, merge_method=self._merge_method)
        except GitHubRefusal as refusal:
            if refusal.status != 405:
                raise
            return self._pull(request).merged_at is not None
        return True

    @cached_property
    def _login(self) -> str:
        return self.github.get("/user", User).login

    @cached_property
    def _merge_method(self) -> str:
        allowed = self.github.get("", Repository)
        return "squash" if allowed.allow_squash_merge else "merge" if allowed.allow_merge_commit else "rebase"


def with_code(message: str, code: str) -> str:
    """`message` with a verdict or a finding's code as its last line: an annotation has no field for data."""
    return f"{message}\n[code: {code}]"


def _is_ours(pull: Pull) -> bool:
    """Whether a pull request is a lesson's. None from a fork is, since a fork can use any branch name."""
    same = pull.head.repo and pull.base.repo and pull.head.repo.id == pull.base.repo.id
    return bool(same and pull.head.ref.startswith(BRANCHES) and ID.fullmatch(pull.head.ref[len(BRANCHES) :]))


def _request_of(pull: Pull, state: RequestState) -> Request:
    body = (pull.body or "").replace("\r\n", "\n")
    proposed = _PROPOSED_MARK.search(body[-200:])
    return Request(
        id=pull.head.ref.removeprefix(BRANCHES),
        state=state,
        head=pull.head.sha,
        proposed=proposed[1] if proposed else pull.head.sha,
        title=pull.title,
        body=body.removesuffix(proposed[0]) if proposed else body,
        opened=pull.created_at,
        closed=pull.closed_at,
        number=pull.number,
        url=pull.html_url,
    )


def _gate_status(github: GitHubClient, request: Request) -> GateStatus:
    runs = [run for run in _runs_of(github, request) if run.path.partition("@")[0] == GATE_WORKFLOW]
    run = max(runs, key=lambda run: run.id, default=None)
    if run is None:
        return GateStatus("missing")
    if _needs_approval(run):
        return GateStatus("waiting")
    if run.status != "completed":
        return GateStatus("running")
    # Only this run's: any app, and any other workflow, can give a check the same name.
    checks = list(github.pages(f"check-suites/{run.check_suite_id}/check-runs", CheckRun, "check_runs"))
    # GitHub lets a skipped or neutral check through. We do not.
    passed = [check.conclusion for check in checks if check.name == REQUIRED_CHECK] == ["success"]
    notes = [note for check in checks for note in _annotations(github, check)]
    return GateStatus.finished(passed, notes)


def _runs_of(github: GitHubClient, request: Request) -> list[WorkflowRun]:
    query = {"head_sha": request.head, "branch": request.branch, "event": "pull_request"}
    return list(github.pages("actions/runs", WorkflowRun, "workflow_runs", **query))


def _needs_approval(run: WorkflowRun) -> bool:
    return "action_required" in (run.status, run.conclusion)


def _annotations(github: GitHubClient, check: CheckRun) -> Iterator[tuple[str, str]]:
    """Each annotation's text, and its code if it has one."""
    path = f"check-runs/{check.id}/annotations"
    found_there = github.pages(path, Annotation) if check.output.annotations_count else ()
    for each in (each for each in found_there if each.title != RECEIPT):
        text = ": ".join(filter(None, (each.title, each.message)))
        yield (text[: found.start()], found[1]) if (found := _CODE_LINE.search(text)) else (text, "")


def _workflow_versions(git: Git, trusted: str) -> set[str]:
    """The git object names of every version of the gate's workflow that the base has had."""
    commits = git.run("rev-list", "--first-parent", trusted, "--", GATE_WORKFLOW).split()
    return {blob.sha for commit in commits for blob in git.blobs(commit, [GATE_WORKFLOW]).values()}


def _is_trusted_artifact(github: GitHubClient, artifact: _Artifact, versions: set[str]) -> bool:
    origin = artifact.workflow_run
    if not origin or origin.head_repository_id != origin.repository_id:
        return False
    run = github.find(f"actions/runs/{origin.id}", _RunPath)
    file = github.find(f"contents/{GATE_WORKFLOW}?ref={origin.head_sha}", _File)
    return bool(run and file and run.path.partition("@")[0] == GATE_WORKFLOW and file.sha in versions)


def _download_artifact(github: GitHubClient, artifact: _Artifact, name: str) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(github.download(f"actions/artifacts/{artifact.id}/zip"))) as archive:
            return archive.read(archive.namelist()[0])
    except zipfile.BadZipFile:
        raise CouldNotRun(f"{name} is damaged.", "Run the job again, or delete that artifact.") from None
