import subprocess

import pytest

from lessonloop.demo.demo import SHOP
from tests.support.github_api import GitHubApi


@pytest.fixture
def hub(project, tmp_path):
    """The demo's project after `init`, on the GitHub stand-in."""
    project.commit({**SHOP, "tools/publish.sh": "touch published\n"})
    project.run("init", "--yes")
    project.commit()
    api = GitHubApi(project, tmp_path / "github")
    with api.acting_as("github-actions[bot]"):
        yield api
    api.close()


@pytest.fixture
def all_that_left(hub, model_api):
    """Every git object on the remote and every request to GitHub; and apart, the loop's questions."""

    def gather():
        dump = ["git", "-C", hub.remote.root, "cat-file", "--batch-all-objects", "--batch"]
        objects = subprocess.run(dump, capture_output=True, check=True).stdout.decode(errors="replace")
        shared = f"{objects}{hub.remote.git('for-each-ref')}{hub.requests}"
        return shared, "\n".join(request.text for request in model_api.requests if request.schema)

    return gather
