"""The gate on GitHub: the workflow's own steps, against the stand-in."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime

import msgspec
import pytest

from lessonloop.attempts import FORMAT, Attempt, Past, team_attempts
from lessonloop.hosts.github import ARTIFACT, GATE_WORKFLOW
from lessonloop.hosts.github_rules import REQUIRED_CHECK
from tests.gate.artifacts import Artifacts
from tests.gate.lessons import CENTS, CONFIG, edit, gate, guard, merged, replay_case, standard, teach
from tests.support.environment import PROJECT
from tests.support.model_api import bash
from tests.support.workflow import WORKFLOWS, read_workflow, run_job

FILE = PROJECT / GATE_WORKFLOW
pytestmark = pytest.mark.skipif(os.name == "nt", reason="the steps are for Ubuntu")


@pytest.fixture
def artifacts(github_api, project):
    project.commit({GATE_WORKFLOW: FILE.read_bytes(), CONFIG: "format: 1\n"})
    project.git("push")
    project.git("switch", "-c", "lesson")
    return Artifacts(github_api)


def push(project, files):
    head = merged(project, files)
    project.git("push", "origin", "lesson")
    return head


def run_cases(project, artifacts, **context):
    usual = {
        "github.event_name": "pull_request",
        "github.ref": "refs/pull/7/merge",
        "github.base_ref": "main",
        "github.token": os.environ["GITHUB_TOKEN"],
        "secrets.ANTHROPIC_API_KEY": os.environ.get("ANTHROPIC_API_KEY", ""),
        "matrix.shard": 1,
        "strategy.job-total": 1,
    }
    uses = {"actions/upload-artifact": artifacts.uploader(project.git("rev-parse", "HEAD"))}
    return run_job(FILE, "cases", project.root, usual | context, uses=uses)


def history(name, **known):
    attempt = Attempt(datetime.now(UTC), "pull request 1", name, name, frozenset(), "", "proven", 6, 1)
    return msgspec.json.encode(Past(FORMAT, {name: attempt}, **known))


def obeyed(log):
    """The lines that GitHub's runner would take as commands."""
    commands, resume = [], None
    for line in log.splitlines():
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            commands.append(line)
    return commands


@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline", "--strict-collection"]])
def test_all_workflows_pass_the_linters(linter):
    if not shutil.which(linter[0]):
        pytest.skip(f"needs {linter[0]}")
    done = subprocess.run([*linter, *WORKFLOWS.iterdir()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actions_are_pinned_and_nothing_can_write():
    workflow, text = read_workflow(FILE), FILE.read_text(encoding="utf-8")
    assert all(re.fullmatch("[0-9a-f]{40}", ref) for ref in re.findall(r"uses: \S+@(\S+)", text))
    assert {level for job in workflow["jobs"].values() for level in job.get("permissions", {}).values()} == {
        "read"
    }
    assert (workflow["permissions"], workflow["on"]["pull_request"], workflow["on"]["merge_group"]) == (
        {},
        "",
        "",
    )


@pytest.mark.parametrize("result", ["success", "failure", "cancelled", "skipped"])
def test_the_required_check_always_runs_and_wants_success(tmp_path, result):
    assert read_workflow(FILE)["jobs"]["gate"]["name"] == REQUIRED_CHECK
    job = run_job(FILE, "gate", tmp_path, {"needs.cases.result": result})
    assert (job.skipped, job.code == 0) == (False, result == "success")


def test_a_large_suite_gets_more_shards(project):
    def shards(event):
        return json.loads(run_job(FILE, "plan", project.root, {"github.event_name": event}).outputs["shards"])

    assert shards("pull_request") == [1]
    project.commit({f"team/evals/{number}/case.yaml": replay_case() for number in range(500)})
    assert (shards("merge_group"), shards("schedule")) == ([1, 2], [1])


@pytest.mark.parametrize(("source", "installed"), [(".", "base"), ("wheels/new.whl", "change")])
def test_lessonloop_is_installed_from_the_default_branch_where_that_has_it(
    project, tmp_path, source, installed
):
    workflow = FILE.read_text(encoding="utf-8").replace('SOURCE: "."', f'SOURCE: "{source}"')
    project.commit({"origin.txt": "base"})
    project.publish(tmp_path / "remote.git")
    uv = '#!/bin/sh\ncat "$RUNNER_TEMP/trusted/origin.txt"; ls -d "$3"\n'
    project.commit(
        {"origin.txt": "change", "wheels/new.whl": "", GATE_WORKFLOW: workflow.encode(), "bin/uv": uv}
    )
    (project.root / "bin/uv").chmod(0o755)
    job = run_job(
        project.root / GATE_WORKFLOW,
        "cases",
        project.root,
        {"github.event.repository.default_branch": "main"},
        env={"PATH": f"{project.root}/bin:{os.environ['PATH']}"},
        skip="(?!Install lessonloop)",
    )
    assert job.code == 0, job.log
    assert re.fullmatch(f"{installed}/.*/trusted/{source}\n", job.log)


def test_a_pull_request_is_proven_once_and_the_merge_queue_only_confirms(project, artifacts, agent):
    teach(agent, "cents", CENTS)
    push(project, standard())
    job = run_cases(project, artifacts)
    assert job.code == 0, job.log
    [annotation] = obeyed(job.log)
    assert annotation.startswith("::notice file=standards/money.md,line=1,title=money%3A proven (agent)::")
    for words in ("without: 0 of 3", "echo float", "with: 3 of 3", "echo cents", "6 runs, $0.03"):
        assert words in annotation
        assert words in job.summary

    base = project.git("rev-parse", "main")
    queue = {
        "github.event_name": "merge_group",
        "github.ref": f"refs/heads/gh-readonly-queue/main/pr-7-{base}",
        "github.event.merge_group.base_sha": base,
        "github.base_ref": "",
    }
    job = run_cases(project, artifacts, **queue)
    assert job.code == 0, job.log
    attempts = team_attempts(project.repo, base)
    assert [(attempt.scope, attempt.runs) for attempt in attempts] == [
        ("pull request 7", 0),  # the judge's reading
        ("pull request 7", 6),
        ("pull request 7", 1),
    ]


def rerun(project, artifacts, number, keeps_annotations=True):
    """Start run 500, on a GitHub that drops its earlier artifacts."""
    artifacts.stored.clear()
    job = run_cases(project, artifacts, **{"github.run_id": 500, "github.run_attempt": number})
    artifacts.starts[number] = obeyed(job.log) if keeps_annotations else []
    return job


def test_a_rerun_that_lost_the_artifact_is_refused_again_without_runs(project, artifacts, agent):
    teach(agent, "cents", lambda sent: True)
    push(project, standard())
    assert rerun(project, artifacts, 1).code == 1
    teach(agent, "cents", CENTS)
    agent.requests.clear()
    for number in (2, 3):
        job = rerun(project, artifacts, number)
        assert (job.code, agent.requests) == (1, []), job.log
    assert "nothing has changed" in job.summary


def test_a_start_that_left_nothing_counts_and_one_that_awaited_approval_does_not(project, artifacts, agent):
    teach(agent, "cents", CENTS)
    push(project, standard())
    artifacts.starts |= {1: None, 2: []}
    job = rerun(project, artifacts, 3)
    assert job.code == 0, job.log
    assert "This is attempt 2" in job.summary
    assert "with: 4 of 4" in job.summary


def test_each_runs_trace_is_kept_as_an_artifact(project, artifacts, agent):
    teach(agent, "cents", lambda sent: True)
    push(project, standard())
    rerun(project, artifacts, 1)
    traces = artifacts.contents("lessonloop-traces-1-1")
    assert [b"echo cents > order.py" in trace for trace in traces] == [True] * 3


def test_a_fork_has_no_key_so_only_its_model_free_lessons_pass(project, artifacts, sandbox):
    push(project, standard() | guard())
    job = run_cases(project, artifacts)
    assert job.code == 3
    assert "no-pip: proven" in job.summary
    assert "money: could-not-run" in job.summary
    assert "A fork gets no secrets" in job.summary


def test_the_schedule_runs_the_recheck(project, artifacts, agent):
    teach(agent, "cents", CENTS)
    head = push(project, standard())
    job = run_cases(project, artifacts, **{"github.event_name": "schedule", "github.base_ref": ""})
    assert job.code == 0, job.log
    assert [(attempt.scope, attempt.runs) for attempt in team_attempts(project.repo, head)] == [
        ("recheck", 1)
    ]


def test_only_artifacts_of_the_bases_own_workflow_count(project, artifacts, github_api):
    github_api.page_size = 2
    honest = push(project, {"app.py": "x = 1\n"})
    rewritten = push(project, {GATE_WORKFLOW: FILE.read_bytes() + b"# edited\n"})
    artifacts.add(ARTIFACT, history("honest"), honest)
    artifacts.add(ARTIFACT, history("rewritten", artifacts={1: datetime.now(UTC)}), rewritten)
    artifacts.add(ARTIFACT, history("other workflow"), honest, path=".github/workflows/mine.yml")
    artifacts.add(ARTIFACT, history("fork"), honest, fork=True)
    assert [attempt.lesson for attempt in team_attempts(project.repo, "main")] == ["honest"]
    assert {attempt.lesson for attempt in team_attempts(project.repo, rewritten)} == {"rewritten"}


def test_with_no_access_to_the_history_nothing_is_spent(
    project, artifacts, github_api, model_api, in_actions
):
    github_api.refuse("GET", "actions/artifacts", 403)
    edit(project, standard())
    assert "actions: read" in gate(project, exits=3).lesson["message"]
    assert model_api.requests == []


def test_an_agents_text_issues_no_command(shop, agent, in_actions):
    shout = "\n::add-mask::x\r##[error]y ``` <img src=x>"
    agent.script("Do the cents task.", lambda sent: bash(f"echo '{shout}' {CENTS in sent.text}"), shout)
    edit(shop, standard())
    commands = obeyed(shop.run("gate", "--base", "main", exits=1).output)
    assert [command.split()[0] for command in commands] == ["::error"]
    assert "add-mask" in commands[0]
    assert "##[" not in commands[0]
    assert "<img" not in re.sub(r"(?ms)^(`{3,})text$.*?^\1$", "", in_actions.read_text(encoding="utf-8"))


def test_json_stays_alone_on_stdout_in_a_workflow(shop, in_actions):
    edit(shop, guard())
    assert gate(shop).verdicts == {"no-pip": "proven"}
