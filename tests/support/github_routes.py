"""The GitHub stand-in's endpoints. Each request and answer is checked against the published schema."""

import os
import tempfile
from urllib.parse import unquote

from tests.support.github_schemas import check, example
from tests.support.github_state import BOT, GATE, NAME, Refusal, now

ROUTES = []


def route(method, pattern, takes=None):
    def register(handler):
        def checked(api, call):
            if takes:
                check(takes, call.body)
            return handler(api, call, *call.match.groups())

        ROUTES.append((method, pattern, checked))

    return register


def _user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _invalid(detail):
    return Refusal(422, "Validation Failed", detail)


def _administrators_only(api, call):
    if call.login not in api.settings.administrators:
        raise Refusal(403, "Resource not accessible by personal access token")


def _pull(api, pull, schema="PullRequest"):
    own = {"id": 1, "full_name": NAME}
    same = ("number", "state", "title", "body", "created_at", "updated_at", "closed_at", "merged_at")
    return example(
        schema,
        **{name: getattr(pull, name) for name in same},
        node_id=f"PR_{pull.number}",
        html_url=f"https://github.com/{NAME}/pull/{pull.number}",
        user=_user(pull.author),
        head={"ref": pull.branch, "sha": pull.head, "repo": {"id": 2} if pull.fork else own},
        base={"ref": pull.base, "sha": pull.base_commit, "repo": own},
        author_association=api.association_of(pull.author),
        auto_merge={"merge_method": "squash"} if pull.auto_merge else None,
    )


@route("GET", "")
def repository(api, call):
    settings = {name: getattr(api.settings, name) for name in ("private", "allow_auto_merge")}
    settings["allow_auto_merge"] &= not api.settings.free_plan
    return example("FullRepository", id=1, full_name=NAME, default_branch="main", **settings)


@route("GET", "/meta")
def meta(api, call):
    return example("ApiOverview")


@route("GET", "/user")
def viewer(api, call):
    if call.login.endswith("[bot]"):
        raise Refusal(403, "Resource not accessible by integration")
    return example("PublicUser", **_user(call.login))


@route("GET", "pulls")
def list_pulls(api, call):
    state = call.query.get("state", "open")
    pulls = [pull for pull in api.pulls if state in ("all", pull.state)]
    order = f"{call.query.get('sort', 'created')}_at"
    pulls.sort(
        key=lambda pull: (getattr(pull, order), pull.number), reverse=call.query.get("direction") != "asc"
    )
    return [_pull(api, pull, "PullRequestSimple") for pull in api.page(call, pulls)]


@route("POST", "pulls", "ReposOwnerRepoPullsPostBody")
def create_pull(api, call):
    branch, base, body = call.body["head"], call.body["base"], call.body.get("body", "")
    if call.login == BOT and not api.settings.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if not api.git.commit_of(f"refs/heads/{branch}"):
        raise _invalid("head is invalid")
    if any((pull.branch, pull.state, pull.fork) == (branch, "open", False) for pull in api.pulls):
        raise _invalid(f"A pull request already exists for acme:{branch}.")
    if not api.git.run("rev-list", f"{base}..{branch}"):
        raise _invalid(f"No commits between {base} and {branch}")
    if len(body) > 65_536 or len(call.body["title"]) > 256:
        raise _invalid("body or title is too long")
    return _pull(api, api.open_pull(branch, call.body["title"], body, call.login, base))


@route("GET", r"pulls/(\d+)")
def get_pull(api, call, number):
    return _pull(api, api.pull(number))


@route("PATCH", r"pulls/(\d+)", "ReposOwnerRepoPullsPullNumberPatchBody")
def close_or_reopen(api, call, number):
    assert list(call.body) == ["state"], "the stand-in can only close and reopen a pull request"
    (api.close_pull if call.body["state"] == "closed" else api.reopen_pull)(number, call.login)
    return _pull(api, api.pull(number))


@route(
    "POST",
    r"pulls/(\d+)/requested_reviewers",
    "ReposOwnerRepoPullsPullNumberRequestedReviewersPostBodyAnyof0",
)
def ask_review(api, call, number):
    pull, logins = api.pull(number), call.body["reviewers"]
    if pull.author in logins:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if not set(logins) <= set(api.settings.collaborators):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    pull.reviewers += [login for login in logins if login not in pull.reviewers]
    return _pull(api, pull, "PullRequestSimple")


def _review(login, state, commit, body):
    return example("PullRequestReview", user=_user(login), state=state, commit_id=commit, body=body)


@route("GET", r"pulls/(\d+)/reviews")
def list_reviews(api, call, number):
    return [_review(*review) for review in api.page(call, api.pull(number).reviews)]


@route("GET", r"pulls/(\d+)/comments")
def list_review_comments(api, call, number):
    return [
        example(
            "PullRequestReviewComment",
            **one | {"user": _user(one["user"]), "author_association": api.association_of(one["user"])},
        )
        for one in api.page(call, api.pull(number).review_comments)
    ]


@route("POST", r"pulls/(\d+)/reviews", "ReposOwnerRepoPullsPullNumberReviewsPostBody")
def add_review(api, call, number):
    pull = api.pull(number)
    state = {"APPROVE": "APPROVED", "COMMENT": "COMMENTED"}[call.body["event"]]
    if call.login == pull.author and state == "APPROVED":
        raise Refusal(422, "Unprocessable Entity", "Review Can not approve your own pull request")
    pull.reviews.append((call.login, state, call.body.get("commit_id", pull.head), call.body.get("body", "")))
    api.merge_if_due(pull)
    return _review(*pull.reviews[-1])


@route("PUT", r"pulls/(\d+)/merge", "ReposOwnerRepoPullsPullNumberMergePutBody")
def merge(api, call, number):
    pull = api.pull(number)
    if call.body.get("sha", pull.head) != pull.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if pull.state != "open" or api.is_blocked(pull):
        raise Refusal(405, "Repository rule violations found")
    how = map(call.body.get, ("merge_method", "commit_title", "commit_message"))
    return example("PullRequestMergeResult", sha=api.merge(number, call.login, *how), merged=True)


@route("POST", "/graphql")
def auto_merge(api, call):
    variables = call.body["variables"]
    pull = api.pull(variables["id"].removeprefix("PR_"))
    enable = "enablePullRequestAutoMerge" in call.body["query"]
    assert enable or "disablePullRequestAutoMerge" in call.body["query"], "an unknown mutation"
    obstacles = {
        "Auto merge is not allowed for this repository": api.settings.free_plan
        or not api.settings.allow_auto_merge,
        "Head branch was modified": variables.get("head", pull.head) != pull.head,
        "Pull request is in unstable status": not api.is_blocked(pull),
    }
    if errors := [{"message": message} for message, holds in obstacles.items() if enable and holds]:
        return {"data": None, "errors": errors[:1]}
    pull.auto_merge = enable
    if enable:
        pull.how_to_merge = {"method": variables["method"].lower()} | {
            k: variables[k] for k in ("title", "body")
        }
    return {"data": {}}


@route("GET", r"issues/(\d+)")
def get_issue(api, call, number):
    return example("Issue", number=int(number), closed_by=_user(api.pull(number).closed_by))


@route("GET", r"issues/(\d+)/comments")
def list_comments(api, call, number):
    comments = api.page(call, api.pull(number).comments)
    return [example("IssueComment", user=_user(login), body=text) for login, text in comments]


@route("POST", r"issues/(\d+)/comments", "ReposOwnerRepoIssuesIssueNumberCommentsPostBody")
def comment(api, call, number):
    api.pull(number).comments.append((call.login, call.body["body"]))
    api.pull(number).updated_at = now()
    return example("IssueComment", user=_user(call.login), body=call.body["body"])


def _run(api, run_id):
    return next(run for run in api.runs if run.id == int(run_id))


@route("GET", "actions/runs")
def list_runs(api, call):
    asked = call.query.get
    runs = [
        run
        for run in api.runs
        if (asked("head_sha", run.head), asked("branch", run.branch)) == (run.head, run.branch)
    ]
    bodies = [
        example(
            "WorkflowRun",
            **{name: getattr(run, name) for name in ("id", "path", "status", "conclusion")},
            html_url=f"https://github.com/{NAME}/actions/runs/{run.id}",
            head_sha=run.head,
            head_branch=run.branch,
            event="pull_request",
        )
        for run in api.page(call, runs[::-1])
    ]
    return example("ReposOwnerRepoActionsRunsGetResponse200", total_count=len(runs), workflow_runs=bodies)


@route("POST", r"actions/runs/(\d+)/(approve|rerun)")
def start_run(api, call, run_id, verb):
    if verb == "approve" and api.settings.approves_runs_of_forks_only:
        raise Refusal(403, "This run is not from a fork pull request")
    run = _run(api, run_id)
    run.status, run.conclusion = "queued", None
    return {}


@route("GET", r"actions/runs/(\d+)/jobs")
def list_jobs(api, call, run_id):
    run = _run(api, run_id)
    names = [(run.id, "cases (1)"), (0, GATE)] * run.has_jobs
    state = {"status": run.status, "conclusion": run.conclusion}
    jobs = [example("Job", id=number, name=name, **state) for number, name in api.page(call, names)]
    return example("ReposOwnerRepoActionsRunsRunIdJobsGetResponse200", total_count=len(names), jobs=jobs)


@route("GET", r"check-runs/(\d+)/annotations")
def list_annotations(api, call, job):
    notes = api.page(call, _run(api, job).annotations if int(job) else [])
    return [example("CheckAnnotation", title=title, message=message) for title, message in notes]


@route("GET", r"actions/jobs/(\d+)/logs")
def job_log(api, call, job):
    """As the runner writes it: a time before each line of output, and before each annotation."""
    entries = ["Set up job"]
    if int(job):
        run = _run(api, job)
        entries += [*run.printed.splitlines(), *(f"##[error]{message}" for _, message in run.annotations)]
    return "".join(f"2027-01-04T05:37:00.1234567Z {entry}\n" for entry in entries).encode("utf-8-sig")


@route("POST", "git/trees", "ReposOwnerRepoGitTreesPostBody")
def create_tree(api, call):
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        api.git.run("read-tree", call.body["base_tree"], env=index)
        for entry in call.body["tree"]:
            sha = entry.get("sha")
            if "content" in entry:
                sha = api.git.run("hash-object", "-w", "--stdin", stdin=entry["content"].encode())
            line = f"{entry['mode']} {sha}" if sha else f"0 {'0' * 40}"
            api.git.run("update-index", "--index-info", stdin=f"{line}\t{entry['path']}".encode(), env=index)
        return example("GitTree", sha=api.git.run("write-tree", env=index))


@route("POST", "git/commits", "ReposOwnerRepoGitCommitsPostBody")
def create_commit(api, call):
    signed = call.login.endswith("[bot]") and not {"author", "committer"} & call.body.keys()
    content = map(call.body.get, ("tree", "parents", "message"))
    sha = api.commit_as(call.login, f"1+{call.login}@users.noreply.github.com", *content, signed)
    return example("GitCommit", sha=sha, verification={"verified": signed})


@route("GET", "git/commits/([0-9a-f]+)")
def get_commit(api, call, sha):
    if not api.git.commit_of(sha):
        raise Refusal(404, "Not Found")
    return example("GitCommit", sha=sha)


_RULE_SCHEMAS = {
    "creation": 0,
    "required_linear_history": 3,
    "required_signatures": 6,
    "pull_request": 7,
    "required_status_checks": 8,
    "branch_name_pattern": 13,
}


@route("GET", "rules/branches/(.+)")
def rules(api, call, branch):
    if api.settings.free_plan:
        raise Refusal(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
    found = api.rules_of(unquote(branch))
    checks = [{"context": name} for name in api.settings.required_checks]
    if branch == "main" and checks and api.settings.uses_rulesets:
        found["required_status_checks"] = {"required_status_checks": checks}
    return [
        example(
            f"RepositoryRuleDetailedOneof{_RULE_SCHEMAS[kind]}", **({"parameters": given} if given else {})
        )
        for kind, given in api.page(call, list(found.items()))
    ]


@route("GET", "branches/main")
def branch(api, call):
    contexts = [] if api.settings.uses_rulesets else list(api.settings.required_checks)
    required = {"contexts": contexts, "enforcement_level": "everyone" if contexts else "off"}
    return example("BranchWithProtection", name="main", protection={"required_status_checks": required})


@route("GET", "actions/permissions/workflow")
def workflow_permissions(api, call):
    _administrators_only(api, call)
    allowed = api.settings.actions_may_open_pulls
    return example("ActionsGetDefaultWorkflowPermissions", can_approve_pull_request_reviews=allowed)


@route("GET", "actions/(organization-)?secrets")
def secrets(api, call, inherited):
    _administrators_only(api, call)
    listed = [example("ActionsSecret", name=name) for name in api.settings.secrets if not inherited]
    return example("ReposOwnerRepoActionsSecretsGetResponse200", total_count=len(listed), secrets=listed)


@route("GET", "actions/(organization-)?variables")
def variables(api, call, inherited):
    _administrators_only(api, call)
    listed = [example("ActionsVariable", name=name) for name in api.settings.variables if not inherited]
    return example("ReposOwnerRepoActionsVariablesGetResponse200", total_count=len(listed), variables=listed)


@route("GET", r"actions/workflows/([\w.-]+)")
def workflow(api, call, name):
    if not api.git.blobs("main", [f".github/workflows/{name}"]):
        raise Refusal(404, "Not Found")
    return example(
        "Workflow", state="disabled_inactivity" if name in api.settings.disabled_workflows else "active"
    )


@route("GET", "collaborators/([^/]+)/permission")
def permission(api, call, login):
    others = "none" if api.settings.private else "read"
    level = "write" if login in (*api.settings.collaborators, *api.settings.private_members) else others
    return example("RepositoryCollaboratorPermission", permission=level, role_name=level)
