import json
import os

import pytest
import time_machine

from tests.support.environment import replaced_environment
from tests.support.quarter import END, build_quarter


@pytest.fixture(scope="session")
def built(live_settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quarter")
    with replaced_environment(folder / "home"), time_machine.travel(END):
        quarter = build_quarter(folder / "shop")
        return (
            quarter,
            os.environ["LESSONLOOP_HOME"],
            json.loads(quarter.project.run("report", "--json").stdout),
        )


@pytest.fixture
def quarter(built, home):
    """On its last day. All tests share it, so one that changes anything takes a clone."""
    os.environ["LESSONLOOP_HOME"] = built[1]
    with time_machine.travel(END):
        yield built[0]


@pytest.fixture
def figures(built):
    return built[2]
