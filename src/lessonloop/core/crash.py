"""What is kept of an unexpected error."""

import platform
import traceback
from importlib.metadata import version

from lessonloop.core.errors import CouldNotRun


def report(error: Exception) -> CouldNotRun:
    """The error's type and place. Its message is left out, since that can quote a transcript."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return CouldNotRun(
        f"{frames}lessonloop {version('lessonloop')} crashed with {type(error).__name__} "
        f"on Python {platform.python_version()}, {platform.system()}.",
        "Please report the lines above; they hold no text from your sessions.",
    )
