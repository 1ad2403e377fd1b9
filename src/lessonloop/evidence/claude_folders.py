"""Where Claude Code keeps a project's transcripts and memory."""

import os
import re
from pathlib import Path

FOLDER_NAME_LIMIT = 200
"""A longer name is cut here, and a hash is added."""


def home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"


def folder_name(root: Path) -> str:
    """How the folder of the project at `root` is named, in lower case."""
    return re.sub("[^A-Za-z0-9]", "-", str(root))[:FOLDER_NAME_LIMIT].lower()
