"""A replay case: its calls go through the guard hook, and are never executed."""

from lessonloop.lessons.case import Replay, ReplayCall
from lessonloop.lessons.lesson import Guard
from lessonloop.runner.hooks import Hooks
from lessonloop.runner.run import Arm, Run
from lessonloop.runner.trace import TracedCall


def run_replay(replay: Replay, arm: Arm, hooks: Hooks) -> Run:
    """Run a replay case: its calls go through the guard hook, and are never executed."""
    actions, problems = [], []
    for must_block, calls in ((True, replay.blocks), (False, replay.allows)):
        for call in calls:
            guards = hooks.blocking(arm, call)
            actions.append(TracedCall(call.tool, call.input, blocked=bool(guards)).action() + _history(call))
            named = f"`{TracedCall(call.tool, call.input).action()}`{_history(call)}"
            problems.append(
                _problem_if_allowed(named, guards, arm)
                if must_block
                else _problem_if_blocked(named, guards, arm)
            )
    if problem := next(filter(None, problems), None):
        return Run("fail", problem, tuple(actions))
    passed = "" if arm.has_subject else "The other guards already block these calls."
    return Run("pass", passed, tuple(actions))


def _history(call: ReplayCall) -> str:
    earlier = [TracedCall(one.tool, one.input).action() + " (fails)" * one.fails for one in call.after]
    return f" (after {', then '.join(earlier)})" if earlier else ""


def _has_step(arm: Arm) -> bool:
    return isinstance(arm.subject.meta, Guard) and bool(arm.subject.meta.requires)


def _problem_if_allowed(call: str, guards: list[str], arm: Arm) -> str | None:
    if not arm.has_subject:
        return None if guards else f"Nothing blocks {call}."
    if arm.subject.id in guards:
        return None
    keys = "`tool`, `match` or `requires`" if _has_step(arm) else "`tool` or `match`"
    problem = f"The guard does not block {call}. Correct its {keys}, or that entry of `blocks`."
    if isinstance(arm.subject.meta, Guard) and "command" in arm.subject.meta.match and {"'", '"'} & set(call):
        problem += " `command` sees no quotes, messages or search phrases; `raw_command` does."
    return problem


def _problem_if_blocked(call: str, guards: list[str], arm: Arm) -> str | None:
    if not guards:
        return None
    is_own_step = guards[0] == arm.subject.id and _has_step(arm)
    remedy = "Correct its `requires`, or that entry." if is_own_step else "Narrow that guard's `match`."
    return f"{call} must be allowed, and `{guards[0]}` blocks it. {remedy}"
