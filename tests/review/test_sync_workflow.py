"""The workflow's own steps, after an edit in the browser."""

import os
import subprocess

import pytest

from lessonloop.core.files import write_files
from lessonloop.lessons.sync import sync_changes
from tests.gate.artifacts import obeyed
from tests.support.git_server import serve_git
from tests.support.lesson_requests import guard, open_request, requests_of
from tests.support.workflow import run_job

FILE = "lessonloop-sync.yml"
BRANCH = "lessonloop/no-pip"
LESSON = "hooks/guards/no-pip.md"
CONTEXT = {"github.token": "dummy", "github.server_url": "https://github.example"}

pytestmark = pytest.mark.skipif(os.name == "nt", reason="runs the workflow's bash")


@pytest.fixture
def run_sync(project, github_api, tmp_path):
    open_request(project, "no-pip", guard("pip"))
    project.git("clone", "--depth=1", github_api.remote.root.as_uri(), tmp_path / "checkout")
    return lambda branch=BRANCH: run_job(
        FILE, "sync", tmp_path / "checkout", CONTEXT | {"github.ref_name": branch}
    )


def test_the_generated_files_follow_an_edit_and_none_of_the_branch_runs(
    project, github_api, run_sync, tmp_path
):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    code = dict.fromkeys(["hooks/guard.py", "sitecustomize.py", "lessonloop/__init__.py"], trap)
    github_api.edit_in_browser(BRANCH, {LESSON: guard("pip")[LESSON] + "It is quicker.\n", **code})
    assert run_sync().code == 0
    (request,) = requests_of(project).waiting()
    assert "It is quicker." in project.git("show", f"{request.head}:.claude/lessonloop/guards/no-pip.json")
    assert not sync_changes(project.repo.snapshot(request.head))
    assert "are in step" in run_sync().log
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "checkout/hooks").exists()


def test_a_typo_is_named_and_deletes_nothing(github_api, run_sync):
    edit = github_api.edit_in_browser(BRANCH, {LESSON: guard("pip")[LESSON].replace("tool:", "tol:")})
    result = run_sync()
    assert result.code == 1
    assert f"{LESSON}:2" in result.log
    assert github_api.remote.git("rev-parse", BRANCH) == edit


def test_a_lessons_text_issues_no_command(github_api, run_sync):
    edit = guard("pip")[LESSON].replace("tool:", '"##[error]a\\n ::error::b": 1\ntool:')
    github_api.edit_in_browser(BRANCH, {LESSON: edit})
    log = run_sync().log
    assert ("[error]a" in log, obeyed(log)) == (True, [])


@pytest.mark.parametrize("branch", ["main", "lessonloop/$(touch x)"])
def test_no_other_branch_is_written(run_sync, branch):
    assert run_sync(branch).code in (1, 2)


def test_it_pushes_to_a_remote_that_asks_for_the_token(project, github_api, tmp_path):
    open_request(project, "no-pip", guard("pip"))
    edit = github_api.edit_in_browser(BRANCH, {LESSON: guard("pip")[LESSON] + "It is quicker.\n"})
    checkout, remote = tmp_path / "checkout", github_api.remote
    project.git("clone", "--depth=1", remote.root.as_uri(), checkout)
    project.git("-C", checkout, "config", "protocol.http.allow", "always")
    with serve_git(remote.root, token="dummy") as server:
        project.git("-C", checkout, "remote", "set-url", "origin", f"{server}/{remote.root.name}")
        context = {"github.server_url": server, "github.ref_name": BRANCH}
        assert run_job(FILE, "sync", checkout, context | {"github.token": "other"}).code == 3
        job = run_job(FILE, "sync", checkout, context | {"github.token": "dummy"})
    assert (job.code, remote.git("rev-parse", f"{BRANCH}~1")) == (0, edit), job.log
    assert "dummy" not in (checkout / ".git/config").read_text()


def test_git_gets_the_steps_token_for_the_repositorys_own_host_alone(run_sync, tmp_path):
    run_sync()
    env = os.environ | {"GITHUB_TOKEN": "dummy", "GIT_TERMINAL_PROMPT": "0"}
    fill = [
        "git",
        "-C",
        tmp_path / "checkout",
        "credential",
        "fill",
    ]  # asks the helper, and makes no connection
    for host, given in (("github.example", True), ("other.example", False)):
        answer = subprocess.run(
            fill, input=f"url=https://{host}/a/b\n".encode(), env=env, capture_output=True
        )
        assert (b"password=dummy" in answer.stdout) == given


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ({}, "dummy"),
        ({"secrets.LESSONLOOP_GITHUB_TOKEN": "personal"}, "personal"),
        ({"secrets.LESSONLOOP_GITHUB_TOKEN": "personal", "vars.LESSONLOOP_APP_ID": "7"}, "of app 7"),
    ],
)
@pytest.mark.parametrize(("file", "job"), [(FILE, "sync"), ("lessonloop-weekly.yml", "publish")])
def test_a_job_that_pushes_takes_the_apps_or_a_personal_token(project, tmp_path, file, job, given, used):
    write_files(tmp_path / "bin", {"lessonloop": b'#!/bin/sh\necho "token: $GITHUB_TOKEN"'})
    uses = {"actions/create-github-app-token": lambda inputs: {"token": f"of app {inputs['client-id']}"}}
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert f"token: {used}\n" in run_job(file, job, project.root, CONTEXT | given, env, uses).log
