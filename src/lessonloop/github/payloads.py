"""The parts of GitHub's answers that we read."""

from datetime import datetime

from msgspec import Struct


class User(Struct):
    login: str
    type: str = "User"


class Repository(Struct):
    id: int
    private: bool = False
    default_branch: str = ""
    # Shown only to those who can push.
    allow_auto_merge: bool | None = None
    allow_squash_merge: bool = True
    allow_merge_commit: bool = True


class Side(Struct):
    ref: str
    sha: str
    repo: Repository | None = None


class Pull(Struct):
    number: int
    node_id: str
    html_url: str
    state: str
    title: str
    body: str | None
    head: Side
    base: Side
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None
    auto_merge: dict[str, object] | None = None


class Issue(Struct):
    closed_by: User | None = None


class Remark(Struct):
    """A comment or a review."""

    user: User | None
    body: str = ""
    state: str = ""
    commit_id: str | None = None


class WorkflowRun(Struct):
    id: int
    path: str
    status: str | None
    conclusion: str | None
    check_suite_id: int = 0


class CheckOutput(Struct):
    annotations_count: int


class CheckRun(Struct):
    id: int
    name: str
    output: CheckOutput
    conclusion: str | None


class Annotation(Struct):
    title: str | None
    message: str | None


class RequiredChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []


class Protection(Struct):
    required_status_checks: RequiredChecks | None = None


class Branch(Struct):
    protection: Protection


class NamedCheck(Struct):
    context: str


class RuleParameters(Struct):
    required_status_checks: list[NamedCheck] = []


class Rule(Struct):
    type: str
    parameters: RuleParameters | None = None
