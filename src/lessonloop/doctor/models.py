"""Whether the daily run has its models, in the environment that it runs in."""

import contextlib
import os
from collections.abc import Iterator

import msgspec

from lessonloop.doctor.finding import Finding, NotNeeded
from lessonloop.doctor.loop import Loop
from lessonloop.models.backend import Unavailable
from lessonloop.models.model import open_model
from lessonloop.models.spend import Budget
from lessonloop.redaction.download import has_name_model
from lessonloop.setup.job import Job

_FROM_ANY_SCHEDULER = ("USER", "LOGNAME", "TMPDIR")


class Ready(msgspec.Struct):
    ready: bool


def back_end(loop: Loop) -> Iterator[Finding]:
    """A real question to each model of the daily run, since a key or a login can look fine and be dead."""
    settings = loop.config.models
    if settings.backend == "none":
        raise NotNeeded("`models.backend` is `none`")
    then = " The daily run keeps the environment of `lessonloop install`, so run that again." * bool(loop.job)
    try:
        with _as_scheduled(loop.job):
            if not (model := open_model(settings, Budget())):
                cause = "There is no model, so corrections are never read."
                raise Unavailable(cause, "Set ANTHROPIC_API_KEY, or put `claude` on PATH.")
            for role in ("extractor", "skeptic"):
                model.ask(role, "This is a test of the connection.", "Are you ready?", Ready, max_tokens=1000)
    except Unavailable as failure:
        yield Finding(failure.cause, failure.remedy + then)


def name_model(loop: Loop) -> Iterator[Finding]:
    with _as_scheduled(loop.job):
        present = has_name_model()
    if not present:
        problem = "The model that finds names to redact is missing, and no proposal is written without it."
        yield Finding(problem, f"Run {loop.install_again}, which downloads it.")


@contextlib.contextmanager
def _as_scheduled(job: Job | None) -> Iterator[None]:
    """A key that this shell has is of no use to the daily run. Windows gives a task all of the user's."""
    before = dict(os.environ)
    if job:
        given = {name: before[name] for name in before if os.name == "nt" or name in _FROM_ANY_SCHEDULER}
        _set_environment(given | job.environment)
    try:
        yield
    finally:
        _set_environment(before)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
