import os

import pytest

from lessonloop.redaction.download import SHA256, model_folder
from tests.support.schedulers import REFUSING


@pytest.fixture(autouse=True)
def laptop(home):
    """No real scheduler can be reached, and the name model counts as fetched."""
    os.environ["PATH"] = f"{REFUSING}{os.pathsep}{os.environ['PATH']}"
    os.environ["LESSONLOOP_CACHE"] = str(home / "cache")
    model_folder().mkdir(parents=True)
    for name in SHA256:
        (model_folder() / name).touch()
