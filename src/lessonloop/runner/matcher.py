"""A grader's regular expression, matched where it cannot hang the runner."""

import re
from pathlib import Path

from lessonloop.core.text import clip
from lessonloop.runner.processes import Processes
from lessonloop.runner.run import BrokenCase
from lessonloop.runner.worker import Worker

SECONDS = 3
_PROGRAM = """
import re
def answer(pattern, flags, texts):
    print(*(sum(1 for _ in re.finditer(pattern, text, flags)) for text in texts))
"""


class Matcher(Worker):
    def __init__(self, processes: Processes, folder: Path) -> None:
        super().__init__(processes, folder, _PROGRAM, SECONDS)

    def counts(self, pattern: re.Pattern[str], texts: list[str]) -> list[int]:
        """How often `pattern` is found in each text."""
        printed = self.ask(pattern.pattern, pattern.flags, texts)
        if printed is None:
            cause = f"The pattern `{clip(pattern.pattern, 80)}` took over {SECONDS} s."
            raise BrokenCase(cause, "Write it without one repeat inside another.")
        return [int(word) for word in printed.split()]
