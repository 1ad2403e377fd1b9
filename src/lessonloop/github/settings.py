"""The repository settings that the loop needs, for `doctor`."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from msgspec import Struct

from lessonloop.core import shipped
from lessonloop.core.config import Config
from lessonloop.github.checks import REQUIRED_CHECK, gate_is_required
from lessonloop.github.client import GitHub
from lessonloop.github.payloads import Repository

KEY = "ANTHROPIC_API_KEY"


@dataclass(frozen=True)
class Finding:
    problem: str
    fix: str
    certain: bool = True
    """False for a setting that this token may not read."""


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


def check_settings(github: GitHub, config: Config) -> list[Finding]:
    repository = github.get("", Repository)
    return [
        *_required_check(github, repository.default_branch),
        *_auto_merge(github, repository),
        *_workflows(github),
        *_pull_requests_by_actions(github),
        *_api_key(github),
        *_rota(github, config.propose.rota),
    ]


def _required_check(github: GitHub, branch: str) -> Iterator[Finding]:
    if not gate_is_required(github, branch):
        yield Finding(
            f"`{REQUIRED_CHECK}` is not a required check on {branch}, so a refused lesson can be merged.",
            f'In Settings > Rules > Rulesets, add a branch ruleset for {branch}: tick "Require status checks'
            f' to pass", and add `{REQUIRED_CHECK}` from GitHub Actions. It is offered once it has passed.',
        )


def _auto_merge(github: GitHub, repository: Repository) -> Iterator[Finding]:
    if repository.allow_auto_merge is False:
        yield Finding(
            "Auto-merge is off, so an accepted lesson waits for the next `lessonloop review`.",
            f"Run `gh repo edit {github.name} --enable-auto-merge`.",
        )


def _workflows(github: GitHub) -> Iterator[Finding]:
    for path in shipped.matching(".github/workflows/lessonloop-*.yml"):
        name = path.rpartition("/")[2]
        workflow = github.find(f"actions/workflows/{name}", _Workflow)
        if workflow is None:
            yield Finding(
                f"GitHub has no workflow {name}.", "Run `lessonloop init`, and merge what it writes."
            )
        elif workflow.state != "active":
            problem = f"The workflow {name} is {workflow.state.replace('_', ': ')}."
            yield Finding(problem, f"Run `gh workflow enable {name} --repo {github.name}`.")


def _pull_requests_by_actions(github: GitHub) -> Iterator[Finding]:
    path = "actions/permissions/workflow"
    fix = f"Run `gh api -X PUT repos/{github.name}/{path} -F can_approve_pull_request_reviews=true`."
    permissions = github.find(path, _WorkflowPermissions)
    if permissions is None:
        yield _hidden("whether Actions may open pull requests")
    elif not permissions.can_approve_pull_request_reviews:
        yield Finding("Actions may not open pull requests, so the weekly job cannot propose.", fix)


def _api_key(github: GitHub) -> Iterator[Finding]:
    lists = [
        github.find(f"actions/{kind}?per_page=100", _Secrets) for kind in ("secrets", "organization-secrets")
    ]
    if lists[0] is None:
        yield _hidden(f"whether the secret {KEY} is set")
    elif not any(secret.name == KEY for found in lists if found for secret in found.secrets):
        yield Finding(
            f"The secret {KEY} is not set, so no agent case can run.",
            f"Run `gh secret set {KEY} --repo {github.name}`.",
        )


def _rota(github: GitHub, rota: tuple[str, ...]) -> Iterator[Finding]:
    if not rota:
        yield Finding(
            "Nobody is asked to review lessons.", "List logins as `propose.rota` in extractor/config.yaml."
        )
    for login in rota:
        access = github.find(f"collaborators/{quote(login.lstrip('@'), safe='')}/permission", _Access)
        if access is None or access.permission not in ("admin", "write"):
            yield Finding(
                f"{login} is on the rota, but was not found to have write access.",
                "Correct `propose.rota` in extractor/config.yaml, or invite them to the repository.",
                certain=access is not None,
            )


def _hidden(what: str) -> Finding:
    return Finding(
        f"Only an administrator can see {what}.", "Ask one to run `lessonloop doctor`.", certain=False
    )
