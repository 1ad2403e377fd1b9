import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from lessonloop.core.layout import Layout
from lessonloop.core.state import Enrolment
from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.lessons.registration import hook_command
from tests.support.github_schemas import example
from tests.support.hooks import LESSONS
from tests.support.schedulers import FakeScheduler


class Team:
    """A healthy loop, set up as a person would. Without `claude`, whose own check is slow."""

    def __init__(self, project, model_api, folder):
        self.project, self.model_api = project, model_api
        model_api.answer("Ready", {"ready": True})
        os.environ["LESSONLOOP_CLAUDE"] = str(folder / "no-claude")
        self.scheduler = FakeScheduler("crontab", folder / "scheduler")
        project.run("init", "--yes")
        project.write({**LESSONS, "standards/cents.md": "Store cents."})
        project.run("sync")
        project.commit()
        self.install()
        self.enrolment = Enrolment.require(project.repo)

    def install(self, *options):
        self.project.run("install", "--yes", *options)

    def fire(self, hook, payload):
        command = f"CLAUDE_PROJECT_DIR=$PWD; {hook_command(hook, Layout())}"
        subprocess.run(command, shell=True, cwd=self.project.root, input=payload, capture_output=True)

    def run_as_scheduled(self):
        return subprocess.run(self.scheduler.command(), env={"PATH": os.defpath}).returncode

    def checks(self, days_later=0):
        with time_machine.travel(datetime.now(UTC) + timedelta(days_later, minutes=1)):
            result = self.project.run("doctor", "--json", exits=None)
        checks = {check["check"]: check for check in json.loads(result.stdout)["checks"]}
        statuses = {check["status"] for check in checks.values()}
        assert result.exit_code == (1 if "problem" in statuses else 3 if "unchecked" in statuses else 0)
        return checks

    def problems(self, days_later=0):
        """What each check that found a problem said, remedies included."""
        return {
            name: " ".join(f"{finding['problem']} {finding['remedy']}" for finding in check["findings"])
            for name, check in self.checks(days_later).items()
            if check["status"] == "problem"
        }

    def says(self, check, days_later=0):
        """One check alone, which is quicker: its status, then its findings."""
        with time_machine.travel(datetime.now(UTC) + timedelta(days_later, minutes=1)):
            result = result_of(Installation(self.project.repo), check)
        return " ".join([result.status, *(f"{one.problem} {one.remedy}" for one in result.findings)])

    def finds(self, check, *words):
        """That check finds a problem, in these words, and no other check does."""
        problems = self.problems()
        assert list(problems) == [check], problems
        assert all(part in problems[check] for part in words), problems[check]


@pytest.fixture
def loop(project, model_api, keyring, tmp_path):
    if not shutil.which("bwrap"):
        pytest.skip("a healthy loop needs bubblewrap")
    return Team(project, model_api, tmp_path)


@pytest.fixture
def on_github(loop, github_api):
    """As an administrator. `weekly_runs` are the conclusions of the weekly workflow's runs, newest first."""
    github_api.weekly_runs = []
    github_api.route("GET", r"actions/workflows/lessonloop-weekly\.yml/runs", lambda call: _runs(github_api))
    loop.project.commit({"extractor/config.yaml": "propose: {rota: [reviewer]}"})
    loop.project.git("push")
    os.environ.update(github_api.environment("lead"))
    return github_api


def _runs(api):
    runs = [
        example("WorkflowRun", id=7, status="completed", conclusion=ended) for ended in api.weekly_runs[:1]
    ]
    return example("ReposOwnerRepoActionsWorkflowsWorkflowIdRunsGetResponse200", workflow_runs=runs)
