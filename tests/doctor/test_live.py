"""Not yet run. Each needs the LESSONLOOP_LIVE_* variables that it reads."""

import os

import pytest

from lessonloop.doctor.checkup import result_of
from lessonloop.doctor.loop import Loop
from lessonloop.doctor.team import failed_run
from lessonloop.github.address import Address
from lessonloop.github.client import GitHub

pytestmark = pytest.mark.live


def test_the_real_models_answer_the_question(project, live_settings):
    os.environ["ANTHROPIC_API_KEY"] = live_settings["ANTHROPIC_API_KEY"]
    del os.environ["ANTHROPIC_BASE_URL"]
    assert result_of(Loop(project.repo), "model back end").status == "ok"


def test_github_lists_the_weekly_runs(live_settings):
    """Reads only, in a repository whose last weekly run, if any, succeeded."""
    os.environ["GITHUB_TOKEN"] = live_settings["GITHUB_TOKEN"]
    assert (
        list(failed_run(GitHub(Address("https://api.github.com", live_settings["GITHUB_REPOSITORY"])))) == []
    )
