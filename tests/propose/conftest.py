import pytest

from tests.propose.shop import FILES


@pytest.fixture
def shop(project):
    """A repository whose build fails until its sources are generated. It has no remote."""
    project.commit(FILES)
    return project


@pytest.fixture
def hub(shop, github_api):
    return github_api
