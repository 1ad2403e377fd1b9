"""Reads a real client's session back into proposals."""

import os
from unittest import mock

from lessonloop.core.state import Enrolment
from lessonloop.store.database import open_store
from lessonloop.store.proposals import Outbox
from tests.support.environment import model_environment
from tests.support.extractor import Extractor, lesson
from tests.support.model_api import ModelApi


def proposals_from_sessions(project, error, summary="Run the fix first, and then the command again."):
    """Consent, run `extract` on what the scratch home holds, and return the proposals that wait.

    The model stand-in states `summary` as a known case, and only if its digest holds the words `error`.
    """
    enrolment, api = Enrolment.create(project.repo), ModelApi()
    Extractor(api, {error: lesson(summary, destination="known-case", correction_kind="environment")})
    try:
        with mock.patch.dict(os.environ, model_environment(api)):
            project.run("extract", "--other-agents", "on")
    finally:
        api.close()
    with open_store(enrolment) as store:
        return Outbox(store).waiting()
