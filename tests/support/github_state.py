"""What the GitHub stand-in remembers, and what it does to its real bare repository."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime

from lessonloop.core.git import Git

BOT = "github-actions[bot]"
NAME = "acme/shop"
GATE = "lessonloop gate"
GATE_WORKFLOW = ".github/workflows/lessonloop-gate.yml"

_ids = itertools.count(1000)


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Refusal(Exception):
    def __init__(self, status, message, detail="", headers=None):
        self.status, self.message, self.detail, self.headers = status, message, detail, headers or {}


@dataclass
class Settings:
    private: bool = True
    required_checks: tuple = (GATE,)
    uses_rulesets: bool = True
    """Otherwise the older branch protection holds the required checks."""
    required_approvals: int = 0
    allow_auto_merge: bool = True
    actions_may_open_pulls: bool = True
    approves_runs_of_forks_only: bool = False
    collaborators: tuple = ("reviewer", "lead")
    administrators: tuple = ("lead",)
    secrets: tuple = ("ANTHROPIC_API_KEY",)
    disabled_workflows: tuple = ()


@dataclass
class Pull:
    number: int
    branch: str
    head: str
    title: str
    body: str
    author: str
    base: str = "main"
    fork: bool = False
    state: str = "open"
    created_at: str = field(default_factory=now)
    updated_at: str = field(default_factory=now)
    closed_at: str | None = None
    merged_at: str | None = None
    closed_by: str | None = None
    auto_merge: bool = False
    reviewers: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    """(login, state, commit, text)"""
    comments: list = field(default_factory=list)
    """(login, text)"""


@dataclass
class Run:
    head: str
    branch: str
    status: str
    conclusion: str | None = None
    path: str = GATE_WORKFLOW
    annotations: list = field(default_factory=list)
    """(title, message)"""
    id: int = field(default_factory=lambda: next(_ids))


class Hub:
    def __init__(self, remote):
        self.remote = remote
        self.git = Git(remote.root)
        self.settings = Settings()
        self.pulls = []
        self.runs = []

    def pull(self, number):
        if not 0 < int(number) <= len(self.pulls):
            raise Refusal(404, "Not Found")
        return self.pulls[int(number) - 1]

    def open_pull(self, branch, title="A change", body="", by=BOT, base="main", fork=False):
        head = self.git.commit_of("main" if fork else f"refs/heads/{branch}")
        pull = Pull(len(self.pulls) + 1, branch, head, title, body, by, base, fork)
        self.pulls.append(pull)
        self._pushed(pull, head, waits=by == BOT)
        return pull

    def close_pull(self, number, by="reviewer", comment=""):
        pull = self.pull(number)
        if comment:
            pull.comments.append((by, comment))
        pull.state, pull.closed_by, pull.auto_merge = "closed", by, False
        pull.closed_at = pull.updated_at = now()

    def merge(self, number, by="reviewer"):
        """A real squash merge. It asks no check, like an administrator's."""
        self.notice_pushes()
        pull = self.pull(number)
        tree = self.git.maybe("merge-tree", "--write-tree", pull.base, pull.head)
        if not tree:
            raise Refusal(405, "Pull Request is not mergeable")
        commit = self._commit(tree, pull.base, f"{pull.title} (#{pull.number})")
        self.close_pull(number, by)
        pull.merged_at = pull.closed_at
        return commit

    def edit_in_browser(self, branch, files):
        changes = {path: text and text.encode() for path, text in files.items()}
        edited = self.git.commit([branch], changes, "Edit")
        commit = self._commit(f"{edited}^{{tree}}", branch, "Update a file")
        self.notice_pushes()
        return commit

    def finish_run(self, number, conclusion="success", annotations=()):
        """End the gate's run on a pull request's head, which must have been approved."""
        self.notice_pushes()
        pull = self.pull(number)
        run = self.run_of(pull)
        assert run.conclusion != "action_required", "the run still waits for approval"
        run.status, run.conclusion, run.annotations = "completed", conclusion, list(annotations)
        self.merge_if_due(pull)

    def approve_run(self, number):
        self.notice_pushes()
        run = self.run_of(self.pull(number))
        run.status, run.conclusion = "queued", None

    def run_of(self, pull):
        return next(
            (run for run in reversed(self.runs) if (run.head, run.path) == (pull.head, GATE_WORKFLOW)), None
        )

    def is_blocked(self, pull):
        run = self.run_of(pull)
        passed = {GATE} if run and run.conclusion in ("success", "skipped", "neutral") else set()
        approvals = {login for login, state, *_ in pull.reviews if state == "APPROVED"}
        return (
            bool(set(self.settings.required_checks) - passed)
            or len(approvals) < self.settings.required_approvals
        )

    def merge_if_due(self, pull):
        if pull.auto_merge and not self.is_blocked(pull):
            self.merge(pull.number)

    def notice_pushes(self):
        """Git tells us nothing, so look. A commit that names no person was pushed by the bot."""
        watched = [pull for pull in self.pulls if pull.state == "open" and not pull.fork]
        listing = (
            "for-each-ref",
            "--format=%(refname:lstrip=2) %(objectname) %(committername)",
            "refs/heads",
        )
        rows = (line.split(" ", 2) for line in (self.git.run(*listing).splitlines() if watched else []))
        tips = {branch: (head, name) for branch, head, name in rows}
        for pull in watched:
            head, name = tips.get(pull.branch, (None, ""))
            if head is None:
                self.close_pull(pull.number)
            elif head != pull.head:
                self._pushed(pull, head, waits=name == "lessonloop")

    def _pushed(self, pull, head, waits):
        pull.head, pull.updated_at = head, now()
        self.git.run("update-ref", f"refs/pull/{pull.number}/head", head)
        self.runs.append(
            Run(head, pull.branch, *(("completed", "action_required") if waits else ("queued", None)))
        )

    def _commit(self, tree, branch, message):
        person = {"NAME": "Reviewer", "EMAIL": "reviewer@example.com", "DATE": now()}
        env = {f"GIT_{role}_{key}": person[key] for role in ("AUTHOR", "COMMITTER") for key in person}
        commit = self.git.run("commit-tree", tree, "-p", branch, "-m", message, env=env)
        self.git.run("update-ref", f"refs/heads/{branch}", commit)
        return commit
