import os

import pytest
from lessonloop.redaction.download import SHA256, model_folder


@pytest.fixture(autouse=True)
def name_model(home):
    """It counts as fetched, so that `install` downloads nothing."""
    os.environ["LESSONLOOP_CACHE"] = str(home / "cache")
    model_folder().mkdir(parents=True)
    for name in SHA256:
        (model_folder() / name).touch()
