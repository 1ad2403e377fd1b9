"""What the GitHub stand-in remembers, and what it does to its real bare repository."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatch

from lessonloop.core.git import Git

BOT = "github-actions[bot]"
APP = "lessons[bot]"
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
    variables: tuple = ()
    free_plan: bool = False
    rules: dict = field(default_factory=dict)
    """Further rules, by a glob of branch names: {type: parameters}."""
    fine_grained: dict = field(default_factory=dict)
    """By login, the permissions of a fine-grained token, such as `actions=read`. None can be for checks."""
    has_own_token: bool = False
    """Whether the workflows push with an App's or a person's token, so that no run waits."""
    private_members: tuple = ()
    """They can push, and a workflow's token sees them as mere contributors."""
    requests_left: int | None = None
    """Of the hourly limit. None for no limit."""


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
    how_to_merge: dict = field(default_factory=dict)
    reviewers: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    """(login, state, commit, text)"""
    comments: list = field(default_factory=list)
    """(login, text)"""
    review_comments: list = field(default_factory=list)
    """The fields of each, as the API gives them, but with a login for `user`."""
    base_commit: str = ""


@dataclass
class Run:
    head: str
    branch: str
    status: str
    conclusion: str | None = None
    path: str = GATE_WORKFLOW
    annotations: list = field(default_factory=list)
    """(title, message)"""
    has_jobs: bool = True
    printed: str = ""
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
        pull.base_commit = self.git.commit_of(base)
        self.pulls.append(pull)
        self._pushed(pull, head, waits=by == BOT)
        return pull

    def close_pull(self, number, by="reviewer", comment=""):
        pull = self.pull(number)
        if comment:
            pull.comments.append((by, comment))
        pull.state, pull.closed_by, pull.auto_merge = "closed", by, False
        pull.closed_at = pull.updated_at = now()

    def reopen_pull(self, number, by):
        pull = self.pull(number)
        pull.state, pull.closed_by, pull.closed_at = "open", None, None
        self._pushed(pull, pull.head, waits=by == BOT)

    def merge(self, number, by="reviewer", method="squash", title=None, body=None):
        """A real merge. It asks no check, like an administrator's. A squash's body is the description."""
        self.notice_pushes()
        pull = self.pull(number)
        tree = self.git.maybe("merge-tree", "--write-tree", pull.base, pull.head)
        if not tree:
            raise Refusal(405, "Pull Request is not mergeable")
        if method == "merge":
            message = f"Merge pull request #{pull.number} from acme/{pull.branch}\n\n{pull.title}"
        else:
            message = f"{title or f'{pull.title} (#{pull.number})'}\n\n{pull.body if body is None else body}"
        pull.base_commit = self.git.commit_of(pull.base)
        commit = self._commit(tree, pull.base, message, [pull.head] * (method == "merge"))
        self.close_pull(number, by)
        pull.merged_at = pull.closed_at
        return commit

    def comment_on_line(self, number, by, text, path, line, **fields):
        """Open a review thread on the pull request's head, and return its id. No line means the file."""
        pull = self.pull(number)
        lines = self.git.files(pull.head, [path])[path].decode().splitlines()
        excerpt = [f"@@ -0,0 +1,{len(lines)} @@", *(f"+{one}" for one in lines[:line])] if line else []
        place = {"original_line": line, "side": "RIGHT", "subject_type": "line" if line else "file"}
        commit = {"original_commit_id": pull.head, "path": path, "diff_hunk": "\n".join(excerpt)}
        return self._add_review_comment(pull, by, text, place | commit | fields)

    def reply(self, number, thread, by, text):
        pull = self.pull(number)
        first = next(one for one in pull.review_comments if one["id"] == thread)
        return self._add_review_comment(pull, by, text, first | {"in_reply_to_id": thread})

    def push_to_pull(self, number, commit):
        """Move its head as a fork's push would, so that no branch here has the commit."""
        self._pushed(self.pull(number), commit, waits=False)

    def association_of(self, login):
        if login in self.settings.private_members:
            return "CONTRIBUTOR"
        return "MEMBER" if login in self.settings.collaborators else "NONE"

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

    def rules_of(self, branch):
        found = (rules for glob, rules in self.settings.rules.items() if fnmatch(branch, glob))
        return {kind: parameters for rules in found for kind, parameters in rules.items()}

    def is_signed(self, commit):
        return "\ngpgsig " in self.git.run("cat-file", "commit", commit)

    def commit_as(self, name, email, tree, parents, message, signed):
        """A commit that GitHub makes. Its signature is only a mark."""
        when = f"{datetime.now(UTC).timestamp():.0f} +0000"
        lines = [
            f"tree {self.git.run('rev-parse', tree)}",
            *(f"parent {self.git.run('rev-parse', parent)}" for parent in parents),
            f"author {name} <{email}> {when}",
            f"committer GitHub <noreply@github.com> {when}",
            *["gpgsig -----BEGIN PGP SIGNATURE-----\n -----END PGP SIGNATURE-----"] * signed,
            f"\n{message.strip()}\n",
        ]
        return self.git.run("hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join(lines).encode())

    def is_blocked(self, pull):
        if self.settings.free_plan:
            return False
        if "required_signatures" in self.rules_of(pull.base):
            added = self.git.run("rev-list", f"{pull.base}..{pull.head}").split()
            if not all(map(self.is_signed, added)):
                return True
        run = self.run_of(pull)
        passed = {GATE} if run and run.conclusion in ("success", "skipped", "neutral") else set()
        approvals = {login for login, state, *_ in pull.reviews if state == "APPROVED"}
        return (
            bool(set(self.settings.required_checks) - passed)
            or len(approvals) < self.settings.required_approvals
        )

    def merge_if_due(self, pull):
        if pull.auto_merge and not self.is_blocked(pull):
            self.merge(pull.number, **pull.how_to_merge)

    def notice_pushes(self):
        """Git tells us nothing, so look. A commit that names no person was pushed by the bot."""
        watched = [pull for pull in self.pulls if pull.state == "open" and not pull.fork]
        listing = (
            "for-each-ref",
            "--format=%(refname:lstrip=2) %(objectname) %(committername)/%(authorname)",
            "refs/heads",
        )
        rows = (line.split(" ", 2) for line in (self.git.run(*listing).splitlines() if watched else []))
        tips = {branch: (head, name) for branch, head, name in rows}
        for pull in watched:
            head, name = tips.get(pull.branch, (None, ""))
            if head is None:
                self.close_pull(pull.number)
            elif head != pull.head:
                by_bot = name in ("lessonloop/lessonloop", f"GitHub/{BOT}")
                self._pushed(pull, head, waits=by_bot and not self.settings.has_own_token)

    def _add_review_comment(self, pull, by, text, fields):
        pull.review_comments.append(
            fields | {"id": next(_ids), "user": by, "body": text, "created_at": now()}
        )
        pull.updated_at = now()
        return pull.review_comments[-1]["id"]

    def _pushed(self, pull, head, waits):
        pull.head, pull.updated_at = head, now()
        self.git.run("update-ref", f"refs/pull/{pull.number}/head", head)
        if not self.git.maybe("merge-tree", "--write-tree", pull.base, head):
            return  # a conflict starts no run
        self.runs.append(
            Run(head, pull.branch, *(("completed", "action_required") if waits else ("queued", None)))
        )

    def _commit(self, tree, branch, message, merged=()):
        commit = self.commit_as("Reviewer", "reviewer@example.com", tree, [branch, *merged], message, True)
        self.git.run("update-ref", f"refs/heads/{branch}", commit)
        return commit
