import os
import shutil

import pytest

from tests.gate.artifacts import Artifacts
from tests.gate.lessons import CONFIG
from tests.gate.pull import Pull


@pytest.fixture
def shop(project):
    """Changes stay in the work tree, so `main` is their base."""
    project.commit({CONFIG: "format: 1\n"})
    return project


@pytest.fixture
def sandbox(home):
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")


@pytest.fixture
def agent(model_api, sandbox):
    return model_api


@pytest.fixture
def in_ci(home):
    """A CI job that keeps its state folder. Its attempts count."""
    os.environ["CI"] = "true"


@pytest.fixture
def artifacts(github_api):
    return Artifacts(github_api)


@pytest.fixture
def pull(project, artifacts):
    return Pull.first(project, artifacts)


@pytest.fixture
def in_actions(home, tmp_path):
    """The job summary's file."""
    summary = tmp_path / "summary.md"
    os.environ.update(GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(summary))
    return summary
