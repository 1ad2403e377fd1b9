"""Runs `lessonloop` on a simulated day: `python -P launcher.py TIME PROGRAM ARGUMENTS...`.

A written-out turn waits far longer for its answer than the API takes, so agent runs lose their time limits.
"""

import runpy
import sys

import time_machine

_HOURS = 4
_CLIENT_LIMITS = (
    "API_TIMEOUT_MS",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
    "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS",
)


def _lift_time_limits():
    from lessonloop.lessons.case import Case
    from lessonloop.runner.relay import Relay

    limit, variables = Case.timeout_seconds.fget, Relay.variables
    Case.timeout_seconds = property(lambda case: _HOURS * 3600 if case.spec.execution else limit(case))
    lifted = dict.fromkeys(_CLIENT_LIMITS, str(_HOURS * 3600_000)) | {"CLAUDE_ENABLE_STREAM_WATCHDOG": "0"}
    Relay.variables = lambda *args: variables(*args) | lifted


if __name__ == "__main__":
    _, now, *sys.argv = sys.argv
    time_machine.travel(float(now)).start()
    if sys.argv[1] in ("propose", "gate"):
        _lift_time_limits()
    runpy.run_path(sys.argv[0], run_name="__main__")
