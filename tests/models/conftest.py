import contextlib

import pytest

from tests.support.providers import Providers, only_loopback


@pytest.fixture
def api(project, monkeypatch):
    """The stand-in for every provider. Commands run in the project."""
    monkeypatch.chdir(project.root)
    with only_loopback(), contextlib.closing(Providers()) as providers:
        providers.answer("Ready", {"ready": True})
        yield providers
