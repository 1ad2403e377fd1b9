"""A replay case: its calls go through the guard hook, and are never executed."""

from lessonloop.lessons.case import Replay
from lessonloop.runner.hooks import Hooks
from lessonloop.runner.run import Arm, Run
from lessonloop.runner.trace import TracedCall


def run_replay(replay: Replay, arm: Arm, hooks: Hooks) -> Run:
    """Run a replay case: its calls go through the guard hook, and are never executed."""
    actions, problems = [], []
    for must_block, calls in ((True, replay.blocks), (False, replay.allows)):
        for call in calls:
            guards = hooks.blocking(arm, call.tool, call.input)
            actions.append(TracedCall(call.tool, call.input, blocked=bool(guards)).action())
            named = TracedCall(call.tool, call.input).action()
            problems.append(
                _problem_if_allowed(named, guards, arm) if must_block else _problem_if_blocked(named, guards)
            )
    if problem := next(filter(None, problems), None):
        return Run("fail", problem, tuple(actions))
    passed = "" if arm.has_subject else "The other guards already block these calls."
    return Run("pass", passed, tuple(actions))


def _problem_if_allowed(call: str, guards: list[str], arm: Arm) -> str | None:
    if not arm.has_subject:
        return None if guards else f"Nothing blocks `{call}`."
    if arm.subject.id in guards:
        return None
    return f"The guard does not block `{call}`. Correct its `tool` or `match`, or that entry of `blocks`."


def _problem_if_blocked(call: str, guards: list[str]) -> str | None:
    if not guards:
        return None
    return f"`{call}` must be allowed, and `{guards[0]}` blocks it. Narrow that guard's `match`."
