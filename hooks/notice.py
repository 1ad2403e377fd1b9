"""Shows the person one line at session start, when the daily run is failing or proposals wait."""

import os
import sys
import time

if __name__ == "__main__":  # `python3 -I` leaves the script's folder off the path
    sys.path.append(__file__.removesuffix("notice.py"))

import hook_base

DAY = hook_base.DAY
QUIET_SECONDS = {"failing": DAY, "waiting": 7 * DAY}
STALLED_DAYS = 4
STALLED = "lessonloop: the daily run has not happened for days. Run `lessonloop doctor`."


def notice(clone: hook_base.Clone, payload: bytes) -> hook_base.Json:
    if not hook_base.exists(clone.rules):
        sys.exit(1)  # the registered command then says that guards cannot run
    if not clone.state or os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0":
        return {}
    folder = f"{clone.state}/notices"
    for kind, quiet in QUIET_SECONDS.items():
        if _age(f"{folder}/{kind}.shown") >= quiet and (line := _line(clone.state, kind)):
            # Where it cannot be noted as shown it is not shown, or it would be at every start.
            hook_base.replace(folder, f"{kind}.shown", b"")
            return {"systemMessage": line}
    return {}


def _line(state: str, kind: str) -> str:
    left = hook_base.read(f"{state}/notices/{kind}").decode(errors="replace")
    return left or (STALLED if kind == "failing" and _is_stalled(state) else "")


def _is_stalled(state: str) -> bool:
    """A run that never starts leaves no notice. Days of work are counted, so a holiday is no stall."""
    if not (hook_base.exists(f"{state}/daily/job.json") and hook_base.exists(f"{state}/spool")):
        return False
    stamps = (name.partition("-")[0] for name in os.listdir(f"{state}/spool"))
    return len({int(stamp) // 10**9 // DAY for stamp in stamps if stamp.isdigit()}) >= STALLED_DAYS


def _age(path: str) -> float:
    return abs(time.time() - os.stat(path).st_mtime) if hook_base.exists(path) else float("inf")


def main() -> None:
    hook_base.run("notice", notice)


if __name__ == "__main__":
    main()
