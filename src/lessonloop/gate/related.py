"""Which agent cases a change of loaded text is most likely to break."""

import math
from collections import Counter
from collections.abc import Sequence

from lessonloop.gate.edits import advice_text, terms
from lessonloop.gate.task import Task


def most_related(text: str, candidates: Sequence[Task], limit: int) -> list[Task]:
    """By the words that they share with `text`, rare ones counting most."""
    wanted = set(terms(text))
    shared = {task.case.path: wanted.intersection(terms(_text_of(task))) for task in candidates}
    frequency = Counter(term for words in shared.values() for term in words)

    def score(task: Task) -> float:
        return math.fsum(math.log(1 + len(shared) / frequency[term]) for term in shared[task.case.path])

    return sorted(candidates, key=score, reverse=True)[:limit]


def _text_of(task: Task) -> str:
    execution = task.case.spec.execution
    return f"{task.lesson.id} {advice_text(task.lesson)} {execution.prompt if execution else ''}"
