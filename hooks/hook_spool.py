"""Leaves events for `lessonloop extract`: a file each, so that hooks need no lock and never share a write."""

import time

from hook_base import attempt, replace, system, write

FORMAT = 1
BLOCK = 4096
MAX_BLOCKS = 16 * 1024
MAX_DROPS = 1_000_000


def add(state: str, kind: str, payload: bytes) -> None:
    folder = f"{state}/spool"
    name = f"{time.time_ns()}-{system.getpid()}.{kind}.{FORMAT}"
    # `used` grows by a byte for each block spooled, so one stat tells the size of any backlog.
    if _size(f"{folder}/used") < MAX_BLOCKS and attempt(lambda: replace(folder, name, payload)):
        attempt(lambda: write(folder, "used", b"." * (len(payload) // BLOCK + 1), "ab"))
    elif _size(f"{folder}/dropped") < MAX_DROPS:
        attempt(lambda: write(folder, "dropped", b".", "ab"))


def _size(path: str) -> int:
    try:
        return system.stat(path).st_size
    except OSError:
        return 0
