"""The settings and workflows that the loop needs on GitHub, and whether they are in order."""

from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct

from lessonloop.core import shipped
from lessonloop.core.config import Config
from lessonloop.hosts.github_api import Branch, GitHubClient, Repository, Rule
from lessonloop.hosts.host import SettingProblem
from lessonloop.models.kinds import API_KEY, KINDS

REQUIRED_CHECK = "lessonloop gate"
WEEKLY_WORKFLOW = "lessonloop-weekly.yml"


class _Workflow(Struct):
    state: str


class _WorkflowPermissions(Struct):
    can_approve_pull_request_reviews: bool


class _Secret(Struct):
    name: str


class _Secrets(Struct):
    secrets: list[_Secret]


class _Access(Struct):
    permission: str


class _FinishedRun(Struct):
    id: int
    conclusion: str | None


class _FinishedRuns(Struct):
    workflow_runs: list[_FinishedRun]


def check_settings(github: GitHubClient, config: Config) -> list[SettingProblem]:
    repository = github.get("", Repository)
    return [
        *_check_required_gate(github, repository.default_branch),
        *_check_auto_merge(github, repository),
        *_check_workflows(github),
        *_check_pull_requests_by_actions(github),
        *_check_api_key(github),
        *_check_rota(github, config.propose.rota),
    ]


def gate_is_required(github: GitHubClient, branch: str) -> bool:
    """Whether the gate is a required check on `branch`, by a ruleset or by branch protection.

    Both can be read without being an administrator.
    """
    name = quote(branch, safe="")
    for rule in github.find(f"rules/branches/{name}?per_page=100", list[Rule]) or []:
        checks = rule.parameters.required_status_checks if rule.parameters else []
        if any(check.context == REQUIRED_CHECK for check in checks):
            return True
    required = github.get(f"branches/{name}", Branch).protection.required_status_checks
    return bool(required and required.enforcement_level != "off" and REQUIRED_CHECK in required.contexts)


def failed_run(github: GitHubClient) -> Iterator[SettingProblem]:
    """A problem if the weekly workflow's last finished run did not succeed."""
    path = f"actions/workflows/{WEEKLY_WORKFLOW}/runs"
    for run in github.get(path, _FinishedRuns, status="completed", per_page=1).workflow_runs:
        if run.conclusion != "success":
            remedy = f"Run `gh run view {run.id} --log-failed --repo {github.name}` to see why."
            yield SettingProblem(f"The weekly workflow's last run ended as {run.conclusion}.", remedy)


def _check_required_gate(github: GitHubClient, branch: str) -> Iterator[SettingProblem]:
    if not gate_is_required(github, branch):
        yield SettingProblem(
            f"`{REQUIRED_CHECK}` is not a required check on {branch}, so a refused lesson can be merged.",
            f'In Settings > Rules > Rulesets, add a branch ruleset for {branch}: tick "Require status checks'
            f' to pass", and add `{REQUIRED_CHECK}` from GitHub Actions. It is offered once it has passed.',
        )


def _check_auto_merge(github: GitHubClient, repository: Repository) -> Iterator[SettingProblem]:
    if repository.allow_auto_merge is False:
        yield SettingProblem(
            "Auto-merge is off, so an accepted lesson waits for the next `lessonloop review`.",
            f"Run `gh repo edit {github.name} --enable-auto-merge`.",
        )


def _check_workflows(github: GitHubClient) -> Iterator[SettingProblem]:
    for path in shipped.matching(".github/workflows/lessonloop-*.yml"):
        name = path.rpartition("/")[2]
        workflow = github.find(f"actions/workflows/{name}", _Workflow)
        if workflow is None:
            yield SettingProblem(
                f"GitHub has no workflow {name}.", "Run `lessonloop init`, and merge what it writes."
            )
        elif workflow.state != "active":
            problem = f"The workflow {name} is {workflow.state.replace('_', ': ')}."
            yield SettingProblem(problem, f"Run `gh workflow enable {name} --repo {github.name}`.")


def _check_pull_requests_by_actions(github: GitHubClient) -> Iterator[SettingProblem]:
    path = "actions/permissions/workflow"
    fix = f"Run `gh api -X PUT repos/{github.name}/{path} -F can_approve_pull_request_reviews=true`."
    permissions = github.find(path, _WorkflowPermissions)
    if permissions is None:
        yield _only_for_administrators("whether Actions may open pull requests")
    elif not permissions.can_approve_pull_request_reviews:
        yield SettingProblem("Actions may not open pull requests, so the weekly job cannot propose.", fix)


def _check_api_key(github: GitHubClient) -> Iterator[SettingProblem]:
    lists = [
        github.find(f"actions/{kind}?per_page=100", _Secrets) for kind in ("secrets", "organization-secrets")
    ]
    names = [API_KEY.setting, *(name for kind in KINDS for name in kind.secrets)]
    if lists[0] is None:
        yield _only_for_administrators(f"whether the secret {API_KEY.setting} is set")
    elif not any(secret.name in names for found in lists if found for secret in found.secrets):
        yield SettingProblem(
            f"The secret {API_KEY.setting} is not set, so no agent case can run.",
            f"Run `gh secret set {names[0]} --repo {github.name}`.",
        )


def _check_rota(github: GitHubClient, rota: tuple[str, ...]) -> Iterator[SettingProblem]:
    if not rota:
        yield SettingProblem(
            "Nobody is asked to review lessons.", "List logins as `propose.rota` in extractor/config.yaml."
        )
    for login in rota:
        access = github.find(f"collaborators/{quote(login.lstrip('@'), safe='')}/permission", _Access)
        if access is None or access.permission not in ("admin", "write"):
            yield SettingProblem(
                f"{login} is on the rota, but was not found to have write access.",
                "Correct `propose.rota` in extractor/config.yaml, or invite them to the repository.",
                certain=access is not None,
            )


def _only_for_administrators(what: str) -> SettingProblem:
    return SettingProblem(
        f"Only an administrator can see {what}.", "Ask one to run `lessonloop doctor`.", certain=False
    )
