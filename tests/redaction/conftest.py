import pytest

from lessonloop.core.config import Redaction
from lessonloop.redaction.redactor import Redactor
from tests.support.fakes import Fakes


@pytest.fixture
def fakes():
    return Fakes()


@pytest.fixture(scope="module")
def redactor(live_settings):
    """Outside any repository, and with no listed names."""
    return Redactor(None, Redaction())
