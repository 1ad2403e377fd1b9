"""The `llm` grader. It sees the task, the rubric and the work, and nothing of the arm."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from lessonloop.core.errors import CouldNotRun
from lessonloop.models.model import Model
from lessonloop.models.spend import Budget
from lessonloop.runner.run import BrokenCase

MAX_WORK_CHARACTERS = 200_000


class Ruling(msgspec.Struct):
    reason: str
    passed: bool


@dataclass(frozen=True)
class Judge:
    model: Callable[[], Model | None]
    """Opened late, since few cases need it."""
    prompt: str
    budget: Budget

    def paid_from(self, budget: Budget) -> "Judge":
        return dataclasses.replace(self, budget=budget)

    def rule(self, task: str, rubric: str, work: str) -> Ruling:
        if not (model := self.model()):
            raise CouldNotRun("An `llm` grader needs a model.", "Set `models.backend` to `auto`.")
        if len(work) > MAX_WORK_CHARACTERS:  # a part of it could hide the very thing that is asked about
            cause = f"There are over {MAX_WORK_CHARACTERS:,} characters to judge."
            raise BrokenCase(cause, "Give the `llm` grader a smaller `focus`.")
        # As JSON, so that the work cannot close its own field and pose as the rubric.
        question = json.dumps({"task": task, "rubric": rubric, "work": work}, ensure_ascii=False, indent=1)
        model = dataclasses.replace(model, budget=self.budget)
        return model.ask("judge", self.prompt, question, Ruling, max_tokens=2000)
