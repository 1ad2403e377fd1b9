"""What GitHub knows of the gate: its verdict on a commit, and whether merging waits for it."""

from urllib.parse import quote

from lessonloop.github.client import GitHub
from lessonloop.github.payloads import Annotation, Branch, CheckRun, Rule, WorkflowRun
from lessonloop.github.request import GateStatus, LessonRequest

REQUIRED_CHECK = "lessonloop gate"
GATE_WORKFLOW = ".github/workflows/lessonloop-gate.yml"


def gate_status(github: GitHub, request: LessonRequest) -> GateStatus:
    runs = [run for run in runs_of(github, request) if run.path.partition("@")[0] == GATE_WORKFLOW]
    run = max(runs, key=lambda run: run.id, default=None)
    if run is None:
        return GateStatus("missing")
    if needs_approval(run):
        return GateStatus("waiting")
    if run.status != "completed":
        return GateStatus("running")
    # Only this run's: any app, and any other workflow, can give a check the same name.
    checks = list(github.pages(f"check-suites/{run.check_suite_id}/check-runs", CheckRun, "check_runs"))
    # GitHub lets a skipped or neutral check through. We do not.
    passed = [check.conclusion for check in checks if check.name == REQUIRED_CHECK] == ["success"]
    notes = tuple(note for check in checks for note in _notes(github, check))
    return GateStatus("passed" if passed else "failed", notes)


def runs_of(github: GitHub, request: LessonRequest) -> list[WorkflowRun]:
    query = {"head_sha": request.head, "branch": request.branch, "event": "pull_request"}
    return list(github.pages("actions/runs", WorkflowRun, "workflow_runs", **query))


def needs_approval(run: WorkflowRun) -> bool:
    return "action_required" in (run.status, run.conclusion)


def gate_is_required(github: GitHub, branch: str) -> bool:
    """By a ruleset or by branch protection. Both can be read without being an administrator."""
    name = quote(branch, safe="")
    for rule in github.find(f"rules/branches/{name}?per_page=100", list[Rule]) or []:
        checks = rule.parameters.required_status_checks if rule.parameters else []
        if any(check.context == REQUIRED_CHECK for check in checks):
            return True
    required = github.get(f"branches/{name}", Branch).protection.required_status_checks
    return bool(required and required.enforcement_level != "off" and REQUIRED_CHECK in required.contexts)


def _notes(github: GitHub, check: CheckRun) -> list[str]:
    if not check.output.annotations_count:
        return []
    annotations = github.pages(f"check-runs/{check.id}/annotations", Annotation)
    return [": ".join(filter(None, (each.title, each.message))) for each in annotations]
