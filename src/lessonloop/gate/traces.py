"""Keeps what was said and done in each run, as a text file for a person to read."""

import contextlib
import itertools
from dataclasses import dataclass
from pathlib import Path

from lessonloop.core.errors import WrongUsage
from lessonloop.core.terminal import printable
from lessonloop.core.text import slug
from lessonloop.runner.run import Run
from lessonloop.trial import Task


@dataclass(frozen=True)
class Traces:
    folder: Path

    def __post_init__(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WrongUsage(f"{self.folder} cannot be made: {error.strerror}.", "Name another.") from None

    def keep(self, task: Task, with_lesson: bool, run: Run) -> None:
        """Write `<case>.<arm>.<number>.txt`, with the first number that is free."""
        if not run.account:
            return
        arm, name = "with" if with_lesson else "without", slug(task.case.label, 100) or "case"
        text = f"{task.case.label}, {arm} the lesson: {run.outcome}. {run.detail}".strip()
        for number in itertools.count(1):
            path = self.folder / f"{name}.{arm}.{number}.txt"
            with contextlib.suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
                file.write(printable(f"{text}\n\n{run.account}\n"))
                return
