"""Ends a run once nothing that the agent may still do can change its result.

It goes by the client's own output, blinded and graded as at the end. A request would not do: the agent's
shell can send those too.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lessonloop.core.errors import CouldNotRun
from lessonloop.lessons.case import Grader, only_forbids
from lessonloop.runner.blinding import Blindfold
from lessonloop.runner.grading import Grading
from lessonloop.runner.trace import Trace, TraceReader

_OUTPUT_LAG_SECONDS = 1


@dataclass(frozen=True)
class Certainty:
    """The trace up to where the result was certain, and the graders that make it so."""

    trace: Trace
    graders: Sequence[Grader]


class EarlyEnd:
    """One thread gives it the client's output, and the relay's threads ask it before each turn."""

    def __init__(
        self, graders: Sequence[Grader], blindfold: Blindfold, grading: Callable[[Trace, Trace], Grading]
    ) -> None:
        """`grading` takes a trace as graders get it, and as it is."""
        self._graders, self._blindfold, self._grading = graders, blindfold, grading
        self._reader, self._whole, self._blinded = TraceReader(), Trace(), Trace()
        self._changed = threading.Condition()
        self.certainty: Certainty | None = None

    @property
    def trace(self) -> Trace:
        """What the agent has done, up to where the result was certain if it is."""
        return self.certainty.trace if self.certainty else self._reader.trace

    def read(self, line: str) -> None:
        with self._changed:
            self._reader.read(line)
            self._changed.notify_all()

    def is_decided(self, returned: set[str]) -> bool:
        with self._changed:
            # The client's request can overtake its output. To miss a result only costs one more turn.
            self._changed.wait_for(lambda: returned <= self._reader.returned, _OUTPUT_LAG_SECONDS)
            if not self.certainty and (new := self._reader.finished_steps[len(self._whole.steps) :]):
                self._whole.steps += new
                self._blinded.steps += self._blindfold.over(Trace(new)).steps
                self.certainty = self._find_certainty()
            return self.certainty is not None

    def _find_certainty(self) -> Certainty | None:
        grading, results = self._grading(self._blinded, self._whole), []
        try:
            for grader in self._graders:
                results.append(grading.certain_result(grader))
                if results[-1] is False:
                    return Certainty(self._whole, [grader])
        except CouldNotRun:  # a pattern that hangs, which the grading at the end reports
            self._graders = ()
            return None
        # Where graders only forbid, a run that is out of turns is no pass.
        is_a_pass = all(results) and not all(map(only_forbids, self._graders))
        return Certainty(self._whole, self._graders) if is_a_pass else None
