import pytest

from tests.support.hooks import Hooks


@pytest.fixture
def hooks(project):
    return Hooks(project)
