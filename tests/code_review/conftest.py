import pytest

from tests.code_review.pulls import Team
from tests.propose.shop import FILES


@pytest.fixture
def shop(project):
    project.commit(FILES)
    return project


@pytest.fixture
def team(shop, github_api, model_api):
    return Team(shop, github_api, model_api)
