"""Where a repository keeps what the team owns."""

import json
import re
from dataclasses import dataclass

from lessonloop.core.errors import BadFile, check_format
from lessonloop.core.files import Files, as_text

POINTER = ".claude/lessonloop.json"
"""The file that names the folder that `init --dir` chose. Without it the folders are at the top level."""

FORMAT = 2
"""Raised whenever `sync` writes what an older lessonloop would undo, since that one then refuses to run."""
LESSON_FOLDERS = {
    "standard": "standards",
    "skill": "skills",
    "known-case": "known-cases",
    "guard": "hooks/guards",
}
# The folder becomes part of a hook's command line and of a workflow.
SAFE_FOLDER = re.compile(r"(?!(.*/)?(\.\.?|\.git)(/|\Z))[\w.][\w.-]*(/[\w.][\w.-]*)*")


@dataclass(frozen=True)
class Layout:
    """The paths of the team's lessons, cases, hooks and settings, all below `folder`."""

    folder: str = ""

    @classmethod
    def read(cls, files: Files) -> "Layout":
        if POINTER not in files:
            return cls()
        remedy = "Delete it, and run `lessonloop init` with the same --dir as before."
        try:
            pointer = json.loads(as_text(POINTER, files[POINTER]))
            check_format(POINTER, pointer["format"], FORMAT)
            if pointer["dir"] and not SAFE_FOLDER.fullmatch(pointer["dir"]):
                raise BadFile(POINTER, "`dir` is not a plain folder inside the repository.", remedy)
        except (ValueError, KeyError, TypeError):
            raise BadFile(POINTER, "this is not what `init` wrote.", remedy) from None
        return cls(pointer["dir"])

    def pointer(self) -> bytes:
        """The content of the `POINTER` file."""
        return f'{{ "format": {FORMAT}, "dir": {json.dumps(self.folder)} }}\n'.encode()

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}" if self.folder else name

    @property
    def config(self) -> str:
        return self.path("extractor/config.yaml")

    @property
    def evals(self) -> str:
        return self.path("evals")

    @property
    def lesson_folders(self) -> list[str]:
        return [self.path(folder) for folder in LESSON_FOLDERS.values()]

    @property
    def folders(self) -> list[str]:
        """All that the team keeps for lessonloop."""
        return [*self.lesson_folders, self.evals, self.path("hooks"), self.path("extractor")]

    def lesson_path(self, destination: str, lesson_id: str) -> str:
        name = f"{lesson_id}/SKILL.md" if destination == "skill" else f"{lesson_id}.md"
        return self.path(f"{LESSON_FOLDERS[destination]}/{name}")

    def case_path(self, lesson_id: str, name: str = "") -> str:
        return "/".join(part for part in (self.evals, lesson_id, name, "case.yaml") if part)
