"""A request's workflow runs: what the gate's has said, and starting those that have not run.

It needs only the permission for Actions, since a fine-grained token can have none for checks.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from lessonloop.core.errors import CouldNotRun, Refused
from lessonloop.core.terminal import warn
from lessonloop.hosts.github_api import Annotation, GitHubClient, GitHubRefusal, Pull, WorkflowRun
from lessonloop.hosts.github_rules import REQUIRED_CHECK
from lessonloop.hosts.host import GateStatus, Request

GATE_WORKFLOW = ".github/workflows/lessonloop-gate.yml"

RECEIPT = "lessonloop: a record for re-runs"
"""The title of the annotation in which one start of a gate run leaves its attempts."""

_CODE_LINE = re.compile(r"\n\[code: ([a-z-]+)\]\Z")
# Each line that a step prints gets a time. An annotation's later lines get none, so no case can fake one.
_LOG_TIME = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_LOGGED_ANNOTATION = re.compile(r"(?s)##\[(?:error|warning|notice)\](.*)")


class _JobOfRun(Struct):
    id: int
    name: str
    conclusion: str | None


class _Workflow(Struct):
    state: str


def with_code(message: str, code: str) -> str:
    """`message` with a verdict or a finding's code as its last line: an annotation has no field for data."""
    return f"{message}\n[code: {code}]"


def gate_status(github: GitHubClient, request: Request) -> GateStatus:
    run = _gate_run(_runs_of(github, request))
    if run is None:
        return GateStatus("missing")
    if needs_approval(run):
        return GateStatus("waiting")
    if run.status != "completed":
        return GateStatus("running")
    # Only this run's: any app, and any other workflow, can give a check the same name.
    jobs = list(github.pages(f"actions/runs/{run.id}/jobs", _JobOfRun, "jobs"))
    # GitHub lets a skipped or neutral check through. We do not.
    passed = [job.conclusion for job in jobs if job.name == REQUIRED_CHECK] == ["success"]
    if not passed and (not jobs or run.conclusion == "cancelled"):  # with no jobs, it expired or is invalid
        return GateStatus("missing", (f"Its last run ended with no verdict: {run.html_url}",), ("",))
    notes = [note for job in jobs for note in _notes_of(github, job)]
    return GateStatus.finished(passed, notes or [(f"See {run.html_url}", "")] * (not passed))


def start_runs(github: GitHubClient, request: Request, is_missing: bool) -> bool:
    """Start the gate, and every other run that waits for approval: those may be required checks too.

    Returns whether that took new runs of them all.
    """
    released = [_release(github, run) for run in _runs_of(github, request) if needs_approval(run)]
    if anew := is_missing or not all(released):
        _reopen(github, request)
    return anew


def workflow_state(github: GitHubClient, name: str) -> str:
    """`active`, or how the workflow is disabled; empty where GitHub has none of that name."""
    try:
        return github.get(f"actions/workflows/{name}", _Workflow).state
    except GitHubRefusal as refusal:
        if refusal.status != 404:
            raise
        return ""


def needs_approval(run: WorkflowRun) -> bool:
    return "action_required" in (run.status, run.conclusion)


def _runs_of(github: GitHubClient, request: Request) -> list[WorkflowRun]:
    """The latest run of each workflow on the request's head."""
    query = {"head_sha": request.head, "branch": request.branch, "event": "pull_request"}
    runs = sorted(github.pages("actions/runs", WorkflowRun, "workflow_runs", **query), key=lambda run: run.id)
    return list({run.path: run for run in runs}.values())


def _gate_run(runs: list[WorkflowRun]) -> WorkflowRun | None:
    own = (run for run in runs if run.path.partition("@")[0] == GATE_WORKFLOW)
    return max(own, key=lambda run: run.id, default=None)


def _release(github: GitHubClient, run: WorkflowRun) -> bool:
    """Start a run that waits. Where only a fork's can be approved, a person's re-run does the same."""
    for verb in ("approve", "rerun"):
        try:
            github.post(f"actions/runs/{run.id}/{verb}")
        except GitHubRefusal as refusal:
            if not refusal.is_hidden:
                raise
        else:
            return True
    return False


def _reopen(github: GitHubClient, request: Request) -> None:
    """Close and reopen, which starts new runs on the same commit. A dispatched run would not count."""
    name = GATE_WORKFLOW.rpartition("/")[2]
    if not (state := workflow_state(github, name)):
        warn(f"GitHub has no workflow {name}. Run `lessonloop init`, and merge what it writes.")
    elif state != "active":
        raise Refused(
            "The gate's workflow is disabled, so no run can start.",
            f"Run `gh workflow enable {name} --repo {github.name}`, and accept again.",
        )
    path = f"pulls/{request.number}"
    github.send("PATCH", path, Pull, state="closed")
    try:
        github.send("PATCH", path, Pull, state="open")
    except (CouldNotRun, KeyboardInterrupt) as failure:
        cause = failure.cause if isinstance(failure, CouldNotRun) else "You interrupted."
        raise CouldNotRun(
            f"{request.id} was closed in order to start its gate, and not reopened. {cause}",
            f"Reopen {request.url}, or it counts as rejected.",
        ) from None


def _notes_of(github: GitHubClient, job: _JobOfRun) -> Iterator[tuple[str, str]]:
    """Each annotation's text, and its code if it has one."""
    try:
        annotations = list(github.pages(f"check-runs/{job.id}/annotations", Annotation))
    except GitHubRefusal as refusal:
        if not refusal.is_hidden:
            raise
        annotations = _logged_annotations(github, job) if job.conclusion != "success" else []
    for each in (each for each in annotations if each.title != RECEIPT):
        text = ": ".join(filter(None, (each.title, each.message)))
        yield (text[: found.start()], found[1]) if (found := _CODE_LINE.search(text)) else (text, "")


def _logged_annotations(github: GitHubClient, job: _JobOfRun) -> list[Annotation]:
    """The gate's annotations as the job's log has them: without titles, for which their codes stand in."""
    try:
        log = github.download(f"actions/jobs/{job.id}/logs").decode(errors="replace").replace("\r\n", "\n")
    except GitHubRefusal as refusal:
        if refusal.is_hidden or refusal.status == 410:  # it has expired
            return []
        raise
    logged = filter(None, (_LOGGED_ANNOTATION.match(entry.rstrip("\n")) for entry in _LOG_TIME.split(log)))
    return [Annotation(code[1], one[1]) for one in logged if (code := _CODE_LINE.search(one[1]))]
