"""Whether a case is of a kind that can prove its lesson. Nothing is run."""

from lessonloop.lessons.case import Case
from lessonloop.lessons.graders import Command, FileExists, Regex
from lessonloop.lessons.lesson import KnownCase, Lesson

_AGENT_CASE = "an agent case (`execution`)"


def misfit(case: Case, lesson: Lesson) -> str | None:
    """What is wrong and its remedy, or None."""
    if case.basis == "agent" or (case.basis == "replay" and lesson.destination == "guard"):
        return None
    if case.basis == "repro" and isinstance(lesson.meta, KnownCase):
        return _repro_misfit(case, lesson.meta)
    own_kind = {"guard": "a `replay` case or ", "known-case": "a `repro` case or "}
    remedy = f"Write {own_kind.get(lesson.destination, '')}{_AGENT_CASE}."
    return f"A {case.basis} case cannot prove a {lesson.destination.replace('-', ' ')}. {remedy}"


def _repro_misfit(case: Case, known: KnownCase) -> str | None:
    if not (known.fix or known.instead):
        return f"The lesson has no command to try. Give it a `fix` or an `instead`, or write {_AGENT_CASE}."
    if known.instead and not case.spec.graders:
        return "Nothing checks that `instead` does the job of the failing command. Add one of `graders`."
    if not all(isinstance(grader, Command | FileExists | Regex) for grader in case.spec.graders):
        return "A repro case has no agent or model. Use only `command`, `file_exists` and `regex` graders."
    return None
