"""GitHub as a host: a request is a pull request, and the gate is a workflow."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice, takewhile
from typing import ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from lessonloop.core.config import Config
from lessonloop.core.errors import CouldNotRun, Refused
from lessonloop.core.files import Files
from lessonloop.core.formats import Record, decode, encode
from lessonloop.core.terminal import say, warn
from lessonloop.core.text import clip
from lessonloop.hosts.copies import Recovery
from lessonloop.hosts.github_api import (
    GitHubClient,
    GitHubRefusal,
    Issue,
    Pull,
    Remark,
    Repository,
)
from lessonloop.hosts.github_commits import signed_by_github
from lessonloop.hosts.github_rules import REQUIRED_CHECK, BranchRules, gate_is_required
from lessonloop.hosts.github_runs import gate_status, start_runs
from lessonloop.hosts.github_settings import (
    FREE_PLAN,
    HOW_TO_ALLOW_PULL_REQUESTS,
    WEEKLY_WORKFLOW,
    check_settings,
    failed_run,
)
from lessonloop.hosts.host import (
    BRANCHES,
    Audience,
    GateStatus,
    Host,
    Request,
    RequestState,
    SettingProblem,
    as_written,
    inert,
)
from lessonloop.hosts.remote import Move, Moved, RefStore, Remote
from lessonloop.hosts.signing import is_signed, signs, with_all_signed
from lessonloop.lessons.lesson import ID

FORMAT = 1
MAX_BODY = 65_000
FIRST_LOOK = 1000
"""How many closed pull requests to look through where lessonloop has never opened one."""

ACCEPTED = "Accepted with `lessonloop review`."
"""The text of the review that accepts a request, by which it is recognised later."""

_LAG_SECONDS = 5
_PROPOSED_MARK = re.compile(r"\s*<!-- lessonloop proposed ([0-9a-f]{40,64}) -->\s*\Z")
_CLOSING_COMMENT = re.compile(r"(Rejected|Withdrawn):\n(`{3,})text\n(.*)\n\2\s*", re.DOTALL)
_AUTO_MERGE = """mutation(
  $id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!, $title: String, $body: String
) {
  enablePullRequestAutoMerge(input: {
    pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method,
    commitHeadline: $title, commitBody: $body
  }) {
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


class _Meta(Struct):
    """GitHub's answer at `/meta`, read only to make sure that it is GitHub that answers."""

    verifiable_password_authentication: bool


@dataclass
class GitHub(Host):
    """A repository on GitHub. Auto-merge is trusted to wait for the gate only if that is a required check."""

    github: GitHubClient
    _closed_cache: _ClosedRequests | None = None
    _pushed: set[str] = field(default_factory=set)
    """The heads that this process has put forward, whose runs GitHub may not list yet."""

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
        pulls = [pull for pull in self.github.pages("pulls", Pull, state="open") if is_ours(pull)]
        tips = self._tips()  # newer than the API, which lags behind a push
        requests = (_request_of(pull, "open") for pull in sorted(pulls, key=lambda pull: pull.number))
        return [replace(request, head=tips[request.id]) for request in requests if request.id in tips]

    def gate(self, request: Request) -> GateStatus:
        return gate_status(self.github, request)

    def sign(self, commit: str) -> str:
        # Whether or not a rule asks for it: branch protection shows that to administrators alone.
        if signs(self.remote.git):
            return super().sign(commit)
        try:
            return signed_by_github(self.github, self.remote, commit)
        except CouldNotRun as failure:
            warn(f"The commit goes unsigned. {failure.cause}")
            return commit

    def check_editable(self) -> None:
        if self._rules.need_signatures and not signs(self.remote.git):
            raise Refused(
                f"{self.remote.default_branch} takes only signed commits, and your git does not sign.",
                "Give git a signing key and set `commit.gpgSign`, or make the change in the browser.",
            )

    def author_of(self, request: Request) -> str:
        return user.login if (user := self._pull(request).user) else ""

    def thread_url(self, pull: int, comment: int) -> str:
        return self.github.address.thread_url(pull, comment)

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

    def setting_problems(self, config: Config) -> list[SettingProblem]:
        return check_settings(self.github, config)

    def plan_limits(self) -> str:
        return FREE_PLAN if self._rules.on_free_plan else ""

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
        if (head := self._signed_head(request)) != request.head:
            self.push_edit(request, head)
            say("Its commits were unsigned, so they now bear your signature.")
            request, gate = replace(request, head=head), GateStatus("missing")
            pull = self._checked_pull(request)
        pull, gate = self._start_runs(request, pull, gate)
        self._approve(request, pull)
        say(f"Accepted. {self._merge(request, pull, gate)}", fg="green")

    def resume_accepted(self, request: Request, gate: GateStatus) -> bool:
        if gate.state == "failed" or not self._has_accepted(request) or self._lacks_signatures(request):
            return False
        pull, gate = self._start_runs(request, self._checked_pull(request), gate)
        say(f"You have accepted {request.id}. {self._merge(request, pull, gate)}")
        return True

    def push_edit(self, request: Request, commit: str) -> None:
        pull = self._pull(request)
        if pull.auto_merge:  # it outlives a push, and would merge an edit that nobody has accepted
            self.github.graphql(_NO_AUTO_MERGE, id=pull.node_id)
        super().push_edit(request, commit)
        self._pushed.add(commit)

    def _create(self, lesson_id: str, branch: Move, proposed: str, title: str, body: str) -> Request:
        files = {"closed.json": encode(self._known_closed())}
        self._store.update(
            lambda _: files, f"Open {lesson_id}", {f"refs/heads/{BRANCHES}{lesson_id}": branch}
        )
        text = f"{clip(body, MAX_BODY)}\n\n<!-- lessonloop proposed {proposed} -->"
        sides = {"head": BRANCHES + lesson_id, "base": self.remote.default_branch}
        try:
            pull = self.github.send("POST", "pulls", Pull, **sides, title=clip(title, 250), body=text)
        except GitHubRefusal as refusal:
            if refusal.status != 403 or "not permitted to create" not in refusal.said:
                raise
            raise CouldNotRun(
                "GitHub Actions may not open pull requests here. The drafts are kept for the next run.",
                f"{HOW_TO_ALLOW_PULL_REQUESTS} Then run `gh workflow run {WEEKLY_WORKFLOW}`.",
            ) from None
        self._pushed.add(pull.head.sha)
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
        return pulls_store(self.remote)

    def _known_closed(self) -> _ClosedRequests:
        self._closed_cache = self._closed_cache or _closed_in(self._store.read())
        return self._closed_cache or _ClosedRequests(FORMAT, datetime.fromtimestamp(0, UTC), {})

    def _refresh_closed(self) -> _ClosedRequests:
        """The closed requests, with those added that GitHub has updated since they were last listed."""
        known = self._known_closed()
        listed = self.github.pages("pulls", Pull, state="closed", sort="updated", direction="desc")
        recent = takewhile(lambda pull: pull.updated_at >= known.until, listed)
        pulls = list(islice(recent, None if self._closed_cache else FIRST_LOOK))
        requests = {pull.number: self._closed_request(pull) for pull in pulls if is_ours(pull)}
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

    def _lacks_signatures(self, request: Request) -> bool:
        if not self._rules.need_signatures:
            return False
        added = self.remote.git.run("rev-list", f"{self.remote.base()}..{request.head}").split()
        return not all(is_signed(self.remote.git, commit) for commit in added)

    def _signed_head(self, request: Request) -> str:
        """The request's head; rewritten with the reviewer's key, if a rule would refuse its commits."""
        if not self._lacks_signatures(request):
            return request.head
        if not signs(self.remote.git):
            raise Refused(
                f"{self.remote.default_branch} takes only signed commits, and one of these is unsigned.",
                "Give git a signing key and set `commit.gpgSign`. Accepting then signs it.",
            )
        return with_all_signed(self.remote.git, self.remote.base(), request.head)

    def _start_runs(self, request: Request, pull: Pull, gate: GateStatus) -> tuple[Pull, GateStatus]:
        """Start what has not run, and return how the pull request and its gate stand afterwards."""
        # A person's push starts runs by itself, which show a moment later.
        if not start_runs(self.github, request, gate.state == "missing" and request.head not in self._pushed):
            return pull, gate
        say("It was closed and reopened, which starts its runs.")
        return self._pull(request), GateStatus("running")

    def _approve(self, request: Request, pull: Pull) -> None:
        is_own = bool(pull.user and pull.user.login == self.github.login)
        event = "COMMENT" if is_own else "APPROVE"
        self.github.post(
            f"pulls/{request.number}/reviews", event=event, commit_id=request.head, body=ACCEPTED
        )
        if is_own:
            say("It was opened in your name, so any rule that asks for an approval needs a teammate's.")

    def _has_accepted(self, request: Request) -> bool:
        reviews = self.github.pages(f"pulls/{request.number}/reviews", Remark)
        own = [review for review in reviews if review.user and review.user.login == self.github.login]
        return any(
            (each.body, each.commit_id) == (ACCEPTED, request.head) and each.state != "DISMISSED"
            for each in own[-1:]
        )

    def _merge(self, request: Request, pull: Pull, gate: GateStatus) -> str:
        """Merge now, or turn auto-merge on where that is safe. Returns a sentence that says what happened."""
        obstacle = self._merge_now(request, pull) if gate.state == "passed" else None
        if obstacle == "":
            return "Merged."
        first = f"GitHub will not merge it yet ({obstacle}). " if obstacle else ""
        later = "Once the gate has passed, the next `lessonloop review` merges it."
        later = "The next `lessonloop review` tries again." if obstacle else later
        if self._rules.on_free_plan:
            return f"{first}GitHub Free has no auto-merge in a private repository. {later}"
        if not obstacle and not gate_is_required(self.github, self.remote.default_branch, self._rules):
            return f"`{REQUIRED_CHECK}` is not a required check, so auto-merge would not wait for it. {later}"
        try:
            if not pull.auto_merge:
                title, body = self._squash_message(pull) or (None, None)
                method = self._merge_method.upper()
                self.github.graphql(
                    _AUTO_MERGE, id=pull.node_id, head=request.head, method=method, title=title, body=body
                )
        except GitHubRefusal as refusal:
            return f"{first}Auto-merge was refused ({refusal.said}). {later}"
        return f"{first}It merges by itself once the gate, and any other required check, has passed."

    def _merge_now(self, request: Request, pull: Pull) -> str:
        """Try to merge at once. Returns what comes first, such as a check or a review; empty if it merged."""
        path = f"pulls/{request.number}/merge"
        message = dict(zip(("commit_title", "commit_message"), self._squash_message(pull), strict=False))
        try:
            self.github.send(
                "PUT", path, object, sha=request.head, merge_method=self._merge_method, **message
            )
        except GitHubRefusal as refusal:
            if refusal.status != 405:
                raise
            return "" if self._pull(request).merged_at else refusal.said or "no reason was given"
        return ""

    def _squash_message(self, pull: Pull) -> tuple[str, ...]:
        """A squash's title and body. GitHub's own body may have lines too long for commitlint."""
        number = "" if pull.title.endswith(".") else f" (#{pull.number})"  # a rule may want the stop last
        return (pull.title + number, self.convention.body) if self._merge_method == "squash" else ()

    @cached_property
    def _rules(self) -> BranchRules:
        return BranchRules.of(self.github, self.remote.default_branch)

    @cached_property
    def _merge_method(self) -> str:
        return self._rules.merge_method(self.github.get("", Repository))


def pulls_store(remote: Remote) -> RefStore:
    return RefStore(remote, "pulls", Recovery(_closed_in))


def _closed_in(files: Files) -> _ClosedRequests | None:
    stored = files.get("closed.json")
    return decode("The ref of closed pull requests", stored, _ClosedRequests, FORMAT) if stored else None


def is_ours(pull: Pull) -> bool:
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
