"""The lock files that a killed git leaves behind, and that stop every later fetch or push."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import Git

SETTLING_SECONDS = 2.0
"""How long a lock must lie untouched. An editor's own git, or one in a container, shows as no process."""

_OF_ALL_REFS = ("packed-refs.lock", "packed-refs.new", "shallow.lock", "reftable/tables.list.lock")


def clear_stale_locks(git: Git, starts: Iterable[str]) -> bool:
    """Remove dead processes' locks on the refs whose names begin so. Return whether to try again.

    Raises `CouldNotRun` if a lock may be a running process's.
    """
    common = git.maybe("rev-parse", "--git-common-dir")
    if not common:
        return False
    folder = (git.root / common).resolve()
    patterns = [*_OF_ALL_REFS, *(start + end for start in starts for end in ("*.lock", "*/**/*.lock"))]
    locks = {lock: _stamp(lock) for pattern in patterns for lock in folder.glob(pattern)}
    if not locks:
        return False
    from lessonloop.core.git_processes import possible_holder

    time.sleep(SETTLING_SECONDS)
    folders = [folder, *(one.resolve() for one in git.worktrees())]
    for lock, stamp in locks.items():
        holder = possible_holder(lock, folders) if _stamp(lock) == stamp else None
        if _stamp(lock) != stamp:
            continue
        if holder:
            raise CouldNotRun(
                f"{lock} is in the way, and process {holder} may still be using it.",
                "Run the command again when that process has ended.",
            )
        try:
            lock.unlink(missing_ok=True)
        except OSError as error:
            cause = f"A killed git left {lock}, which cannot be removed: {error.strerror}."
            raise CouldNotRun(cause, "Delete it, and run the command again.") from None
    return True


def _stamp(lock: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        found = lock.stat()
        return found.st_ino, found.st_mtime_ns
    return None
