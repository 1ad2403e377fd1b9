"""Not yet run. Each needs the LESSONLOOP_LIVE_* variables that it reads."""

import os

import pytest

from lessonloop.doctor.check import Installation
from lessonloop.doctor.doctor import result_of
from lessonloop.hosts.github_api import Address, GitHubClient
from lessonloop.hosts.github_settings import failed_run

pytestmark = pytest.mark.live


def test_the_real_models_answer_the_question(project, live_settings):
    os.environ["ANTHROPIC_API_KEY"] = live_settings["ANTHROPIC_API_KEY"]
    del os.environ["ANTHROPIC_BASE_URL"]
    assert result_of(Installation(project.repo), "model back end").status == "ok"


def test_github_lists_the_weekly_runs(live_settings):
    """Reads only, in a repository whose last weekly run, if any, succeeded."""
    os.environ["GITHUB_TOKEN"] = live_settings["GITHUB_TOKEN"]
    assert (
        list(failed_run(GitHubClient(Address("https://api.github.com", live_settings["GITHUB_REPOSITORY"]))))
        == []
    )
