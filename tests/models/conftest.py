import contextlib

import pytest
from anthropic._cloud_clients.aws._auth import _get_session

from tests.support.providers import Providers, only_loopback


@pytest.fixture
def api(project, monkeypatch):
    """The stand-in for every provider. Commands run in the project."""
    monkeypatch.chdir(project.root)
    _get_session.cache_clear()  # or the SDK would sign with an earlier test's AWS credentials
    with only_loopback(), contextlib.closing(Providers()) as providers:
        providers.answer("Ready", {"ready": True})
        yield providers
