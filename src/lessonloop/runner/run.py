"""A run: one execution of a case. `Arm` is the lessons that it is given, and `Run` is what came of it."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from lessonloop.core.errors import CouldNotRun, Failure
from lessonloop.core.files import Files
from lessonloop.core.layout import Layout
from lessonloop.lessons.lesson import Lesson
from lessonloop.lessons.sync import generated_files
from lessonloop.models.budget import BudgetSpent, RunBudgetSpent
from lessonloop.runner.limits import OverLimit

Outcome = Literal["pass", "fail", "could-not-run"]

Stop = Literal["budget-spent", "run-budget-too-low", "case-too-dear", "broken-case", "unavailable"]
"""Why a run could not be made. `budget-spent` means the budget that all runs share."""

Flaw = Literal["harmful", "hides-failure", "staged-failure", "outdated"]
"""What is wrong with a known case or its repro case, where that is more than a plain failure."""


OVER_BUDGET: tuple[Stop, ...] = ("budget-spent", "run-budget-too-low", "case-too-dear")
FAULT_OF_THE_CASE: tuple[Stop, ...] = ("case-too-dear", "broken-case")


class BrokenCase(CouldNotRun):
    """This case cannot run as it is written, though others may."""


@dataclass(frozen=True)
class Run:
    """What came of one execution of a case. All of its text can quote an agent or a case."""

    outcome: Outcome
    detail: str = ""
    actions: tuple[str, ...] = ()
    """What was done, a line each, such as `Bash: uv add requests`."""
    reply: str = ""
    """The agent's last message, or what a known case's advice printed."""
    created: tuple[str, ...] = ()
    """The files that were made. Listed only for a case whose graders ask."""
    dollars: float = 0
    seconds: float = 0
    stop: Stop | None = None
    flaw: Flaw | None = None
    changes: tuple[str, ...] = ()
    """What a known case's advice changed on disk, a line each, such as `created schema.gen`."""
    never_loaded: bool = False
    """Whether the run had the lesson, and nothing that the agent did brought it before the model."""
    account: str = ""
    """All that was said and done, with each tool's output, for a person to read."""

    @classmethod
    def stopped_by(cls, failure: Failure) -> "Run":
        return cls("could-not-run", str(failure), stop=_stop_of(failure))

    @property
    def broken_case(self) -> bool:
        return self.stop in FAULT_OF_THE_CASE


class Compiler:
    """Compiles each lesson once, although hundreds of arms hold it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        # By identity, since a lesson cannot be hashed. It is kept too, so that its id is not used again.
        self._compiled: dict[int, tuple[Lesson, Files]] = {}

    def compile(self, lessons: Sequence[Lesson]) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for lesson in lessons:
            if id(lesson) not in self._compiled:
                self._compiled[id(lesson)] = lesson, generated_files([lesson], self.layout)
            files.update(self._compiled[id(lesson)][1])
        return files


@dataclass(frozen=True)
class Arm:
    """The lessons that one run is given. `subject` is the lesson under test, which may not be among them."""

    subject: Lesson
    lessons: Sequence[Lesson]
    compiler: Compiler

    @cached_property
    def has_subject(self) -> bool:
        """Whether this is the arm with the lesson. An earlier version of it is just another lesson."""
        if any(map(operator.is_, self.lessons, itertools.repeat(self.subject))):  # quick among thousands
            return True
        name = self.subject.id
        return self.subject.advice in [one.advice for one in self.lessons if one.id == name]

    def generated(self) -> Files:
        """The files that the lessons compile to."""
        return self.compiler.compile(self.lessons)

    def sources(self) -> Files:
        """The lessons' own files."""
        files = {}
        for lesson in self.lessons:
            path = self.compiler.layout.lesson_path(lesson.destination, lesson.id)
            files[path] = lesson.text.encode()
            files |= {f"{path.rpartition('/')[0]}/{name}": content for name, content in lesson.extras.items()}
        return files


def _stop_of(failure: Failure) -> Stop:
    if isinstance(failure, RunBudgetSpent):
        return "case-too-dear" if failure.midway else "run-budget-too-low"
    if isinstance(failure, BudgetSpent):
        return "budget-spent"
    return "broken-case" if isinstance(failure, BrokenCase | OverLimit) else "unavailable"
