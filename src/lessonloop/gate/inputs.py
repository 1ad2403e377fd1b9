"""All that an agent's run with its lesson is given. A pass is reused only while none of it changes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version

from lessonloop.core.errors import Failure
from lessonloop.core.formats import fingerprint
from lessonloop.lessons.case import Case, substance
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.sync import generated_files
from lessonloop.models.client import find_claude
from lessonloop.models.credentials import find_credentials
from lessonloop.runner.runner import Runner
from lessonloop.runner.tree import workspace_entries


@dataclass
class RunInputs:
    runner: Runner
    lessons: Sequence[Lesson]
    _workspaces: dict[str, str] = field(default_factory=dict)

    def of(self, case: Case) -> str:
        """A fingerprint of the case, the code that it runs on, what is loaded, the models and the client.

        It is empty where one of them cannot be told.
        """
        try:
            return fingerprint(
                (case.label, substance(case), self._workspace(case.spec.context.commit), self._shared)
            )
        except (Failure, OSError):
            return ""

    def _workspace(self, earlier: str) -> str:
        """Every file of the workspace, since an agent may read any."""
        if earlier not in self._workspaces:
            git, layout = self.runner.repo.git, self.runner.snapshot.layout
            entries = workspace_entries(git, self.runner.commit or "HEAD", earlier or None, layout)
            self._workspaces[earlier] = fingerprint(repr(sorted(entries.items())))
        return self._workspaces[earlier]

    @cached_property
    def _shared(self) -> str:
        """Lessons count as they are compiled, so a change to their evidence or provenance is none."""
        runner, models = self.runner, self.runner.settings.models
        with open(find_claude() or "", "rb") as program:
            client = hashlib.file_digest(program, "sha256").hexdigest()
        names = [models.agent, models.judge]
        if credentials := find_credentials():  # a provider may give a name to another model
            names += [credentials.recipient, *map(credentials.model_id, (models.agent, models.judge))]
        loaded = generated_files(self.lessons, runner.snapshot.layout)
        around = runner.settings.gate.setup, runner.snapshot.prompt("judge"), runner.confined
        return fingerprint((loaded, around, names, client, version("lessonloop")))
