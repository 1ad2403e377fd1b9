"""The settings and workflows that the loop needs on GitHub, and whether they are in order."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import quote

from msgspec import Struct

from lessonloop.core import shipped
from lessonloop.core.config import Config
from lessonloop.hosts.github_api import GitHubClient, GitHubRefusal, Repository
from lessonloop.hosts.github_rules import REQUIRED_CHECK, BranchRules, RuleParameters, gate_is_required
from lessonloop.hosts.github_runs import workflow_state
from lessonloop.hosts.host import BRANCHES, SettingProblem
from lessonloop.models.kinds import API_KEY, IDENTITY, KINDS

WEEKLY_WORKFLOW = "lessonloop-weekly.yml"
PERSONAL_TOKEN, APP_ID, APP_KEY = "LESSONLOOP_GITHUB_TOKEN", "LESSONLOOP_APP_ID", "LESSONLOOP_APP_KEY"

HOW_TO_ALLOW_PULL_REQUESTS = (
    'In Settings > Actions > General, tick "Allow GitHub Actions to create and approve pull requests", in'
    " the organisation first if it is greyed out. Or give the workflows a token of their own: an App's, as"
    f" the variable {APP_ID} and the secret {APP_KEY}, or a person's, as the secret {PERSONAL_TOKEN}."
)
FREE_PLAN = (
    "On GitHub Free, a private repository has no required checks and no auto-merge. `lessonloop review`"
    " merges only what the gate has passed, but the browser's button merges anything."
)

_IN_PLACE_OF_A_SECRET = {
    IDENTITY.setting,
    "AWS_ROLE_ARN",
    "GCP_WORKLOAD_IDENTITY_PROVIDER",
    "AZURE_CLIENT_ID",
}
_STOP_EVERY_PUSH = {
    "creation",
    "update",
    "pull_request",
    "required_status_checks",
    "required_deployments",
    "workflows",
}
_STOP_NAMELESS_COMMITS = {
    "required_signatures",
    "commit_message_pattern",
    "commit_author_email_pattern",
    "committer_email_pattern",
}


class _WorkflowPermissions(Struct):
    can_approve_pull_request_reviews: bool


class _Named(Struct):
    """A secret or a variable."""

    name: str


class _Access(Struct):
    permission: str


class _FinishedRun(Struct):
    id: int
    conclusion: str | None


class _FinishedRuns(Struct):
    workflow_runs: list[_FinishedRun]


def check_settings(github: GitHubClient, config: Config) -> list[SettingProblem]:
    repository = github.get("", Repository)
    rules = BranchRules.of(github, repository.default_branch)
    secrets, variables = _names_of(github, "secrets"), _names_of(github, "variables")
    for_paid_plans = chain(
        _check_required_gate(github, repository.default_branch, rules),
        _check_auto_merge(github, repository),
        _check_own_branches(github, config.share.ref_prefix),
    )
    return [
        *_check_server(github),
        *([] if rules.on_free_plan else for_paid_plans),
        *_check_workflows(github),
        *_check_pull_requests_by_actions(github, secrets, variables),
        *_check_api_key(github, secrets, variables),
        *_check_rota(github, config.propose.rota),
    ]


def failed_run(github: GitHubClient) -> Iterator[SettingProblem]:
    """A problem if the weekly workflow's last finished run did not succeed."""
    path = f"actions/workflows/{WEEKLY_WORKFLOW}/runs"
    for run in github.get(path, _FinishedRuns, status="completed", per_page=1).workflow_runs:
        if run.conclusion != "success":
            remedy = f"Run `gh run view {run.id} --log-failed --repo {github.name}` to see why."
            yield SettingProblem(f"The weekly workflow's last run ended as {run.conclusion}.", remedy)


def _check_server(github: GitHubClient) -> Iterator[SettingProblem]:
    if github.address.is_enterprise_server:
        yield SettingProblem(
            "This is Enterprise Server, where the workflows do not run as written: they need GitHub's own"
            " runners, and artifact actions that it lacks. Without the gate's run, `review` merges nothing.",
            "Adapt them, or unset GITHUB_API_URL to review plain branches, with the gate on your machine.",
            certain=False,
        )


def _check_required_gate(github: GitHubClient, branch: str, rules: BranchRules) -> Iterator[SettingProblem]:
    if not gate_is_required(github, branch, rules):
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


def _check_own_branches(github: GitHubClient, ref_prefix: str) -> Iterator[SettingProblem]:
    """Rulesets cover branches only, and so lessonloop's data only if `share.ref_prefix` makes it branches."""
    stopping = {BRANCHES: _STOP_EVERY_PUSH}
    if ref_prefix.startswith("refs/heads/"):
        stopping[f"{ref_prefix.removeprefix('refs/heads/')}/"] = _STOP_EVERY_PUSH | _STOP_NAMELESS_COMMITS
    for start, kinds in stopping.items():
        name = f"{start}use-cents"
        rules = BranchRules.of(github, name)
        found = {rule.type for rule in rules.rules} & kinds
        if not all(_allows(pattern, name) for pattern in rules.parameters("branch_name_pattern")):
            found.add("branch_name_pattern")
        if found:
            yield SettingProblem(
                f"A ruleset stops lessonloop's pushes to {start}*, with {', '.join(sorted(found))}.",
                f"In Settings > Rules > Rulesets, exclude `{start}**/*` from its target branches.",
            )


def _allows(rule: RuleParameters, name: str) -> bool:
    text = re.escape(rule.pattern)
    patterns = {"starts_with": f"^{text}", "ends_with": f"{text}$", "contains": text}
    try:
        return bool(re.search(patterns.get(rule.operator, rule.pattern), name)) != rule.negate
    except re.error:  # GitHub's dialect, which Python cannot always read
        return True


def _check_workflows(github: GitHubClient) -> Iterator[SettingProblem]:
    for path in shipped.matching(".github/workflows/lessonloop-*.yml"):
        name = path.rpartition("/")[2]
        if not (state := workflow_state(github, name)):
            yield SettingProblem(
                f"GitHub has no workflow {name}.", "Run `lessonloop init`, and merge what it writes."
            )
        elif state != "active":
            problem = f"The workflow {name} is {state.replace('_', ': ')}."
            yield SettingProblem(problem, f"Run `gh workflow enable {name} --repo {github.name}`.")


def _check_pull_requests_by_actions(
    github: GitHubClient, secrets: set[str] | None, variables: set[str] | None
) -> Iterator[SettingProblem]:
    given = (secrets or set()) | (variables or set())
    if APP_ID in given and secrets is not None and APP_KEY not in secrets:
        yield SettingProblem(
            f"{APP_ID} is set without the secret {APP_KEY}, so the weekly job cannot propose.",
            f"Run `gh secret set {APP_KEY} --repo {github.name} < the-apps-key.pem`.",
        )
    if (
        PERSONAL_TOKEN in (secrets or ())
        or APP_ID in (variables or ())
        or (APP_KEY in given and variables is None)
    ):
        return
    path = "actions/permissions/workflow"
    permissions = github.find(path, _WorkflowPermissions)
    if permissions is None:
        yield _only_for_administrators("whether Actions may open pull requests", "Administration")
    elif not permissions.can_approve_pull_request_reviews:
        problem = "Actions may not open pull requests, so the weekly job cannot propose."
        tick = f"gh api -X PUT repos/{github.name}/{path} -F can_approve_pull_request_reviews=true"
        fix = f"{HOW_TO_ALLOW_PULL_REQUESTS} From a terminal, `{tick}` ticks the box."
        yield SettingProblem(problem, fix, certain=secrets is not None)


def _names_of(github: GitHubClient, kind: str) -> set[str] | None:
    """The names of the secrets or variables that workflows get; None if the token may not list them."""
    names: set[str] = set()
    for owner in ("", "organization-"):
        try:
            names |= {one.name for one in github.pages(f"actions/{owner}{kind}", _Named, kind)}
        except GitHubRefusal as refusal:
            if not refusal.is_hidden and refusal.status != 422:  # a person's repository has no organisation
                raise
            if not owner:
                return None
    return names


def _check_api_key(
    github: GitHubClient, secrets: set[str] | None, variables: set[str] | None
) -> Iterator[SettingProblem]:
    names = {name for kind in KINDS for name in kind.secrets} | _IN_PLACE_OF_A_SECRET
    if secrets is None:
        yield _only_for_administrators(f"whether the secret {API_KEY.setting} is set", "Secrets")
    elif not names & (secrets | (variables or set())):
        yield SettingProblem(
            f"The secret {API_KEY.setting} is not set, nor are other credentials, so no agent case can run.",
            f"Run `gh secret set {API_KEY.setting} --repo {github.name}`, or set those of your provider.",
            certain=variables is not None,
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


def _only_for_administrators(what: str, permission: str) -> SettingProblem:
    fix = f"Ask one to run `lessonloop doctor`. A fine-grained token also needs to read {permission}."
    return SettingProblem(f"Only an administrator can see {what}.", fix, certain=False)
