"""Accepting a pull request. GitHub is trusted to wait for the gate only where that is a required check."""

import time
from functools import cached_property

from lessonloop.core.errors import Refused
from lessonloop.core.terminal import say
from lessonloop.github.checks import REQUIRED_CHECK, gate_is_required, needs_approval, runs_of
from lessonloop.github.client import GitHubRefusal
from lessonloop.github.payloads import Pull, Remark, Repository, User
from lessonloop.github.pull_requests import PullRequests
from lessonloop.github.remote import Moved
from lessonloop.github.request import GateStatus, LessonRequest
from lessonloop.review.change import Change
from lessonloop.review.desk import Desk

ACCEPTED = "Accepted with `lessonloop review`."

_LAG_SECONDS = 5
_AUTO_MERGE = """mutation($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) {
    clientMutationId
  }
}"""
_NO_AUTO_MERGE = """mutation($id: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId }
}"""


class OnGitHub(Desk):
    requests: PullRequests

    def __init__(self, requests: PullRequests) -> None:
        self.requests = requests
        self.github = requests.github
        self.remote = requests.remote

    def accept(self, request: LessonRequest) -> None:
        pull, gate = self._checked(request), self.requests.gate(request)
        if gate.state == "failed":
            remedy = f"Edit or reject it. If the gate could not run, start it again at {request.url}/checks."
            raise Refused("Nothing merges past a red gate.", remedy)
        self._start_runs(request)
        self._approve(request)
        say(f"Accepted. {self._merge(request, pull, gate)}", fg="green")

    def settle(self, request: LessonRequest, gate: GateStatus) -> bool:
        if gate.state not in ("running", "passed") or not self._has_accepted(request):
            return False
        say(f"You have accepted {request.id}. {self._merge(request, self._checked(request), gate)}")
        return True

    def finish(self) -> int:
        return 0

    def push_edit(self, request: LessonRequest, commit: str) -> None:
        pull = self._pull(request)
        if pull.auto_merge:  # it outlives a push, and would merge an edit that nobody has accepted
            self.github.graphql(_NO_AUTO_MERGE, id=pull.node_id)
        super().push_edit(request, commit)

    def _pull(self, request: LessonRequest) -> Pull:
        return self.github.get(f"pulls/{request.number}", Pull)

    def _checked(self, request: LessonRequest) -> Pull:
        """The pull request, provided that it is what was shown and that its gate is the team's own."""
        if self.remote.ref(request.ref) != request.head:
            raise Moved(request.branch)
        paths = Change.between(self.remote.repo, self.remote.base(), request.head).paths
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

    def _start_runs(self, request: LessonRequest) -> None:
        """The team's other workflows wait too, and may be required as well."""
        for run in filter(needs_approval, runs_of(self.github, request)):
            try:
                self.github.post(f"actions/runs/{run.id}/approve")
            except GitHubRefusal as refusal:
                if refusal.status != 403:
                    raise
                # Where only a fork's run can be approved, a person's re-run does the same.
                self.github.post(f"actions/runs/{run.id}/rerun")

    def _approve(self, request: LessonRequest) -> None:
        path = f"pulls/{request.number}/reviews"
        try:
            self.github.post(path, event="APPROVE", commit_id=request.head, body=ACCEPTED)
        except GitHubRefusal as refusal:
            if "your own pull request" not in refusal.said:
                raise
            self.github.post(path, event="COMMENT", commit_id=request.head, body=ACCEPTED)

    def _has_accepted(self, request: LessonRequest) -> bool:
        reviews = self.github.pages(f"pulls/{request.number}/reviews", Remark)
        own = [review for review in reviews if review.user and review.user.login == self._login]
        return any(
            (each.body, each.commit_id) == (ACCEPTED, request.head) and each.state != "DISMISSED"
            for each in own[-1:]
        )

    def _merge(self, request: LessonRequest, pull: Pull, gate: GateStatus) -> str:
        if gate.state == "passed" and self._merge_now(request):
            return "Merged."
        later = "Once the gate has passed, the next `lessonloop review` merges it."
        if gate.state != "passed" and not gate_is_required(self.github, self.remote.default_branch):
            return f"`{REQUIRED_CHECK}` is not a required check, so auto-merge would not wait for it. {later}"
        try:
            if not pull.auto_merge:
                self.github.graphql(
                    _AUTO_MERGE, id=pull.node_id, head=request.head, method=self._method.upper()
                )
        except GitHubRefusal as refusal:
            return f"Auto-merge was refused ({refusal.said}). {later}"
        return "It merges by itself once the gate, and any other required check, has passed."

    def _merge_now(self, request: LessonRequest) -> bool:
        """False where another check, a review or a merge queue comes first."""
        path = f"pulls/{request.number}/merge"
        try:
            self.github.send("PUT", path, object, sha=request.head, merge_method=self._method)
        except GitHubRefusal as refusal:
            if refusal.status != 405:
                raise
            return self._pull(request).merged_at is not None
        return True

    @cached_property
    def _login(self) -> str:
        return self.github.get("/user", User).login

    @cached_property
    def _method(self) -> str:
        allowed = self.github.get("", Repository)
        return "squash" if allowed.allow_squash_merge else "merge" if allowed.allow_merge_commit else "rebase"
