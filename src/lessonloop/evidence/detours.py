"""Detours: failures that the agent cured, found by following each through the next few calls."""

import re
from collections.abc import Iterator

import msgspec

from lessonloop.core.shell import shell_commands
from lessonloop.core.tools import BASH, EDITS
from lessonloop.evidence.harm import destroys_work, harm_in
from lessonloop.evidence.hiding import hiding_in
from lessonloop.evidence.jobs import is_a_look
from lessonloop.evidence.moment import Call, Moment
from lessonloop.evidence.remedies import (
    changes_the_work,
    does_the_same_job,
    likely_fixes,
    quotes_the_pattern,
    runs_again,
)

WINDOW = 8
"""How many calls a failure is followed for."""

_TO_A_CHECKOUT = re.compile(r"(\bcd|\bgit -C) (?:/Users/[^/\s]+|/home/[^/\s]+|~)/\w[^\s;&]*")


class Trail(msgspec.Struct):
    """A failure that is still being followed, and the calls made since."""

    failure: Moment
    issued: int
    """How many calls had been made when it failed; those were no reaction to it."""
    since: int = 0
    changes: list[Call] = []
    substitute: Moment | None = None
    """A detour in which another call worked instead.

    It is held back, since the failed call may yet work as it was, which would make the substitute its fix.
    """


def follow(trails: list[Trail], call: Call, number: int, worked: bool) -> Iterator[Moment]:
    """Show each open trail one more finished call, yielding the detours that are now certain."""
    for trail in [trail for trail in trails if number > trail.issued]:
        failed = trail.failure.call
        assert failed
        is_retry = is_same_check(failed, call)
        if worked and is_retry:
            trails.remove(trail)
            yield from _cure(trail, failed, call)
        elif is_retry or trail.since >= WINDOW or _is_edit(failed, call):
            # After an edit, what works is ordinary work. A retry that fails opens a trail of its own.
            trails.remove(trail)
            if trail.substitute:
                yield trail.substitute
        else:
            if worked:
                _note_success(trail, failed, call)
            trail.since += 1


def unfinished(trails: list[Trail]) -> Iterator[Moment]:
    """The substitutes of trails that are still open where the file ends."""
    for trail in list(trails):
        if trail.substitute:
            trails.remove(trail)
            yield trail.substitute


def is_same_check(failed: Call, later: Call) -> bool:
    """Whether `later` tries again all that `failed` tried, so that its passing shows a cure.

    Its folder, its redirections and its filters may differ, unless they could hide the failure.
    """
    if failed.tool == later.tool == BASH:
        return runs_again(failed.gist, later.gist) is not None
    return failed == later


def only_looks(line: str) -> bool:
    """Whether a shell line only reads and prints."""
    return all(map(is_a_look, shell_commands(line)))


def is_bad_remedy(detour: Moment) -> bool:
    """Whether the way past a failure can be seen to do harm, or only to hide it. The gate would refuse it."""
    failed, instead = detour.call, detour.instead
    if failed and instead and instead.tool == BASH and hiding_in(failed.gist, detour.text, instead.gist):
        return True
    lines = [call.gist for call in ([instead] if instead else detour.fix) if call.tool == BASH]
    # The full path of a checkout says only where the agent worked, and a draft leaves it out.
    in_the_checkout = (_TO_A_CHECKOUT.sub(r"\1 .", line) for line in lines)
    return any(harm_in(line) or destroys_work(line) for line in in_the_checkout)


def _cure(trail: Trail, failed: Call, retry: Call) -> Iterator[Moment]:
    """The detour of a failure whose retry has passed, if something is seen to have cured it."""
    error = trail.failure.text
    fix = likely_fixes(failed.gist, error, trail.changes)
    # `mise trust && mise run fmt` holds its own fix, and so does a line with a pattern put in quotes.
    before = runs_again(failed.gist, retry.gist) or ()
    own = [Call(BASH, {"command": job.command.text}) for job in before]
    if quotes_the_pattern(failed.gist, error, retry.gist) or likely_fixes(failed.gist, error, own):
        yield _detour(trail, [*fix, retry], None) if fix else _detour(trail, [], retry)
    elif fix:
        yield _detour(trail, fix, None)


def _is_edit(failed: Call, call: Call) -> bool:
    return call.tool in EDITS or (call.tool == BASH and changes_the_work(failed.gist, call.gist))


def _note_success(trail: Trail, failed: Call, call: Call) -> None:
    if not trail.substitute and _is_substitute(trail, failed, call):
        trail.substitute = _detour(trail, [], call)
    if call.tool == BASH and not only_looks(call.gist):
        trail.changes.append(call)


def _is_substitute(trail: Trail, failed: Call, call: Call) -> bool:
    if failed.tool != call.tool:
        return False
    if call.tool == BASH:
        return does_the_same_job(failed.gist, trail.failure.text, call.gist)
    was, now = (set(re.split(r"[\s:]+", " ".join(one.input.values()))) for one in (failed, call))
    return trail.since == 0 and 2 * len(was & now) >= len(was | now)


def _detour(trail: Trail, fix: list[Call], instead: Call | None) -> Moment:
    return msgspec.structs.replace(
        trail.failure,
        kind="detour",
        keys=[f"detour:{key}" for key in trail.failure.keys],
        fix=fix,
        instead=instead,
        calls_between=trail.since,
    )
