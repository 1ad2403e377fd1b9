"""The gate on GitHub: the workflow's own steps, against the stand-in."""

import os
import re
import shutil
import subprocess
from datetime import UTC, datetime

import msgspec
import pytest

from lessonloop.attempts import FORMAT, Attempt, Past
from lessonloop.hosts.github_records import ARTIFACT
from lessonloop.hosts.github_rules import REQUIRED_CHECK
from lessonloop.hosts.github_runs import GATE_WORKFLOW
from tests.gate.artifacts import obeyed
from tests.gate.lessons import CENTS, edit, gate, guard, standard, teach
from tests.support.environment import PROJECT
from tests.support.model_api import bash
from tests.support.workflow import WORKFLOWS, read_workflow, run_job

FILE = PROJECT / GATE_WORKFLOW
ACTION = ".github/lessonloop/action.yml"
pytestmark = pytest.mark.skipif(os.name == "nt", reason="the steps are for Ubuntu")


def history(name, **known):
    attempt = Attempt(datetime.now(UTC), "pull request 1", name, name, frozenset(), "", "proven", 6, 1)
    return msgspec.json.encode(Past(FORMAT, {name: attempt}, **known))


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


@pytest.mark.parametrize(
    ("plan", "shards", "cases", "passes"),
    [
        ("success", "[1]", "success", True),
        ("success", "[]", "skipped", True),
        *(("success", "[1]", result, False) for result in ("failure", "cancelled", "skipped")),
        ("success", "", "skipped", False),
        *((result, shards, "skipped", False) for result in ("failure", "cancelled") for shards in ("", "[]")),
    ],
)
def test_the_required_check_always_runs_and_wants_success(tmp_path, plan, shards, cases, passes):
    assert read_workflow(FILE)["jobs"]["gate"]["name"] == REQUIRED_CHECK
    needs = {"needs.plan.result": plan, "needs.plan.outputs.shards": shards, "needs.cases.result": cases}
    job = run_job(FILE, "gate", tmp_path, needs)
    assert (job.skipped, job.code == 0) == (False, passes)


def test_a_pull_request_is_proven_once_and_the_merge_queue_runs_nothing_again(pull, agent):
    teach(agent, "cents", CENTS)
    pull.push(standard())
    job = pull.cases()
    assert job.code == 0, job.log
    [annotation] = [command for command in obeyed(job.log) if "file=" in command]
    assert annotation.startswith("::notice file=standards/money.md,line=1,title=money%3A proven (agent)::")
    for words in ("without: 0 of 3", "echo float", "with: 3 of 3", "echo cents", "6 runs, $0.03"):
        assert words in annotation
        assert words in job.summary

    base = pull.project.git("rev-parse", "main")
    queue = {
        "github.event_name": "merge_group",
        "github.ref": f"refs/heads/gh-readonly-queue/main/pr-7-{base}",
        "github.event.merge_group.base_sha": base,
        "github.base_ref": "",
    }
    job = pull.cases(context=queue)
    assert job.code == 0, job.log
    assert [(attempt.scope, attempt.runs) for attempt in pull.past.oldest_first()] == [
        ("pull request 7", 0),  # the judge's reading
        ("pull request 7", 6),
    ]
    assert {claim.scope for claim in pull.past.claims.values()} == {"pull request 7"}


def test_a_refusal_outlives_reruns_that_drop_its_artifact(pull, artifacts, agent):
    teach(agent, "cents", lambda sent: True)
    pull.push(standard())
    run = pull.begin()
    assert pull.cases(run).code == 1
    assert [b"echo cents > order.py" in one for one in artifacts.contents("lessonloop-traces-1-1")] == [
        True
    ] * 3
    spent = pull.spent
    teach(agent, "cents", CENTS)
    agent.requests.clear()
    artifacts.rerun(run)
    job = pull.cases(run)
    assert (job.code, agent.requests) == (1, []), job.log

    artifacts.rerun(run)  # and cancelled before any step
    assert artifacts.stored == []
    job = pull.cases()
    assert (job.code, agent.requests) == (1, []), job.log
    assert "nothing has changed" in job.summary
    assert pull.spent == spent > 0


def test_a_start_that_left_nothing_counts_and_one_that_awaited_approval_does_not(pull, agent):
    teach(agent, "cents", CENTS)
    pull.push(standard())
    run = pull.begin()
    run.attempt, run.notes = 3, {1: None, 2: []}
    job = pull.cases(run)
    assert job.code == 0, job.log
    assert "This is attempt 2" in job.summary
    assert "with: 4 of 4" in job.summary


def test_a_fork_has_no_key_so_only_its_model_free_lessons_pass(pull, sandbox):
    pull.push(standard() | guard())
    job = pull.cases(pull.begin(fork=True))
    assert job.code == 3, job.log
    assert "no-pip: proven" in job.summary
    assert "money: could-not-run" in job.summary
    assert "A fork gets no secrets" in job.summary


def test_the_schedule_runs_the_recheck(pull, agent):
    teach(agent, "cents", CENTS)
    pull.push(standard())
    pull.project.git("push", "origin", "HEAD:main")
    job = pull.cases(
        context={"github.event_name": "schedule", "github.base_ref": "", "github.ref_name": "main"}
    )
    assert job.code == 0, job.log
    assert [(attempt.scope, attempt.runs) for attempt in pull.past.oldest_first()] == [("recheck", 1)]
    assert [(claim.job, claim.asked) for claim in pull.past.claims.values()] == [("recheck", 7.5)]


def test_only_artifacts_of_the_bases_own_workflow_and_action_count(pull, artifacts, github_api):
    github_api.page_size = 2
    honest = pull.push({"app.py": "x = 1\n"})
    own_action = pull.push({ACTION: "runs: {using: composite, steps: []}\n"})
    rewritten = pull.push({ACTION: None, GATE_WORKFLOW: FILE.read_bytes() + b"# edited\n"})
    artifacts.add(artifacts.begin(honest), ARTIFACT, history("honest"))
    hiding = {artifacts.stored[0]["body"]["id"]: datetime.now(UTC)}
    artifacts.add(artifacts.begin(rewritten), ARTIFACT, history("rewritten", artifacts=hiding))
    artifacts.add(artifacts.begin(own_action), "lessonloop-gate-1", history("own action", artifacts=hiding))
    artifacts.add(artifacts.begin(own_action), "lessonloop-gate-2", b"not JSON")
    artifacts.add(artifacts.begin(honest, ".github/workflows/mine.yml"), ARTIFACT, history("other workflow"))
    artifacts.add(artifacts.begin(honest, fork=True), ARTIFACT, history("fork"))
    assert list(pull.past.attempts) == ["honest"]


def test_with_no_access_to_the_history_nothing_is_spent(project, pull, github_api, model_api, in_actions):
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
