import gc
import os

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.support.environment import LIVE, model_environment, replaced_environment
from tests.support.github_api import github_api  # noqa: F401
from tests.support.keyrings import FakeKeyring
from tests.support.model_api import ModelApi
from tests.support.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, so examples would vary with the order.
providers._get_local_constants = providers.Constants


def pytest_addoption(parser):
    parser.addoption(
        "--live", action="store_true", help="also run the tests that spend money or use github.com"
    )


def pytest_xdist_auto_num_workers():
    """More than the cores, since many tests wait for a child process or a time limit."""
    return (os.cpu_count() or 1) + 2


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    gc.freeze()  # or every collection walks all the tests and libraries again
    gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("live") and not item.config.getoption("--live"):
        pytest.skip("needs --live")


@pytest.fixture(scope="session", autouse=True)
def live_settings(tmp_path_factory):
    """Hides the real environment from fixtures of every scope. Live tests get its LESSONLOOP_LIVE_* part."""
    with replaced_environment(tmp_path_factory.mktemp("home")):
        yield LIVE


@pytest.fixture(autouse=True)
def home(live_settings, tmp_path):
    with replaced_environment(tmp_path / "home"):
        yield tmp_path / "home"


@pytest.fixture
def project(home, tmp_path):
    return Project.create(tmp_path / "shop")


@pytest.fixture
def keyring(home, tmp_path_factory):
    return FakeKeyring(home, tmp_path_factory.mktemp("keyring"))


@pytest.fixture
def model_api(home):
    """The model stand-in, with a dummy key and the pinned client in the environment."""
    api = ModelApi()
    os.environ.update(model_environment(api))
    yield api
    api.close()
